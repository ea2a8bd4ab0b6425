{{/* A cluster has one nigari, so its objects have fixed names whatever the release is called. */}}

{{- define "nigari.selector" -}}
app.kubernetes.io/name: nigari
app.kubernetes.io/component: controller
{{- end }}

{{/* These templates take a shard's name, which is empty for the main controller. */}}
{{- define "nigari.shardName" -}}
nigari{{ with . }}-shard-{{ . }}{{ end }}
{{- end }}

{{- define "nigari.shardSelector" -}}
{{- if . -}}
app.kubernetes.io/name: nigari
app.kubernetes.io/component: shard
nigari.dev/shard: {{ quote . }}
{{- else -}}
{{ include "nigari.selector" . }}
{{- end -}}
{{- end }}

{{- define "nigari.labels" -}}
app.kubernetes.io/name: nigari
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "nigari.image" -}}
{{- $help := "set image.repository to an image that you built (see docs/releasing.md), or install the chart of a release" -}}
{{ required $help .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{/* Helm does not always replace an existing CRD. With tofu-controller's CRD, the controller would only crash. */}}
{{- define "nigari.checkCrd" -}}
{{- $crd := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "terraforms.infra.contrib.fluxcd.io" -}}
{{- range dig "spec" "versions" list $crd -}}
{{- if not (dig "schema" "openAPIV3Schema" "properties" "spec" "properties" "git" "" .) -}}
{{- fail "the cluster has tofu-controller's CRD. Replace it, which keeps every object, with `kubectl apply --server-side --force-conflicts -f crds/` in the chart's folder, which `helm pull --untar` downloads, or with `crds: CreateReplace` in a HelmRelease. Do not delete it. See docs/migrate.md" -}}
{{- end -}}
{{- end -}}
{{- end }}

{{/* Not empty if every pod in Flux's namespace is closed to traffic that no policy allows. */}}
{{- define "nigari.fluxIsClosed" -}}
{{- if eq (toString .Values.flux.networkPolicy) "auto" -}}
{{- range (lookup "networking.k8s.io/v1" "NetworkPolicy" .Values.flux.namespace "").items -}}
{{- if and (not .spec.podSelector) (has "Ingress" .spec.policyTypes) }}closed{{ end -}}
{{- end -}}
{{- else if .Values.flux.networkPolicy -}}
closed
{{- end -}}
{{- end }}

{{/* The Prometheus Operator reads a monitor's token only from a Secret in the monitor's own namespace. */}}
{{- define "nigari.monitorNamespace" -}}
{{- $namespace := "" -}}
{{- range list .Values.metrics.serviceMonitor .Values.metrics.podMonitor -}}
{{- if .enabled }}{{ $namespace = .namespace }}{{ end -}}
{{- end -}}
{{ $namespace | default .Release.Namespace }}
{{- end }}
