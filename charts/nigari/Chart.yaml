apiVersion: v2
name: nigari
description: Keeps infrastructure equal to the Terraform or OpenTofu code in Git
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.31.0-0"
keywords: [gitops, opentofu, terraform]
