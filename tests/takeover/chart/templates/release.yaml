apiVersion: apps/v1
kind: Deployment
metadata:
  name: tofu-controller
spec:
  replicas: 0
  selector:
    matchLabels: {app: tofu-controller}
  template:
    metadata:
      labels: {app: tofu-controller}
    spec:
      containers:
        - name: controller
          image: ghcr.io/flux-iac/tofu-controller:v0.16.5
          args:
            - --allow-break-the-glass={{ .Values.allowBreakTheGlass }}
            - --concurrent=24
          env:
            - {name: RUNNER_POD_IMAGE, value: "ghcr.io/flux-iac/tf-runner:v0.16.5"}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: tf-runner
  labels:
    helm.sh/chart: {{ .Chart.Name }}-{{ .Chart.Version }}
  annotations: {{ toJson .Values.runner.serviceAccount.annotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: tf-runner-role
rules:
  - apiGroups: ["", coordination.k8s.io]
    resources: [secrets, configmaps, leases]
    verbs: [get, list, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: tf-runner-rolebinding
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: tf-runner-role}
subjects:
  - {kind: ServiceAccount, name: tf-runner, namespace: {{ .Release.Namespace }}}
{{- if .Values.awsPackage.install }}
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata:
  name: aws-package
spec:
  interval: 1h
  url: oci://registry.test/aws-package
{{- end }}
