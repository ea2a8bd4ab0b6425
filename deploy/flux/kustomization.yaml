# Only for a flux-system that has Flux's default NetworkPolicies. In an open one, this would shut out everyone else.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - network-policy.yaml
