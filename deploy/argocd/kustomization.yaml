# A component for the Kustomization that installs Argo CD.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
configMapGenerator:
  - name: argocd-cm
    behavior: merge
    files:
      - resource.customizations.health.infra.contrib.fluxcd.io_Terraform=health.lua
      - resource.customizations.health.nigari.dev_TerraformSet=health.lua
    options:
      disableNameSuffixHash: true
