apiVersion: infra.contrib.fluxcd.io/v1alpha2
kind: Terraform
metadata:
  name: guarded
spec:
  git:
    url: http://gitea.test/sandbox/examples.git
    interval: 5s
  path: ./guard-rails
  interval: 1h
  approvePlan: auto
  approval:
    requiredFor: [delete, replace]
