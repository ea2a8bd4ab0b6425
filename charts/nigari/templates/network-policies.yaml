{{- /* A NetworkPolicy isolates the pods that it selects, so by default these policies exist only where the pods are isolated already. */ -}}
{{- $fluxIsClosed := include "nigari.fluxIsClosed" . }}
{{- $isBesideFlux := eq .Release.Namespace .Values.flux.namespace }}
{{- if or .Values.networkPolicy.enabled (and $fluxIsClosed $isBesideFlux) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nigari-gateway
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: { app.kubernetes.io/name: nigari }
  policyTypes: [Ingress]
  ingress:
    # Runners, to the gateway.
    - from:
        - namespaceSelector: {}
          podSelector:
            matchExpressions:
              - { key: nigari.dev/run, operator: Exists }
      ports:
        - { protocol: TCP, port: 9443 }
    # Forges' webhooks and the console, through an ingress controller in any namespace.
    - from:
        - namespaceSelector: {}
      ports:
        - { protocol: TCP, port: 9292 }
        {{- if .Values.console.enabled }}
        - { protocol: TCP, port: 8080 }
        {{- end }}
    {{- if .Values.bucket.url }}
    # The API server, which no selector can name, for the command line's reads of the bucket.
    - ports:
        - { protocol: TCP, port: 9444 }
    {{- end }}
    {{- if (.Values.commandLine).enabled }}
    # The API server, which no selector can name, for the command line's calls.
    - ports:
        - { protocol: TCP, port: 9445 }
    {{- end }}
    {{- if .Values.metrics.enabled }}
    - from: {{- toYaml .Values.metrics.allowFrom | nindent 8 }}
      ports:
        - { protocol: TCP, port: 9464 }
    {{- end }}
{{- end }}
{{- if and $fluxIsClosed (not $isBesideFlux) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: nigari-to-flux
  namespace: {{ .Values.flux.namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  podSelector:
    matchExpressions:
      - key: app
        operator: In
        values:
          - source-controller
          # source-watcher serves ExternalArtifacts.
          - source-watcher
          {{- if .Values.eventsAddress }}
          - notification-controller
          {{- end }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ .Release.Namespace | quote }}
          podSelector:
            matchLabels: { app.kubernetes.io/name: nigari }
      ports:
        - { protocol: TCP, port: 9090 }
{{- end }}
