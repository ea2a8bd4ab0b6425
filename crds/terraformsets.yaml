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
  name: terraformsets.nigari.dev
spec:
  group: nigari.dev
  names:
    kind: TerraformSet
    plural: terraformsets
    shortNames:
    - tfset
    singular: terraformset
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
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One `Terraform` object for each matching folder of a repository.
        properties:
          spec:
            description: Which folders get an object, and in which order a commit reaches them.
            properties:
              folders:
                description: |-
                  Patterns from the repository's root, such as `envs/*`. A pattern that starts with `!` excludes. Each folder that
                  matches and has code gets an object, unless it is [a module](sets.md#modules). `.` is the root.
                items:
                  type: string
                maxItems: 500
                minItems: 1
                type: array
              git:
                description: The repository, as in a `Terraform` spec. Give this or `sourceRef`.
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
              onDeletion:
                description: >-
                  What becomes of all the infrastructure when the set is deleted. The default is
                  `Keep`.
                enum:
                - Keep
                - Destroy
                type: string
              onFolderRemoval:
                description: >-
                  What becomes of the infrastructure of a folder that a commit removes. The
                  default is `Keep`.
                enum:
                - Keep
                - Destroy
                type: string
              overrides:
                description: >-
                  Fields for some of the objects. They are merged over the template and the
                  variant, in order.
                items:
                  properties:
                    dependsOn:
                      description: Other folders of the set, whose objects are added to the objects' `dependsOn`.
                      items:
                        properties:
                          folder:
                            description: The folder, from the repository's root.
                            type: string
                          variant:
                            description: |-
                              One of the folder's variants. The default is the dependant's own variant if the folder has it, and otherwise all
                              of the folder's variants.
                            type: string
                        required:
                        - folder
                        type: object
                      maxItems: 500
                      type: array
                    folders:
                      description: Patterns that choose among the set's folders. Give this, `variants` or both.
                      items:
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                    metadata:
                      description: More labels and annotations.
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
                      description: |-
                        Any fields of the template's spec. A map is merged key by key, and a list or any other value replaces the
                        template's.
                      properties:
                        alwaysCleanupRunnerPod:
                          type: boolean
                        approval:
                          properties:
                            allowSelfApproval:
                              type: boolean
                            fromReviews:
                              type: boolean
                            minApprovers:
                              format: int64
                              maximum: 10.0
                              minimum: 1.0
                              type: integer
                            requiredFor:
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
                          type: string
                        backendConfig:
                          properties:
                            configPath:
                              type: string
                            customConfiguration:
                              type: string
                            disable:
                              type: boolean
                            files:
                              items:
                                type: string
                              maxItems: 20
                              type: array
                            inClusterConfig:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            secretSuffix:
                              type: string
                            settings:
                              additionalProperties:
                                type: string
                              type: object
                            useOwnBackend:
                              type: boolean
                          type: object
                        backendConfigsFrom:
                          items:
                            properties:
                              keys:
                                items:
                                  type: string
                                type: array
                              kind:
                                enum:
                                - Secret
                                - ConfigMap
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                              optional:
                                type: boolean
                            required:
                            - kind
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        branchPlanner:
                          properties:
                            applyBeforeMerge:
                              properties:
                                autoMerge:
                                  type: boolean
                                enabled:
                                  type: boolean
                                requirements:
                                  items:
                                    enum:
                                    - approved
                                    - mergeable
                                    type: string
                                  maxItems: 2
                                  type: array
                              type: object
                            backendConfigsFrom:
                              items:
                                properties:
                                  keys:
                                    items:
                                      type: string
                                    type: array
                                  kind:
                                    enum:
                                    - Secret
                                    - ConfigMap
                                    type: string
                                  name:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - kind
                                - name
                                type: object
                              type: array
                            baseURL:
                              type: string
                            detail:
                              enum:
                              - plan
                              - addresses
                              type: string
                            enablePathScope:
                              type: boolean
                            enabled:
                              type: boolean
                            inheritIdentity:
                              type: boolean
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
                            refresh:
                              type: boolean
                            runnerPodTemplate:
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
                              properties:
                                name:
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              type: object
                            serviceAccountName:
                              maxLength: 253
                              minLength: 1
                              type: string
                          type: object
                        breakTheGlass:
                          type: boolean
                        cliConfigSecretRef:
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          type: object
                        cloud:
                          properties:
                            hostname:
                              type: string
                            organization:
                              type: string
                            token:
                              type: string
                            workspaces:
                              properties:
                                name:
                                  type: string
                                tags:
                                  items:
                                    type: string
                                  type: array
                              type: object
                          type: object
                        dependsOn:
                          items:
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        destroy:
                          type: boolean
                        destroyResourcesOnDeletion:
                          type: boolean
                        disableDriftDetection:
                          type: boolean
                        drift:
                          properties:
                            schedule:
                              type: string
                            timeZone:
                              type: string
                          type: object
                        enableInventory:
                          type: boolean
                        engine:
                          properties:
                            name:
                              enum:
                              - tofu
                              - terraform
                              type: string
                            version:
                              type: string
                          type: object
                        enterprise:
                          x-kubernetes-preserve-unknown-fields: true
                        fileMappings:
                          items:
                            properties:
                              location:
                                enum:
                                - home
                                - workspace
                                type: string
                              path:
                                type: string
                              secretRef:
                                properties:
                                  key:
                                    type: string
                                  name:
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
                          type: boolean
                        healthChecks:
                          items:
                            properties:
                              address:
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                              timeout:
                                type: string
                              type:
                                enum:
                                - tcp
                                - http
                                type: string
                              url:
                                type: string
                            required:
                            - name
                            - type
                            type: object
                          maxItems: 1000
                          type: array
                        hooks:
                          properties:
                            afterApply:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            afterInit:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            afterPlan:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            beforeApply:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            beforeInit:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            beforePlan:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            onFailure:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                          type: object
                        interval:
                          type: string
                        maxRetryInterval:
                          type: string
                        moduleCredentials:
                          items:
                            properties:
                              host:
                                maxLength: 260
                                pattern: ^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?$
                                type: string
                              secretRef:
                                properties:
                                  name:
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
                          format: int32
                          type: integer
                        plan:
                          properties:
                            lock:
                              type: boolean
                            parallelism:
                              format: int64
                              maximum: 1000.0
                              minimum: 1.0
                              type: integer
                            runnerPodTemplate:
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
                              maxLength: 253
                              minLength: 1
                              type: string
                          type: object
                        planOnly:
                          type: boolean
                        policies:
                          items:
                            properties:
                              configMap:
                                maxLength: 253
                                minLength: 1
                                type: string
                              packages:
                                items:
                                  type: string
                                type: array
                              timeout:
                                maxLength: 64
                                type: string
                            required:
                            - configMap
                            type: object
                          maxItems: 16
                          type: array
                        readInputsFromSecrets:
                          items:
                            properties:
                              as:
                                type: string
                              name:
                                type: string
                            required:
                            - as
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        refreshBeforeApply:
                          type: boolean
                        remediation:
                          properties:
                            retries:
                              format: int64
                              type: integer
                          type: object
                        retryInterval:
                          type: string
                        retryStrategy:
                          enum:
                          - StaticInterval
                          - ExponentialBackoff
                          type: string
                        runnerPodTemplate:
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
                        runnerTerminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        serviceAccountName:
                          type: string
                        storeReadablePlan:
                          enum:
                          - none
                          - json
                          - human
                          type: string
                        suspend:
                          type: boolean
                        targets:
                          items:
                            type: string
                          maxItems: 1000
                          type: array
                        terragrunt:
                          properties:
                            dependencies:
                              items:
                                type: string
                              maxItems: 500
                              type: array
                            listUnits:
                              items:
                                type: string
                              maxItems: 100
                              type: array
                            version:
                              type: string
                          type: object
                        tfVarsFiles:
                          items:
                            type: string
                          maxItems: 1000
                          type: array
                        tfstate:
                          properties:
                            forceUnlock:
                              enum:
                              - "yes"
                              - "no"
                              - auto
                              type: string
                            lockIdentifier:
                              type: string
                            lockTimeout:
                              type: string
                          type: object
                        timeouts:
                          properties:
                            apply:
                              maxLength: 64
                              type: string
                            plan:
                              maxLength: 64
                              type: string
                          type: object
                        upgradeOnInit:
                          type: boolean
                        values:
                          x-kubernetes-preserve-unknown-fields: true
                        vars:
                          items:
                            properties:
                              name:
                                type: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                              valueFrom:
                                properties:
                                  configMapKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                  fieldRef:
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldPath:
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  fileKeyRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  resourceFieldRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  secretKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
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
                          items:
                            properties:
                              kind:
                                enum:
                                - Secret
                                - ConfigMap
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                              optional:
                                type: boolean
                              varsKeys:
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
                          items:
                            type: string
                          maxItems: 1000
                          type: array
                        webhooks:
                          items:
                            properties:
                              enabled:
                                type: boolean
                              errorMessageTemplate:
                                type: string
                              payloadType:
                                type: string
                              stage:
                                enum:
                                - post-planning
                                type: string
                              testExpression:
                                type: string
                              url:
                                type: string
                            required:
                            - testExpression
                            - url
                            type: object
                          maxItems: 1000
                          type: array
                        windows:
                          items:
                            properties:
                              duration:
                                maxLength: 64
                                type: string
                              kind:
                                enum:
                                - allow
                                - deny
                                type: string
                              schedule:
                                maxLength: 200
                                type: string
                              timeZone:
                                type: string
                            required:
                            - duration
                            - kind
                            - schedule
                            type: object
                          maxItems: 16
                          type: array
                        workspace:
                          type: string
                        writeOutputsToSecret:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            outputs:
                              items:
                                type: string
                              type: array
                          type: object
                      type: object
                    variants:
                      description: The names of the variants that get the fields. The default is all of them.
                      items:
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                  type: object
                  x-kubernetes-validations:
                  - message: give folders, variants or both
                    rule: has(self.folders) || has(self.variants)
                maxItems: 500
                type: array
              sourceRef:
                description: A source of Flux's, as in a `Terraform` spec.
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
              stages:
                description: >-
                  The order in which a commit reaches the folders. Folders that are in no stage
                  come last, as the stage `others`.
                items:
                  properties:
                    folders:
                      description: |-
                        Patterns that choose among the set's folders. An object is in the first stage that it matches. Give this,
                        `variants` or both.
                      items:
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                    name:
                      description: The stage's name, in lower-case letters, digits and dashes.
                      maxLength: 40
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: "that is the stage of the folders that are in no other: choose another name"
                        rule: self != 'others'
                    requireApproval:
                      description: "Makes this stage's plans wait for approval, though the template has `approvePlan: auto` or `force`."
                      type: boolean
                    variants:
                      description: The names of the variants that are in the stage. The default is all of them.
                      items:
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: give folders, variants or both
                    rule: has(self.folders) || has(self.variants)
                maxItems: 20
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              template:
                description: >-
                  What each object is made from. Strings can have
                  [placeholders](sets.md#the-template).
                properties:
                  metadata:
                    description: Labels and annotations.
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
                    description: A [`Terraform` spec](#terraform-spec) without `git`, `sourceRef` and `path`.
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
                    - fieldPath: .interval
                      message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: "!has(self.interval) || self.interval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
                    - fieldPath: .retryInterval
                      message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: "!has(self.retryInterval) || self.retryInterval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
                    - fieldPath: .maxRetryInterval
                      message: write a duration such as 30s, 10m or 1h30m (the largest unit is h)
                      rule: "!has(self.maxRetryInterval) || self.maxRetryInterval.matches('^(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|ms|s|m|h))+$')"
                required:
                - spec
                type: object
              variants:
                description: >-
                  Several objects for one folder, such as one for each workspace or file of
                  variables.
                items:
                  properties:
                    folders:
                      description: >-
                        Patterns that choose which of the set's folders have the variant. The default
                        is all of them.
                      items:
                        type: string
                      maxItems: 500
                      minItems: 1
                      type: array
                    metadata:
                      description: More labels and annotations.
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
                    name:
                      description: |-
                        The variant's name, in lower-case letters, digits and single dashes. It ends the names of the variant's objects,
                        unless it is `default`.
                      maxLength: 40
                      pattern: ^[a-z0-9]+(-[a-z0-9]+)*$
                      type: string
                    spec:
                      description: |-
                        Any fields of the template's spec. A map is merged key by key, and a list or any other value replaces the
                        template's.
                      properties:
                        alwaysCleanupRunnerPod:
                          type: boolean
                        approval:
                          properties:
                            allowSelfApproval:
                              type: boolean
                            fromReviews:
                              type: boolean
                            minApprovers:
                              format: int64
                              maximum: 10.0
                              minimum: 1.0
                              type: integer
                            requiredFor:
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
                          type: string
                        backendConfig:
                          properties:
                            configPath:
                              type: string
                            customConfiguration:
                              type: string
                            disable:
                              type: boolean
                            files:
                              items:
                                type: string
                              maxItems: 20
                              type: array
                            inClusterConfig:
                              type: boolean
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            secretSuffix:
                              type: string
                            settings:
                              additionalProperties:
                                type: string
                              type: object
                            useOwnBackend:
                              type: boolean
                          type: object
                        backendConfigsFrom:
                          items:
                            properties:
                              keys:
                                items:
                                  type: string
                                type: array
                              kind:
                                enum:
                                - Secret
                                - ConfigMap
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                              optional:
                                type: boolean
                            required:
                            - kind
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        branchPlanner:
                          properties:
                            applyBeforeMerge:
                              properties:
                                autoMerge:
                                  type: boolean
                                enabled:
                                  type: boolean
                                requirements:
                                  items:
                                    enum:
                                    - approved
                                    - mergeable
                                    type: string
                                  maxItems: 2
                                  type: array
                              type: object
                            backendConfigsFrom:
                              items:
                                properties:
                                  keys:
                                    items:
                                      type: string
                                    type: array
                                  kind:
                                    enum:
                                    - Secret
                                    - ConfigMap
                                    type: string
                                  name:
                                    maxLength: 253
                                    minLength: 1
                                    type: string
                                  optional:
                                    type: boolean
                                required:
                                - kind
                                - name
                                type: object
                              type: array
                            baseURL:
                              type: string
                            detail:
                              enum:
                              - plan
                              - addresses
                              type: string
                            enablePathScope:
                              type: boolean
                            enabled:
                              type: boolean
                            inheritIdentity:
                              type: boolean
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
                            refresh:
                              type: boolean
                            runnerPodTemplate:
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
                              properties:
                                name:
                                  maxLength: 253
                                  minLength: 1
                                  type: string
                              type: object
                            serviceAccountName:
                              maxLength: 253
                              minLength: 1
                              type: string
                          type: object
                        breakTheGlass:
                          type: boolean
                        cliConfigSecretRef:
                          properties:
                            name:
                              type: string
                            namespace:
                              type: string
                          type: object
                        cloud:
                          properties:
                            hostname:
                              type: string
                            organization:
                              type: string
                            token:
                              type: string
                            workspaces:
                              properties:
                                name:
                                  type: string
                                tags:
                                  items:
                                    type: string
                                  type: array
                              type: object
                          type: object
                        dependsOn:
                          items:
                            properties:
                              name:
                                type: string
                              namespace:
                                type: string
                            required:
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        destroy:
                          type: boolean
                        destroyResourcesOnDeletion:
                          type: boolean
                        disableDriftDetection:
                          type: boolean
                        drift:
                          properties:
                            schedule:
                              type: string
                            timeZone:
                              type: string
                          type: object
                        enableInventory:
                          type: boolean
                        engine:
                          properties:
                            name:
                              enum:
                              - tofu
                              - terraform
                              type: string
                            version:
                              type: string
                          type: object
                        enterprise:
                          x-kubernetes-preserve-unknown-fields: true
                        fileMappings:
                          items:
                            properties:
                              location:
                                enum:
                                - home
                                - workspace
                                type: string
                              path:
                                type: string
                              secretRef:
                                properties:
                                  key:
                                    type: string
                                  name:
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
                          type: boolean
                        healthChecks:
                          items:
                            properties:
                              address:
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                              timeout:
                                type: string
                              type:
                                enum:
                                - tcp
                                - http
                                type: string
                              url:
                                type: string
                            required:
                            - name
                            - type
                            type: object
                          maxItems: 1000
                          type: array
                        hooks:
                          properties:
                            afterApply:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            afterInit:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            afterPlan:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            beforeApply:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            beforeInit:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            beforePlan:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                            onFailure:
                              items:
                                properties:
                                  command:
                                    items:
                                      type: string
                                    minItems: 1
                                    type: array
                                  continueOnError:
                                    type: boolean
                                  name:
                                    maxLength: 63
                                    minLength: 1
                                    type: string
                                  timeout:
                                    maxLength: 64
                                    type: string
                                required:
                                - command
                                - name
                                type: object
                              maxItems: 10
                              type: array
                          type: object
                        interval:
                          type: string
                        maxRetryInterval:
                          type: string
                        moduleCredentials:
                          items:
                            properties:
                              host:
                                maxLength: 260
                                pattern: ^[a-zA-Z0-9][-a-zA-Z0-9.]*(:[0-9]+)?$
                                type: string
                              secretRef:
                                properties:
                                  name:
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
                          format: int32
                          type: integer
                        plan:
                          properties:
                            lock:
                              type: boolean
                            parallelism:
                              format: int64
                              maximum: 1000.0
                              minimum: 1.0
                              type: integer
                            runnerPodTemplate:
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
                              maxLength: 253
                              minLength: 1
                              type: string
                          type: object
                        planOnly:
                          type: boolean
                        policies:
                          items:
                            properties:
                              configMap:
                                maxLength: 253
                                minLength: 1
                                type: string
                              packages:
                                items:
                                  type: string
                                type: array
                              timeout:
                                maxLength: 64
                                type: string
                            required:
                            - configMap
                            type: object
                          maxItems: 16
                          type: array
                        readInputsFromSecrets:
                          items:
                            properties:
                              as:
                                type: string
                              name:
                                type: string
                            required:
                            - as
                            - name
                            type: object
                          maxItems: 1000
                          type: array
                        refreshBeforeApply:
                          type: boolean
                        remediation:
                          properties:
                            retries:
                              format: int64
                              type: integer
                          type: object
                        retryInterval:
                          type: string
                        retryStrategy:
                          enum:
                          - StaticInterval
                          - ExponentialBackoff
                          type: string
                        runnerPodTemplate:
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
                        runnerTerminationGracePeriodSeconds:
                          format: int64
                          type: integer
                        serviceAccountName:
                          type: string
                        storeReadablePlan:
                          enum:
                          - none
                          - json
                          - human
                          type: string
                        suspend:
                          type: boolean
                        targets:
                          items:
                            type: string
                          maxItems: 1000
                          type: array
                        terragrunt:
                          properties:
                            dependencies:
                              items:
                                type: string
                              maxItems: 500
                              type: array
                            listUnits:
                              items:
                                type: string
                              maxItems: 100
                              type: array
                            version:
                              type: string
                          type: object
                        tfVarsFiles:
                          items:
                            type: string
                          maxItems: 1000
                          type: array
                        tfstate:
                          properties:
                            forceUnlock:
                              enum:
                              - "yes"
                              - "no"
                              - auto
                              type: string
                            lockIdentifier:
                              type: string
                            lockTimeout:
                              type: string
                          type: object
                        timeouts:
                          properties:
                            apply:
                              maxLength: 64
                              type: string
                            plan:
                              maxLength: 64
                              type: string
                          type: object
                        upgradeOnInit:
                          type: boolean
                        values:
                          x-kubernetes-preserve-unknown-fields: true
                        vars:
                          items:
                            properties:
                              name:
                                type: string
                              value:
                                x-kubernetes-preserve-unknown-fields: true
                              valueFrom:
                                properties:
                                  configMapKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
                                        type: boolean
                                    required:
                                    - key
                                    type: object
                                  fieldRef:
                                    properties:
                                      apiVersion:
                                        type: string
                                      fieldPath:
                                        type: string
                                    required:
                                    - fieldPath
                                    type: object
                                  fileKeyRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  resourceFieldRef:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                  secretKeyRef:
                                    properties:
                                      key:
                                        type: string
                                      name:
                                        type: string
                                      optional:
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
                          items:
                            properties:
                              kind:
                                enum:
                                - Secret
                                - ConfigMap
                                type: string
                              name:
                                maxLength: 253
                                minLength: 1
                                type: string
                              optional:
                                type: boolean
                              varsKeys:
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
                          items:
                            type: string
                          maxItems: 1000
                          type: array
                        webhooks:
                          items:
                            properties:
                              enabled:
                                type: boolean
                              errorMessageTemplate:
                                type: string
                              payloadType:
                                type: string
                              stage:
                                enum:
                                - post-planning
                                type: string
                              testExpression:
                                type: string
                              url:
                                type: string
                            required:
                            - testExpression
                            - url
                            type: object
                          maxItems: 1000
                          type: array
                        windows:
                          items:
                            properties:
                              duration:
                                maxLength: 64
                                type: string
                              kind:
                                enum:
                                - allow
                                - deny
                                type: string
                              schedule:
                                maxLength: 200
                                type: string
                              timeZone:
                                type: string
                            required:
                            - duration
                            - kind
                            - schedule
                            type: object
                          maxItems: 16
                          type: array
                        workspace:
                          type: string
                        writeOutputsToSecret:
                          properties:
                            annotations:
                              additionalProperties:
                                type: string
                              type: object
                            labels:
                              additionalProperties:
                                type: string
                              type: object
                            name:
                              type: string
                            outputs:
                              items:
                                type: string
                              type: array
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                maxItems: 500
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
            required:
            - folders
            - template
            type: object
            x-kubernetes-validations:
            - message: give exactly one of git and sourceRef
              rule: has(self.git) != has(self.sourceRef)
            - fieldPath: .onFolderRemoval
              message: "Destroy needs template.spec.destroyResourcesOnDeletion: true"
              rule: >-
                self.?onFolderRemoval.orValue('Keep') == 'Keep' ||
                self.template.spec.?destroyResourcesOnDeletion.orValue(false)
            - fieldPath: .onDeletion
              message: "Destroy needs template.spec.destroyResourcesOnDeletion: true"
              rule: >-
                self.?onDeletion.orValue('Keep') == 'Keep' ||
                self.template.spec.?destroyResourcesOnDeletion.orValue(false)
          status:
            default:
              observedGeneration: -1
            properties:
              answered:
                description: >-
                  The pull requests whose comments name the set, so that a new leader can update
                  those comments.
                items:
                  format: int64
                  minimum: 0.0
                  type: integer
                type: array
              branchPlannerProblem:
                description: Why the folders that pull requests add cannot be planned.
                type: string
              conditions:
                description: |-
                  `Ready` is true once every object is Ready at the newest revision. Until then its message names the first
                  blocker.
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
              lastHandledReconcileAt:
                description: >-
                  The last value of the annotation `reconcile.fluxcd.io/requestedAt` that the
                  source was fetched for.
                type: string
              modules:
                description: >-
                  The folders that match `spec.folders` and get no object, because they are
                  [modules](sets.md#modules).
                items:
                  type: string
                type: array
              observedGeneration:
                description: >-
                  The generation that this status describes. It is -1 until the controller has
                  seen the set.
                format: int64
                type: integer
              revision:
                description: The newest revision whose folders were listed.
                type: string
              stages:
                description: The stages, in order.
                items:
                  properties:
                    folders:
                      description: How many folders the stage has. A folder counts once for each of its variants.
                      format: int64
                      minimum: 0.0
                      type: integer
                    message:
                      description: "`Ready`, or what the stage waits for."
                      type: string
                    name:
                      description: The stage's name.
                      type: string
                    revision:
                      description: The revision that has been promoted to the stage.
                      type: string
                  required:
                  - folders
                  - message
                  - name
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: TerraformSet
        type: object
        x-kubernetes-validations:
        - message: "a set's name starts its objects' names: use up to 63 characters, and no dot"
          rule: self.metadata.name.matches('^[^.]{1,63}$')
    served: true
    storage: true
    subresources:
      status: {}
