image:
  # Required. `cargo xtask image --push REGISTRY` publishes REGISTRY/nigari.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# Names of pull Secrets in the release's namespace, for the controller's pod.
imagePullSecrets: []

runner:
  # The default is the controller's image.
  image: ""
  # The default is image.pullPolicy.
  imagePullPolicy: ""
  # Names of pull Secrets for runner pods. They must exist in each namespace that has Terraform objects.
  imagePullSecrets: []

# How many runner pods may exist at once, in the whole cluster.
maxConcurrentRuns: 16
# How many ended runs are kept for each object, with their logs.
historyLimit: 10
# Lets an object refer to objects in other namespaces.
allowCrossNamespaceRefs: false
# This cluster's name in pull request comments and statuses. The default is an id of the installation.
clusterName: ""
logLevel: info

admissionPolicy:
  # Refuses an approval or a stop that names anyone but the caller.
  enabled: true

# The rest applies to the controller's pod. An object sets up its runners with spec.runnerPodTemplate.
resources:
  requests:
    cpu: 50m
    memory: 64Mi
  limits:
    memory: 1Gi
# More environment variables, such as HTTPS_PROXY.
env: []
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""
