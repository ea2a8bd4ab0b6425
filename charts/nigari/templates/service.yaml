# The gateway, which runners call for their source, variables and state, and the port for forges' webhooks.
apiVersion: v1
kind: Service
metadata:
  name: nigari
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  selector: {{- include "nigari.selector" . | nindent 4 }}
  ports:
    - { name: gateway, port: 9443, targetPort: gateway }
    - { name: webhook, port: 9292, targetPort: webhook }
{{- range .Values.shards }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ include "nigari.shardName" . }}
  namespace: {{ $.Release.Namespace }}
  labels: {{- include "nigari.labels" $ | nindent 4 }}
spec:
  selector: {{- include "nigari.shardSelector" . | nindent 4 }}
  ports:
    - { name: gateway, port: 9443, targetPort: gateway }
{{- end }}
{{- if .Values.console.enabled }}
---
# A Service of its own, so that exposing the console does not expose the gateway.
apiVersion: v1
kind: Service
metadata:
  name: nigari-console
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  selector: {{- include "nigari.selector" . | nindent 4 }}
  ports:
    - { name: http, port: 80, targetPort: console }
{{- end }}
