{{- /* Roles for people. The chart binds them to nobody. */ -}}
{{- range $role := list "viewer" "planner" "approver" "operator" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-{{ $role }}
  labels: {{- include "nigari.labels" $ | nindent 4 }}
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch{{ if eq $role "operator" }}, patch{{ end }}]
  {{- /* Editing a set creates and deletes objects, which none of these roles may. */}}
  - apiGroups: [nigari.dev]
    resources: [terraformsets]
    verbs: [get, list, watch]
  {{- /* Approving, rejecting and cancelling are each one patch of a run. */}}
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch{{ if has $role (list "approver" "operator") }}, patch{{ end }}]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  # With a proof, the command line tells the controller who is calling. A proof grants nothing.
  - apiGroups: [nigari.dev]
    resources: [identityproofs]
    verbs: [create]
  # Only the controller checks these subresources, and it shows their content without sensitive values.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/outputs, terraforms/state]
    verbs: [get]
  - apiGroups: [nigari.dev]
    resources: [terraformruns/log, terraformruns/plan]
    verbs: [get]
  {{- if has $role (list "planner" "operator") }}
  # `nigari plan --local` runs the caller's code under the identity of previews.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/local-plan]
    verbs: [create]
  {{- end }}
{{- end }}
---
# Reads the history of all namespaces, also of those that are gone.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nigari-auditor
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
