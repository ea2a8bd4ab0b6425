{{- range $shard := prepend .Values.shards "" }}
{{- with $ }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ include "nigari.shardName" $shard }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  # Unlike minAvailable, this blocks no drain when there is one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "nigari.shardSelector" $shard | nindent 6 }}
{{- end }}
{{- end }}
