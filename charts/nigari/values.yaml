image:
  # The chart of a release has that release's image here. In a checkout, this is required.
  repository: ""
  # The default is the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent

# Names of pull Secrets in the release's namespace, for the controller's pod.
imagePullSecrets: []

runner:
  # The default is the controller's image.
  image: ""
  # Any image with `terraform` or `tofu`, for objects that name no image. The default is the OpenTofu in runner.image.
  engineImage: ""
  # The default is image.pullPolicy.
  imagePullPolicy: ""
  # Names of pull Secrets for runner pods. They must exist in each namespace that has Terraform objects.
  imagePullSecrets: []
  # A volume source, such as `image: {reference: ...}`, with unpacked providers. Every runner mounts it read-only.
  providersVolume: {}
  # Defaults for resources that neither an object's runnerPodTemplate nor a LimitRange in its namespace names.
  resources:
    requests:
      cpu: 50m
      memory: 256Mi
      # GKE Autopilot makes this the limit too, and the AWS provider alone takes over 1Gi while it is unpacked.
      ephemeral-storage: 2Gi
  # Runners run as user 65532, unless this has runAsUser or runAsNonRoot, or the cluster is OpenShift.
  podSecurityContext: {}

# Certificate authorities that the controller and the runners trust in addition to the public ones. Set one of:
caBundle:
  # The certificates, as in `--set-file caBundle.pem=ca.crt`.
  pem: ""
  # A ConfigMap in the release's namespace that has the certificates in `key`.
  configMap: ""
  key: ca.crt

# The controller fetches each provider and engine once, and runners get them from the controller.
mirror:
  # If false, runners fetch providers themselves. Engines still come through the controller.
  enabled: true
  # Hosts to mirror. HOST=URL fetches a host's providers from another URL.
  # The default is registry.opentofu.org and registry.terraform.io.
  registries: []
  # Disk space in each replica. If the pod has a limit of ephemeral-storage, the mirror takes at most half of that.
  sizeMiB: 4096
  # Where engines and Terragrunt are fetched from, and the armoured keys that sign the releases.
  # The defaults are the official servers and keys of OpenTofu, HashiCorp and Gruntwork.
  tofu:
    releasesURL: ""
    indexURL: ""
    signingKeys: ""
  terraform:
    releasesURL: ""
    signingKeys: ""
  terragrunt:
    releasesURL: ""
    signingKeys: ""

# The number of controller pods. One is the leader, and all serve runners.
replicas: 2
# Each name adds a Deployment, which serves the objects whose label sharding.fluxcd.io/key has that name.
shards: []
# The namespaces to serve. They must exist, and the controller gets a Role in each.
# The default is all namespaces, with a ClusterRole.
watchNamespaces: []
# How many runner pods may run at once, in the whole cluster or in each shard.
maxConcurrentRuns: 16
# How many runner pods may run at once in one namespace. If unset, one namespace can take every slot.
maxRunsPerNamespace: null
# How many ended runs are kept for each object, with their logs. As many applies are kept, even if they are older.
historyLimit: 10
# What `nigari history` keeps of each object: this many records of each action, for this many days.
history:
  records: 100
  days: 400
# Floors for spec.approval. Each has a namespaceSelector, which by default selects all, and any of minApprovers,
# allowSelfApproval, fromReviews and requiredFor.
approval: []
# Who is who, such as [{user: ada@example.com, logins: [https://github.com/ada], emails: [ada@example.org]}].
identities: []
# Lets an object refer to objects in other namespaces.
allowCrossNamespaceRefs: false
# Lets spec.breakTheGlass keep a runner waiting for `kubectl exec`.
allowBreakTheGlass: false
# Rego that every object's plans must pass, such as [{configMap: baseline}]. The ConfigMaps are in the release's namespace.
policies: []
# Under `policies` or `approval`, a break-glass session also needs this value, because neither restricts a user in a shell.
breakTheGlassPastPolicies: false
# Where Events are also posted, such as http://notification-controller.flux-system.svc.cluster.local./
eventsAddress: ""
# Receivers of waiting plans, drift, failures and recoveries, and on request of applies and the history.
# Each has a `type`, slack or webhook, and a `secretName` in
# the release's namespace, and may have the filters `events`, `namespaces` and `matchLabels`.
notifications: []
# Where tofu-controller was installed, if not in flux-system. No run starts while tofu-controller has a leader there.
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
  # A scrape needs a bearer token: the one in the Secret nigari-metrics, which the monitors below send, or the token of
  # one of these users, such as system:serviceaccount:monitoring:prometheus.
  readers: []
  # Serves metrics without a token. Module code can then read the name and status of every namespace's objects.
  public: false
  # Who may connect to the metrics port if the chart creates a NetworkPolicy. The default is any pod but a runner.
  allowFrom:
    - namespaceSelector: {}
      podSelector:
        matchExpressions: [{ key: nigari.dev/run, operator: DoesNotExist }]
  # These three need the Prometheus Operator. `endpoint` takes fields such as interval and metricRelabelings.
  serviceMonitor: { enabled: false, namespace: "", labels: {}, endpoint: {} }
  podMonitor: { enabled: false, namespace: "", labels: {}, endpoint: {} }
  rules: { enabled: false, namespace: "", labels: {} }
  # A ConfigMap for Grafana's sidecar.
  dashboard: { enabled: false, namespace: "", labels: { grafana_dashboard: "1" } }

console:
  enabled: true
  # The address at which users reach the Service nigari-console, such as https://nigari.example.com.
  # Pull requests then link to the console.
  url: ""
  # The consoles of other clusters, whose fleets this one lists beside its own. Each url is that cluster's console.url.
  # For example: [{ name: eu, url: https://nigari.eu.example.com }]
  peers: []
  # Without an issuer, users sign in with a Kubernetes token. Claims and prefixes work as in the API server.
  oidc:
    issuerURL: ""
    # A Secret in the release's namespace, with clientID, and optionally clientSecret and ca.crt.
    clientSecretName: nigari-oidc
    scopes: [profile, email]
    usernameClaim: sub
    # The default is the issuer and "#", or none for the claim email. "-" means no prefix.
    usernamePrefix: ""
    groupsClaim: ""
    groupsPrefix: ""
    # The console acts as the signed-in user, so the controller may impersonate users, and with groupsClaim also groups.
    # These lists limit that permission to some names, written with their prefixes. watchNamespaces requires the lists.
    # ["*"] means any name.
    allowedUsers: []
    allowedGroups: []
    # Allows an identity provider without TLS. Anyone on the network path can then sign in as any user.
    allowHTTP: false

commandLine:
  # Serves `nigari find` and `nigari plan --local`, and shows people who may not read Secrets what the console does.
  enabled: true
  # The groups that may reach the controller through the API server. Each call also needs the caller's own rights.
  groups: ["system:authenticated"]

bucket:
  # A bucket for plans and logs: https://NAME.s3.REGION.amazonaws.com, https://storage.googleapis.com/NAME,
  # https://ACCOUNT.blob.core.windows.net/CONTAINER, or https://HOST/NAME on a server that is compatible with S3.
  url: ""
  # Used only if the URL names no region of AWS.
  region: us-east-1
  prefix: nigari
  # A Secret in the release's namespace, with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or sasKey for Azure, and
  # optionally ca.crt. Without a Secret, the controller uses its workload identity: see docs/scale.md.
  secretName: ""
  # The groups that may fetch a plan or log from the controller with the command line.
  # Each request also needs permission to read that plan's or log's Secret.
  readerGroups: ["system:authenticated"]

branchPlanner:
  # tofu-controller's planner ConfigMap, as namespace/name. If unset, only spec.branchPlanner turns previews on.
  configMap: ""

flux:
  namespace: flux-system
  # Opens the paths that nigari needs through Flux's default NetworkPolicies. `auto` does so if that namespace is closed
  # at install or upgrade. `helm template` and Argo CD cannot query the cluster, so with them set true. Do that only if
  # the namespace is closed: in an open namespace, the added NetworkPolicy would block everyone else.
  networkPolicy: auto

networkPolicy:
  # Limits traffic to the controller's pods. Runners may reach the gateway's port, and any pod in the cluster may reach
  # the webhook and console ports. metrics.allowFrom says who may scrape.
  enabled: false

admissionPolicy:
  # Refuses an approval, sign-off, rejection, cancellation or request that names anyone but the caller.
  enabled: true

# The values below apply to the controller's pods. An object configures its runners with spec.runnerPodTemplate.
# Without runAsUser, the user is the image's 65532, or the user that the cluster chooses.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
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
