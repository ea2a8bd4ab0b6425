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
  name: terraformruns.nigari.dev
spec:
  group: nigari.dev
  names:
    kind: TerraformRun
    plural: terraformruns
    shortNames:
    - tfrun
    singular: terraformrun
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.terraform
      name: Terraform
      priority: 1
      type: string
    - jsonPath: .spec.trigger
      name: Trigger
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.message
      name: Status
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.planId
      name: Plan
      priority: 1
      type: string
    - jsonPath: .spec.approval.by
      name: Approved by
      priority: 1
      type: string
    - jsonPath: .spec.revision
      name: Revision
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: One plan of a Terraform object and, if it is approved, its apply.
        properties:
          spec:
            description: |-
              Fixed by the controller, except for `signOffs`, which only grows, and `approval` and `stop`, which can each be set
              once.
            properties:
              approval:
                description: >-
                  Approves the plan. Can be set once, while the run is `Planned` and no sign-off
                  is missing.
                properties:
                  by:
                    description: Your user name, as `kubectl auth whoami` prints it.
                    maxLength: 400
                    minLength: 1
                    type: string
                  planId:
                    description: The id in `status.planId`.
                    maxLength: 400
                    minLength: 1
                    type: string
                required:
                - by
                - planId
                type: object
              destroy:
                description: The plan is a plan to destroy.
                type: boolean
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              inputs:
                description: Digests of the inputs, and where they are kept.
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
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              mayWait:
                description: The plan is expected to wait, or to be compared with another plan.
                type: boolean
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              number:
                description: >-
                  The run's number among the object's runs, its previews or its local plans, from
                  1.
                format: int64
                minimum: 0.0
                type: integer
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              origin:
                description: The run's pull requests, authors and requester.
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
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              planOnly:
                description: The plan cannot be approved.
                type: boolean
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              revision:
                description: The source's revision.
                type: string
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              signOffs:
                description: >-
                  Each person's approval, if the run has `status.approvals`. Entries can only be
                  added, while the run is `Planned`.
                items:
                  description: One person's approval of a plan that needs several.
                  properties:
                    by:
                      description: >-
                        Your user name, as `kubectl auth whoami` prints it. With `via`, a login on a
                        forge.
                      maxLength: 400
                      minLength: 1
                      type: string
                    planId:
                      description: The id in `status.planId`.
                      maxLength: 400
                      minLength: 1
                      type: string
                    via:
                      description: Set only by the controller, for a review or a comment on a pull request.
                      enum:
                      - Review
                      - Comment
                      type: string
                  required:
                  - by
                  - planId
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: "spec.signOffs only grows: add an entry, and keep those that are there"
                  rule: oldSelf.all(it, it in self)
                - message: each person signs off once
                  rule: self.all(a, self.exists_one(b, a.by == b.by && has(a.via) == has(b.via)))
              stop:
                description: Rejects the plan or cancels the run. Can be set once, until the run ends.
                properties:
                  action:
                    description: "`Reject` refuses a waiting plan permanently. `Cancel` ends the run in any phase."
                    enum:
                    - Reject
                    - Cancel
                    type: string
                  by:
                    description: Your user name, as `kubectl auth whoami` prints it.
                    maxLength: 400
                    minLength: 1
                    type: string
                  reason:
                    description: Why you stop the run, for the record.
                    maxLength: 1000
                    type: string
                required:
                - action
                - by
                type: object
              terraform:
                description: The name of the `Terraform` object that the run belongs to.
                type: string
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              terraformGeneration:
                description: The generation of the `Terraform` object when the run was created.
                format: int64
                type: integer
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
              terraformUid:
                description: The UID of the `Terraform` object.
                type: string
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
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
                x-kubernetes-validations:
                - message: a run is immutable
                  rule: self == oldSelf
            required:
            - destroy
            - inputs
            - mayWait
            - number
            - planOnly
            - revision
            - terraform
            - terraformGeneration
            - terraformUid
            - trigger
            type: object
          status:
            default:
              observedGeneration: -1
            properties:
              applyResults:
                description: What became of each resource, if the apply did not finish.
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
              applyStartedAt:
                description: When the lock was taken for the apply.
                format: date-time
                type: string
              approvals:
                description: Present if the plan needs several people, or someone other than its authors.
                properties:
                  message:
                    description: The rule, who has signed off, and why a sign-off does not count.
                    type: string
                  missing:
                    description: How many more people must sign off. At 0, `spec.approval` can be set.
                    format: int64
                    minimum: 0.0
                    type: integer
                  notCounted:
                    description: Those whose sign-offs do not count.
                    items:
                      type: string
                    type: array
                  seen:
                    description: How many entries of `spec.signOffs` have been looked at.
                    format: int64
                    minimum: 0.0
                    type: integer
                required:
                - message
                - missing
                type: object
              caution:
                description: "The reason why the plan needs a person's approval, even under `approvePlan: auto` or `force`."
                type: string
              conditions:
                description: "`Ready`, and `Stalled` after a failure."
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
              diagnostics:
                description: The engine's first errors and warnings, and the first denials of policies.
                items:
                  properties:
                    detail:
                      description: The engine's explanation.
                      type: string
                    file:
                      description: The file, from the repository's root.
                      type: string
                    line:
                      description: The line in that file.
                      format: int64
                      minimum: 0.0
                      type: integer
                    severity:
                      description: Whether the diagnostic is an error or a warning.
                      enum:
                      - error
                      - warning
                      type: string
                    summary:
                      description: The engine's summary.
                      type: string
                  required:
                  - severity
                  - summary
                  type: object
                type: array
              diff:
                description: >-
                  The plan by resource and attribute, without its sensitive values. The diff is
                  kept as long as the run.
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
              engine:
                description: The engine release that made the plan. The same release applies the plan.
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
              failedChecks:
                description: >-
                  The `check` blocks that failed in the plan or, once the plan is applied, in the
                  apply.
                items:
                  type: string
                type: array
              files:
                description: >-
                  Where the module's files are stored, if they were first stored when the plan
                  had to wait.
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
                description: The module's files exceed the size limit, and were not stored.
                type: boolean
              finishedAt:
                description: When the run ended.
                format: date-time
                type: string
              hasResources:
                description: Whether the state that the runner last saw has resources.
                type: boolean
              health:
                description: The result of the health checks, if they ran.
                properties:
                  failure:
                    description: The error of the first check that failed.
                    type: string
                type: object
              hookFailures:
                description: Why the `afterApply` hooks failed. The run is `Applied` even so.
                items:
                  type: string
                type: array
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
              lineage:
                description: The lineage of the state that the runner last saw.
                type: string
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
              lostTrack:
                description: |-
                  The engine's last state was not saved, or is incomplete, so the apply may have created resources that are not in
                  state.
                type: boolean
              makesSecrets:
                description: |-
                  The plan has sensitive values that are unknown until the apply, so the apply's log is withheld until they can be
                  masked.
                type: boolean
              message:
                description: A human-readable description of the run's progress or result.
                type: string
              missingKeys:
                description: The first keys that a template used and that its data lacks.
                items:
                  type: string
                type: array
              observedGeneration:
                description: The generation that this status describes.
                format: int64
                type: integer
              outputs:
                description: The outputs in the state that the runner last saw.
                properties:
                  blob:
                    description: Where the outputs are stored, in the controller's namespace.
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
                  names:
                    items:
                      type: string
                    type: array
                required:
                - blob
                - names
                type: object
              phase:
                description: The run's phase.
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
              plan:
                description: What the plan would do.
                properties:
                  changes:
                    description: >-
                      Every change. Absent if there are more than 500, or an address has more than
                      400 bytes.
                    items:
                      properties:
                        action:
                          description: |-
                            What the plan does to the resource. The action is `import` or `move` only if the plan does nothing else to the
                            resource.
                          enum:
                          - delete
                          - replace
                          - forget
                          - update
                          - create
                          - import
                          - move
                          - invoke
                          - other
                          type: string
                        address:
                          description: The address of the resource or action, or `output.<name>`.
                          type: string
                        deposed:
                          description: >-
                            The change is to an old object that an unfinished replacement left at this
                            address, and not to the current one.
                          type: boolean
                        drifted:
                          description: The resource was changed outside Terraform, and the plan undoes that change.
                          type: boolean
                        forgetsOld:
                          description: In a replacement, the old object is removed from state and is not destroyed.
                          type: boolean
                        importId:
                          description: The id or identity that the resource is imported from.
                          type: string
                        movedFrom:
                          description: The address that the resource is moved from.
                          type: string
                        type:
                          description: The resource's type, or `output`.
                          type: string
                      required:
                      - action
                      - address
                      - type
                      type: object
                    type: array
                  counts:
                    description: The counts, such as `1 to add, 0 to change, 2 to destroy`.
                    type: string
                  deletesEverything:
                    description: The plan deletes every resource in state, and creates none.
                    type: boolean
                  firstChanges:
                    description: "The first 500 changes, when `changes` is absent: deletions and replacements, then drift, then the rest."
                    items:
                      properties:
                        action:
                          description: |-
                            What the plan does to the resource. The action is `import` or `move` only if the plan does nothing else to the
                            resource.
                          enum:
                          - delete
                          - replace
                          - forget
                          - update
                          - create
                          - import
                          - move
                          - invoke
                          - other
                          type: string
                        address:
                          description: The address of the resource or action, or `output.<name>`.
                          type: string
                        deposed:
                          description: >-
                            The change is to an old object that an unfinished replacement left at this
                            address, and not to the current one.
                          type: boolean
                        drifted:
                          description: The resource was changed outside Terraform, and the plan undoes that change.
                          type: boolean
                        forgetsOld:
                          description: In a replacement, the old object is removed from state and is not destroyed.
                          type: boolean
                        importId:
                          description: The id or identity that the resource is imported from.
                          type: string
                        movedFrom:
                          description: The address that the resource is moved from.
                          type: string
                        type:
                          description: The resource's type, or `output`.
                          type: string
                      required:
                      - action
                      - address
                      - type
                      type: object
                    type: array
                  isIncomplete:
                    description: >-
                      The engine reported changes that nigari cannot list, or of a kind that it does
                      not know.
                    type: boolean
                  omitted:
                    description: How many changes `firstChanges` leaves out.
                    format: int64
                    minimum: 0.0
                    type: integer
                  stateDigest:
                    description: The digest of the state that was planned against, if there was one.
                    type: string
                  totals:
                    description: Every change, counted by type and action. This list is never truncated.
                    items:
                      properties:
                        action:
                          description: What the plan does to these resources.
                          enum:
                          - delete
                          - replace
                          - forget
                          - update
                          - create
                          - import
                          - move
                          - invoke
                          - other
                          type: string
                        count:
                          description: The number of resources.
                          format: int64
                          minimum: 0.0
                          type: integer
                        drifted:
                          description: >-
                            These resources were changed outside Terraform, and the plan undoes those
                            changes.
                          type: boolean
                        type:
                          description: The resources' type, or `output`.
                          type: string
                      required:
                      - action
                      - count
                      - type
                      type: object
                    type: array
                  valuesDigest:
                    description: >-
                      A digest of the values that the plan sets. Two plans that set the same values
                      have the same digest.
                    type: string
                required:
                - counts
                type: object
              planId:
                description: The id to approve.
                type: string
              planText:
                description: A preview's plan as the engine shows it, masked. `nigari plan` prints it.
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
              plannedAt:
                description: When the plan was finished.
                format: date-time
                type: string
              plannedChecksum:
                description: A checksum of the resources in the state that the apply started from.
                type: string
              plannedSerial:
                description: The serial of the state that the apply started from.
                format: int64
                minimum: 0.0
                type: integer
              pod:
                description: The one pod that may act for the run.
                properties:
                  createdAt:
                    format: date-time
                    type: string
                  keyDigest:
                    description: The digest of the key that the runner bound. No other key can act for the run.
                    type: string
                  lacksAuthority:
                    description: |-
                      The Secret `nigari-keys` was replaced, and the runner has not reached the gateway since, so it may lack the new
                      CA certificate.
                    type: boolean
                  name:
                    type: string
                  owesDiff:
                    description: >-
                      The runner has reported its plan without the diff, and will upload the diff
                      separately.
                    type: boolean
                  ready:
                    description: The runner has the saved plan, and waits for the instruction to apply it.
                    type: boolean
                  stage:
                    description: >-
                      What a pod was started for. A pod that plans also applies if the plan is
                      approved at once.
                    enum:
                    - Plan
                    - Apply
                    type: string
                  uid:
                    type: string
                required:
                - createdAt
                - name
                - stage
                - uid
                type: object
              podInputs:
                description: >-
                  The names of the pod's environment variables, and of the files that the pod has
                  from Secrets and ConfigMaps.
                items:
                  type: string
                type: array
              podsStarted:
                description: How many pods the run has had.
                format: int64
                minimum: 0.0
                type: integer
              readFiles:
                description: >-
                  The files and folders outside the module's own that the plan read. `.` stands
                  for all.
                items:
                  type: string
                type: array
              readsRemoteState:
                description: The module reads the state of another module.
                type: boolean
              reason:
                description: Why the run ended as it did, as a machine-readable word.
                type: string
              refusal:
                description: The last time that admission refused the controller's approval.
                properties:
                  at:
                    format: date-time
                    type: string
                  count:
                    description: How many refusals there have been.
                    format: int64
                    minimum: 0.0
                    type: integer
                  message:
                    description: The API server's message.
                    type: string
                required:
                - at
                - count
                - message
                type: object
              reports:
                description: The reports that hooks wrote.
                items:
                  description: What a hook wrote to the file `$NIGARI_REPORT`.
                  properties:
                    hook:
                      description: The hook's name.
                      type: string
                    markdown:
                      description: The report, with secrets masked.
                      type: string
                    point:
                      description: When the hook ran, such as `afterPlan`.
                      type: string
                  required:
                  - hook
                  - markdown
                  - point
                  type: object
                type: array
              resources:
                description: >-
                  Where the list of the resources in state is stored, in the controller's
                  namespace.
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
              savedPlan:
                description: The saved plan and the files that go with it, kept until the run ends.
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
              serial:
                description: The serial of the state that the runner last saw.
                format: int64
                minimum: 0.0
                type: integer
              startedAt:
                description: When the runner began to plan.
                format: date-time
                type: string
              stateChecksum:
                description: >-
                  A checksum of the resources in the state that the runner last saw. Absent if
                  the state is encrypted.
                type: string
              undeclaredVariables:
                description: The variables of vanished inputs that the module does not declare.
                items:
                  type: string
                type: array
              unsaved:
                description: Why the apply's state cannot be saved yet. The runner keeps trying.
                type: string
              warnings:
                description: Warnings about the run's result.
                items:
                  type: string
                type: array
            type: object
            x-kubernetes-map-type: atomic
        required:
        - spec
        title: TerraformRun
        type: object
        x-kubernetes-validations:
        - message: a run is immutable
          optionalOldSelf: true
          rule: "!oldSelf.hasValue() || has(self.spec.origin) == has(oldSelf.value().spec.origin)"
        - message: "spec.signOffs only grows: add an entry, and keep those that are there"
          optionalOldSelf: true
          rule: "!(oldSelf.hasValue() && has(oldSelf.value().spec.signOffs)) || has(self.spec.signOffs)"
        - message: "only a plan that waits for approval can be signed off: see status.phase and status.message"
          optionalOldSelf: true
          rule: "!has(self.spec.signOffs) || (oldSelf.hasValue() && has(oldSelf.value().spec.signOffs) && size(self.spec.signOffs) == size(oldSelf.value().spec.signOffs)) || (oldSelf.hasValue() && oldSelf.value().?status.?phase.orValue('Pending') == 'Planned' && !self.spec.planOnly && !has(self.spec.stop) && !has(oldSelf.value().spec.approval))"
        - message: spec.signOffs[].planId must be this run's status.planId
          optionalOldSelf: true
          rule: "!has(self.spec.signOffs) || (oldSelf.hasValue() && has(oldSelf.value().spec.signOffs) && size(self.spec.signOffs) == size(oldSelf.value().spec.signOffs)) || (oldSelf.hasValue() && self.spec.signOffs.all(it, it.planId == oldSelf.value().?status.?planId.orValue('')))"
        - message: "this plan needs more sign-offs: run `nigari approve`, or add yourself to spec.signOffs and see status.approvals"
          optionalOldSelf: true
          rule: "!has(self.spec.approval) || (oldSelf.hasValue() && (has(oldSelf.value().spec.approval) || (oldSelf.value().?status.?approvals.?missing.orValue(0) == 0)))"
        - message: spec.approval is set once, and cannot be changed or removed
          optionalOldSelf: true
          rule: "!(oldSelf.hasValue() && has(oldSelf.value().spec.approval)) || (has(self.spec.approval) && self.spec.approval == oldSelf.value().spec.approval)"
        - message: spec.stop is set once, and cannot be changed or removed
          optionalOldSelf: true
          rule: "!(oldSelf.hasValue() && has(oldSelf.value().spec.stop)) || (has(self.spec.stop) && self.spec.stop == oldSelf.value().spec.stop)"
        - message: this run only plans, and cannot be approved
          optionalOldSelf: true
          rule: "!has(self.spec.approval) || (oldSelf.hasValue() && (has(oldSelf.value().spec.approval) || (!self.spec.planOnly)))"
        - message: "only a run that is Planned, and was not stopped, can be approved: see status.phase and status.message"
          optionalOldSelf: true
          rule: "!has(self.spec.approval) || (oldSelf.hasValue() && (has(oldSelf.value().spec.approval) || (oldSelf.value().?status.?phase.orValue('Pending') == 'Planned' && !has(self.spec.stop))))"
        - message: spec.approval.planId must be this run's status.planId
          optionalOldSelf: true
          rule: "!has(self.spec.approval) || (oldSelf.hasValue() && (has(oldSelf.value().spec.approval) || (oldSelf.value().?status.?planId.orValue('') == self.spec.approval.planId)))"
        - message: this run has ended, and cannot be stopped
          optionalOldSelf: true
          rule: "!has(self.spec.stop) || (oldSelf.hasValue() && (has(oldSelf.value().spec.stop) || (oldSelf.value().?status.?phase.orValue('Pending') in ['Pending', 'Planning', 'Planned', 'Applying'])))"
        - message: "only a run that is Planned can be rejected: use the action Cancel"
          optionalOldSelf: true
          rule: "!has(self.spec.stop) || (oldSelf.hasValue() && (has(oldSelf.value().spec.stop) || (self.spec.stop.action == 'Cancel' || oldSelf.value().?status.?phase.orValue('Pending') == 'Planned')))"
    selectableFields:
    - jsonPath: .spec.terraform
    served: true
    storage: true
    subresources:
      status: {}
