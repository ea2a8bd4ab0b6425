# Written by `cargo xtask generate`.
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nigari
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  # Unlike minAvailable, this blocks no drain when there is one replica.
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: nigari
      app.kubernetes.io/component: controller
---
# This ServiceAccount is bound to no role, so its token can read only nigari's metrics.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nigari-metrics
  namespace: "nigari-system"
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: nigari
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
---
apiVersion: v1
kind: Secret
metadata:
  name: nigari-metrics
  namespace: "nigari-system"
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
  annotations:
    kubernetes.io/service-account.name: nigari-metrics
type: kubernetes.io/service-account-token
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-controller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    # Sets create and delete Terraform objects.
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/status]
    verbs: [patch]
  # Some clusters ask for this before they admit an owner reference.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/finalizers]
    verbs: [update]
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch, create, patch, delete]
  - apiGroups: [nigari.dev]
    resources: [terraformsets]
    verbs: [get, list, watch, patch]
  - apiGroups: [nigari.dev]
    resources: [terraformruns/status, terraformsets/status]
    verbs: [patch]
  # Proofs are created only in a dry run, to check that admission refuses a false one.
  - apiGroups: [nigari.dev]
    resources: [identityproofs]
    verbs: [get, list, create, delete]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories, ocirepositories, buckets, externalartifacts]
    verbs: [get, list, watch]
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, create, patch, delete]
  # State, plans, logs, outputs, variables and Git credentials.
  - apiGroups: [""]
    resources: [secrets, configmaps]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [""]
    resources: [serviceaccounts]
    verbs: [get, list, watch]
  # A LimitRange takes the place of a runner's default requests.
  - apiGroups: [""]
    resources: [limitranges]
    verbs: [list]
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get]
  # State locks, the leader's Lease, and the console's sessions.
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, watch, create, update, delete]
  - apiGroups: [events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # The controller refuses to start on CRDs that lack its fields.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [terraforms.infra.contrib.fluxcd.io, terraformruns.nigari.dev, terraformsets.nigari.dev, identityproofs.nigari.dev]
    verbs: [get]
  # Runners, readers of metrics and the console's users prove who they are with a token.
  - apiGroups: [authentication.k8s.io]
    resources: [tokenreviews]
    verbs: [create]
  # The controller asks what a user of the console or the command line may do.
  - apiGroups: [authorization.k8s.io]
    resources: [subjectaccessreviews]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-viewer
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformsets]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  # With a proof, the command line tells the controller who is calling. A proof grants nothing.
  - apiGroups: [nigari.dev]
    resources: [identityproofs]
    verbs: [create]
  # Only the controller checks these subresources, and it shows their content without sensitive values.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/outputs, terraforms/state]
    verbs: [get]
  - apiGroups: [nigari.dev]
    resources: [terraformruns/log, terraformruns/plan]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-planner
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformsets]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  # With a proof, the command line tells the controller who is calling. A proof grants nothing.
  - apiGroups: [nigari.dev]
    resources: [identityproofs]
    verbs: [create]
  # Only the controller checks these subresources, and it shows their content without sensitive values.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/outputs, terraforms/state]
    verbs: [get]
  - apiGroups: [nigari.dev]
    resources: [terraformruns/log, terraformruns/plan]
    verbs: [get]
  # `nigari plan --local` runs the caller's code under the identity of previews.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/local-plan]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-approver
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformsets]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch, patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  # With a proof, the command line tells the controller who is calling. A proof grants nothing.
  - apiGroups: [nigari.dev]
    resources: [identityproofs]
    verbs: [create]
  # Only the controller checks these subresources, and it shows their content without sensitive values.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/outputs, terraforms/state]
    verbs: [get]
  - apiGroups: [nigari.dev]
    resources: [terraformruns/log, terraformruns/plan]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nigari-operator
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms]
    verbs: [get, list, watch, patch]
  - apiGroups: [nigari.dev]
    resources: [terraformsets]
    verbs: [get, list, watch]
  - apiGroups: [nigari.dev]
    resources: [terraformruns]
    verbs: [get, list, watch, patch]
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [get, list, watch]
  # With a proof, the command line tells the controller who is calling. A proof grants nothing.
  - apiGroups: [nigari.dev]
    resources: [identityproofs]
    verbs: [create]
  # Only the controller checks these subresources, and it shows their content without sensitive values.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/outputs, terraforms/state]
    verbs: [get]
  - apiGroups: [nigari.dev]
    resources: [terraformruns/log, terraformruns/plan]
    verbs: [get]
  # `nigari plan --local` runs the caller's code under the identity of previews.
  - apiGroups: [infra.contrib.fluxcd.io]
    resources: [terraforms/local-plan]
    verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: nigari-controller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: nigari-controller
subjects:
  - kind: ServiceAccount
    name: nigari
    namespace: nigari-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nigari-command-line
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [services/proxy]
    resourceNames: ["https:nigari-command-line:https"]
    verbs: [get, create]
---
# Reads the history of all namespaces, also of those that are gone.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nigari-auditor
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
rules:
  - apiGroups: [""]
    resources: [configmaps]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nigari-command-line
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: nigari-command-line
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated" }
---
# The command line calls the controller here, through the API server. The controller checks each caller's own rights.
apiVersion: v1
kind: Service
metadata:
  name: nigari-command-line
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/component: controller
  ports:
    - { name: https, port: 443, targetPort: command-line }
---
# Headless, since each replica has counts of its own and must be scraped by itself.
apiVersion: v1
kind: Service
metadata:
  name: nigari-metrics
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector: { app.kubernetes.io/name: nigari }
  ports:
    - { name: metrics, port: 9464, targetPort: metrics }
---
# The gateway, which runners call for their source, variables and state, and the port for forges' webhooks.
apiVersion: v1
kind: Service
metadata:
  name: nigari
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/component: controller
  ports:
    - { name: gateway, port: 9443, targetPort: gateway }
    - { name: webhook, port: 9292, targetPort: webhook }
---
# A Service of its own, so that exposing the console does not expose the gateway.
apiVersion: v1
kind: Service
metadata:
  name: nigari-console
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/component: controller
  ports:
    - { name: http, port: 80, targetPort: console }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nigari
  namespace: nigari-system
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  # One replica is the leader, and every replica serves runners.
  replicas: 2
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 100%
      maxUnavailable: 50%
  selector:
    matchLabels:
      app.kubernetes.io/name: nigari
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/name: nigari
    spec:
      serviceAccountName: nigari
      enableServiceLinks: false
      # The pause process is then PID 1, and reaps what a Git command leaves when it is killed.
      shareProcessNamespace: true
      securityContext:
        runAsNonRoot: true
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: controller
          image: "registry.example.com/nigari:0.1.0"
          imagePullPolicy: IfNotPresent
          args:
            - controller
            - --namespace=nigari-system
            - --gateway-url=https://nigari.nigari-system.svc:9443
            - --runner-image=$(NIGARI_RUNNER_IMAGE)
            - --runner-image-pull-policy=IfNotPresent
            - "--runner-resources={\"requests\":{\"cpu\":\"50m\",\"ephemeral-storage\":\"2Gi\",\"memory\":\"256Mi\"}}"
            - --mirror-size-mib=4096
            - --cache-dir=/cache
            - --max-concurrent-runs=16
            - --history-limit=10
            - --history-records=100
            - --history-days=400
            - "--console-addr=[::]:8080"
            - "--command-line-addr=[::]:9445"
            - --log-level=info
            - --log-encoding=console
            - "--metrics-addr=[::]:9464"
            - --metrics-reader=system:serviceaccount:nigari-system:nigari-metrics
          env:
            # Kustomize can set an image in a variable, but not inside an argument.
            - name: NIGARI_RUNNER_IMAGE
              value: "registry.example.com/nigari:0.1.0"
            - name: POD_NAME
              valueFrom:
                fieldRef: { fieldPath: metadata.name }
            # Without a limit, this is the node's whole disk.
            - name: NIGARI_DISK_LIMIT_MIB
              valueFrom:
                resourceFieldRef: { resource: limits.ephemeral-storage, divisor: 1Mi }
            # Otherwise glibc keeps freed memory for each thread separately.
            - { name: MALLOC_ARENA_MAX, value: "1" }
          ports:
            - { name: gateway, containerPort: 9443 }
            - { name: webhook, containerPort: 9292 }
            - { name: health, containerPort: 9440 }
            - { name: command-line, containerPort: 9445 }
            - { name: metrics, containerPort: 9464 }
            - { name: console, containerPort: 8080 }
          # Runners wait for the gateway while the controller restarts, so readiness is noticed early.
          startupProbe:
            httpGet: { path: /readyz, port: health }
            periodSeconds: 1
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: health }
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: health }
            timeoutSeconds: 5
            failureThreshold: 6
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 100m
              memory: 64Mi
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: cache, mountPath: /cache }
      volumes:
        - { name: tmp, emptyDir: {} }
        - { name: cache, emptyDir: {} }
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels:
                    app.kubernetes.io/name: nigari
                    app.kubernetes.io/component: controller
                # The pods that an upgrade is about to remove do not count.
                matchLabelKeys: [pod-template-hash]
---
# Makes `by` an audit record. Creation is left to RBAC, so that runs can be restored from a backup.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nigari-signed-by-caller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [nigari.dev]
        apiVersions: ["*"]
        resources: [terraformruns]
        operations: [UPDATE]
  matchConditions:
    - name: not-the-controller
      expression: request.userInfo.username != 'system:serviceaccount:nigari-system:nigari'
  validations:
    - expression: >-
        !has(object.spec.approval)
        || (has(oldObject.spec.approval) && oldObject.spec.approval.by == object.spec.approval.by)
        || object.spec.approval.by == request.userInfo.username
      messageExpression: >-
        'spec.approval.by must be your own user name: write "' + request.userInfo.username + '"'
      reason: Forbidden
    - expression: >-
        !has(object.spec.stop)
        || (has(oldObject.spec.stop) && oldObject.spec.stop.by == object.spec.stop.by)
        || object.spec.stop.by == request.userInfo.username
      messageExpression: >-
        'spec.stop.by must be your own user name: write "' + request.userInfo.username + '"'
      reason: Forbidden
    - expression: >-
        !has(object.spec.signOffs) || object.spec.signOffs.all(it,
        (has(oldObject.spec.signOffs) && it in oldObject.spec.signOffs)
        || (it.by == request.userInfo.username && !has(it.via)))
      messageExpression: >-
        'a new entry of spec.signOffs must have no via, and your own user name in by: write "' + request.userInfo.username + '"'
      reason: Forbidden
---
# The history takes from these annotations who made a request of an object. Whoever may write the status can create an
# object with any of them, so that backups can be restored.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nigari-requested-by-caller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [infra.contrib.fluxcd.io]
        apiVersions: ["*"]
        resources: [terraforms]
        operations: [CREATE, UPDATE]
  variables:
    - name: changed
      expression: >-
        ['requested-by', 'one-off-by', 'plan-at-by', 'end-hold-by', 'suspend-by', 'state-changed-by', 'break-glass-by',
        'state-operation-by', 'teardown-by']
        .map(name, 'nigari.dev/' + name)
        .filter(name, has(object.metadata.annotations) && name in object.metadata.annotations
        && !(oldObject != null && has(oldObject.metadata.annotations) && name in oldObject.metadata.annotations
        && oldObject.metadata.annotations[name] == object.metadata.annotations[name]))
  validations:
    - expression: >-
        variables.changed.all(name, request.userInfo.username == (name == 'nigari.dev/break-glass-by'
        ? string(object.metadata.annotations[name])
        : (string(object.metadata.annotations[name]) + (string(object.metadata.annotations[name]).contains(' by ') ? '' : ' by ')).split(' by ', 2)[1]))
        || (oldObject == null && authorizer.group('infra.contrib.fluxcd.io').resource('terraforms').subresource('status')
        .namespace(request.namespace).check('update').allowed())
      messageExpression: >-
        'the annotations nigari.dev/...-by say who made a request, and may name only you, ' + request.userInfo.username + ': remove them from your change'
      reason: Forbidden
---
# The controller takes the caller of a command from a proof, and accepts none while this policy is not enforced.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nigari-proved-by-caller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [nigari.dev]
        apiVersions: ["*"]
        resources: [identityproofs]
        operations: [CREATE, UPDATE]
  validations:
    - expression: >-
        object.spec.username == request.userInfo.username
        && object.spec.?uid.orValue('') == request.userInfo.?uid.orValue('')
        && sets.equivalent(object.spec.?groups.orValue([]), request.userInfo.?groups.orValue([]))
        && object.spec.?extra.orValue({}) == request.userInfo.?extra.orValue({})
      message: a proof must describe its creator, as `kubectl auth whoami` does
    - expression: "!has(object.metadata.finalizers) && !has(object.metadata.ownerReferences)"
      message: a proof must not delay any deletion
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nigari-signed-by-caller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: nigari-signed-by-caller
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nigari-requested-by-caller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: nigari-requested-by-caller
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nigari-proved-by-caller
  labels:
    app.kubernetes.io/name: nigari
    app.kubernetes.io/instance: "nigari"
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: nigari-proved-by-caller
  validationActions: [Deny]
