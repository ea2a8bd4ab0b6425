{{- if .Values.bucket.url }}
# `nigari plan` and `nigari logs` read the bucket here, through the API server, with a ticket from the run's Secret.
apiVersion: v1
kind: Service
metadata:
  name: nigari-bucket
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  selector: {{- include "nigari.selector" . | nindent 4 }}
  ports:
    - { name: https, port: 443, targetPort: bucket }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nigari-bucket-reader
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:nigari-bucket:https"]
    verbs: [get]
{{- if .Values.bucket.readerGroups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nigari-bucket-reader
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nigari-bucket-reader
subjects:
  {{- range .Values.bucket.readerGroups }}
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }} }
  {{- end }}
{{- end }}
{{- end }}
