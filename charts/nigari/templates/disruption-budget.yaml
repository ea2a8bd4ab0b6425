apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nigari
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  # Unlike minAvailable, this blocks no drain when there is one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "nigari.selector" . | nindent 6 }}
