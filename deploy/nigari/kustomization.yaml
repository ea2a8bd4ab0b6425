apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
metadata:
  name: nigari
  annotations:
    config.kubernetes.io/local-config: "true"
resources:
  - crd-terraforms.yaml
  - crd-terraformruns.yaml
  - crd-terraformsets.yaml
  - crd-identityproofs.yaml
  - namespace.yaml
  - nigari.yaml
configurations:
  - kustomize-images.conf
