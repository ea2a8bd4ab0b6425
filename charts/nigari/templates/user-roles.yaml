# Roles for people. The chart binds them to nobody.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-viewer
  labels: {{- include "nigari.labels" . | nindent 4 }}
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-approver
  labels: {{- include "nigari.labels" . | nindent 4 }}
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch]
  # Approving, rejecting and cancelling are each one patch of a run.
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch, patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
