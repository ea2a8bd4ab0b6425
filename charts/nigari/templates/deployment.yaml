{{- include "nigari.checkCrd" . -}}
{{- $caConfigMap := .Values.caBundle.pem | empty | ternary .Values.caBundle.configMap "nigari-ca-bundle" -}}
{{- $caFile := "/etc/nigari/ca/bundle.pem" -}}
{{- range $shard := prepend .Values.shards "" }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "nigari.shardName" $shard }}
  namespace: {{ .Release.Namespace }}
  labels: {{- include "nigari.labels" . | nindent 4 }}
    {{- if $shard }}
    app.kubernetes.io/component: shard
    {{- end }}
spec:
  # One replica is the leader, and every replica serves runners.
  replicas: {{ int .Values.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 100%
      maxUnavailable: 50%
  selector:
    matchLabels: {{- include "nigari.shardSelector" $shard | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "nigari.shardSelector" $shard | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $annotations := deepCopy .Values.podAnnotations }}
      {{- with .Values.caBundle.pem }}
      {{- $_ := set $annotations "nigari.dev/ca-bundle-digest" (sha256sum .) }}
      {{- end }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: nigari
      enableServiceLinks: false
      # The pause process is then PID 1, and reaps what a Git command leaves when it is killed.
      shareProcessNamespace: true
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      containers:
        - name: controller
          image: {{ include "nigari.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            {{- if .Values.shards }}
            - --shard={{ $shard }}
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            - --gateway-url=https://{{ include "nigari.shardName" $shard }}.{{ .Release.Namespace }}.svc:9443
            - --runner-image=$(NIGARI_RUNNER_IMAGE)
            - --runner-image-pull-policy={{ .Values.runner.imagePullPolicy | default .Values.image.pullPolicy }}
            {{- range .Values.runner.imagePullSecrets }}
            - --runner-image-pull-secret={{ . }}
            {{- end }}
            {{- with .Values.runner.engineImage }}
            - {{ printf "--engine-image=%s" . | quote }}
            {{- end }}
            {{- with .Values.runner.providersVolume }}
            - {{ printf "--providers-volume=%s" (toJson .) | quote }}
            {{- end }}
            - {{ printf "--runner-resources=%s" (toJson (.Values.runner.resources | default dict)) | quote }}
            {{- with .Values.runner.podSecurityContext }}
            - {{ printf "--runner-pod-security-context=%s" (toJson .) | quote }}
            {{- end }}
            {{- if $caConfigMap }}
            - --ca-bundle={{ $caFile }}
            {{- end }}
            {{- with .Values.mirror }}
            - --mirror-size-mib={{ int .sizeMiB }}
            {{- $flags := dict "mirror-registries" (.enabled | ternary (join "," .registries) "none") }}
            {{- $flags = merge $flags (dict "tofu-releases-url" .tofu.releasesURL "tofu-index-url" .tofu.indexURL "tofu-signing-keys" .tofu.signingKeys) }}
            {{- $flags = merge $flags (dict "terraform-releases-url" .terraform.releasesURL "terraform-signing-keys" .terraform.signingKeys) }}
            {{- $terragrunt := .terragrunt | default dict }}
            {{- $flags = merge $flags (dict "terragrunt-releases-url" $terragrunt.releasesURL "terragrunt-signing-keys" $terragrunt.signingKeys) }}
            {{- range $flag, $value := $flags }}
            {{- with $value }}
            - {{ printf "--%s=%s" $flag . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            - --cache-dir=/cache
            - --max-concurrent-runs={{ int .Values.maxConcurrentRuns }}
            {{- with .Values.maxRunsPerNamespace }}
            - --max-runs-per-namespace={{ int . }}
            {{- end }}
            - --history-limit={{ int .Values.historyLimit }}
            {{- with .Values.history }}
            - --history-records={{ int .records }}
            - --history-days={{ int .days }}
            {{- end }}
            {{- range .Values.approval }}
            - {{ printf "--approval-floor=%s" (toJson .) | quote }}
            {{- end }}
            {{- range .Values.identities }}
            - {{ printf "--person=%s" (toJson .) | quote }}
            {{- end }}
            {{- if .Values.allowCrossNamespaceRefs }}
            - --allow-cross-namespace-refs
            {{- end }}
            {{- if .Values.allowBreakTheGlass }}
            - --allow-break-the-glass
            {{- end }}
            {{- range .Values.policies }}
            - {{ printf "--policy=%s" (toJson .) | quote }}
            {{- end }}
            {{- if .Values.breakTheGlassPastPolicies }}
            - --break-the-glass-past-policies
            {{- end }}
            {{- with .Values.eventsAddress }}
            - {{ printf "--events-addr=%s" . | quote }}
            {{- end }}
            {{- range .Values.notifications }}
            - {{ printf "--notify=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.branchPlanner.configMap }}
            - --polling-configmap={{ . }}
            {{- end }}
            {{- with .Values.tofuControllerNamespace }}
            - --tofu-controller-namespace={{ . }}
            {{- end }}
            {{- with .Values.clusterName }}
            - --cluster-name={{ . }}
            {{- end }}
            {{- if .Values.console.enabled }}
            - "--console-addr=[::]:8080"
            {{- with .Values.console.url }}
            - {{ printf "--console-url=%s" . | quote }}
            {{- end }}
            {{- range .Values.console.peers }}
            {{- $_ := required "console.peers needs console.url, to which a peer sends people back" $.Values.console.url }}
            {{- if not (or .allowHTTP (hasPrefix "https://" .url)) }}
            {{- fail (printf "the peer %s has no TLS, so anyone on the network could read its fleet: use https, or set its allowHTTP" .name) }}
            {{- end }}
            - {{ printf "--console-peer=%s" (toJson .) | quote }}
            {{- end }}
            {{- with .Values.console.oidc }}
            {{- if .issuerURL }}
            {{- $_ := required "console.oidc needs console.url, to which the identity provider sends people back" $.Values.console.url }}
            - {{ printf "--oidc-issuer-url=%s" .issuerURL | quote }}
            - {{ printf "--oidc-client-secret=%s" .clientSecretName | quote }}
            - {{ printf "--oidc-scopes=%s" (join "," .scopes) | quote }}
            - {{ printf "--oidc-username-claim=%s" .usernameClaim | quote }}
            - {{ printf "--oidc-username-prefix=%s" .usernamePrefix | quote }}
            {{- with .groupsClaim }}
            - {{ printf "--oidc-groups-claim=%s" . | quote }}
            {{- end }}
            - {{ printf "--oidc-groups-prefix=%s" .groupsPrefix | quote }}
            {{- if not (has "*" .allowedGroups) }}
            {{- range .allowedGroups }}
            - {{ printf "--oidc-allowed-group=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- if .allowHTTP }}
            - --oidc-allow-http
            {{- end }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- if (.Values.commandLine).enabled }}
            - "--command-line-addr=[::]:9445"
            {{- end }}
            {{- with .Values.bucket }}
            {{- if .url }}
            - {{ printf "--bucket-url=%s" .url | quote }}
            - --bucket-prefix={{ .prefix }}
            - --bucket-region={{ .region }}
            {{- with .secretName }}
            - --bucket-secret={{ . }}
            {{- end }}
            {{- end }}
            {{- end }}
            - --log-level={{ .Values.logLevel }}
            - --log-encoding={{ .Values.logEncoding }}
            {{- if .Values.metrics.enabled }}
            - "--metrics-addr=[::]:9464"
            {{- if .Values.metrics.public }}
            - --metrics-public
            {{- else }}
            - --metrics-reader=system:serviceaccount:{{ include "nigari.monitorNamespace" . }}:nigari-metrics
            {{- range .Values.metrics.readers }}
            - {{ printf "--metrics-reader=%s" . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
          env:
            # Kustomize can set an image in a variable, but not inside an argument.
            - name: NIGARI_RUNNER_IMAGE
              value: {{ .Values.runner.image | default (include "nigari.image" .) | quote }}
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            # Without a limit, this is the node's whole disk.
            - name: NIGARI_DISK_LIMIT_MIB
              valueFrom:
                resourceFieldRef: { resource: limits.ephemeral-storage, divisor: 1Mi }
            # Otherwise glibc keeps freed memory for each thread separately.
            - { name: MALLOC_ARENA_MAX, value: "1" }
            {{- if $caConfigMap }}
            # The folder keeps the public authorities, which the file alone would replace.
            - { name: SSL_CERT_FILE, value: {{ $caFile }} }
            - { name: SSL_CERT_DIR, value: /etc/ssl/certs }
            - { name: GIT_SSL_CAINFO, value: {{ $caFile }} }
            - { name: GIT_SSL_CAPATH, value: /etc/ssl/certs }
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: gateway, containerPort: 9443 }
            - { name: webhook, containerPort: 9292 }
            - { name: health, containerPort: 9440 }
            {{- if .Values.bucket.url }}
            - { name: bucket, containerPort: 9444 }
            {{- end }}
            {{- if (.Values.commandLine).enabled }}
            - { name: command-line, containerPort: 9445 }
            {{- end }}
            {{- if .Values.metrics.enabled }}
            - { name: metrics, containerPort: 9464 }
            {{- end }}
            {{- if .Values.console.enabled }}
            - { name: console, containerPort: 8080 }
            {{- end }}
          # Runners wait for the gateway while the controller restarts, so readiness is noticed early.
          startupProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: cache, mountPath: /cache }
            {{- if $caConfigMap }}
            - { name: ca-bundle, mountPath: {{ dir $caFile }}, readOnly: true }
            {{- end }}
      volumes:
        - { name: tmp, emptyDir: {} }
        - { name: cache, emptyDir: {} }
        {{- with $caConfigMap }}
        - name: ca-bundle
          configMap:
            name: {{ quote . }}
            items: [{ key: {{ quote $.Values.caBundle.key }}, path: {{ base $caFile }} }]
        {{- end }}
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ . | quote }}
        {{- end }}
      {{- end }}
      affinity:
        {{- with .Values.affinity }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if not (hasKey .Values.affinity "podAntiAffinity") }}
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: {{- include "nigari.shardSelector" $shard | nindent 20 }}
                # The pods that an upgrade is about to remove do not count.
                matchLabelKeys: [pod-template-hash]
        {{- end }}
      {{- range $field := list "nodeSelector" "tolerations" "priorityClassName" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
