{{/* A cluster has one nigari, so its objects have fixed names whatever the release is called. */}}

{{- define "nigari.selector" -}}
app.kubernetes.io/name: nigari
app.kubernetes.io/component: controller
{{- end }}

{{- define "nigari.labels" -}}
app.kubernetes.io/name: nigari
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "nigari.image" -}}
{{- $help := "set image.repository: `cargo xtask image --push REGISTRY` publishes REGISTRY/nigari (see docs/install.md)" -}}
{{ required $help .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}
