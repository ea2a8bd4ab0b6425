# Written by `cargo xtask generate`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    cli-utils.sigs.k8s.io/on-remove: keep
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
  labels:
    app.kubernetes.io/version: "0.1.0"
  name: identityproofs.nigari.dev
spec:
  group: nigari.dev
  names:
    kind: IdentityProof
    plural: identityproofs
    singular: identityproof
  scope: Namespaced
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Tells the controller who runs a nigari command. The command creates it, and the
          controller deletes it.
        properties:
          spec:
            description: The creator, as `kubectl auth whoami` prints it.
            properties:
              extra:
                additionalProperties:
                  items:
                    type: string
                  type: array
                description: What else the cluster's authenticator says of the creator.
                type: object
              groups:
                description: The creator's groups.
                items:
                  type: string
                type: array
              uid:
                description: The creator's UID.
                type: string
              username:
                description: The creator's user name.
                type: string
            required:
            - username
            type: object
        required:
        - spec
        title: IdentityProof
        type: object
    served: true
    storage: true
