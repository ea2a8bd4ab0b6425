# The gateway, which runners call for their source, variables and state.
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
