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
  # Any image with `terraform` or `tofu`, for objects that name none. The default is the OpenTofu in runner.image.
  engineImage: ""
  # The default is image.pullPolicy.
  imagePullPolicy: ""
  # Names of pull Secrets for runner pods. They must exist in each namespace that has Terraform objects.
  imagePullSecrets: []
  # A volume's source, such as `image: {reference: ...}`, with unpacked providers. Every runner mounts it read-only.
  providersVolume: {}
  # For each resource that neither an object's runnerPodTemplate nor a LimitRange in its namespace names.
  resources:
    requests:
      cpu: 50m
      memory: 256Mi
      ephemeral-storage: 512Mi

# The controller fetches each provider and engine once, and runners get them from it.
mirror:
  # Without it, runners fetch providers themselves. Engines still come through the controller.
  enabled: true
  # Hosts, or HOST=URL to ask elsewhere for one. The default is registry.opentofu.org and registry.terraform.io.
  registries: []
  # Of each replica's disk. The pod requests no ephemeral-storage: on small nodes, add that to resources.
  sizeMiB: 4096
  # Where spec.engine.version is fetched from, and the armoured keys that sign it. The defaults are the makers' own.
  tofu:
    releasesURL: ""
    indexURL: ""
    signingKeys: ""
  terraform:
    releasesURL: ""
    signingKeys: ""

# Pods of the controller. One leads, and all serve runners.
replicas: 2
# One more Deployment for each name, which serves the objects whose label sharding.fluxcd.io/key has it.
shards: []
# The namespaces to serve, which must exist, with a Role in each. The default is all, with a ClusterRole.
watchNamespaces: []
# How many runner pods may be at work at once, in the whole cluster or in each shard.
maxConcurrentRuns: 16
# The same for any one namespace. Without it, one namespace can take every slot.
maxRunsPerNamespace: null
# How many ended runs are kept for each object, with their logs.
historyLimit: 10
# Lets an object refer to objects in other namespaces.
allowCrossNamespaceRefs: false
# Lets spec.breakTheGlass hold a runner for `kubectl exec`.
allowBreakTheGlass: false
# Rego that every object's plans must pass, such as [{configMap: baseline}]. The ConfigMaps are in the release's namespace.
policies: []
# With any such policy, breaking the glass takes this too, since no policy binds whoever is in that shell.
breakTheGlassPastPolicies: false
# Where Events are also posted, such as http://notification-controller.flux-system.svc.cluster.local./
eventsAddress: ""
# Receivers of waiting plans, drift, failures and recoveries. Each has a `type`, slack or webhook, and a `secretName` in
# the release's namespace, and may have the filters `events`, `namespaces` and `matchLabels`.
notifications: []
# Where tofu-controller was installed, if not in flux-system. No run starts while it has a leader there.
tofuControllerNamespace: ""
# This cluster's name in pull request comments and statuses. The default is an id of the installation.
clusterName: ""
logLevel: info
# `console` or `json`.
logEncoding: console

# For traces, set OTEL_EXPORTER_OTLP_ENDPOINT in `env`.
metrics:
  # Serves /metrics on port 9464 of each replica, behind the Service nigari-metrics.
  enabled: true
  # A scrape needs a bearer token: the one in the Secret nigari-metrics, which the monitors below send, or that of one
  # of these users, such as system:serviceaccount:monitoring:prometheus.
  readers: []
  # Serves metrics without a token. Module code can then read the name and status of every namespace's objects.
  public: false
  # Who may connect to that port where the chart makes a NetworkPolicy. The default is any pod but a runner.
  allowFrom:
    - namespaceSelector: {}
      podSelector:
        matchExpressions: [{ key: nigari.dev/run, operator: DoesNotExist }]
  # These three need the Prometheus Operator. `endpoint` takes its fields, such as interval and metricRelabelings.
  serviceMonitor: { enabled: false, namespace: "", labels: {}, endpoint: {} }
  podMonitor: { enabled: false, namespace: "", labels: {}, endpoint: {} }
  rules: { enabled: false, namespace: "", labels: {} }
  # A ConfigMap for Grafana's sidecar.
  dashboard: { enabled: false, namespace: "", labels: { grafana_dashboard: "1" } }

console:
  enabled: true
  # Where people reach the Service nigari-console, such as https://nigari.example.com. Pull requests then link to it.
  url: ""
  # Without an issuer, people sign in with a Kubernetes token. Claims and prefixes are as the API server has them.
  oidc:
    issuerURL: ""
    # A Secret in the release's namespace, with clientID, and perhaps clientSecret and ca.crt.
    clientSecretName: nigari-oidc
    scopes: [profile, email]
    usernameClaim: sub
    # The default is the issuer and "#", or none for the claim email. "-" is none.
    usernamePrefix: ""
    groupsClaim: ""
    groupsPrefix: ""
    # The console acts as the person, so the controller gets the right to impersonate users, and with groupsClaim groups.
    # These lists limit that right, by names with their prefixes. With watchNamespaces they are required; ["*"] is any.
    allowedUsers: []
    allowedGroups: []
    # Lets the provider be reached without TLS. Whoever is on the path can then sign in as anyone.
    allowHTTP: false

bucket:
  # An S3-compatible bucket for plans and logs: https://NAME.s3.REGION.amazonaws.com or https://HOST/NAME.
  url: ""
  region: us-east-1
  prefix: nigari
  # A Secret in the release's namespace, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and perhaps ca.crt.
  # Without one, the controller needs a web identity: see serviceAccountAnnotations.
  secretName: ""
  # Whose command line may ask the controller for a plan or log. Each request also takes the right to read its Secret.
  readerGroups: ["system:authenticated"]

branchPlanner:
  # tofu-controller's planner ConfigMap, as namespace/name. Without it, only spec.branchPlanner turns previews on.
  configMap: ""

flux:
  namespace: flux-system
  # Opens the paths that nigari needs through Flux's default NetworkPolicies. `auto` does so if that namespace is closed
  # at install or upgrade. `helm template` and Argo CD cannot look, so with them write true, but only if it is closed:
  # in an open namespace these policies would shut out everyone else.
  networkPolicy: auto

networkPolicy:
  # Closes the controller's pods to all but runners, on the gateway's port, and pods of the cluster, on the webhooks'
  # and the console's. metrics.allowFrom says who may scrape.
  enabled: false

admissionPolicy:
  # Refuses an approval or a stop that names anyone but the caller.
  enabled: true

# The rest applies to the controller's pods. An object sets up its runners with spec.runnerPodTemplate.
resources:
  requests:
    cpu: 100m
    memory: 64Mi
  limits:
    memory: 1Gi
# More environment variables. HTTP_PROXY, HTTPS_PROXY and NO_PROXY are copied to runners.
env: []
serviceAccountAnnotations: {}
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
# Without a podAntiAffinity here, the replicas prefer different nodes.
affinity: {}
priorityClassName: ""
