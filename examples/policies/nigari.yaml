# First: kubectl create configmap rules --from-file examples/policies/policy
apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: policies
spec:
  git:
    url: http://gitea.test/sandbox/examples.git
    ref:
      branch: main
    interval: 2s
  path: ./policies
  interval: 10m
  approvePlan: auto
  policies:
    - configMap: rules
