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
  name: terraforms.infra.contrib.fluxcd.io
spec:
  group: infra.contrib.fluxcd.io
  names:
    kind: Terraform
    plural: terraforms
    shortNames:
    - tf
    singular: terraform
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.plan.summary
      name: Pending
      priority: 1
      type: string
    - jsonPath: .status.lastResult.run
      name: Run
      priority: 1
      type: string
    - jsonPath: .status.lastCheckedAt
      name: Checked
      priority: 1
      type: date
    - jsonPath: .spec.suspend
      name: Suspended
      priority: 1
      type: boolean
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: A Terraform or OpenTofu root module in Git, kept applied.
        properties:
          spec:
            description: What to run, and when.
            properties:
              alwaysCleanupRunnerPod:
                description: "`false` keeps the last run's pod, once it has ended, until the next run."
                type: boolean
              approval:
                description: >-
                  Which plans need approval, and from whom. The chart value `approval` can set
                  floors for these rules.
                properties:
                  allowSelfApproval:
                    description: "`false` leaves out the change's authors, and whoever asked for the run. The default is true."
                    type: boolean
                  fromReviews:
                    description: >-
                      Counts a pull request's reviews as approvals of the plan that equals its
                      preview, and allows `!approve`.
                    type: boolean
                  minApprovers:
                    description: |-
                      How many different people must approve a plan that waits. The default is 1. Above 1, a plan's id in
                      `approvePlan` counts for nobody.
                    format: int64
                    maximum: 10.0
                    minimum: 1.0
                    type: integer
                  requiredFor:
                    description: "Kinds of plan that wait for a person even under `approvePlan: auto` or `force`. `delete` covers replacements."
                    items:
                      enum:
                      - delete
                      - replace
                      - drift
                      - unreviewed
                      type: string
                    type: array
                type: object
              approvePlan:
                description: |-
                  `auto` applies plans, except [those that may be accidents](approval.md#plans-that-wait-under-auto). `disable` only reports changes, and a plan's id approves that plan.
                  Without it, plans wait for approval.
                type: string
              backendConfig:
                description: |-
                  Where state is kept. Without `useOwnBackend`, setting it also confirms that a backend in the module is to be
                  overridden.
                properties:
                  configPath:
                    description: >-
                      A kubeconfig in the runner's pod. The Secret is then in that cluster, and the
                      engine reads and writes it.
                    type: string
                  customConfiguration:
                    description: |-
                      HCL for the inside of a `terraform` block, such as `backend "s3" { ... }`. Overrides the fields for the state
                      Secret.
                    type: string
                  disable:
                    description: >-
                      tofu-controller's name for `useOwnBackend`. Overrides `customConfiguration` and
                      the fields for the state Secret.
                    type: boolean
                  files:
                    description: |-
                      Files with settings for the module's own backend, from the repository's root, as for the engine's
                      `-backend-config=FILE`. A later file overrides an earlier one. Needs `useOwnBackend`.
                    items:
                      type: string
                    maxItems: 20
                    type: array
                  inClusterConfig:
                    description: Keeps the state Secret in this cluster, whatever `configPath` says.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: More labels for the state Secret.
                    type: object
                  secretSuffix:
                    description: |-
                      State is in the Secret `tfstate-<workspace>-<secretSuffix>`. Without `backendConfig` the suffix is the object's
                      name.
                    type: string
                  settings:
                    additionalProperties:
                      type: string
                    description: |-
                      Settings for the module's own backend that are not secret, such as `key`. They override `files`, and
                      `backendConfigsFrom` overrides them. Needs `useOwnBackend`.
                    type: object
                  useOwnBackend:
                    description: Uses the backend that the module declares, in place of a Secret.
                    type: boolean
                type: object
              backendConfigsFrom:
                description: >-
                  Settings for a backend of your own, from Secrets and ConfigMaps. A later entry
                  overrides an earlier one.
                items:
                  properties:
                    keys:
                      description: The keys to read. The default is all of them.
                      items:
                        type: string
                      type: array
                    kind:
                      description: The kind of object to read.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: The name of the Secret or ConfigMap, in this namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Ignores a missing object or key.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
              branchPlanner:
                description: Plans pull requests, and comments on them.
                properties:
                  applyBeforeMerge:
                    description: Applies from a pull request, before its merge.
                    properties:
                      autoMerge:
                        description: >-
                          Merges the pull request once every object that it changes is applied, if all of
                          them have this field.
                        type: boolean
                      enabled:
                        description: >-
                          Lets anyone with write access apply a pull request's preview, by commenting
                          `!apply`. Needs `spec.git`.
                        type: boolean
                      requirements:
                        description: "What the pull request must be: `approved` by a review, and `mergeable`. The default is both."
                        items:
                          enum:
                          - approved
                          - mergeable
                          type: string
                        maxItems: 2
                        type: array
                    type: object
                  backendConfigsFrom:
                    description: >-
                      Replaces `spec.backendConfigsFrom` for previews, with credentials that can only
                      read.
                    items:
                      properties:
                        keys:
                          description: The keys to read. The default is all of them.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The kind of object to read.
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        name:
                          description: The name of the Secret or ConfigMap, in this namespace.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          description: Ignores a missing object or key.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  baseURL:
                    description: The forge's web address, if it cannot be derived from the repository's URL.
                    type: string
                  detail:
                    description: "`addresses` keeps values and error details out of comments. The default is `plan`."
                    enum:
                    - plan
                    - addresses
                    type: string
                  enablePathScope:
                    description: "`false` plans every pull request, and not only those that change a file which the module reads."
                    type: boolean
                  enabled:
                    description: |-
                      Plans each pull request into the followed branch, and comments on it. `false` also keeps the object out of
                      tofu-controller's planner ConfigMap.
                    type: boolean
                  inheritIdentity:
                    description: |-
                      Gives previews the identity and pod template of the object's own plans, and so gives them to each pull request's
                      author.
                    type: boolean
                  provider:
                    description: |-
                      The kind of forge. Required unless the repository is on a well-known host. `bitbucket` is Bitbucket Cloud, and
                      `bitbucketserver` is Bitbucket Data Center.
                    enum:
                    - github
                    - gitea
                    - forgejo
                    - gitlab
                    - bitbucket
                    - bitbucketserver
                    - azuredevops
                    type: string
                  refresh:
                    description: |-
                      `false` makes previews of pull requests skip the refresh, so they show no drift, and the comment says so.
                      Previews still refresh if the object's approval rules or `applyBeforeMerge` rely on them.
                    type: boolean
                  runnerPodTemplate:
                    description: >-
                      Replaces the pod template for previews. If it names no image, previews use the
                      object's image.
                    properties:
                      metadata:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      spec:
                        properties:
                          affinity:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          env:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              type: object
                            type: array
                          envFrom:
                            items:
                              properties:
                                configMapRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                                prefix:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                              type: object
                            type: array
                          hostAliases:
                            items:
                              properties:
                                hostnames:
                                  items:
                                    type: string
                                  type: array
                                ip:
                                  type: string
                              required:
                              - ip
                              type: object
                            type: array
                          image:
                            type: string
                          imagePullSecrets:
                            items:
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          initContainers:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          nodeSelector:
                            additionalProperties:
                              type: string
                            type: object
                          priorityClassName:
                            type: string
                          resources:
                            properties:
                              claims:
                                items:
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                              requests:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                            type: object
                          securityContext:
                            properties:
                              allowPrivilegeEscalation:
                                type: boolean
                              appArmorProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              capabilities:
                                properties:
                                  add:
                                    items:
                                      type: string
                                    type: array
                                  drop:
                                    items:
                                      type: string
                                    type: array
                                type: object
                              privileged:
                                type: boolean
                              procMount:
                                type: string
                              readOnlyRootFilesystem:
                                type: boolean
                              runAsGroup:
                                format: int64
                                type: integer
                              runAsNonRoot:
                                type: boolean
                              runAsUser:
                                format: int64
                                type: integer
                              seLinuxOptions:
                                properties:
                                  level:
                                    type: string
                                  role:
                                    type: string
                                  type:
                                    type: string
                                  user:
                                    type: string
                                type: object
                              seccompProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              windowsOptions:
                                properties:
                                  gmsaCredentialSpec:
                                    type: string
                                  gmsaCredentialSpecName:
                                    type: string
                                  hostProcess:
                                    type: boolean
                                  runAsUserName:
                                    type: string
                                type: object
                            type: object
                          tolerations:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                operator:
                                  type: string
                                tolerationSeconds:
                                  format: int64
                                  type: integer
                                value:
                                  type: string
                              type: object
                            type: array
                          volumeMounts:
                            items:
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                              type: object
                            type: array
                          volumes:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                    type: object
                  secretRef:
                    description: >-
                      A Secret with a `token`, or the keys of a GitHub App. The default is the
                      repository's own.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  serviceAccountName:
                    description: |-
                      The ServiceAccount for previews. With it, previews also get none of the object's environment, volumes, pod
                      metadata, files in `home`, CLI configuration, `cloud.token` or backend settings from Secrets.
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "a preview runs the pull request's code: set either serviceAccountName, to an account that can only read, or inheritIdentity: true"
                  rule: "!self.?enabled.orValue(false) || has(self.serviceAccountName) != self.?inheritIdentity.orValue(false)"
              breakTheGlass:
                description: |-
                  Keeps a runner waiting after init, for `kubectl exec`, instead of planning. Needs the chart value
                  `allowBreakTheGlass`.
                type: boolean
              cliConfigSecretRef:
                description: The engine's CLI configuration.
                properties:
                  name:
                    description: The name of a Secret that has one key, which ends in `.tfrc`.
                    type: string
                  namespace:
                    description: >-
                      The Secret's namespace. A namespace other than this object's needs the chart
                      value `allowCrossNamespaceRefs`.
                    type: string
                type: object
              cloud:
                description: >-
                  Keeps state in a service that speaks the `cloud` protocol. Overrides
                  `backendConfig`.
                properties:
                  hostname:
                    description: The service's host name.
                    type: string
                  organization:
                    description: The organization.
                    type: string
                  token:
                    description: >-
                      An API token. Anyone who can read this object can read it, so prefer
                      `cliConfigSecretRef`.
                    type: string
                  workspaces:
                    description: Which of the organization's workspaces to use.
                    properties:
                      name:
                        description: The name of one workspace.
                        type: string
                      tags:
                        description: The workspaces that have these tags, of which `spec.workspace` chooses one.
                        items:
                          type: string
                        type: array
                    type: object
                required:
                - organization
                - workspaces
                type: object
              dependsOn:
                description: Objects that must be Ready before this one runs, and that are deleted after it.
                items:
                  properties:
                    name:
                      description: The name of a `Terraform` object.
                      type: string
                    namespace:
                      description: |-
                        The namespace of the `Terraform` object. A namespace other than this object's needs the chart value
                        `allowCrossNamespaceRefs`.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
              destroy:
                description: |-
                  Makes every plan a plan to destroy. Such a plan is approved like any other, but waits for a person while the
                  object has dependants.
                type: boolean
              destroyResourcesOnDeletion:
                description: |-
                  Destroys the infrastructure when this object is deleted. Only `approval.requiredFor` makes the destroy wait for
                  approval.
                type: boolean
              disableDriftDetection:
                description: |-
                  Makes each drift check an ordinary plan, whose changes are not reported as drift. With `approvePlan: disable`,
                  no check runs.
                type: boolean
              drift:
                description: A schedule for drift checks, in place of `interval`.
                properties:
                  schedule:
                    description: A cron expression, such as `0 6 * * MON-FRI`.
                    type: string
                  timeZone:
                    description: The schedule's time zone, such as `Europe/Paris`. The default is UTC.
                    type: string
                required:
                - schedule
                type: object
              enableInventory:
                description: Lists the resources in `status.inventory`.
                type: boolean
              engine:
                description: The engine and its version. The default is the one in the image.
                properties:
                  name:
                    description: "The default is the engine that the image has: `terraform` if it has both, and `tofu` if it has neither."
                    enum:
                    - tofu
                    - terraform
                    type: string
                  version:
                    description: |-
                      A release such as `1.11.5`, which is fetched unless the image has it. `auto` follows the module's
                      version file, or else its `required_version`. The default is the image's.
                    type: string
                type: object
              enterprise:
                description: Has no effect, as in tofu-controller.
                x-kubernetes-preserve-unknown-fields: true
              fileMappings:
                description: Files to write from Secrets before init.
                items:
                  properties:
                    location:
                      description: "`home` is `/home/runner`, and `workspace` is the module's folder."
                      enum:
                      - home
                      - workspace
                      type: string
                    path:
                      description: The file's path, relative to `location`.
                      type: string
                    secretRef:
                      description: The key of a Secret that has the file's content.
                      properties:
                        key:
                          description: The key. It can be left out if the Secret has only one.
                          type: string
                        name:
                          description: The Secret's name, in this namespace.
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - location
                  - path
                  - secretRef
                  type: object
                maxItems: 1000
                type: array
              force:
                description: "Applies plans without approval. `planOnly` and `approvePlan: disable` override this field."
                type: boolean
              git:
                description: The repository that holds the module. Give this or `sourceRef`.
                properties:
                  interval:
                    description: |-
                      How often to poll for new commits; `1m` by default. Objects with the same repository and credentials share one
                      poll, at the shortest of their intervals.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                  ref:
                    description: The ref to follow. The default is the repository's default branch.
                    properties:
                      branch:
                        description: A branch, such as `main`.
                        maxLength: 255
                        type: string
                      commit:
                        description: >-
                          A commit, as all 40 hexadecimal digits. With `branch`, the revision has that
                          branch's name.
                        pattern: ^([0-9a-fA-F]{40})?$
                        type: string
                      semver:
                        description: >-
                          A range of versions, such as `1.x` or `>=1.2.0 <2.0.0`. The highest tag in it
                          is followed.
                        maxLength: 255
                        type: string
                      tag:
                        description: A tag, such as `v1.4.0`.
                        maxLength: 255
                        type: string
                    type: object
                  secretRef:
                    description: |-
                      A Secret in the object's namespace, with Flux's keys. For HTTPS: `username` and `password`, `token`,
                      `bearerToken`, or a GitHub App's keys; `ca.crt`; `tls.crt` and `tls.key`. For SSH: `identity`, `known_hosts`,
                      and `password` if the key has one.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  submodules:
                    description: >-
                      Also fetch submodules, nested ones included. Submodules on the repository's own
                      host get its credentials.
                    type: boolean
                  url:
                    description: |-
                      The repository: `https://host/path`, `http://host/path`, `ssh://user@host/path` or `user@host:path`.
                      Credentials go in `secretRef`, not here.
                    maxLength: 2048
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        write https://host/path, http://host/path, ssh://user@host/path or
                        user@host:path
                      rule: >-
                        self.matches('^(https?|ssh)://') || (self.contains(':') &&
                        !self.contains('://'))
                    - message: "the URL holds a password: put it in a Secret, and name that in secretRef"
                      rule: "!self.matches('^[a-z]+://[^/@]*:[^/@]*@')"
                required:
                - url
                type: object
              healthChecks:
                description: >-
                  Checks that the runner makes, in order, after each apply and each plan that
                  finds nothing to change.
                items:
                  properties:
                    address:
                      description: "For `tcp`: `host:port`, with the same templates."
                      type: string
                    name:
                      description: The check's name in messages.
                      maxLength: 253
                      minLength: 1
                      type: string
                    timeout:
                      description: The timeout of this check. The default is 20s.
                      type: string
                    type:
                      description: "`http` passes on a status from 200 to 399, and `tcp` on a connection."
                      enum:
                      - tcp
                      - http
                      type: string
                    url:
                      description: "For `http`: the URL. `${{ .key }}` is replaced by the value of that key of the outputs Secret."
                      type: string
                  required:
                  - name
                  - type
                  type: object
                maxItems: 1000
                type: array
              hooks:
                description: Commands that the runner runs around init, plan and apply.
                properties:
                  afterApply:
                    description: Once an apply has succeeded and its state is saved. A failure here is a warning.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  afterInit:
                    description: >-
                      After init, in each of the run's pods. Every list of hooks has the fields of
                      `beforeInit`.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  afterPlan:
                    description: After each plan that was not refused, with or without changes.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  beforeApply:
                    description: Once the plan is approved, just before its apply.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  beforeInit:
                    description: Before init, in each of the run's pods.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  beforePlan:
                    description: Before each plan.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  onFailure:
                    description: When a step or another hook has failed, except in a preview.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                type: object
              interval:
                description: The time from one plan to the next check for drift. `0s` turns checks off.
                type: string
              maxRetryInterval:
                description: >-
                  The longest delay between retries. The default is 15m, or 24h with
                  `ExponentialBackoff`.
                type: string
              moduleCredentials:
                description: Credentials for private modules and providers. Only init has them.
                items:
                  properties:
                    host:
                      description: The Git server or registry, as `host` or `host:port`.
                      maxLength: 260
                      pattern: ^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?$
                      type: string
                    secretRef:
                      description: |-
                        For SSH: `identity` and `known_hosts`. For Git over HTTPS: `username` and `password`, or `token`. For a
                        registry: `token`. Git over HTTPS and registries can also have `ca.crt`.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - host
                  - secretRef
                  type: object
                maxItems: 100
                type: array
              parallelism:
                description: How many resources an apply works on at once. 0 or less is the engine's default.
                format: int32
                type: integer
              path:
                description: The module's folder, from the repository's root. The default is the root.
                type: string
              plan:
                description: The identity of plans, and whether they lock the state.
                properties:
                  lock:
                    description: >-
                      Makes plans lock a backend of your own. Plans of state in a Secret read a
                      snapshot, and previews never lock.
                    type: boolean
                  parallelism:
                    description: |-
                      How many resources a plan, a drift check or a preview works on at once, from 1 to 1,000. The default is the
                      engine's, whatever `spec.parallelism` says.
                    format: int64
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  runnerPodTemplate:
                    description: >-
                      Replaces the pod template for plans and drift checks. If it names no image,
                      they use the object's image.
                    properties:
                      metadata:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      spec:
                        properties:
                          affinity:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          env:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              type: object
                            type: array
                          envFrom:
                            items:
                              properties:
                                configMapRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                                prefix:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                              type: object
                            type: array
                          hostAliases:
                            items:
                              properties:
                                hostnames:
                                  items:
                                    type: string
                                  type: array
                                ip:
                                  type: string
                              required:
                              - ip
                              type: object
                            type: array
                          image:
                            type: string
                          imagePullSecrets:
                            items:
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          initContainers:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          nodeSelector:
                            additionalProperties:
                              type: string
                            type: object
                          priorityClassName:
                            type: string
                          resources:
                            properties:
                              claims:
                                items:
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                              requests:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                            type: object
                          securityContext:
                            properties:
                              allowPrivilegeEscalation:
                                type: boolean
                              appArmorProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              capabilities:
                                properties:
                                  add:
                                    items:
                                      type: string
                                    type: array
                                  drop:
                                    items:
                                      type: string
                                    type: array
                                type: object
                              privileged:
                                type: boolean
                              procMount:
                                type: string
                              readOnlyRootFilesystem:
                                type: boolean
                              runAsGroup:
                                format: int64
                                type: integer
                              runAsNonRoot:
                                type: boolean
                              runAsUser:
                                format: int64
                                type: integer
                              seLinuxOptions:
                                properties:
                                  level:
                                    type: string
                                  role:
                                    type: string
                                  type:
                                    type: string
                                  user:
                                    type: string
                                type: object
                              seccompProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              windowsOptions:
                                properties:
                                  gmsaCredentialSpec:
                                    type: string
                                  gmsaCredentialSpecName:
                                    type: string
                                  hostProcess:
                                    type: boolean
                                  runAsUserName:
                                    type: string
                                type: object
                            type: object
                          tolerations:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                operator:
                                  type: string
                                tolerationSeconds:
                                  format: int64
                                  type: integer
                                value:
                                  type: string
                              type: object
                            type: array
                          volumeMounts:
                            items:
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                              type: object
                            type: array
                          volumes:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                    type: object
                  serviceAccountName:
                    description: |-
                      The ServiceAccount for plans and drift checks, if they should have fewer rights than applies. Each apply then
                      gets a new pod.
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
              planOnly:
                description: Plans but never applies or destroys, whatever else is set.
                type: boolean
              policies:
                description: Rego that each plan with changes must pass, beside the cluster's own policies.
                items:
                  properties:
                    configMap:
                      description: >-
                        A ConfigMap in this namespace, with `.rego` files and their `.json` or `.yaml`
                        data.
                      maxLength: 253
                      minLength: 1
                      type: string
                    packages:
                      description: >-
                        The Rego packages whose rules count, as with Conftest's `--namespace`. The
                        default is all.
                      items:
                        type: string
                      type: array
                    timeout:
                      description: The timeout for evaluating the policy. The default is 1m.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                        rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                  required:
                  - configMap
                  type: object
                maxItems: 16
                type: array
              readInputsFromSecrets:
                description: >-
                  Secrets that the templates in `values` can read. A key that has a matching
                  `__type` key is decoded from JSON.
                items:
                  properties:
                    as:
                      description: The Secret's name in the templates of `values`.
                      type: string
                    name:
                      description: The Secret's name, in this namespace.
                      type: string
                  required:
                  - as
                  - name
                  type: object
                maxItems: 1000
                type: array
              refreshBeforeApply:
                description: "Has no effect, as in tofu-controller: every plan refreshes, and a saved plan is applied as it is."
                type: boolean
              remediation:
                description: Limits retries. By default, retries never end.
                properties:
                  retries:
                    description: |-
                      How many attempts in a row may fail, the first included, before the object waits for a commit, an edit or a
                      request. 0 allows no run, and a negative number is no limit.
                    format: int64
                    type: integer
                type: object
              retryInterval:
                description: The delay after a failure. The default is 15s.
                type: string
              retryStrategy:
                description: |-
                  `StaticInterval` keeps the delay, and `ExponentialBackoff` doubles it before each retry. Without it, the delay
                  doubles after each retry.
                enum:
                - StaticInterval
                - ExponentialBackoff
                type: string
              runnerPodTemplate:
                description: Changes to the runner's pod.
                properties:
                  metadata:
                    description: The pod's metadata.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: More annotations for the pod.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: More labels for the pod.
                        type: object
                    type: object
                  spec:
                    description: >-
                      Fields of the pod and of the runner's container, with their meanings in
                      Kubernetes.
                    properties:
                      affinity:
                        description: The pod's affinity.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      env:
                        description: The engine's environment. Values that come from Secrets are masked in logs.
                        items:
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        description: Secrets and ConfigMaps to add to the environment whole.
                        items:
                          properties:
                            configMapRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                            prefix:
                              type: string
                            secretRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                          type: object
                        type: array
                      hostAliases:
                        description: Entries for the pod's hosts file.
                        items:
                          properties:
                            hostnames:
                              items:
                                type: string
                              type: array
                            ip:
                              type: string
                          required:
                          - ip
                          type: object
                        type: array
                      image:
                        description: Any image with `terraform` or `tofu` on its PATH. Its entrypoint is not used.
                        type: string
                      imagePullSecrets:
                        description: Secrets for pulling the pod's images.
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      initContainers:
                        description: Containers that run before the runner.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: Labels that the node must have.
                        type: object
                      priorityClassName:
                        description: The pod's priority class.
                        type: string
                      resources:
                        description: The container's requests and limits.
                        properties:
                          claims:
                            items:
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      securityContext:
                        description: >-
                          Replaces the container's security context, which by default passes the
                          `restricted` level.
                        properties:
                          allowPrivilegeEscalation:
                            type: boolean
                          appArmorProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          capabilities:
                            properties:
                              add:
                                items:
                                  type: string
                                type: array
                              drop:
                                items:
                                  type: string
                                type: array
                            type: object
                          privileged:
                            type: boolean
                          procMount:
                            type: string
                          readOnlyRootFilesystem:
                            type: boolean
                          runAsGroup:
                            format: int64
                            type: integer
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            format: int64
                            type: integer
                          seLinuxOptions:
                            properties:
                              level:
                                type: string
                              role:
                                type: string
                              type:
                                type: string
                              user:
                                type: string
                            type: object
                          seccompProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          windowsOptions:
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                            type: object
                        type: object
                      tolerations:
                        description: The pod's tolerations.
                        items:
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              format: int64
                              type: integer
                            value:
                              type: string
                          type: object
                        type: array
                      volumeMounts:
                        description: More mounts for the runner's container.
                        items:
                          properties:
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            name:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                          type: object
                        type: array
                      volumes:
                        description: >-
                          More volumes. The names `temp` (at `/tmp`) and `home` (at `/home/runner`)
                          replace the default ones.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                type: object
              runnerTerminationGracePeriodSeconds:
                description: How long an interrupted engine has to stop and save state. The default is 300.
                format: int64
                type: integer
              serviceAccountName:
                description: |-
                  The ServiceAccount of the runner's pod. The default is `tf-runner` if that exists. Otherwise the pod has no
                  identity.
                type: string
              sourceRef:
                description: A source of Flux's that holds the module.
                properties:
                  apiVersion:
                    description: |-
                      The source's API version, whose group must be `source.toolkit.fluxcd.io`. nigari reads the newest version that
                      the cluster serves.
                    type: string
                  kind:
                    description: The source's kind.
                    enum:
                    - GitRepository
                    - OCIRepository
                    - Bucket
                    - ExternalArtifact
                    type: string
                  name:
                    description: The source's name.
                    type: string
                  namespace:
                    description: >-
                      The source's namespace. A namespace other than this object's needs the chart
                      value `allowCrossNamespaceRefs`.
                    type: string
                required:
                - kind
                - name
                type: object
              storeReadablePlan:
                description: >-
                  Also stores each plan as `human` text in a ConfigMap, or as `json` in a Secret.
                  The default is `none`.
                enum:
                - none
                - json
                - human
                type: string
              suspend:
                description: Starts no plan and no apply. A plan or apply that has started finishes.
                type: boolean
              targets:
                description: Limits plans to these addresses and what they depend on.
                items:
                  type: string
                maxItems: 1000
                type: array
              terragrunt:
                description: >-
                  Runs the folder as a [Terragrunt](terragrunt.md) unit, with the unit's own
                  backend. `{}` is enough.
                properties:
                  dependencies:
                    description: |-
                      A set writes this field: the folders that the unit depended on when the set wrote `dependsOn`. A run stops if
                      the unit has any other dependency, or is excluded.
                    items:
                      type: string
                    maxItems: 500
                    type: array
                  listUnits:
                    description: |-
                      A set writes this field: patterns from the repository's root. The object's runs list the units that match, and
                      plan nothing.
                    items:
                      type: string
                    maxItems: 100
                    type: array
                  version:
                    description: |-
                      A release from `1.0.0` on, which is fetched unless the image has it. `auto` follows `.terragrunt-version` or
                      `.tool-versions`. The default is the image's, or else [the release that nigari is tested
                      with](terragrunt.md#versions).
                    type: string
                type: object
              tfVarsFiles:
                description: |-
                  Variable files, from the repository's root. They override `values`, `vars` and `varsFrom`, and a later file
                  overrides an earlier one.
                items:
                  type: string
                maxItems: 1000
                type: array
              tfstate:
                description: How long to wait for a state lock, and which locks to break.
                properties:
                  forceUnlock:
                    description: |-
                      `yes` breaks the lock that `lockIdentifier` names. `auto` also breaks a lock that a runner of tofu-controller
                      left, once that runner's pod is gone. The default is `no`.
                    enum:
                    - "yes"
                    - "no"
                    - auto
                    type: string
                  lockIdentifier:
                    description: The id of the lock to break, as `status.lock.pending` gives it.
                    type: string
                  lockTimeout:
                    description: >-
                      How long to wait for the lock of a backend of your own. An apply to a Secret
                      waits until its lock is free.
                    type: string
                type: object
              timeouts:
                description: How long a plan and an apply may take.
                properties:
                  apply:
                    description: >-
                      The timeout for an apply, after which the engine is interrupted. The default is
                      2h.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                  plan:
                    description: The timeout for init and plan together. The default is 30m.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                type: object
              upgradeOnInit:
                description: >-
                  Lets init take newer providers than the lock file has. The default is true with
                  `sourceRef`, and false with `git`.
                type: boolean
              values:
                description: >-
                  The variable `values`. Its strings are Go templates, between `${{` and `}}`,
                  over `readInputsFromSecrets`.
                x-kubernetes-preserve-unknown-fields: true
              vars:
                description: Input variables. A value keeps its type.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      type: string
                    value:
                      description: "Any value: a string, number, boolean, list or map."
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: Where to read the value from, if `value` is absent.
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap in this namespace.
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The name of the Secret or ConfigMap.
                              type: string
                            optional:
                              description: Leaves the variable unset if the object, or the key, does not exist.
                              type: boolean
                          required:
                          - key
                          type: object
                        fieldRef:
                          description: A field of this object's metadata.
                          properties:
                            apiVersion:
                              description: The version of the path, which can only be `v1`.
                              type: string
                            fieldPath:
                              description: "`metadata.name`, `metadata.namespace`, `metadata.uid`, `metadata.labels['key']` or `metadata.annotations['key']`."
                              type: string
                          required:
                          - fieldPath
                          type: object
                        fileKeyRef:
                          description: >-
                            Not supported, because only a container has such files. Setting this field
                            stops the object with a message.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        resourceFieldRef:
                          description: >-
                            Not supported, because only a container has resources. Setting this field stops
                            the object with a message.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        secretKeyRef:
                          description: A key of a Secret in this namespace.
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The name of the Secret or ConfigMap.
                              type: string
                            optional:
                              description: Leaves the variable unset if the object, or the key, does not exist.
                              type: boolean
                          required:
                          - key
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
              varsFrom:
                description: >-
                  Input variables from Secrets and ConfigMaps. They override `vars`, and a later
                  entry overrides an earlier one.
                items:
                  properties:
                    kind:
                      description: The kind of object to read.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: The name of the Secret or ConfigMap, in this namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Ignores a missing object or key.
                      type: boolean
                    varsKeys:
                      description: The keys to read, each as `key` or `key:variable`. The default is all of them.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
              watchPaths:
                description: >-
                  More files, folders or patterns, from the repository's root, whose change
                  starts a run.
                items:
                  type: string
                maxItems: 1000
                type: array
              webhooks:
                description: Servers that can reject a plan.
                items:
                  properties:
                    enabled:
                      description: "`false` turns the webhook off."
                      type: boolean
                    errorMessageTemplate:
                      description: A template over the response, for the message of a rejection.
                      type: string
                    payloadType:
                      description: "`SpecAndPlan` (the default), `SpecOnly` or `PlanOnly`. Sensitive values are left out."
                      type: string
                    stage:
                      description: When the webhook is called.
                      enum:
                      - post-planning
                      type: string
                    testExpression:
                      description: >-
                        A template over the response, such as `${{ .passed }}`. `true` or `yes` passes,
                        and `false` or `no` rejects.
                      type: string
                    url:
                      description: Where the runner posts JSON. The response must be status 200 and a JSON object.
                      type: string
                  required:
                  - testExpression
                  - url
                  type: object
                maxItems: 1000
                type: array
              windows:
                description: When applies may start. Plans run at any time.
                items:
                  properties:
                    duration:
                      description: How long the window lasts, in elapsed time, from 1m to 8784h.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                        rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                    kind:
                      description: >-
                        With any `allow` window, applies start only inside one. They never start inside
                        a `deny` window.
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: When the window begins, as a cron expression such as `0 9 * * MON-THU`.
                      maxLength: 200
                      type: string
                    timeZone:
                      description: The schedule's time zone, such as `Europe/Paris`. The default is UTC.
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 16
                type: array
              workspace:
                description: The workspace. Each has its own state. The default is `default`.
                type: string
              writeOutputsToSecret:
                description: Keeps the module's outputs in a Secret.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the Secret.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the Secret.
                    type: object
                  name:
                    description: The Secret's name, in this namespace.
                    type: string
                  outputs:
                    description: >-
                      The outputs to write, each as `output` or `output:key`. The default is all of
                      them.
                    items:
                      type: string
                    type: array
                required:
                - name
                type: object
            required:
            - interval
            type: object
            x-kubernetes-validations:
            - message: give exactly one of git and sourceRef
              rule: has(self.git) != has(self.sourceRef)
            - fieldPath: .interval
              message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
              rule: "!has(self.git) || !has(self.interval) || self.interval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
            - fieldPath: .retryInterval
              message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
              rule: "!has(self.git) || !has(self.retryInterval) || self.retryInterval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
            - fieldPath: .maxRetryInterval
              message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
              rule: "!has(self.git) || !has(self.maxRetryInterval) || self.maxRetryInterval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
          status:
            default:
              observedGeneration: -1
            properties:
              applied:
                description: >-
                  The inputs that were last applied, or found to need no change. Destroying on
                  deletion uses them.
                properties:
                  hasResources:
                    description: |-
                      The state had resources after the run. If the state later has none, it was lost, and nothing proves that the
                      resources were destroyed.
                    type: boolean
                  inputs:
                    description: The part of a run's inputs that anyone who can read the run may see.
                    properties:
                      blob:
                        description: Where the run's full inputs are stored, in the controller's namespace.
                        properties:
                          digest:
                            type: string
                          name:
                            type: string
                          parts:
                            format: int64
                            minimum: 0.0
                            type: integer
                        required:
                        - digest
                        - name
                        - parts
                        type: object
                      breaksGlass:
                        description: "The run is a break-glass session: the runner waits for a person, and makes no plan."
                        type: boolean
                      changed:
                        description: >-
                          The Secrets and ConfigMaps whose values differ from those of the last apply. A
                          long list is truncated.
                        items:
                          type: string
                        type: array
                      environment:
                        description: |-
                          A digest of the pod's account, environment and volumes. While the digest is unchanged, no edit has dropped a
                          variable or a file.
                        type: string
                      files:
                        description: >-
                          The fingerprinted files, in the controller's namespace, for when the repository
                          no longer has them.
                        properties:
                          digest:
                            type: string
                          name:
                            type: string
                          parts:
                            format: int64
                            minimum: 0.0
                            type: integer
                        required:
                        - digest
                        - name
                        - parts
                        type: object
                      filesTooLarge:
                        description: The module's files should have been stored, but exceed the size limit.
                        type: boolean
                      fingerprint:
                        description: Keyed digests of everything that can change a plan.
                        properties:
                          comment:
                            description: The id of the `!apply` comment that the run answers.
                            format: int64
                            minimum: 0.0
                            type: integer
                          files:
                            description: A digest of the files that the module uses.
                            type: string
                          policies:
                            description: |-
                              A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                              valid when they change.
                            type: string
                          pullRequest:
                            description: The number of the unmerged pull request that the files are from.
                            format: int64
                            minimum: 0.0
                            type: integer
                          spec:
                            description: A digest of the fields of the spec that affect a plan.
                            type: string
                          variables:
                            description: A digest of the variables.
                            type: string
                        required:
                        - files
                        - spec
                        - variables
                        type: object
                      hasPlanIdentity:
                        description: >-
                          The plan is made under the identity in `spec.plan`, so the pod that plans never
                          applies.
                        type: boolean
                      isHeld:
                        description: >-
                          The run uses the commit that a rollback has pinned the object to, instead of
                          the newest commit.
                        type: boolean
                      lacksAppliedInputs:
                        description: >-
                          The run destroys with the newest code and variables, because the inputs of the
                          last apply were lost.
                        type: boolean
                      limits:
                        properties:
                          applySeconds:
                            format: int64
                            minimum: 0.0
                            type: integer
                          graceSeconds:
                            format: int64
                            minimum: 0.0
                            type: integer
                          planSeconds:
                            format: int64
                            minimum: 0.0
                            type: integer
                        required:
                        - applySeconds
                        - graceSeconds
                        - planSeconds
                        type: object
                      oneOff:
                        description: The digest of the one-off request that started the run.
                        type: string
                      parentOutputs:
                        description: A digest of the outputs of the object's parents.
                        type: string
                      pullRequest:
                        description: The unmerged pull request that the run's files are from.
                        properties:
                          base:
                            type: string
                          comment:
                            description: The id of the `!apply` comment.
                            format: int64
                            minimum: 0.0
                            type: integer
                          head:
                            type: string
                          headRef:
                            type: string
                          link:
                            properties:
                              number:
                                description: The pull request's number.
                                format: int64
                                minimum: 0.0
                                type: integer
                              url:
                                description: The pull request's web page.
                                maxLength: 1000
                                type: string
                            required:
                            - number
                            type: object
                        required:
                        - base
                        - comment
                        - head
                        - headRef
                        - link
                        type: object
                      skipsRefresh:
                        description: The run is a preview that skips the refresh.
                        type: boolean
                      state:
                        properties:
                          ownBackend:
                            description: >-
                              The engine keeps the state in a backend of your own, so nigari has no Secret or
                              Lease for the state.
                            type: boolean
                          suffix:
                            type: string
                          workspace:
                            type: string
                        required:
                        - suffix
                        - workspace
                        type: object
                      stateLabels:
                        additionalProperties:
                          type: string
                        description: More labels for the state's Secret.
                        type: object
                      stateOperation:
                        description: The run makes this change to the state, and applies no plan.
                        properties:
                          action:
                            description: >-
                              What is done. `MoveOut` and `MoveIn` are the two halves of a move between
                              objects.
                            enum:
                            - Move
                            - Remove
                            - Import
                            - Untaint
                            - MoveOut
                            - MoveIn
                            type: string
                          addresses:
                            description: The addresses in this object's state. Only `Remove` takes more than one.
                            items:
                              type: string
                            type: array
                          other:
                            description: For `MoveOut`, the destination. For `MoveIn`, the source.
                            properties:
                              address:
                                description: The address in that object's state.
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              run:
                                description: "For `MoveIn`: the source's `MoveOut` run, whose UID identifies the move."
                                properties:
                                  name:
                                    type: string
                                  uid:
                                    type: string
                                required:
                                - name
                                - uid
                                type: object
                            required:
                            - address
                            - name
                            - namespace
                            type: object
                          to:
                            description: "For `Move`: the new address."
                            type: string
                        required:
                        - action
                        - addresses
                        type: object
                      vanished:
                        description: |-
                          The inputs that the last apply had and that the spec still names, but that no longer exist. A long list is
                          truncated.
                        items:
                          description: >-
                            An input that the last apply had, that the spec still names, and that no longer
                            exists.
                          properties:
                            description:
                              description: Such as `the key name of the Secret db`.
                              type: string
                            variables:
                              description: |-
                                The variables that the input set, if the input had no other use. A module that declares none of these variables
                                is not affected.
                              items:
                                type: string
                              type: array
                          required:
                          - description
                          type: object
                        type: array
                    required:
                    - blob
                    - fingerprint
                    - limits
                    - state
                    type: object
                  isSerialUnknown:
                    description: >-
                      The apply ended without reading its last state, so a higher serial may be from
                      the apply's own write.
                    type: boolean
                  isUnfinished:
                    description: The apply was of a pull request, and did not finish.
                    type: boolean
                  isUnsaved:
                    description: The state that the apply produced was never saved to its Secret or backend.
                    type: boolean
                  lineage:
                    type: string
                  podInputs:
                    description: >-
                      The names of the pod's environment variables, and of the files that the pod had
                      from Secrets and ConfigMaps.
                    items:
                      type: string
                    type: array
                  revision:
                    type: string
                  run:
                    description: The run's UID.
                    type: string
                  serial:
                    format: int64
                    minimum: 0.0
                    type: integer
                  stateChecksum:
                    description: A checksum of the state's resources.
                    type: string
                  unreviewedCause:
                    description: |-
                      The reason why approval was required when a one-off plan was applied. The next full plan with changes waits for
                      approval for the same reason.
                    type: string
                required:
                - inputs
                - revision
                type: object
              availableOutputs:
                description: The names of the module's outputs.
                items:
                  type: string
                type: array
              branchPlanner:
                description: Previews of pull requests, and the commands that were given there.
                properties:
                  answered:
                    description: |-
                      The pull requests that have no preview but whose comments name the object, so that a new leader can update those
                      comments.
                    items:
                      format: int64
                      minimum: 0.0
                      type: integer
                    type: array
                  apply:
                    description: The last `!apply` that was accepted.
                    properties:
                      by:
                        description: The login that commented.
                        type: string
                      changes:
                        description: >-
                          A digest of the actions and values that the plan must have. Absent if the
                          preview had no changes.
                        type: string
                      inputs:
                        description: The inputs that the run must have.
                        properties:
                          comment:
                            description: The id of the `!apply` comment that the run answers.
                            format: int64
                            minimum: 0.0
                            type: integer
                          files:
                            description: A digest of the files that the module uses.
                            type: string
                          policies:
                            description: |-
                              A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                              valid when they change.
                            type: string
                          pullRequest:
                            description: The number of the unmerged pull request that the files are from.
                            format: int64
                            minimum: 0.0
                            type: integer
                          spec:
                            description: A digest of the fields of the spec that affect a plan.
                            type: string
                          variables:
                            description: A digest of the variables.
                            type: string
                        required:
                        - files
                        - spec
                        - variables
                        type: object
                      origin:
                        description: Where a run's change comes from.
                        properties:
                          authors:
                            description: Who opened those pull requests, and who wrote their commits.
                            items:
                              properties:
                                kind:
                                  description: "`User` for a user of the cluster, `Login` for an account on a forge, or `Email` for the author of a commit."
                                  enum:
                                  - User
                                  - Login
                                  - Email
                                  type: string
                                name:
                                  description: A login has the form `github.com/ada`.
                                  maxLength: 400
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            maxItems: 50
                            type: array
                          commitAuthor:
                            description: >-
                              The author of the run's commit, as Git has it. Anyone can write any name there,
                              so no rule relies on it.
                            maxLength: 400
                            type: string
                          hasUnknownAuthor:
                            description: >-
                              Part of the change, or the request, comes from someone whom neither the forge
                              nor the cluster has named.
                            type: boolean
                          pullRequests:
                            description: The pull requests whose changes the run has.
                            items:
                              properties:
                                number:
                                  description: The pull request's number.
                                  format: int64
                                  minimum: 0.0
                                  type: integer
                                url:
                                  description: The pull request's web page.
                                  maxLength: 1000
                                  type: string
                              required:
                              - number
                              type: object
                            maxItems: 20
                            type: array
                          requesters:
                            description: Who asked for the run.
                            items:
                              properties:
                                kind:
                                  description: "`User` for a user of the cluster, `Login` for an account on a forge, or `Email` for the author of a commit."
                                  enum:
                                  - User
                                  - Login
                                  - Email
                                  type: string
                                name:
                                  description: A login has the form `github.com/ada`.
                                  maxLength: 400
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            maxItems: 4
                            type: array
                        type: object
                      preview:
                        description: The UID of the preview's run.
                        type: string
                      readFiles:
                        description: The files that the preview read.
                        items:
                          type: string
                        type: array
                      reviewers:
                        description: The logins whose reviews approved the preview.
                        items:
                          type: string
                        type: array
                      tree:
                        description: A pull request's head merged into a commit of the followed branch.
                        properties:
                          base:
                            type: string
                          comment:
                            description: The id of the `!apply` comment.
                            format: int64
                            minimum: 0.0
                            type: integer
                          head:
                            type: string
                          headRef:
                            type: string
                          link:
                            properties:
                              number:
                                description: The pull request's number.
                                format: int64
                                minimum: 0.0
                                type: integer
                              url:
                                description: The pull request's web page.
                                maxLength: 1000
                                type: string
                            required:
                            - number
                            type: object
                        required:
                        - base
                        - comment
                        - head
                        - headRef
                        - link
                        type: object
                      withdrawn:
                        description: Why the request was dropped before its apply began.
                        type: string
                    required:
                    - by
                    - inputs
                    - origin
                    - preview
                    - tree
                    type: object
                  approvals:
                    description: >-
                      The pull requests whose comments show the waiting plan, and who commented
                      `!approve` on each.
                    items:
                      properties:
                        by:
                          description: Logins.
                          items:
                            type: string
                          type: array
                        planId:
                          type: string
                        pullRequest:
                          format: int64
                          minimum: 0.0
                          type: integer
                        shown:
                          description: |-
                            The newest review and comment that a pull request had when it was first shown a plan. Only later ones are about that
                            plan. `comment` then follows the answered commands, so that none is carried out later because its reply was deleted.
                          properties:
                            comment:
                              format: int64
                              minimum: 0.0
                              type: integer
                            review:
                              format: int64
                              minimum: 0.0
                              type: integer
                          required:
                          - comment
                          - review
                          type: object
                      required:
                      - planId
                      - pullRequest
                      - shown
                      type: object
                    type: array
                  count:
                    description: How many previews the object has had.
                    format: int64
                    minimum: 0.0
                    type: integer
                  forge:
                    description: "With `sourceRef`: the forge that has the pull requests."
                    properties:
                      baseURL:
                        type: string
                      provider:
                        enum:
                        - github
                        - gitea
                        - forgejo
                        - gitlab
                        - bitbucket
                        - bitbucketserver
                        - azuredevops
                        type: string
                      url:
                        type: string
                    required:
                    - url
                    type: object
                  previews:
                    description: The latest preview of each pull request that affects the object.
                    items:
                      properties:
                        applied:
                          description: >-
                            What the object applied after the merge. Recorded here because the run may be
                            deleted from the history.
                          properties:
                            counts:
                              description: The counts of the applied plan. Absent if there was nothing to apply.
                              type: string
                            failure:
                              description: An earlier apply of the merged commit that failed.
                              properties:
                                message:
                                  type: string
                                results:
                                  properties:
                                    counts:
                                      description: Such as `2 done, 1 failed, 3 not started`.
                                      type: string
                                    resources:
                                      description: The first 500 resources, failed ones first.
                                      items:
                                        properties:
                                          address:
                                            type: string
                                          result:
                                            enum:
                                            - notStarted
                                            - done
                                            - failed
                                            type: string
                                        required:
                                        - address
                                        - result
                                        type: object
                                      type: array
                                  required:
                                  - counts
                                  type: object
                                run:
                                  description: The run's name.
                                  type: string
                                wasApplying:
                                  description: The run had started to apply.
                                  type: boolean
                              required:
                              - message
                              - run
                              - wasApplying
                              type: object
                            likeness:
                              description: |-
                                How the applied plan compares with the pull request's preview. `Equal`: the same actions, from the same code,
                                variables and state. `SameActions`: the same actions, but an input had changed. `Different`: other actions.
                                `Unreviewed`: the preview did not finish.
                              enum:
                              - Different
                              - Equal
                              - SameActions
                              - Unreviewed
                              type: string
                          required:
                          - likeness
                          type: object
                        attempt:
                          description: How many runs have had this key.
                          format: int64
                          minimum: 0.0
                          type: integer
                        authors:
                          description: Who opened the pull request, and who wrote its commits.
                          items:
                            properties:
                              kind:
                                description: "`User` for a user of the cluster, `Login` for an account on a forge, or `Email` for the author of a commit."
                                enum:
                                - User
                                - Login
                                - Email
                                type: string
                              name:
                                description: A login has the form `github.com/ada`.
                                maxLength: 400
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                        baseFiles:
                          description: The digest of the object's files without the pull request.
                          type: string
                        hasAllAuthors:
                          description: "`authors` has the authors of all commits up to `head`. They are read only for an object whose rules need them."
                          type: boolean
                        head:
                          description: The pull request's newest commit for which the preview is valid.
                          type: string
                        inputs:
                          description: >-
                            The fingerprint that the object's own run would have, if the pull request were
                            merged now.
                          properties:
                            comment:
                              description: The id of the `!apply` comment that the run answers.
                              format: int64
                              minimum: 0.0
                              type: integer
                            files:
                              description: A digest of the files that the module uses.
                              type: string
                            policies:
                              description: |-
                                A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                                valid when they change.
                              type: string
                            pullRequest:
                              description: The number of the unmerged pull request that the files are from.
                              format: int64
                              minimum: 0.0
                              type: integer
                            spec:
                              description: A digest of the fields of the spec that affect a plan.
                              type: string
                            variables:
                              description: A digest of the variables.
                              type: string
                          required:
                          - files
                          - spec
                          - variables
                          type: object
                        isMerged:
                          description: The forge reports that the pull request was merged into the followed branch.
                          type: boolean
                        key:
                          description: >-
                            A digest of everything that the preview depends on. A change to the digest
                            starts a new preview.
                          type: string
                        pullRequest:
                          description: The pull request's number.
                          format: int64
                          minimum: 0.0
                          type: integer
                        readFiles:
                          description: >-
                            The files that the pull request's previews have read, and the object's own
                            plans have not.
                          items:
                            type: string
                          type: array
                        reviewers:
                          description: The logins with write access that have approved `head` since then.
                          items:
                            type: string
                          type: array
                        run:
                          description: The preview's run.
                          properties:
                            name:
                              type: string
                            uid:
                              type: string
                          required:
                          - name
                          - uid
                          type: object
                        shown:
                          description: When the pull request was first shown this preview.
                          properties:
                            comment:
                              format: int64
                              minimum: 0.0
                              type: integer
                            review:
                              format: int64
                              minimum: 0.0
                              type: integer
                          required:
                          - comment
                          - review
                          type: object
                        title:
                          description: The pull request's title.
                          type: string
                        url:
                          description: The pull request's web page.
                          type: string
                      required:
                      - attempt
                      - head
                      - key
                      - pullRequest
                      - run
                      type: object
                    type: array
                  problem:
                    description: Why pull requests cannot be planned or commented on.
                    type: string
                  release:
                    description: The last end of a pull request's hold.
                    properties:
                      by:
                        description: The login that commented `!unlock`.
                        type: string
                      comment:
                        description: The id of the `!apply` comment whose hold ends.
                        format: int64
                        minimum: 0.0
                        type: integer
                      mergeCommit:
                        description: >-
                          The commit of the merge. Without a merge, the plan that goes back to the branch
                          waits for a person.
                        type: string
                    required:
                    - comment
                    type: object
                  repository:
                    description: |-
                      The repository that the object's credential has read successfully. If the credential later stops working, the
                      pull request's check fails.
                    type: string
                type: object
              branchRevision:
                description: "While a pull request holds the object: the newest revision of the followed branch."
                type: string
              conditions:
                description: "`Ready` says what the object is doing or why it is not ready. The other conditions give detail."
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              engine:
                description: The engine release that last made a plan.
                properties:
                  name:
                    description: The engine's name.
                    enum:
                    - tofu
                    - terraform
                    type: string
                  version:
                    description: The engine's version.
                    type: string
                required:
                - name
                - version
                type: object
              inventory:
                description: The resources in state, with `spec.enableInventory`.
                properties:
                  entries:
                    description: The first 1,000 instances, child modules included.
                    items:
                      properties:
                        id:
                          description: The resource's `arn`, or else its `id`. Empty if the value is sensitive.
                          type: string
                        "n":
                          description: The resource's name.
                          type: string
                        t:
                          description: The resource's type.
                          type: string
                      required:
                      - id
                      - "n"
                      - t
                      type: object
                    type: array
                required:
                - entries
                type: object
              lastAppliedByDriftDetectionAt:
                description: When drift was last corrected.
                format: date-time
                type: string
              lastAppliedRevision:
                description: >-
                  The revision of the last successful apply. A commit that changes no input
                  advances this field without a run.
                type: string
              lastApplyRequest:
                description: How the last `!apply` ended.
                properties:
                  counts:
                    description: The counts of the plan. Absent if there was nothing to apply.
                    type: string
                  failure:
                    description: A run of the merged commit that failed, or was stopped in its apply.
                    properties:
                      message:
                        type: string
                      results:
                        properties:
                          counts:
                            description: Such as `2 done, 1 failed, 3 not started`.
                            type: string
                          resources:
                            description: The first 500 resources, failed ones first.
                            items:
                              properties:
                                address:
                                  type: string
                                result:
                                  enum:
                                  - notStarted
                                  - done
                                  - failed
                                  type: string
                              required:
                              - address
                              - result
                              type: object
                            type: array
                        required:
                        - counts
                        type: object
                      run:
                        description: The run's name.
                        type: string
                      wasApplying:
                        description: The run had started to apply.
                        type: boolean
                    required:
                    - message
                    - run
                    - wasApplying
                    type: object
                  tree:
                    description: A pull request's head merged into a commit of the followed branch.
                    properties:
                      base:
                        type: string
                      comment:
                        description: The id of the `!apply` comment.
                        format: int64
                        minimum: 0.0
                        type: integer
                      head:
                        type: string
                      headRef:
                        type: string
                      link:
                        properties:
                          number:
                            description: The pull request's number.
                            format: int64
                            minimum: 0.0
                            type: integer
                          url:
                            description: The pull request's web page.
                            maxLength: 1000
                            type: string
                        required:
                        - number
                        type: object
                    required:
                    - base
                    - comment
                    - head
                    - headRef
                    - link
                    type: object
                required:
                - tree
                type: object
              lastAttemptedRevision:
                description: |-
                  The revision of the last result, successful or not. A commit that changes no input advances this field without a
                  run.
                type: string
              lastCheckedAt:
                description: When any run last gave a result. The next drift check is counted from this time.
                format: date-time
                type: string
              lastDriftDetectedAt:
                description: When drift was last found.
                format: date-time
                type: string
              lastHandledOneOff:
                description: >-
                  A digest of the last value of the annotation `nigari.dev/one-off` that has had
                  its run.
                type: string
              lastHandledReconcileAt:
                description: >-
                  The last value of the annotation `reconcile.fluxcd.io/requestedAt` that was
                  acted on.
                type: string
              lastPlanAt:
                description: >-
                  The time of the last finished plan, not counting drift checks that found no
                  changes.
                format: date-time
                type: string
              lastPlannedGeneration:
                description: >-
                  The generation of the last finished plan, not counting drift checks that found
                  no changes.
                format: int64
                type: integer
              lastPlannedRevision:
                description: >-
                  The revision of the last finished plan. A commit that changes no input advances
                  this field without a run.
                type: string
              lastRead:
                description: >-
                  What the controller last found in the state and the outputs Secret, so that it
                  need not read them again.
                properties:
                  outputsSecret:
                    description: >-
                      A digest of the versions of the spec, the outputs and the outputs Secret, when
                      they last agreed.
                    type: string
                  state:
                    description: The state Secret.
                    properties:
                      checksum:
                        description: A checksum of the state's resources. It is absent if the state is encrypted.
                        type: string
                      lineage:
                        description: The state's lineage.
                        type: string
                      resourceVersions:
                        description: The resource version of each Secret that has a piece of the state.
                        items:
                          type: string
                        type: array
                      resources:
                        description: >-
                          How many resource instances the state has. It is absent if the state is
                          encrypted.
                        format: int64
                        minimum: 0.0
                        type: integer
                      serial:
                        description: The state's serial.
                        format: int64
                        minimum: 0.0
                        type: integer
                    required:
                    - lineage
                    - resourceVersions
                    - serial
                    type: object
                type: object
              lastResult:
                description: The result of the last run that had one.
                properties:
                  fingerprint:
                    description: The fingerprint of the run's inputs.
                    properties:
                      comment:
                        description: The id of the `!apply` comment that the run answers.
                        format: int64
                        minimum: 0.0
                        type: integer
                      files:
                        description: A digest of the files that the module uses.
                        type: string
                      policies:
                        description: |-
                          A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                          valid when they change.
                        type: string
                      pullRequest:
                        description: The number of the unmerged pull request that the files are from.
                        format: int64
                        minimum: 0.0
                        type: integer
                      spec:
                        description: A digest of the fields of the spec that affect a plan.
                        type: string
                      variables:
                        description: A digest of the variables.
                        type: string
                    required:
                    - files
                    - spec
                    - variables
                    type: object
                  generation:
                    description: The generation of the object that the result is for.
                    format: int64
                    type: integer
                  listing:
                    description: What the run found, with `spec.terragrunt.listUnits`.
                    properties:
                      hasErrors:
                        description: Terragrunt could not parse something, so units or dependencies may be missing.
                        type: boolean
                      patterns:
                        description: The patterns that the run was given.
                        items:
                          type: string
                        type: array
                      units:
                        description: The units that match, by path.
                        items:
                          properties:
                            dependencies:
                              description: The folders in the unit's `dependency` and `dependencies` blocks.
                              items:
                                type: string
                              type: array
                            isExcluded:
                              description: >-
                                The unit's `exclude` block covers plans or applies, or a dependant's block
                                excludes the unit.
                              type: boolean
                            path:
                              description: The unit's folder, from the repository's root.
                              type: string
                          required:
                          - path
                          type: object
                        type: array
                    required:
                    - patterns
                    - units
                    type: object
                  lock:
                    description: The lock, in a backend of your own, that the run failed on.
                    properties:
                      id:
                        type: string
                      since:
                        type: string
                      who:
                        type: string
                    required:
                    - id
                    - since
                    - who
                    type: object
                  message:
                    description: A human-readable description of the result.
                    type: string
                  parentOutputs:
                    description: "If the module reads remote state: a digest of its parents' outputs when the run began."
                    type: string
                  phase:
                    description: The phase that the run reached.
                    enum:
                    - Pending
                    - Planning
                    - Planned
                    - Applying
                    - NoChanges
                    - Applied
                    - Failed
                    - Interrupted
                    - Superseded
                    - Rejected
                    - Cancelled
                    type: string
                  reason:
                    description: The result as a machine-readable word.
                    type: string
                  revision:
                    description: The revision that the run had.
                    type: string
                  run:
                    description: The run's name.
                    type: string
                  trigger:
                    description: What started the run.
                    enum:
                    - Created
                    - Commit
                    - Spec
                    - Variables
                    - Replan
                    - Schedule
                    - Retry
                    - Request
                    - Deletion
                    - PullRequest
                    - LocalPlan
                    - OneOff
                    - Rollback
                    - Comment
                    - StateOperation
                    type: string
                  warnings:
                    description: Warnings about the result.
                    items:
                      type: string
                    type: array
                required:
                - fingerprint
                - generation
                - message
                - phase
                - reason
                - run
                - trigger
                type: object
              lastSuccessfulReconcileAt:
                description: When a run last gave a result that was not a failure.
                format: date-time
                type: string
              localPlans:
                description: Previews of working copies, from `nigari plan --local`.
                properties:
                  count:
                    description: How many local plans the object has had.
                    format: int64
                    minimum: 0.0
                    type: integer
                  plans:
                    description: The latest local plans, oldest first.
                    items:
                      properties:
                        by:
                          description: Who sent the working copy.
                          type: string
                        files:
                          description: >-
                            Where the working copy is stored, in the controller's namespace, until its plan
                            has ended.
                          properties:
                            digest:
                              type: string
                            name:
                              type: string
                            parts:
                              format: int64
                              minimum: 0.0
                              type: integer
                          required:
                          - digest
                          - name
                          - parts
                          type: object
                        number:
                          description: The plan's number among the object's local plans, from 1.
                          format: int64
                          minimum: 0.0
                          type: integer
                        problem:
                          description: Why no run can start.
                          type: string
                        requestedAt:
                          description: When the working copy was sent.
                          format: date-time
                          type: string
                        run:
                          description: The run that plans the working copy.
                          properties:
                            name:
                              type: string
                            uid:
                              type: string
                          required:
                          - name
                          - uid
                          type: object
                      required:
                      - by
                      - files
                      - number
                      - requestedAt
                      type: object
                    type: array
                type: object
              lock:
                description: >-
                  The state lock that blocks an apply, and locks that stopped runners may have
                  left.
                properties:
                  lastApplied:
                    description: The id of the last lock that blocked a run.
                    type: string
                  pending:
                    description: The id of the lock that someone else holds, and that blocks a run.
                    type: string
                  stoppedPods:
                    description: |-
                      The runner pods that stopped without a report. The next run breaks a lock that one of these pods left in a
                      backend of your own.
                    items:
                      type: string
                    type: array
                type: object
              nextRunAt:
                description: When the next drift check or retry is due.
                format: date-time
                type: string
              notified:
                description: The notifications that were sent, so that none is sent twice.
                properties:
                  failure:
                    description: >-
                      The reason and inputs of the last failure that a notification was sent for,
                      until the object recovers.
                    type: string
                  plan:
                    description: The id of the last waiting plan that a notification was sent for.
                    type: string
                type: object
              observedGeneration:
                description: >-
                  The generation that this status describes. It is -1 until the controller has
                  seen the object.
                format: int64
                type: integer
              outputs:
                description: Where the values of the outputs are stored.
                properties:
                  digest:
                    type: string
                  name:
                    type: string
                  parts:
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - name
                - parts
                type: object
              plan:
                description: The waiting plan, and a record of earlier plans.
                properties:
                  isDestroyPlan:
                    description: The last plan with changes was a plan to destroy.
                    type: boolean
                  isDriftDetectionPlan:
                    description: The last plan with changes undoes drift.
                    type: boolean
                  lastApplied:
                    description: The id of the last applied plan.
                    type: string
                  lastAppliedActions:
                    description: >-
                      A digest of the last applied plan's actions and values. Kept until a later plan
                      shows that the changes lasted.
                    type: string
                  pending:
                    description: The id of the waiting plan.
                    type: string
                  pendingAlias:
                    description: >-
                      The waiting plan's id without its suffix, if that shorter id also approves the
                      plan.
                    type: string
                  planned:
                    description: >-
                      The ids, without suffix, of the latest revisions that have had a plan. These
                      ids approve no later plan.
                    items:
                      type: string
                    type: array
                  rejected:
                    description: A plan that was rejected, and is not offered again.
                    properties:
                      changes:
                        description: |-
                          Shows whether a new plan differs from an earlier plan. Equal digests never let one plan be applied in place of
                          another, because their scripts can still differ.
                        properties:
                          actions:
                            type: string
                          values:
                            type: string
                        required:
                        - actions
                        type: object
                      message:
                        type: string
                    required:
                    - changes
                    - message
                    type: object
                  spent:
                    description: |-
                      The plan id in `spec.approvePlan` that was last used. An id approves one plan, once, so this value approves no
                      later plan.
                    type: string
                  summary:
                    description: The waiting plan's counts.
                    type: string
                type: object
              possiblyCreated:
                description: |-
                  The resources that a killed apply planned to create, and that are not in state. A plan to create any of them
                  waits for approval.
                items:
                  properties:
                    address:
                      description: The resource's address.
                      type: string
                    id:
                      description: The resource's id, if the engine reported the id before it was killed.
                      type: string
                  required:
                  - address
                  type: object
                type: array
              possiblyCreatedImports:
                description: |-
                  `import` blocks for the entries of `possiblyCreated` that have an id. Some types are imported by something other
                  than their id.
                type: string
              possiblyCreatedMore:
                description: |-
                  The plan of the killed apply had more changes than are listed, so any plan that creates a resource waits for
                  approval.
                type: boolean
              readFiles:
                description: >-
                  The files and folders outside the module's own that its plans have read. A
                  change to any of them starts a run.
                items:
                  type: string
                type: array
              reconciliationFailures:
                description: How many runs in a row have failed with the current inputs.
                format: int64
                minimum: 0.0
                type: integer
              recorded:
                description: What the history knows already, so that each change is recorded once.
                properties:
                  endedHold:
                    description: The id of the last `!apply` comment whose hold was ended without a merge.
                    format: int64
                    minimum: 0.0
                    type: integer
                  pinnedAt:
                    type: string
                  spentNames:
                    description: >-
                      The values of the `nigari.dev/...-by` annotations that have outlasted their
                      requests, and so name nobody.
                    items:
                      type: string
                    type: array
                  stateChange:
                    description: The last change of state by `nigari state`.
                    type: string
                  suspended:
                    type: boolean
                  teardown:
                    description: >-
                      The controller has seen the annotation `nigari.dev/teardown`, and leaves the
                      plan to destroy to a person.
                    type: boolean
                type: object
              resources:
                description: Where the list of resources that `nigari find` searches is stored.
                properties:
                  digest:
                    type: string
                  name:
                    type: string
                  parts:
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - name
                - parts
                type: object
              runs:
                description: The runs that may execute. No other run executes, except previews.
                properties:
                  count:
                    description: How many runs the object has had.
                    format: int64
                    minimum: 0.0
                    type: integer
                  current:
                    description: The run that is planning or applying.
                    properties:
                      name:
                        type: string
                      uid:
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                  recovered:
                    description: The status was lost and was rebuilt from the runs, so a new plan is due.
                    type: boolean
                  revision:
                    description: The revision of the current run.
                    type: string
                  stateChangedAt:
                    description: |-
                      When the controller found that something other than a run had changed the state. A plan is due until a run has a
                      result.
                    format: date-time
                    type: string
                  waiting:
                    description: The run whose plan waits, with no pod.
                    properties:
                      name:
                        type: string
                      uid:
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                type: object
              shard:
                description: >-
                  The only shard that may act on the object. If absent, the main controller acts
                  on the object.
                type: string
              stateOperations:
                description: The last state operation, and what operations mean for later plans.
                properties:
                  last:
                    description: The last request that was given a run, or was refused.
                    properties:
                      digest:
                        description: A digest of the annotation's value.
                        type: string
                      operation:
                        description: >-
                          Absent if the annotation is invalid. The addresses of a refused request have no
                          keys.
                        properties:
                          action:
                            description: >-
                              What is done. `MoveOut` and `MoveIn` are the two halves of a move between
                              objects.
                            enum:
                            - Move
                            - Remove
                            - Import
                            - Untaint
                            - MoveOut
                            - MoveIn
                            type: string
                          addresses:
                            description: The addresses in this object's state. Only `Remove` takes more than one.
                            items:
                              type: string
                            type: array
                          other:
                            description: For `MoveOut`, the destination. For `MoveIn`, the source.
                            properties:
                              address:
                                description: The address in that object's state.
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              run:
                                description: "For `MoveIn`: the source's `MoveOut` run, whose UID identifies the move."
                                properties:
                                  name:
                                    type: string
                                  uid:
                                    type: string
                                required:
                                - name
                                - uid
                                type: object
                            required:
                            - address
                            - name
                            - namespace
                            type: object
                          to:
                            description: "For `Move`: the new address."
                            type: string
                        required:
                        - action
                        - addresses
                        type: object
                      refusal:
                        description: Why the request got no run.
                        type: string
                      run:
                        properties:
                          name:
                            type: string
                          uid:
                            type: string
                        required:
                        - name
                        - uid
                        type: object
                    required:
                    - digest
                    type: object
                  unfinishedMoves:
                    description: >-
                      Moves that may have left resources in two states. No plan that changes them is
                      applied.
                    items:
                      properties:
                        address:
                          description: The address in this object's state.
                          type: string
                        id:
                          description: The UID of the source's run.
                          type: string
                        message:
                          description: What happened, and the command that is safe to run.
                          type: string
                        other:
                          description: The other object of a move between two objects.
                          properties:
                            address:
                              description: The address in that object's state.
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                            run:
                              description: "For `MoveIn`: the source's `MoveOut` run, whose UID identifies the move."
                              properties:
                                name:
                                  type: string
                                uid:
                                  type: string
                              required:
                              - name
                              - uid
                              type: object
                          required:
                          - address
                          - name
                          - namespace
                          type: object
                      required:
                      - address
                      - id
                      - message
                      - other
                      type: object
                    type: array
                  unreviewed:
                    description: |-
                      The last operation that may have written state. Until a full plan is applied or has no changes, every plan
                      waits for approval.
                    type: string
                type: object
              takeover:
                description: >-
                  Set from the takeover of an object from tofu-controller until a run has
                  confirmed tofu-controller's work.
                properties:
                  applyFailed:
                    description: tofu-controller's last apply failed, so a replacement is expected.
                    type: boolean
                  wasApplied:
                    description: tofu-controller had applied the object, so its state should exist.
                    type: boolean
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Terraform
        type: object
    served: true
    storage: true
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.plan.summary
      name: Pending
      priority: 1
      type: string
    - jsonPath: .status.lastResult.run
      name: Run
      priority: 1
      type: string
    - jsonPath: .status.lastCheckedAt
      name: Checked
      priority: 1
      type: date
    - jsonPath: .spec.suspend
      name: Suspended
      priority: 1
      type: boolean
    deprecated: true
    deprecationWarning: "v1alpha1 Terraform is deprecated: write v1alpha2, which has the same fields"
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Terraform or OpenTofu root module in Git, kept applied.
        properties:
          spec:
            description: What to run, and when.
            properties:
              alwaysCleanupRunnerPod:
                description: "`false` keeps the last run's pod, once it has ended, until the next run."
                type: boolean
              approval:
                description: >-
                  Which plans need approval, and from whom. The chart value `approval` can set
                  floors for these rules.
                properties:
                  allowSelfApproval:
                    description: "`false` leaves out the change's authors, and whoever asked for the run. The default is true."
                    type: boolean
                  fromReviews:
                    description: >-
                      Counts a pull request's reviews as approvals of the plan that equals its
                      preview, and allows `!approve`.
                    type: boolean
                  minApprovers:
                    description: |-
                      How many different people must approve a plan that waits. The default is 1. Above 1, a plan's id in
                      `approvePlan` counts for nobody.
                    format: int64
                    maximum: 10.0
                    minimum: 1.0
                    type: integer
                  requiredFor:
                    description: "Kinds of plan that wait for a person even under `approvePlan: auto` or `force`. `delete` covers replacements."
                    items:
                      enum:
                      - delete
                      - replace
                      - drift
                      - unreviewed
                      type: string
                    type: array
                type: object
              approvePlan:
                description: |-
                  `auto` applies plans, except [those that may be accidents](approval.md#plans-that-wait-under-auto). `disable` only reports changes, and a plan's id approves that plan.
                  Without it, plans wait for approval.
                type: string
              backendConfig:
                description: |-
                  Where state is kept. Without `useOwnBackend`, setting it also confirms that a backend in the module is to be
                  overridden.
                properties:
                  configPath:
                    description: >-
                      A kubeconfig in the runner's pod. The Secret is then in that cluster, and the
                      engine reads and writes it.
                    type: string
                  customConfiguration:
                    description: |-
                      HCL for the inside of a `terraform` block, such as `backend "s3" { ... }`. Overrides the fields for the state
                      Secret.
                    type: string
                  disable:
                    description: >-
                      tofu-controller's name for `useOwnBackend`. Overrides `customConfiguration` and
                      the fields for the state Secret.
                    type: boolean
                  files:
                    description: |-
                      Files with settings for the module's own backend, from the repository's root, as for the engine's
                      `-backend-config=FILE`. A later file overrides an earlier one. Needs `useOwnBackend`.
                    items:
                      type: string
                    maxItems: 20
                    type: array
                  inClusterConfig:
                    description: Keeps the state Secret in this cluster, whatever `configPath` says.
                    type: boolean
                  labels:
                    additionalProperties:
                      type: string
                    description: More labels for the state Secret.
                    type: object
                  secretSuffix:
                    description: |-
                      State is in the Secret `tfstate-<workspace>-<secretSuffix>`. Without `backendConfig` the suffix is the object's
                      name.
                    type: string
                  settings:
                    additionalProperties:
                      type: string
                    description: |-
                      Settings for the module's own backend that are not secret, such as `key`. They override `files`, and
                      `backendConfigsFrom` overrides them. Needs `useOwnBackend`.
                    type: object
                  useOwnBackend:
                    description: Uses the backend that the module declares, in place of a Secret.
                    type: boolean
                type: object
              backendConfigsFrom:
                description: >-
                  Settings for a backend of your own, from Secrets and ConfigMaps. A later entry
                  overrides an earlier one.
                items:
                  properties:
                    keys:
                      description: The keys to read. The default is all of them.
                      items:
                        type: string
                      type: array
                    kind:
                      description: The kind of object to read.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: The name of the Secret or ConfigMap, in this namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Ignores a missing object or key.
                      type: boolean
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
              branchPlanner:
                description: Plans pull requests, and comments on them.
                properties:
                  applyBeforeMerge:
                    description: Applies from a pull request, before its merge.
                    properties:
                      autoMerge:
                        description: >-
                          Merges the pull request once every object that it changes is applied, if all of
                          them have this field.
                        type: boolean
                      enabled:
                        description: >-
                          Lets anyone with write access apply a pull request's preview, by commenting
                          `!apply`. Needs `spec.git`.
                        type: boolean
                      requirements:
                        description: "What the pull request must be: `approved` by a review, and `mergeable`. The default is both."
                        items:
                          enum:
                          - approved
                          - mergeable
                          type: string
                        maxItems: 2
                        type: array
                    type: object
                  backendConfigsFrom:
                    description: >-
                      Replaces `spec.backendConfigsFrom` for previews, with credentials that can only
                      read.
                    items:
                      properties:
                        keys:
                          description: The keys to read. The default is all of them.
                          items:
                            type: string
                          type: array
                        kind:
                          description: The kind of object to read.
                          enum:
                          - Secret
                          - ConfigMap
                          type: string
                        name:
                          description: The name of the Secret or ConfigMap, in this namespace.
                          maxLength: 253
                          minLength: 1
                          type: string
                        optional:
                          description: Ignores a missing object or key.
                          type: boolean
                      required:
                      - kind
                      - name
                      type: object
                    type: array
                  baseURL:
                    description: The forge's web address, if it cannot be derived from the repository's URL.
                    type: string
                  detail:
                    description: "`addresses` keeps values and error details out of comments. The default is `plan`."
                    enum:
                    - plan
                    - addresses
                    type: string
                  enablePathScope:
                    description: "`false` plans every pull request, and not only those that change a file which the module reads."
                    type: boolean
                  enabled:
                    description: |-
                      Plans each pull request into the followed branch, and comments on it. `false` also keeps the object out of
                      tofu-controller's planner ConfigMap.
                    type: boolean
                  inheritIdentity:
                    description: |-
                      Gives previews the identity and pod template of the object's own plans, and so gives them to each pull request's
                      author.
                    type: boolean
                  provider:
                    description: |-
                      The kind of forge. Required unless the repository is on a well-known host. `bitbucket` is Bitbucket Cloud, and
                      `bitbucketserver` is Bitbucket Data Center.
                    enum:
                    - github
                    - gitea
                    - forgejo
                    - gitlab
                    - bitbucket
                    - bitbucketserver
                    - azuredevops
                    type: string
                  refresh:
                    description: |-
                      `false` makes previews of pull requests skip the refresh, so they show no drift, and the comment says so.
                      Previews still refresh if the object's approval rules or `applyBeforeMerge` rely on them.
                    type: boolean
                  runnerPodTemplate:
                    description: >-
                      Replaces the pod template for previews. If it names no image, previews use the
                      object's image.
                    properties:
                      metadata:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      spec:
                        properties:
                          affinity:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          env:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              type: object
                            type: array
                          envFrom:
                            items:
                              properties:
                                configMapRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                                prefix:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                              type: object
                            type: array
                          hostAliases:
                            items:
                              properties:
                                hostnames:
                                  items:
                                    type: string
                                  type: array
                                ip:
                                  type: string
                              required:
                              - ip
                              type: object
                            type: array
                          image:
                            type: string
                          imagePullSecrets:
                            items:
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          initContainers:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          nodeSelector:
                            additionalProperties:
                              type: string
                            type: object
                          priorityClassName:
                            type: string
                          resources:
                            properties:
                              claims:
                                items:
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                              requests:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                            type: object
                          securityContext:
                            properties:
                              allowPrivilegeEscalation:
                                type: boolean
                              appArmorProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              capabilities:
                                properties:
                                  add:
                                    items:
                                      type: string
                                    type: array
                                  drop:
                                    items:
                                      type: string
                                    type: array
                                type: object
                              privileged:
                                type: boolean
                              procMount:
                                type: string
                              readOnlyRootFilesystem:
                                type: boolean
                              runAsGroup:
                                format: int64
                                type: integer
                              runAsNonRoot:
                                type: boolean
                              runAsUser:
                                format: int64
                                type: integer
                              seLinuxOptions:
                                properties:
                                  level:
                                    type: string
                                  role:
                                    type: string
                                  type:
                                    type: string
                                  user:
                                    type: string
                                type: object
                              seccompProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              windowsOptions:
                                properties:
                                  gmsaCredentialSpec:
                                    type: string
                                  gmsaCredentialSpecName:
                                    type: string
                                  hostProcess:
                                    type: boolean
                                  runAsUserName:
                                    type: string
                                type: object
                            type: object
                          tolerations:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                operator:
                                  type: string
                                tolerationSeconds:
                                  format: int64
                                  type: integer
                                value:
                                  type: string
                              type: object
                            type: array
                          volumeMounts:
                            items:
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                              type: object
                            type: array
                          volumes:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                    type: object
                  secretRef:
                    description: >-
                      A Secret with a `token`, or the keys of a GitHub App. The default is the
                      repository's own.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  serviceAccountName:
                    description: |-
                      The ServiceAccount for previews. With it, previews also get none of the object's environment, volumes, pod
                      metadata, files in `home`, CLI configuration, `cloud.token` or backend settings from Secrets.
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
                x-kubernetes-validations:
                - message: "a preview runs the pull request's code: set either serviceAccountName, to an account that can only read, or inheritIdentity: true"
                  rule: "!self.?enabled.orValue(false) || has(self.serviceAccountName) != self.?inheritIdentity.orValue(false)"
              breakTheGlass:
                description: |-
                  Keeps a runner waiting after init, for `kubectl exec`, instead of planning. Needs the chart value
                  `allowBreakTheGlass`.
                type: boolean
              cliConfigSecretRef:
                description: The engine's CLI configuration.
                properties:
                  name:
                    description: The name of a Secret that has one key, which ends in `.tfrc`.
                    type: string
                  namespace:
                    description: >-
                      The Secret's namespace. A namespace other than this object's needs the chart
                      value `allowCrossNamespaceRefs`.
                    type: string
                type: object
              cloud:
                description: >-
                  Keeps state in a service that speaks the `cloud` protocol. Overrides
                  `backendConfig`.
                properties:
                  hostname:
                    description: The service's host name.
                    type: string
                  organization:
                    description: The organization.
                    type: string
                  token:
                    description: >-
                      An API token. Anyone who can read this object can read it, so prefer
                      `cliConfigSecretRef`.
                    type: string
                  workspaces:
                    description: Which of the organization's workspaces to use.
                    properties:
                      name:
                        description: The name of one workspace.
                        type: string
                      tags:
                        description: The workspaces that have these tags, of which `spec.workspace` chooses one.
                        items:
                          type: string
                        type: array
                    type: object
                required:
                - organization
                - workspaces
                type: object
              dependsOn:
                description: Objects that must be Ready before this one runs, and that are deleted after it.
                items:
                  properties:
                    name:
                      description: The name of a `Terraform` object.
                      type: string
                    namespace:
                      description: |-
                        The namespace of the `Terraform` object. A namespace other than this object's needs the chart value
                        `allowCrossNamespaceRefs`.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
              destroy:
                description: |-
                  Makes every plan a plan to destroy. Such a plan is approved like any other, but waits for a person while the
                  object has dependants.
                type: boolean
              destroyResourcesOnDeletion:
                description: |-
                  Destroys the infrastructure when this object is deleted. Only `approval.requiredFor` makes the destroy wait for
                  approval.
                type: boolean
              disableDriftDetection:
                description: |-
                  Makes each drift check an ordinary plan, whose changes are not reported as drift. With `approvePlan: disable`,
                  no check runs.
                type: boolean
              drift:
                description: A schedule for drift checks, in place of `interval`.
                properties:
                  schedule:
                    description: A cron expression, such as `0 6 * * MON-FRI`.
                    type: string
                  timeZone:
                    description: The schedule's time zone, such as `Europe/Paris`. The default is UTC.
                    type: string
                required:
                - schedule
                type: object
              enableInventory:
                description: Lists the resources in `status.inventory`.
                type: boolean
              engine:
                description: The engine and its version. The default is the one in the image.
                properties:
                  name:
                    description: "The default is the engine that the image has: `terraform` if it has both, and `tofu` if it has neither."
                    enum:
                    - tofu
                    - terraform
                    type: string
                  version:
                    description: |-
                      A release such as `1.11.5`, which is fetched unless the image has it. `auto` follows the module's
                      version file, or else its `required_version`. The default is the image's.
                    type: string
                type: object
              enterprise:
                description: Has no effect, as in tofu-controller.
                x-kubernetes-preserve-unknown-fields: true
              fileMappings:
                description: Files to write from Secrets before init.
                items:
                  properties:
                    location:
                      description: "`home` is `/home/runner`, and `workspace` is the module's folder."
                      enum:
                      - home
                      - workspace
                      type: string
                    path:
                      description: The file's path, relative to `location`.
                      type: string
                    secretRef:
                      description: The key of a Secret that has the file's content.
                      properties:
                        key:
                          description: The key. It can be left out if the Secret has only one.
                          type: string
                        name:
                          description: The Secret's name, in this namespace.
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - location
                  - path
                  - secretRef
                  type: object
                maxItems: 1000
                type: array
              force:
                description: "Applies plans without approval. `planOnly` and `approvePlan: disable` override this field."
                type: boolean
              git:
                description: The repository that holds the module. Give this or `sourceRef`.
                properties:
                  interval:
                    description: |-
                      How often to poll for new commits; `1m` by default. Objects with the same repository and credentials share one
                      poll, at the shortest of their intervals.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                  ref:
                    description: The ref to follow. The default is the repository's default branch.
                    properties:
                      branch:
                        description: A branch, such as `main`.
                        maxLength: 255
                        type: string
                      commit:
                        description: >-
                          A commit, as all 40 hexadecimal digits. With `branch`, the revision has that
                          branch's name.
                        pattern: ^([0-9a-fA-F]{40})?$
                        type: string
                      semver:
                        description: >-
                          A range of versions, such as `1.x` or `>=1.2.0 <2.0.0`. The highest tag in it
                          is followed.
                        maxLength: 255
                        type: string
                      tag:
                        description: A tag, such as `v1.4.0`.
                        maxLength: 255
                        type: string
                    type: object
                  secretRef:
                    description: |-
                      A Secret in the object's namespace, with Flux's keys. For HTTPS: `username` and `password`, `token`,
                      `bearerToken`, or a GitHub App's keys; `ca.crt`; `tls.crt` and `tls.key`. For SSH: `identity`, `known_hosts`,
                      and `password` if the key has one.
                    properties:
                      name:
                        description: The Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                    required:
                    - name
                    type: object
                  submodules:
                    description: >-
                      Also fetch submodules, nested ones included. Submodules on the repository's own
                      host get its credentials.
                    type: boolean
                  url:
                    description: |-
                      The repository: `https://host/path`, `http://host/path`, `ssh://user@host/path` or `user@host:path`.
                      Credentials go in `secretRef`, not here.
                    maxLength: 2048
                    minLength: 1
                    type: string
                    x-kubernetes-validations:
                    - message: >-
                        write https://host/path, http://host/path, ssh://user@host/path or
                        user@host:path
                      rule: >-
                        self.matches('^(https?|ssh)://') || (self.contains(':') &&
                        !self.contains('://'))
                    - message: "the URL holds a password: put it in a Secret, and name that in secretRef"
                      rule: "!self.matches('^[a-z]+://[^/@]*:[^/@]*@')"
                required:
                - url
                type: object
              healthChecks:
                description: >-
                  Checks that the runner makes, in order, after each apply and each plan that
                  finds nothing to change.
                items:
                  properties:
                    address:
                      description: "For `tcp`: `host:port`, with the same templates."
                      type: string
                    name:
                      description: The check's name in messages.
                      maxLength: 253
                      minLength: 1
                      type: string
                    timeout:
                      description: The timeout of this check. The default is 20s.
                      type: string
                    type:
                      description: "`http` passes on a status from 200 to 399, and `tcp` on a connection."
                      enum:
                      - tcp
                      - http
                      type: string
                    url:
                      description: "For `http`: the URL. `${{ .key }}` is replaced by the value of that key of the outputs Secret."
                      type: string
                  required:
                  - name
                  - type
                  type: object
                maxItems: 1000
                type: array
              hooks:
                description: Commands that the runner runs around init, plan and apply.
                properties:
                  afterApply:
                    description: Once an apply has succeeded and its state is saved. A failure here is a warning.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  afterInit:
                    description: >-
                      After init, in each of the run's pods. Every list of hooks has the fields of
                      `beforeInit`.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  afterPlan:
                    description: After each plan that was not refused, with or without changes.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  beforeApply:
                    description: Once the plan is approved, just before its apply.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  beforeInit:
                    description: Before init, in each of the run's pods.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  beforePlan:
                    description: Before each plan.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                  onFailure:
                    description: When a step or another hook has failed, except in a preview.
                    items:
                      properties:
                        command:
                          description: The program and its arguments, run in the module's folder with no shell.
                          items:
                            type: string
                          minItems: 1
                          type: array
                        continueOnError:
                          description: Makes a failure of the hook a warning.
                          type: boolean
                        name:
                          description: The hook's name in messages.
                          maxLength: 63
                          minLength: 1
                          type: string
                        timeout:
                          description: >-
                            The hook's timeout. The hook's time also counts towards `timeouts`. The default
                            is 10m.
                          maxLength: 64
                          type: string
                          x-kubernetes-validations:
                          - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                            rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                      required:
                      - command
                      - name
                      type: object
                    maxItems: 10
                    type: array
                type: object
              interval:
                description: The time from one plan to the next check for drift. `0s` turns checks off.
                type: string
              maxRetryInterval:
                description: >-
                  The longest delay between retries. The default is 15m, or 24h with
                  `ExponentialBackoff`.
                type: string
              moduleCredentials:
                description: Credentials for private modules and providers. Only init has them.
                items:
                  properties:
                    host:
                      description: The Git server or registry, as `host` or `host:port`.
                      maxLength: 260
                      pattern: ^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?$
                      type: string
                    secretRef:
                      description: |-
                        For SSH: `identity` and `known_hosts`. For Git over HTTPS: `username` and `password`, or `token`. For a
                        registry: `token`. Git over HTTPS and registries can also have `ca.crt`.
                      properties:
                        name:
                          description: The Secret's name.
                          maxLength: 253
                          minLength: 1
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - host
                  - secretRef
                  type: object
                maxItems: 100
                type: array
              parallelism:
                description: How many resources an apply works on at once. 0 or less is the engine's default.
                format: int32
                type: integer
              path:
                description: The module's folder, from the repository's root. The default is the root.
                type: string
              plan:
                description: The identity of plans, and whether they lock the state.
                properties:
                  lock:
                    description: >-
                      Makes plans lock a backend of your own. Plans of state in a Secret read a
                      snapshot, and previews never lock.
                    type: boolean
                  parallelism:
                    description: |-
                      How many resources a plan, a drift check or a preview works on at once, from 1 to 1,000. The default is the
                      engine's, whatever `spec.parallelism` says.
                    format: int64
                    maximum: 1000.0
                    minimum: 1.0
                    type: integer
                  runnerPodTemplate:
                    description: >-
                      Replaces the pod template for plans and drift checks. If it names no image,
                      they use the object's image.
                    properties:
                      metadata:
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            type: object
                        type: object
                      spec:
                        properties:
                          affinity:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          env:
                            items:
                              properties:
                                name:
                                  type: string
                                value:
                                  type: string
                                valueFrom:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                              required:
                              - name
                              type: object
                            type: array
                          envFrom:
                            items:
                              properties:
                                configMapRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                                prefix:
                                  type: string
                                secretRef:
                                  properties:
                                    name:
                                      type: string
                                    optional:
                                      type: boolean
                                  required:
                                  - name
                                  type: object
                              type: object
                            type: array
                          hostAliases:
                            items:
                              properties:
                                hostnames:
                                  items:
                                    type: string
                                  type: array
                                ip:
                                  type: string
                              required:
                              - ip
                              type: object
                            type: array
                          image:
                            type: string
                          imagePullSecrets:
                            items:
                              properties:
                                name:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          initContainers:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                          nodeSelector:
                            additionalProperties:
                              type: string
                            type: object
                          priorityClassName:
                            type: string
                          resources:
                            properties:
                              claims:
                                items:
                                  properties:
                                    name:
                                      type: string
                                    request:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                type: array
                              limits:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                              requests:
                                additionalProperties:
                                  x-kubernetes-int-or-string: true
                                type: object
                            type: object
                          securityContext:
                            properties:
                              allowPrivilegeEscalation:
                                type: boolean
                              appArmorProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              capabilities:
                                properties:
                                  add:
                                    items:
                                      type: string
                                    type: array
                                  drop:
                                    items:
                                      type: string
                                    type: array
                                type: object
                              privileged:
                                type: boolean
                              procMount:
                                type: string
                              readOnlyRootFilesystem:
                                type: boolean
                              runAsGroup:
                                format: int64
                                type: integer
                              runAsNonRoot:
                                type: boolean
                              runAsUser:
                                format: int64
                                type: integer
                              seLinuxOptions:
                                properties:
                                  level:
                                    type: string
                                  role:
                                    type: string
                                  type:
                                    type: string
                                  user:
                                    type: string
                                type: object
                              seccompProfile:
                                properties:
                                  localhostProfile:
                                    type: string
                                  type:
                                    type: string
                                required:
                                - type
                                type: object
                              windowsOptions:
                                properties:
                                  gmsaCredentialSpec:
                                    type: string
                                  gmsaCredentialSpecName:
                                    type: string
                                  hostProcess:
                                    type: boolean
                                  runAsUserName:
                                    type: string
                                type: object
                            type: object
                          tolerations:
                            items:
                              properties:
                                effect:
                                  type: string
                                key:
                                  type: string
                                operator:
                                  type: string
                                tolerationSeconds:
                                  format: int64
                                  type: integer
                                value:
                                  type: string
                              type: object
                            type: array
                          volumeMounts:
                            items:
                              properties:
                                mountPath:
                                  type: string
                                mountPropagation:
                                  type: string
                                name:
                                  type: string
                                readOnly:
                                  type: boolean
                                recursiveReadOnly:
                                  type: string
                                subPath:
                                  type: string
                                subPathExpr:
                                  type: string
                              required:
                              - mountPath
                              - name
                              type: object
                            type: array
                          volumes:
                            items:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            type: array
                        type: object
                    type: object
                  serviceAccountName:
                    description: |-
                      The ServiceAccount for plans and drift checks, if they should have fewer rights than applies. Each apply then
                      gets a new pod.
                    maxLength: 253
                    minLength: 1
                    type: string
                type: object
              planOnly:
                description: Plans but never applies or destroys, whatever else is set.
                type: boolean
              policies:
                description: Rego that each plan with changes must pass, beside the cluster's own policies.
                items:
                  properties:
                    configMap:
                      description: >-
                        A ConfigMap in this namespace, with `.rego` files and their `.json` or `.yaml`
                        data.
                      maxLength: 253
                      minLength: 1
                      type: string
                    packages:
                      description: >-
                        The Rego packages whose rules count, as with Conftest's `--namespace`. The
                        default is all.
                      items:
                        type: string
                      type: array
                    timeout:
                      description: The timeout for evaluating the policy. The default is 1m.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                        rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                  required:
                  - configMap
                  type: object
                maxItems: 16
                type: array
              readInputsFromSecrets:
                description: >-
                  Secrets that the templates in `values` can read. A key that has a matching
                  `__type` key is decoded from JSON.
                items:
                  properties:
                    as:
                      description: The Secret's name in the templates of `values`.
                      type: string
                    name:
                      description: The Secret's name, in this namespace.
                      type: string
                  required:
                  - as
                  - name
                  type: object
                maxItems: 1000
                type: array
              refreshBeforeApply:
                description: "Has no effect, as in tofu-controller: every plan refreshes, and a saved plan is applied as it is."
                type: boolean
              remediation:
                description: Limits retries. By default, retries never end.
                properties:
                  retries:
                    description: |-
                      How many attempts in a row may fail, the first included, before the object waits for a commit, an edit or a
                      request. 0 allows no run, and a negative number is no limit.
                    format: int64
                    type: integer
                type: object
              retryInterval:
                description: The delay after a failure. The default is 15s.
                type: string
              retryStrategy:
                description: |-
                  `StaticInterval` keeps the delay, and `ExponentialBackoff` doubles it before each retry. Without it, the delay
                  doubles after each retry.
                enum:
                - StaticInterval
                - ExponentialBackoff
                type: string
              runnerPodTemplate:
                description: Changes to the runner's pod.
                properties:
                  metadata:
                    description: The pod's metadata.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        description: More annotations for the pod.
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        description: More labels for the pod.
                        type: object
                    type: object
                  spec:
                    description: >-
                      Fields of the pod and of the runner's container, with their meanings in
                      Kubernetes.
                    properties:
                      affinity:
                        description: The pod's affinity.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      env:
                        description: The engine's environment. Values that come from Secrets are masked in logs.
                        items:
                          properties:
                            name:
                              type: string
                            value:
                              type: string
                            valueFrom:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          required:
                          - name
                          type: object
                        type: array
                      envFrom:
                        description: Secrets and ConfigMaps to add to the environment whole.
                        items:
                          properties:
                            configMapRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                            prefix:
                              type: string
                            secretRef:
                              properties:
                                name:
                                  type: string
                                optional:
                                  type: boolean
                              type: object
                          type: object
                        type: array
                      hostAliases:
                        description: Entries for the pod's hosts file.
                        items:
                          properties:
                            hostnames:
                              items:
                                type: string
                              type: array
                            ip:
                              type: string
                          required:
                          - ip
                          type: object
                        type: array
                      image:
                        description: Any image with `terraform` or `tofu` on its PATH. Its entrypoint is not used.
                        type: string
                      imagePullSecrets:
                        description: Secrets for pulling the pod's images.
                        items:
                          properties:
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      initContainers:
                        description: Containers that run before the runner.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: Labels that the node must have.
                        type: object
                      priorityClassName:
                        description: The pod's priority class.
                        type: string
                      resources:
                        description: The container's requests and limits.
                        properties:
                          claims:
                            items:
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                      securityContext:
                        description: >-
                          Replaces the container's security context, which by default passes the
                          `restricted` level.
                        properties:
                          allowPrivilegeEscalation:
                            type: boolean
                          appArmorProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          capabilities:
                            properties:
                              add:
                                items:
                                  type: string
                                type: array
                              drop:
                                items:
                                  type: string
                                type: array
                            type: object
                          privileged:
                            type: boolean
                          procMount:
                            type: string
                          readOnlyRootFilesystem:
                            type: boolean
                          runAsGroup:
                            format: int64
                            type: integer
                          runAsNonRoot:
                            type: boolean
                          runAsUser:
                            format: int64
                            type: integer
                          seLinuxOptions:
                            properties:
                              level:
                                type: string
                              role:
                                type: string
                              type:
                                type: string
                              user:
                                type: string
                            type: object
                          seccompProfile:
                            properties:
                              localhostProfile:
                                type: string
                              type:
                                type: string
                            required:
                            - type
                            type: object
                          windowsOptions:
                            properties:
                              gmsaCredentialSpec:
                                type: string
                              gmsaCredentialSpecName:
                                type: string
                              hostProcess:
                                type: boolean
                              runAsUserName:
                                type: string
                            type: object
                        type: object
                      tolerations:
                        description: The pod's tolerations.
                        items:
                          properties:
                            effect:
                              type: string
                            key:
                              type: string
                            operator:
                              type: string
                            tolerationSeconds:
                              format: int64
                              type: integer
                            value:
                              type: string
                          type: object
                        type: array
                      volumeMounts:
                        description: More mounts for the runner's container.
                        items:
                          properties:
                            mountPath:
                              type: string
                            mountPropagation:
                              type: string
                            name:
                              type: string
                            readOnly:
                              type: boolean
                            recursiveReadOnly:
                              type: string
                            subPath:
                              type: string
                            subPathExpr:
                              type: string
                          required:
                          - mountPath
                          - name
                          type: object
                        type: array
                      volumes:
                        description: >-
                          More volumes. The names `temp` (at `/tmp`) and `home` (at `/home/runner`)
                          replace the default ones.
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        type: array
                    type: object
                type: object
              runnerTerminationGracePeriodSeconds:
                description: How long an interrupted engine has to stop and save state. The default is 300.
                format: int64
                type: integer
              serviceAccountName:
                description: |-
                  The ServiceAccount of the runner's pod. The default is `tf-runner` if that exists. Otherwise the pod has no
                  identity.
                type: string
              sourceRef:
                description: A source of Flux's that holds the module.
                properties:
                  apiVersion:
                    description: |-
                      The source's API version, whose group must be `source.toolkit.fluxcd.io`. nigari reads the newest version that
                      the cluster serves.
                    type: string
                  kind:
                    description: The source's kind.
                    enum:
                    - GitRepository
                    - OCIRepository
                    - Bucket
                    - ExternalArtifact
                    type: string
                  name:
                    description: The source's name.
                    type: string
                  namespace:
                    description: >-
                      The source's namespace. A namespace other than this object's needs the chart
                      value `allowCrossNamespaceRefs`.
                    type: string
                required:
                - kind
                - name
                type: object
              storeReadablePlan:
                description: >-
                  Also stores each plan as `human` text in a ConfigMap, or as `json` in a Secret.
                  The default is `none`.
                enum:
                - none
                - json
                - human
                type: string
              suspend:
                description: Starts no plan and no apply. A plan or apply that has started finishes.
                type: boolean
              targets:
                description: Limits plans to these addresses and what they depend on.
                items:
                  type: string
                maxItems: 1000
                type: array
              terragrunt:
                description: >-
                  Runs the folder as a [Terragrunt](terragrunt.md) unit, with the unit's own
                  backend. `{}` is enough.
                properties:
                  dependencies:
                    description: |-
                      A set writes this field: the folders that the unit depended on when the set wrote `dependsOn`. A run stops if
                      the unit has any other dependency, or is excluded.
                    items:
                      type: string
                    maxItems: 500
                    type: array
                  listUnits:
                    description: |-
                      A set writes this field: patterns from the repository's root. The object's runs list the units that match, and
                      plan nothing.
                    items:
                      type: string
                    maxItems: 100
                    type: array
                  version:
                    description: |-
                      A release from `1.0.0` on, which is fetched unless the image has it. `auto` follows `.terragrunt-version` or
                      `.tool-versions`. The default is the image's, or else [the release that nigari is tested
                      with](terragrunt.md#versions).
                    type: string
                type: object
              tfVarsFiles:
                description: |-
                  Variable files, from the repository's root. They override `values`, `vars` and `varsFrom`, and a later file
                  overrides an earlier one.
                items:
                  type: string
                maxItems: 1000
                type: array
              tfstate:
                description: How long to wait for a state lock, and which locks to break.
                properties:
                  forceUnlock:
                    description: |-
                      `yes` breaks the lock that `lockIdentifier` names. `auto` also breaks a lock that a runner of tofu-controller
                      left, once that runner's pod is gone. The default is `no`.
                    enum:
                    - "yes"
                    - "no"
                    - auto
                    type: string
                  lockIdentifier:
                    description: The id of the lock to break, as `status.lock.pending` gives it.
                    type: string
                  lockTimeout:
                    description: >-
                      How long to wait for the lock of a backend of your own. An apply to a Secret
                      waits until its lock is free.
                    type: string
                type: object
              timeouts:
                description: How long a plan and an apply may take.
                properties:
                  apply:
                    description: >-
                      The timeout for an apply, after which the engine is interrupted. The default is
                      2h.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                  plan:
                    description: The timeout for init and plan together. The default is 30m.
                    maxLength: 64
                    type: string
                    x-kubernetes-validations:
                    - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                type: object
              upgradeOnInit:
                description: >-
                  Lets init take newer providers than the lock file has. The default is true with
                  `sourceRef`, and false with `git`.
                type: boolean
              values:
                description: >-
                  The variable `values`. Its strings are Go templates, between `${{` and `}}`,
                  over `readInputsFromSecrets`.
                x-kubernetes-preserve-unknown-fields: true
              vars:
                description: Input variables. A value keeps its type.
                items:
                  properties:
                    name:
                      description: The variable's name.
                      type: string
                    value:
                      description: "Any value: a string, number, boolean, list or map."
                      x-kubernetes-preserve-unknown-fields: true
                    valueFrom:
                      description: Where to read the value from, if `value` is absent.
                      properties:
                        configMapKeyRef:
                          description: A key of a ConfigMap in this namespace.
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The name of the Secret or ConfigMap.
                              type: string
                            optional:
                              description: Leaves the variable unset if the object, or the key, does not exist.
                              type: boolean
                          required:
                          - key
                          type: object
                        fieldRef:
                          description: A field of this object's metadata.
                          properties:
                            apiVersion:
                              description: The version of the path, which can only be `v1`.
                              type: string
                            fieldPath:
                              description: "`metadata.name`, `metadata.namespace`, `metadata.uid`, `metadata.labels['key']` or `metadata.annotations['key']`."
                              type: string
                          required:
                          - fieldPath
                          type: object
                        fileKeyRef:
                          description: >-
                            Not supported, because only a container has such files. Setting this field
                            stops the object with a message.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        resourceFieldRef:
                          description: >-
                            Not supported, because only a container has resources. Setting this field stops
                            the object with a message.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        secretKeyRef:
                          description: A key of a Secret in this namespace.
                          properties:
                            key:
                              description: The key.
                              type: string
                            name:
                              description: The name of the Secret or ConfigMap.
                              type: string
                            optional:
                              description: Leaves the variable unset if the object, or the key, does not exist.
                              type: boolean
                          required:
                          - key
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 1000
                type: array
              varsFrom:
                description: >-
                  Input variables from Secrets and ConfigMaps. They override `vars`, and a later
                  entry overrides an earlier one.
                items:
                  properties:
                    kind:
                      description: The kind of object to read.
                      enum:
                      - Secret
                      - ConfigMap
                      type: string
                    name:
                      description: The name of the Secret or ConfigMap, in this namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                    optional:
                      description: Ignores a missing object or key.
                      type: boolean
                    varsKeys:
                      description: The keys to read, each as `key` or `key:variable`. The default is all of them.
                      items:
                        type: string
                      type: array
                  required:
                  - kind
                  - name
                  type: object
                maxItems: 1000
                type: array
              watchPaths:
                description: >-
                  More files, folders or patterns, from the repository's root, whose change
                  starts a run.
                items:
                  type: string
                maxItems: 1000
                type: array
              webhooks:
                description: Servers that can reject a plan.
                items:
                  properties:
                    enabled:
                      description: "`false` turns the webhook off."
                      type: boolean
                    errorMessageTemplate:
                      description: A template over the response, for the message of a rejection.
                      type: string
                    payloadType:
                      description: "`SpecAndPlan` (the default), `SpecOnly` or `PlanOnly`. Sensitive values are left out."
                      type: string
                    stage:
                      description: When the webhook is called.
                      enum:
                      - post-planning
                      type: string
                    testExpression:
                      description: >-
                        A template over the response, such as `${{ .passed }}`. `true` or `yes` passes,
                        and `false` or `no` rejects.
                      type: string
                    url:
                      description: Where the runner posts JSON. The response must be status 200 and a JSON object.
                      type: string
                  required:
                  - testExpression
                  - url
                  type: object
                maxItems: 1000
                type: array
              windows:
                description: When applies may start. Plans run at any time.
                items:
                  properties:
                    duration:
                      description: How long the window lasts, in elapsed time, from 1m to 8784h.
                      maxLength: 64
                      type: string
                      x-kubernetes-validations:
                      - message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                        rule: self.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')
                    kind:
                      description: >-
                        With any `allow` window, applies start only inside one. They never start inside
                        a `deny` window.
                      enum:
                      - allow
                      - deny
                      type: string
                    schedule:
                      description: When the window begins, as a cron expression such as `0 9 * * MON-THU`.
                      maxLength: 200
                      type: string
                    timeZone:
                      description: The schedule's time zone, such as `Europe/Paris`. The default is UTC.
                      type: string
                  required:
                  - duration
                  - kind
                  - schedule
                  type: object
                maxItems: 16
                type: array
              workspace:
                description: The workspace. Each has its own state. The default is `default`.
                type: string
              writeOutputsToSecret:
                description: Keeps the module's outputs in a Secret.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    description: Annotations for the Secret.
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: Labels for the Secret.
                    type: object
                  name:
                    description: The Secret's name, in this namespace.
                    type: string
                  outputs:
                    description: >-
                      The outputs to write, each as `output` or `output:key`. The default is all of
                      them.
                    items:
                      type: string
                    type: array
                required:
                - name
                type: object
            required:
            - interval
            type: object
            x-kubernetes-validations:
            - message: give exactly one of git and sourceRef
              rule: has(self.git) != has(self.sourceRef)
            - fieldPath: .interval
              message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
              rule: "!has(self.git) || !has(self.interval) || self.interval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
            - fieldPath: .retryInterval
              message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
              rule: "!has(self.git) || !has(self.retryInterval) || self.retryInterval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
            - fieldPath: .maxRetryInterval
              message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
              rule: "!has(self.git) || !has(self.maxRetryInterval) || self.maxRetryInterval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
          status:
            default:
              observedGeneration: -1
            properties:
              applied:
                description: >-
                  The inputs that were last applied, or found to need no change. Destroying on
                  deletion uses them.
                properties:
                  hasResources:
                    description: |-
                      The state had resources after the run. If the state later has none, it was lost, and nothing proves that the
                      resources were destroyed.
                    type: boolean
                  inputs:
                    description: The part of a run's inputs that anyone who can read the run may see.
                    properties:
                      blob:
                        description: Where the run's full inputs are stored, in the controller's namespace.
                        properties:
                          digest:
                            type: string
                          name:
                            type: string
                          parts:
                            format: int64
                            minimum: 0.0
                            type: integer
                        required:
                        - digest
                        - name
                        - parts
                        type: object
                      breaksGlass:
                        description: "The run is a break-glass session: the runner waits for a person, and makes no plan."
                        type: boolean
                      changed:
                        description: >-
                          The Secrets and ConfigMaps whose values differ from those of the last apply. A
                          long list is truncated.
                        items:
                          type: string
                        type: array
                      environment:
                        description: |-
                          A digest of the pod's account, environment and volumes. While the digest is unchanged, no edit has dropped a
                          variable or a file.
                        type: string
                      files:
                        description: >-
                          The fingerprinted files, in the controller's namespace, for when the repository
                          no longer has them.
                        properties:
                          digest:
                            type: string
                          name:
                            type: string
                          parts:
                            format: int64
                            minimum: 0.0
                            type: integer
                        required:
                        - digest
                        - name
                        - parts
                        type: object
                      filesTooLarge:
                        description: The module's files should have been stored, but exceed the size limit.
                        type: boolean
                      fingerprint:
                        description: Keyed digests of everything that can change a plan.
                        properties:
                          comment:
                            description: The id of the `!apply` comment that the run answers.
                            format: int64
                            minimum: 0.0
                            type: integer
                          files:
                            description: A digest of the files that the module uses.
                            type: string
                          policies:
                            description: |-
                              A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                              valid when they change.
                            type: string
                          pullRequest:
                            description: The number of the unmerged pull request that the files are from.
                            format: int64
                            minimum: 0.0
                            type: integer
                          spec:
                            description: A digest of the fields of the spec that affect a plan.
                            type: string
                          variables:
                            description: A digest of the variables.
                            type: string
                        required:
                        - files
                        - spec
                        - variables
                        type: object
                      hasPlanIdentity:
                        description: >-
                          The plan is made under the identity in `spec.plan`, so the pod that plans never
                          applies.
                        type: boolean
                      isHeld:
                        description: >-
                          The run uses the commit that a rollback has pinned the object to, instead of
                          the newest commit.
                        type: boolean
                      lacksAppliedInputs:
                        description: >-
                          The run destroys with the newest code and variables, because the inputs of the
                          last apply were lost.
                        type: boolean
                      limits:
                        properties:
                          applySeconds:
                            format: int64
                            minimum: 0.0
                            type: integer
                          graceSeconds:
                            format: int64
                            minimum: 0.0
                            type: integer
                          planSeconds:
                            format: int64
                            minimum: 0.0
                            type: integer
                        required:
                        - applySeconds
                        - graceSeconds
                        - planSeconds
                        type: object
                      oneOff:
                        description: The digest of the one-off request that started the run.
                        type: string
                      parentOutputs:
                        description: A digest of the outputs of the object's parents.
                        type: string
                      pullRequest:
                        description: The unmerged pull request that the run's files are from.
                        properties:
                          base:
                            type: string
                          comment:
                            description: The id of the `!apply` comment.
                            format: int64
                            minimum: 0.0
                            type: integer
                          head:
                            type: string
                          headRef:
                            type: string
                          link:
                            properties:
                              number:
                                description: The pull request's number.
                                format: int64
                                minimum: 0.0
                                type: integer
                              url:
                                description: The pull request's web page.
                                maxLength: 1000
                                type: string
                            required:
                            - number
                            type: object
                        required:
                        - base
                        - comment
                        - head
                        - headRef
                        - link
                        type: object
                      skipsRefresh:
                        description: The run is a preview that skips the refresh.
                        type: boolean
                      state:
                        properties:
                          ownBackend:
                            description: >-
                              The engine keeps the state in a backend of your own, so nigari has no Secret or
                              Lease for the state.
                            type: boolean
                          suffix:
                            type: string
                          workspace:
                            type: string
                        required:
                        - suffix
                        - workspace
                        type: object
                      stateLabels:
                        additionalProperties:
                          type: string
                        description: More labels for the state's Secret.
                        type: object
                      stateOperation:
                        description: The run makes this change to the state, and applies no plan.
                        properties:
                          action:
                            description: >-
                              What is done. `MoveOut` and `MoveIn` are the two halves of a move between
                              objects.
                            enum:
                            - Move
                            - Remove
                            - Import
                            - Untaint
                            - MoveOut
                            - MoveIn
                            type: string
                          addresses:
                            description: The addresses in this object's state. Only `Remove` takes more than one.
                            items:
                              type: string
                            type: array
                          other:
                            description: For `MoveOut`, the destination. For `MoveIn`, the source.
                            properties:
                              address:
                                description: The address in that object's state.
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              run:
                                description: "For `MoveIn`: the source's `MoveOut` run, whose UID identifies the move."
                                properties:
                                  name:
                                    type: string
                                  uid:
                                    type: string
                                required:
                                - name
                                - uid
                                type: object
                            required:
                            - address
                            - name
                            - namespace
                            type: object
                          to:
                            description: "For `Move`: the new address."
                            type: string
                        required:
                        - action
                        - addresses
                        type: object
                      vanished:
                        description: |-
                          The inputs that the last apply had and that the spec still names, but that no longer exist. A long list is
                          truncated.
                        items:
                          description: >-
                            An input that the last apply had, that the spec still names, and that no longer
                            exists.
                          properties:
                            description:
                              description: Such as `the key name of the Secret db`.
                              type: string
                            variables:
                              description: |-
                                The variables that the input set, if the input had no other use. A module that declares none of these variables
                                is not affected.
                              items:
                                type: string
                              type: array
                          required:
                          - description
                          type: object
                        type: array
                    required:
                    - blob
                    - fingerprint
                    - limits
                    - state
                    type: object
                  isSerialUnknown:
                    description: >-
                      The apply ended without reading its last state, so a higher serial may be from
                      the apply's own write.
                    type: boolean
                  isUnfinished:
                    description: The apply was of a pull request, and did not finish.
                    type: boolean
                  isUnsaved:
                    description: The state that the apply produced was never saved to its Secret or backend.
                    type: boolean
                  lineage:
                    type: string
                  podInputs:
                    description: >-
                      The names of the pod's environment variables, and of the files that the pod had
                      from Secrets and ConfigMaps.
                    items:
                      type: string
                    type: array
                  revision:
                    type: string
                  run:
                    description: The run's UID.
                    type: string
                  serial:
                    format: int64
                    minimum: 0.0
                    type: integer
                  stateChecksum:
                    description: A checksum of the state's resources.
                    type: string
                  unreviewedCause:
                    description: |-
                      The reason why approval was required when a one-off plan was applied. The next full plan with changes waits for
                      approval for the same reason.
                    type: string
                required:
                - inputs
                - revision
                type: object
              availableOutputs:
                description: The names of the module's outputs.
                items:
                  type: string
                type: array
              branchPlanner:
                description: Previews of pull requests, and the commands that were given there.
                properties:
                  answered:
                    description: |-
                      The pull requests that have no preview but whose comments name the object, so that a new leader can update those
                      comments.
                    items:
                      format: int64
                      minimum: 0.0
                      type: integer
                    type: array
                  apply:
                    description: The last `!apply` that was accepted.
                    properties:
                      by:
                        description: The login that commented.
                        type: string
                      changes:
                        description: >-
                          A digest of the actions and values that the plan must have. Absent if the
                          preview had no changes.
                        type: string
                      inputs:
                        description: The inputs that the run must have.
                        properties:
                          comment:
                            description: The id of the `!apply` comment that the run answers.
                            format: int64
                            minimum: 0.0
                            type: integer
                          files:
                            description: A digest of the files that the module uses.
                            type: string
                          policies:
                            description: |-
                              A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                              valid when they change.
                            type: string
                          pullRequest:
                            description: The number of the unmerged pull request that the files are from.
                            format: int64
                            minimum: 0.0
                            type: integer
                          spec:
                            description: A digest of the fields of the spec that affect a plan.
                            type: string
                          variables:
                            description: A digest of the variables.
                            type: string
                        required:
                        - files
                        - spec
                        - variables
                        type: object
                      origin:
                        description: Where a run's change comes from.
                        properties:
                          authors:
                            description: Who opened those pull requests, and who wrote their commits.
                            items:
                              properties:
                                kind:
                                  description: "`User` for a user of the cluster, `Login` for an account on a forge, or `Email` for the author of a commit."
                                  enum:
                                  - User
                                  - Login
                                  - Email
                                  type: string
                                name:
                                  description: A login has the form `github.com/ada`.
                                  maxLength: 400
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            maxItems: 50
                            type: array
                          commitAuthor:
                            description: >-
                              The author of the run's commit, as Git has it. Anyone can write any name there,
                              so no rule relies on it.
                            maxLength: 400
                            type: string
                          hasUnknownAuthor:
                            description: >-
                              Part of the change, or the request, comes from someone whom neither the forge
                              nor the cluster has named.
                            type: boolean
                          pullRequests:
                            description: The pull requests whose changes the run has.
                            items:
                              properties:
                                number:
                                  description: The pull request's number.
                                  format: int64
                                  minimum: 0.0
                                  type: integer
                                url:
                                  description: The pull request's web page.
                                  maxLength: 1000
                                  type: string
                              required:
                              - number
                              type: object
                            maxItems: 20
                            type: array
                          requesters:
                            description: Who asked for the run.
                            items:
                              properties:
                                kind:
                                  description: "`User` for a user of the cluster, `Login` for an account on a forge, or `Email` for the author of a commit."
                                  enum:
                                  - User
                                  - Login
                                  - Email
                                  type: string
                                name:
                                  description: A login has the form `github.com/ada`.
                                  maxLength: 400
                                  type: string
                              required:
                              - kind
                              - name
                              type: object
                            maxItems: 4
                            type: array
                        type: object
                      preview:
                        description: The UID of the preview's run.
                        type: string
                      readFiles:
                        description: The files that the preview read.
                        items:
                          type: string
                        type: array
                      reviewers:
                        description: The logins whose reviews approved the preview.
                        items:
                          type: string
                        type: array
                      tree:
                        description: A pull request's head merged into a commit of the followed branch.
                        properties:
                          base:
                            type: string
                          comment:
                            description: The id of the `!apply` comment.
                            format: int64
                            minimum: 0.0
                            type: integer
                          head:
                            type: string
                          headRef:
                            type: string
                          link:
                            properties:
                              number:
                                description: The pull request's number.
                                format: int64
                                minimum: 0.0
                                type: integer
                              url:
                                description: The pull request's web page.
                                maxLength: 1000
                                type: string
                            required:
                            - number
                            type: object
                        required:
                        - base
                        - comment
                        - head
                        - headRef
                        - link
                        type: object
                      withdrawn:
                        description: Why the request was dropped before its apply began.
                        type: string
                    required:
                    - by
                    - inputs
                    - origin
                    - preview
                    - tree
                    type: object
                  approvals:
                    description: >-
                      The pull requests whose comments show the waiting plan, and who commented
                      `!approve` on each.
                    items:
                      properties:
                        by:
                          description: Logins.
                          items:
                            type: string
                          type: array
                        planId:
                          type: string
                        pullRequest:
                          format: int64
                          minimum: 0.0
                          type: integer
                        shown:
                          description: |-
                            The newest review and comment that a pull request had when it was first shown a plan. Only later ones are about that
                            plan. `comment` then follows the answered commands, so that none is carried out later because its reply was deleted.
                          properties:
                            comment:
                              format: int64
                              minimum: 0.0
                              type: integer
                            review:
                              format: int64
                              minimum: 0.0
                              type: integer
                          required:
                          - comment
                          - review
                          type: object
                      required:
                      - planId
                      - pullRequest
                      - shown
                      type: object
                    type: array
                  count:
                    description: How many previews the object has had.
                    format: int64
                    minimum: 0.0
                    type: integer
                  forge:
                    description: "With `sourceRef`: the forge that has the pull requests."
                    properties:
                      baseURL:
                        type: string
                      provider:
                        enum:
                        - github
                        - gitea
                        - forgejo
                        - gitlab
                        - bitbucket
                        - bitbucketserver
                        - azuredevops
                        type: string
                      url:
                        type: string
                    required:
                    - url
                    type: object
                  previews:
                    description: The latest preview of each pull request that affects the object.
                    items:
                      properties:
                        applied:
                          description: >-
                            What the object applied after the merge. Recorded here because the run may be
                            deleted from the history.
                          properties:
                            counts:
                              description: The counts of the applied plan. Absent if there was nothing to apply.
                              type: string
                            failure:
                              description: An earlier apply of the merged commit that failed.
                              properties:
                                message:
                                  type: string
                                results:
                                  properties:
                                    counts:
                                      description: Such as `2 done, 1 failed, 3 not started`.
                                      type: string
                                    resources:
                                      description: The first 500 resources, failed ones first.
                                      items:
                                        properties:
                                          address:
                                            type: string
                                          result:
                                            enum:
                                            - notStarted
                                            - done
                                            - failed
                                            type: string
                                        required:
                                        - address
                                        - result
                                        type: object
                                      type: array
                                  required:
                                  - counts
                                  type: object
                                run:
                                  description: The run's name.
                                  type: string
                                wasApplying:
                                  description: The run had started to apply.
                                  type: boolean
                              required:
                              - message
                              - run
                              - wasApplying
                              type: object
                            likeness:
                              description: |-
                                How the applied plan compares with the pull request's preview. `Equal`: the same actions, from the same code,
                                variables and state. `SameActions`: the same actions, but an input had changed. `Different`: other actions.
                                `Unreviewed`: the preview did not finish.
                              enum:
                              - Different
                              - Equal
                              - SameActions
                              - Unreviewed
                              type: string
                          required:
                          - likeness
                          type: object
                        attempt:
                          description: How many runs have had this key.
                          format: int64
                          minimum: 0.0
                          type: integer
                        authors:
                          description: Who opened the pull request, and who wrote its commits.
                          items:
                            properties:
                              kind:
                                description: "`User` for a user of the cluster, `Login` for an account on a forge, or `Email` for the author of a commit."
                                enum:
                                - User
                                - Login
                                - Email
                                type: string
                              name:
                                description: A login has the form `github.com/ada`.
                                maxLength: 400
                                type: string
                            required:
                            - kind
                            - name
                            type: object
                          type: array
                        baseFiles:
                          description: The digest of the object's files without the pull request.
                          type: string
                        hasAllAuthors:
                          description: "`authors` has the authors of all commits up to `head`. They are read only for an object whose rules need them."
                          type: boolean
                        head:
                          description: The pull request's newest commit for which the preview is valid.
                          type: string
                        inputs:
                          description: >-
                            The fingerprint that the object's own run would have, if the pull request were
                            merged now.
                          properties:
                            comment:
                              description: The id of the `!apply` comment that the run answers.
                              format: int64
                              minimum: 0.0
                              type: integer
                            files:
                              description: A digest of the files that the module uses.
                              type: string
                            policies:
                              description: |-
                                A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                                valid when they change.
                              type: string
                            pullRequest:
                              description: The number of the unmerged pull request that the files are from.
                              format: int64
                              minimum: 0.0
                              type: integer
                            spec:
                              description: A digest of the fields of the spec that affect a plan.
                              type: string
                            variables:
                              description: A digest of the variables.
                              type: string
                          required:
                          - files
                          - spec
                          - variables
                          type: object
                        isMerged:
                          description: The forge reports that the pull request was merged into the followed branch.
                          type: boolean
                        key:
                          description: >-
                            A digest of everything that the preview depends on. A change to the digest
                            starts a new preview.
                          type: string
                        pullRequest:
                          description: The pull request's number.
                          format: int64
                          minimum: 0.0
                          type: integer
                        readFiles:
                          description: >-
                            The files that the pull request's previews have read, and the object's own
                            plans have not.
                          items:
                            type: string
                          type: array
                        reviewers:
                          description: The logins with write access that have approved `head` since then.
                          items:
                            type: string
                          type: array
                        run:
                          description: The preview's run.
                          properties:
                            name:
                              type: string
                            uid:
                              type: string
                          required:
                          - name
                          - uid
                          type: object
                        shown:
                          description: When the pull request was first shown this preview.
                          properties:
                            comment:
                              format: int64
                              minimum: 0.0
                              type: integer
                            review:
                              format: int64
                              minimum: 0.0
                              type: integer
                          required:
                          - comment
                          - review
                          type: object
                        title:
                          description: The pull request's title.
                          type: string
                        url:
                          description: The pull request's web page.
                          type: string
                      required:
                      - attempt
                      - head
                      - key
                      - pullRequest
                      - run
                      type: object
                    type: array
                  problem:
                    description: Why pull requests cannot be planned or commented on.
                    type: string
                  release:
                    description: The last end of a pull request's hold.
                    properties:
                      by:
                        description: The login that commented `!unlock`.
                        type: string
                      comment:
                        description: The id of the `!apply` comment whose hold ends.
                        format: int64
                        minimum: 0.0
                        type: integer
                      mergeCommit:
                        description: >-
                          The commit of the merge. Without a merge, the plan that goes back to the branch
                          waits for a person.
                        type: string
                    required:
                    - comment
                    type: object
                  repository:
                    description: |-
                      The repository that the object's credential has read successfully. If the credential later stops working, the
                      pull request's check fails.
                    type: string
                type: object
              branchRevision:
                description: "While a pull request holds the object: the newest revision of the followed branch."
                type: string
              conditions:
                description: "`Ready` says what the object is doing or why it is not ready. The other conditions give detail."
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              engine:
                description: The engine release that last made a plan.
                properties:
                  name:
                    description: The engine's name.
                    enum:
                    - tofu
                    - terraform
                    type: string
                  version:
                    description: The engine's version.
                    type: string
                required:
                - name
                - version
                type: object
              inventory:
                description: The resources in state, with `spec.enableInventory`.
                properties:
                  entries:
                    description: The first 1,000 instances, child modules included.
                    items:
                      properties:
                        id:
                          description: The resource's `arn`, or else its `id`. Empty if the value is sensitive.
                          type: string
                        "n":
                          description: The resource's name.
                          type: string
                        t:
                          description: The resource's type.
                          type: string
                      required:
                      - id
                      - "n"
                      - t
                      type: object
                    type: array
                required:
                - entries
                type: object
              lastAppliedByDriftDetectionAt:
                description: When drift was last corrected.
                format: date-time
                type: string
              lastAppliedRevision:
                description: >-
                  The revision of the last successful apply. A commit that changes no input
                  advances this field without a run.
                type: string
              lastApplyRequest:
                description: How the last `!apply` ended.
                properties:
                  counts:
                    description: The counts of the plan. Absent if there was nothing to apply.
                    type: string
                  failure:
                    description: A run of the merged commit that failed, or was stopped in its apply.
                    properties:
                      message:
                        type: string
                      results:
                        properties:
                          counts:
                            description: Such as `2 done, 1 failed, 3 not started`.
                            type: string
                          resources:
                            description: The first 500 resources, failed ones first.
                            items:
                              properties:
                                address:
                                  type: string
                                result:
                                  enum:
                                  - notStarted
                                  - done
                                  - failed
                                  type: string
                              required:
                              - address
                              - result
                              type: object
                            type: array
                        required:
                        - counts
                        type: object
                      run:
                        description: The run's name.
                        type: string
                      wasApplying:
                        description: The run had started to apply.
                        type: boolean
                    required:
                    - message
                    - run
                    - wasApplying
                    type: object
                  tree:
                    description: A pull request's head merged into a commit of the followed branch.
                    properties:
                      base:
                        type: string
                      comment:
                        description: The id of the `!apply` comment.
                        format: int64
                        minimum: 0.0
                        type: integer
                      head:
                        type: string
                      headRef:
                        type: string
                      link:
                        properties:
                          number:
                            description: The pull request's number.
                            format: int64
                            minimum: 0.0
                            type: integer
                          url:
                            description: The pull request's web page.
                            maxLength: 1000
                            type: string
                        required:
                        - number
                        type: object
                    required:
                    - base
                    - comment
                    - head
                    - headRef
                    - link
                    type: object
                required:
                - tree
                type: object
              lastAttemptedRevision:
                description: |-
                  The revision of the last result, successful or not. A commit that changes no input advances this field without a
                  run.
                type: string
              lastCheckedAt:
                description: When any run last gave a result. The next drift check is counted from this time.
                format: date-time
                type: string
              lastDriftDetectedAt:
                description: When drift was last found.
                format: date-time
                type: string
              lastHandledOneOff:
                description: >-
                  A digest of the last value of the annotation `nigari.dev/one-off` that has had
                  its run.
                type: string
              lastHandledReconcileAt:
                description: >-
                  The last value of the annotation `reconcile.fluxcd.io/requestedAt` that was
                  acted on.
                type: string
              lastPlanAt:
                description: >-
                  The time of the last finished plan, not counting drift checks that found no
                  changes.
                format: date-time
                type: string
              lastPlannedGeneration:
                description: >-
                  The generation of the last finished plan, not counting drift checks that found
                  no changes.
                format: int64
                type: integer
              lastPlannedRevision:
                description: >-
                  The revision of the last finished plan. A commit that changes no input advances
                  this field without a run.
                type: string
              lastRead:
                description: >-
                  What the controller last found in the state and the outputs Secret, so that it
                  need not read them again.
                properties:
                  outputsSecret:
                    description: >-
                      A digest of the versions of the spec, the outputs and the outputs Secret, when
                      they last agreed.
                    type: string
                  state:
                    description: The state Secret.
                    properties:
                      checksum:
                        description: A checksum of the state's resources. It is absent if the state is encrypted.
                        type: string
                      lineage:
                        description: The state's lineage.
                        type: string
                      resourceVersions:
                        description: The resource version of each Secret that has a piece of the state.
                        items:
                          type: string
                        type: array
                      resources:
                        description: >-
                          How many resource instances the state has. It is absent if the state is
                          encrypted.
                        format: int64
                        minimum: 0.0
                        type: integer
                      serial:
                        description: The state's serial.
                        format: int64
                        minimum: 0.0
                        type: integer
                    required:
                    - lineage
                    - resourceVersions
                    - serial
                    type: object
                type: object
              lastResult:
                description: The result of the last run that had one.
                properties:
                  fingerprint:
                    description: The fingerprint of the run's inputs.
                    properties:
                      comment:
                        description: The id of the `!apply` comment that the run answers.
                        format: int64
                        minimum: 0.0
                        type: integer
                      files:
                        description: A digest of the files that the module uses.
                        type: string
                      policies:
                        description: |-
                          A digest of the policies. Policies decide only whether a plan may be applied, so a result that is in sync stays
                          valid when they change.
                        type: string
                      pullRequest:
                        description: The number of the unmerged pull request that the files are from.
                        format: int64
                        minimum: 0.0
                        type: integer
                      spec:
                        description: A digest of the fields of the spec that affect a plan.
                        type: string
                      variables:
                        description: A digest of the variables.
                        type: string
                    required:
                    - files
                    - spec
                    - variables
                    type: object
                  generation:
                    description: The generation of the object that the result is for.
                    format: int64
                    type: integer
                  listing:
                    description: What the run found, with `spec.terragrunt.listUnits`.
                    properties:
                      hasErrors:
                        description: Terragrunt could not parse something, so units or dependencies may be missing.
                        type: boolean
                      patterns:
                        description: The patterns that the run was given.
                        items:
                          type: string
                        type: array
                      units:
                        description: The units that match, by path.
                        items:
                          properties:
                            dependencies:
                              description: The folders in the unit's `dependency` and `dependencies` blocks.
                              items:
                                type: string
                              type: array
                            isExcluded:
                              description: >-
                                The unit's `exclude` block covers plans or applies, or a dependant's block
                                excludes the unit.
                              type: boolean
                            path:
                              description: The unit's folder, from the repository's root.
                              type: string
                          required:
                          - path
                          type: object
                        type: array
                    required:
                    - patterns
                    - units
                    type: object
                  lock:
                    description: The lock, in a backend of your own, that the run failed on.
                    properties:
                      id:
                        type: string
                      since:
                        type: string
                      who:
                        type: string
                    required:
                    - id
                    - since
                    - who
                    type: object
                  message:
                    description: A human-readable description of the result.
                    type: string
                  parentOutputs:
                    description: "If the module reads remote state: a digest of its parents' outputs when the run began."
                    type: string
                  phase:
                    description: The phase that the run reached.
                    enum:
                    - Pending
                    - Planning
                    - Planned
                    - Applying
                    - NoChanges
                    - Applied
                    - Failed
                    - Interrupted
                    - Superseded
                    - Rejected
                    - Cancelled
                    type: string
                  reason:
                    description: The result as a machine-readable word.
                    type: string
                  revision:
                    description: The revision that the run had.
                    type: string
                  run:
                    description: The run's name.
                    type: string
                  trigger:
                    description: What started the run.
                    enum:
                    - Created
                    - Commit
                    - Spec
                    - Variables
                    - Replan
                    - Schedule
                    - Retry
                    - Request
                    - Deletion
                    - PullRequest
                    - LocalPlan
                    - OneOff
                    - Rollback
                    - Comment
                    - StateOperation
                    type: string
                  warnings:
                    description: Warnings about the result.
                    items:
                      type: string
                    type: array
                required:
                - fingerprint
                - generation
                - message
                - phase
                - reason
                - run
                - trigger
                type: object
              lastSuccessfulReconcileAt:
                description: When a run last gave a result that was not a failure.
                format: date-time
                type: string
              localPlans:
                description: Previews of working copies, from `nigari plan --local`.
                properties:
                  count:
                    description: How many local plans the object has had.
                    format: int64
                    minimum: 0.0
                    type: integer
                  plans:
                    description: The latest local plans, oldest first.
                    items:
                      properties:
                        by:
                          description: Who sent the working copy.
                          type: string
                        files:
                          description: >-
                            Where the working copy is stored, in the controller's namespace, until its plan
                            has ended.
                          properties:
                            digest:
                              type: string
                            name:
                              type: string
                            parts:
                              format: int64
                              minimum: 0.0
                              type: integer
                          required:
                          - digest
                          - name
                          - parts
                          type: object
                        number:
                          description: The plan's number among the object's local plans, from 1.
                          format: int64
                          minimum: 0.0
                          type: integer
                        problem:
                          description: Why no run can start.
                          type: string
                        requestedAt:
                          description: When the working copy was sent.
                          format: date-time
                          type: string
                        run:
                          description: The run that plans the working copy.
                          properties:
                            name:
                              type: string
                            uid:
                              type: string
                          required:
                          - name
                          - uid
                          type: object
                      required:
                      - by
                      - files
                      - number
                      - requestedAt
                      type: object
                    type: array
                type: object
              lock:
                description: >-
                  The state lock that blocks an apply, and locks that stopped runners may have
                  left.
                properties:
                  lastApplied:
                    description: The id of the last lock that blocked a run.
                    type: string
                  pending:
                    description: The id of the lock that someone else holds, and that blocks a run.
                    type: string
                  stoppedPods:
                    description: |-
                      The runner pods that stopped without a report. The next run breaks a lock that one of these pods left in a
                      backend of your own.
                    items:
                      type: string
                    type: array
                type: object
              nextRunAt:
                description: When the next drift check or retry is due.
                format: date-time
                type: string
              notified:
                description: The notifications that were sent, so that none is sent twice.
                properties:
                  failure:
                    description: >-
                      The reason and inputs of the last failure that a notification was sent for,
                      until the object recovers.
                    type: string
                  plan:
                    description: The id of the last waiting plan that a notification was sent for.
                    type: string
                type: object
              observedGeneration:
                description: >-
                  The generation that this status describes. It is -1 until the controller has
                  seen the object.
                format: int64
                type: integer
              outputs:
                description: Where the values of the outputs are stored.
                properties:
                  digest:
                    type: string
                  name:
                    type: string
                  parts:
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - name
                - parts
                type: object
              plan:
                description: The waiting plan, and a record of earlier plans.
                properties:
                  isDestroyPlan:
                    description: The last plan with changes was a plan to destroy.
                    type: boolean
                  isDriftDetectionPlan:
                    description: The last plan with changes undoes drift.
                    type: boolean
                  lastApplied:
                    description: The id of the last applied plan.
                    type: string
                  lastAppliedActions:
                    description: >-
                      A digest of the last applied plan's actions and values. Kept until a later plan
                      shows that the changes lasted.
                    type: string
                  pending:
                    description: The id of the waiting plan.
                    type: string
                  pendingAlias:
                    description: >-
                      The waiting plan's id without its suffix, if that shorter id also approves the
                      plan.
                    type: string
                  planned:
                    description: >-
                      The ids, without suffix, of the latest revisions that have had a plan. These
                      ids approve no later plan.
                    items:
                      type: string
                    type: array
                  rejected:
                    description: A plan that was rejected, and is not offered again.
                    properties:
                      changes:
                        description: |-
                          Shows whether a new plan differs from an earlier plan. Equal digests never let one plan be applied in place of
                          another, because their scripts can still differ.
                        properties:
                          actions:
                            type: string
                          values:
                            type: string
                        required:
                        - actions
                        type: object
                      message:
                        type: string
                    required:
                    - changes
                    - message
                    type: object
                  spent:
                    description: |-
                      The plan id in `spec.approvePlan` that was last used. An id approves one plan, once, so this value approves no
                      later plan.
                    type: string
                  summary:
                    description: The waiting plan's counts.
                    type: string
                type: object
              possiblyCreated:
                description: |-
                  The resources that a killed apply planned to create, and that are not in state. A plan to create any of them
                  waits for approval.
                items:
                  properties:
                    address:
                      description: The resource's address.
                      type: string
                    id:
                      description: The resource's id, if the engine reported the id before it was killed.
                      type: string
                  required:
                  - address
                  type: object
                type: array
              possiblyCreatedImports:
                description: |-
                  `import` blocks for the entries of `possiblyCreated` that have an id. Some types are imported by something other
                  than their id.
                type: string
              possiblyCreatedMore:
                description: |-
                  The plan of the killed apply had more changes than are listed, so any plan that creates a resource waits for
                  approval.
                type: boolean
              readFiles:
                description: >-
                  The files and folders outside the module's own that its plans have read. A
                  change to any of them starts a run.
                items:
                  type: string
                type: array
              reconciliationFailures:
                description: How many runs in a row have failed with the current inputs.
                format: int64
                minimum: 0.0
                type: integer
              recorded:
                description: What the history knows already, so that each change is recorded once.
                properties:
                  endedHold:
                    description: The id of the last `!apply` comment whose hold was ended without a merge.
                    format: int64
                    minimum: 0.0
                    type: integer
                  pinnedAt:
                    type: string
                  spentNames:
                    description: >-
                      The values of the `nigari.dev/...-by` annotations that have outlasted their
                      requests, and so name nobody.
                    items:
                      type: string
                    type: array
                  stateChange:
                    description: The last change of state by `nigari state`.
                    type: string
                  suspended:
                    type: boolean
                  teardown:
                    description: >-
                      The controller has seen the annotation `nigari.dev/teardown`, and leaves the
                      plan to destroy to a person.
                    type: boolean
                type: object
              resources:
                description: Where the list of resources that `nigari find` searches is stored.
                properties:
                  digest:
                    type: string
                  name:
                    type: string
                  parts:
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - digest
                - name
                - parts
                type: object
              runs:
                description: The runs that may execute. No other run executes, except previews.
                properties:
                  count:
                    description: How many runs the object has had.
                    format: int64
                    minimum: 0.0
                    type: integer
                  current:
                    description: The run that is planning or applying.
                    properties:
                      name:
                        type: string
                      uid:
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                  recovered:
                    description: The status was lost and was rebuilt from the runs, so a new plan is due.
                    type: boolean
                  revision:
                    description: The revision of the current run.
                    type: string
                  stateChangedAt:
                    description: |-
                      When the controller found that something other than a run had changed the state. A plan is due until a run has a
                      result.
                    format: date-time
                    type: string
                  waiting:
                    description: The run whose plan waits, with no pod.
                    properties:
                      name:
                        type: string
                      uid:
                        type: string
                    required:
                    - name
                    - uid
                    type: object
                type: object
              shard:
                description: >-
                  The only shard that may act on the object. If absent, the main controller acts
                  on the object.
                type: string
              stateOperations:
                description: The last state operation, and what operations mean for later plans.
                properties:
                  last:
                    description: The last request that was given a run, or was refused.
                    properties:
                      digest:
                        description: A digest of the annotation's value.
                        type: string
                      operation:
                        description: >-
                          Absent if the annotation is invalid. The addresses of a refused request have no
                          keys.
                        properties:
                          action:
                            description: >-
                              What is done. `MoveOut` and `MoveIn` are the two halves of a move between
                              objects.
                            enum:
                            - Move
                            - Remove
                            - Import
                            - Untaint
                            - MoveOut
                            - MoveIn
                            type: string
                          addresses:
                            description: The addresses in this object's state. Only `Remove` takes more than one.
                            items:
                              type: string
                            type: array
                          other:
                            description: For `MoveOut`, the destination. For `MoveIn`, the source.
                            properties:
                              address:
                                description: The address in that object's state.
                                type: string
                              name:
                                type: string
                              namespace:
                                type: string
                              run:
                                description: "For `MoveIn`: the source's `MoveOut` run, whose UID identifies the move."
                                properties:
                                  name:
                                    type: string
                                  uid:
                                    type: string
                                required:
                                - name
                                - uid
                                type: object
                            required:
                            - address
                            - name
                            - namespace
                            type: object
                          to:
                            description: "For `Move`: the new address."
                            type: string
                        required:
                        - action
                        - addresses
                        type: object
                      refusal:
                        description: Why the request got no run.
                        type: string
                      run:
                        properties:
                          name:
                            type: string
                          uid:
                            type: string
                        required:
                        - name
                        - uid
                        type: object
                    required:
                    - digest
                    type: object
                  unfinishedMoves:
                    description: >-
                      Moves that may have left resources in two states. No plan that changes them is
                      applied.
                    items:
                      properties:
                        address:
                          description: The address in this object's state.
                          type: string
                        id:
                          description: The UID of the source's run.
                          type: string
                        message:
                          description: What happened, and the command that is safe to run.
                          type: string
                        other:
                          description: The other object of a move between two objects.
                          properties:
                            address:
                              description: The address in that object's state.
                              type: string
                            name:
                              type: string
                            namespace:
                              type: string
                            run:
                              description: "For `MoveIn`: the source's `MoveOut` run, whose UID identifies the move."
                              properties:
                                name:
                                  type: string
                                uid:
                                  type: string
                              required:
                              - name
                              - uid
                              type: object
                          required:
                          - address
                          - name
                          - namespace
                          type: object
                      required:
                      - address
                      - id
                      - message
                      - other
                      type: object
                    type: array
                  unreviewed:
                    description: |-
                      The last operation that may have written state. Until a full plan is applied or has no changes, every plan
                      waits for approval.
                    type: string
                type: object
              takeover:
                description: >-
                  Set from the takeover of an object from tofu-controller until a run has
                  confirmed tofu-controller's work.
                properties:
                  applyFailed:
                    description: tofu-controller's last apply failed, so a replacement is expected.
                    type: boolean
                  wasApplied:
                    description: tofu-controller had applied the object, so its state should exist.
                    type: boolean
                type: object
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: Terraform
        type: object
    served: true
    storage: false
    subresources:
      status: {}
