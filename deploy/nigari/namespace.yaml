apiVersion: v1
kind: Namespace
metadata:
  name: nigari-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
  # It holds the copies of state.
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    cli-utils.sigs.k8s.io/on-remove: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
