{{- define "nigari.namespacedRules" }}
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    # Sets create and delete Terraform objects.
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/status]
    verbs: [patch]
  # Some clusters ask for this before they admit an owner reference.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/finalizers]
    verbs: [update]
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [nigari.dev]
    resources: [terraformsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [nigari.dev]
    resources: [terraformruns/status, terraformsets/status]
    verbs: [patch]
  # Proofs are created only in a dry run, to check that admission refuses a false one.
  - apiGroups: [nigari.dev]
    resources: [identityproofs]
    verbs: [get, list, create, delete]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets, externalartifacts]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  # State, plans, logs, outputs, variables and Git credentials.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch]
  # A LimitRange takes the place of a runner's default requests.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # State locks, the leader's Lease, and the console's sessions.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
{{- end -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nigari
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-controller
  labels: {{- include "nigari.labels" . | nindent 4 }}
rules:
  {{- if .Values.watchNamespaces }}
  # Whether tofu-controller is running. Its namespace may not exist, so no Role can grant this.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [1953de50.contrib.fluxcd.io]
    verbs: [list, watch]
  {{- else }}
  {{- include "nigari.namespacedRules" . }}
  {{- end }}
  # The controller refuses to start on CRDs that lack its fields.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [terraforms.infra.contrib.fluxcd.io, terraformruns.nigari.dev, terraformsets.nigari.dev, identityproofs.nigari.dev]
    verbs: [get]
  # Runners, readers of metrics and the console's users prove who they are with a token.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  {{- if and (or .Values.console.enabled (.Values.commandLine).enabled) (not .Values.watchNamespaces) }}
  # The controller asks what a user of the console or the command line may do.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
  {{- end }}
  {{- $oidc := .Values.console.oidc }}
  {{- if and .Values.console.enabled $oidc.issuerURL }}
  # The console writes as the person whom the identity provider signed in. Sign-in with a token needs no impersonation.
  {{- range $resource, $value := dict "users" "allowedUsers" "groups" "allowedGroups" }}
  {{- if or (eq $resource "users") $oidc.groupsClaim }}
  {{- $names := get $oidc $value }}
  {{- if and $.Values.watchNamespaces (not $names) }}
  {{- fail (printf "the console impersonates those who sign in, and the right to impersonate any %s would reach past watchNamespaces: list them in console.oidc.%s, or write [\"*\"] there" $resource $value) }}
  {{- end }}
  - apiGroups: [""]
    resources: [{{ $resource }}]
    {{- if and $names (not (has "*" $names)) }}
    resourceNames: {{ toJson $names }}
    {{- end }}
    verbs: [impersonate]
  {{- end }}
  {{- end }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nigari-controller
  labels: {{- include "nigari.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nigari-controller
subjects:
  - kind: ServiceAccount
    name: nigari
    namespace: {{ .Release.Namespace }}
{{- if .Values.watchNamespaces }}
{{- range append .Values.watchNamespaces .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nigari-controller
  namespace: {{ quote . }}
  labels: {{- include "nigari.labels" $ | nindent 4 }}
rules:
  {{- if has . $.Values.watchNamespaces }}
  {{- include "nigari.namespacedRules" $ }}
  {{- if or $.Values.console.enabled ($.Values.commandLine).enabled }}
  - apiGroups: [authorization.k8s.io]
    resources: [localsubjectaccessreviews]
    verbs: [create]
  {{- end }}
  {{- else }}
  # Keys, inputs, versions of state, the pause ConfigMap, webhooks, leaders and the console's sessions.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nigari-controller
  namespace: {{ quote . }}
  labels: {{- include "nigari.labels" $ | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nigari-controller
subjects:
  - kind: ServiceAccount
    name: nigari
    namespace: {{ $.Release.Namespace }}
{{- end }}
{{- end }}
