{{- if (.Values.commandLine).enabled }}
# The command line calls the controller here, through the API server. The controller checks each caller's own rights.
apiVersion: v1
kind: Service
metadata:
  name: nigari-command-line
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  selector: {{- include "nigari.selector" . | nindent 4 }}
  ports:
    - { name: https, port: 443, targetPort: command-line }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nigari-command-line
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:nigari-command-line:https"]
    verbs: [get, create]
{{- if .Values.commandLine.groups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nigari-command-line
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nigari-command-line
subjects:
  {{- range .Values.commandLine.groups }}
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }} }
  {{- end }}
{{- end }}
{{- end }}
