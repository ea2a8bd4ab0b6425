# A stand-in for the CRD of tofu-controller v0.16.5: its fields, types, defaults and required fields.
# Kubernetes' own types, such as affinity and volumes, have only a few of their fields.
# The real v1alpha1 has fewer fields than v1alpha2. Here both have all.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: terraforms.infra.contrib.fluxcd.io
spec:
  group: infra.contrib.fluxcd.io
  names: {kind: Terraform, listKind: TerraformList, plural: terraforms, singular: terraform, shortNames: [tf]}
  scope: Namespaced
  versions:
    - name: v1alpha1
      served: true
      storage: false
      deprecated: true
      subresources: {status: {}}
      schema: &schema
        openAPIV3Schema:
          type: object
          properties:
            apiVersion: &string {type: string}
            kind: *string
            metadata: {type: object}
            spec:
              type: object
              required: [interval, sourceRef]
              properties:
                interval: *string
                sourceRef:
                  type: object
                  required: [kind, name]
                  properties:
                    kind: {type: string, enum: [GitRepository, Bucket, OCIRepository]}
                    name: *string
                    namespace: *string
                    apiVersion: *string
                path: *string
                approvePlan: *string
                planOnly: &bool {type: boolean}
                force: &off {type: boolean, default: false}
                destroy: *bool
                destroyResourcesOnDeletion: *off
                disableDriftDetection: *off
                suspend: *bool
                retryInterval: *string
                retryStrategy: {type: string, enum: [StaticInterval, ExponentialBackoff], default: StaticInterval}
                maxRetryInterval: *string
                remediation: {type: object, properties: {retries: &int64 {type: integer, format: int64}}}
                workspace: {type: string, default: default}
                targets: &strings {type: array, items: *string}
                parallelism: {type: integer, format: int32, default: 0}
                refreshBeforeApply: *off
                upgradeOnInit: &on {type: boolean, default: true}
                plan: {type: object, properties: {lock: *bool}}
                tfstate:
                  type: object
                  properties:
                    lockTimeout: {type: string, default: 0s}
                    forceUnlock: {type: string, enum: ["yes", "no", auto], default: "no"}
                    lockIdentifier: *string
                storeReadablePlan: {type: string, enum: [none, json, human], default: none}
                enableInventory: *bool
                vars:
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: *string
                      value: &json {x-kubernetes-preserve-unknown-fields: true}
                      valueFrom: &valueFrom
                        type: object
                        properties:
                          configMapKeyRef: &keyRef
                            {type: object, required: [key], properties: {name: *string, key: *string, optional: *bool}}
                          secretKeyRef: *keyRef
                varsFrom:
                  type: array
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind: &dataKind {type: string, enum: [Secret, ConfigMap]}
                      name: &name {type: string, minLength: 1, maxLength: 253}
                      varsKeys: *strings
                      optional: *bool
                values: *json
                readInputsFromSecrets:
                  type: array
                  items: {type: object, required: [name, as], properties: {name: *string, as: *string}}
                tfVarsFiles: *strings
                fileMappings:
                  type: array
                  items:
                    type: object
                    required: [secretRef, location, path]
                    properties:
                      secretRef: {type: object, required: [name], properties: {name: *string, key: *string}}
                      location: {type: string, enum: [home, workspace]}
                      path: {type: string, pattern: "^(.?[/_a-zA-Z0-9]{1,})*$"}
                cliConfigSecretRef: {type: object, properties: {name: *string, namespace: *string}}
                backendConfig:
                  type: object
                  properties:
                    disable: *bool
                    customConfiguration: *string
                    secretSuffix: *string
                    inClusterConfig: *bool
                    configPath: *string
                    labels: &map {type: object, additionalProperties: *string}
                backendConfigsFrom:
                  type: array
                  items:
                    type: object
                    required: [kind, name]
                    properties: {kind: *dataKind, name: *name, keys: *strings, optional: *bool}
                cloud:
                  type: object
                  required: [organization, workspaces]
                  properties:
                    organization: *string
                    workspaces: {type: object, properties: {name: *string, tags: *strings}}
                    hostname: *string
                    token: *string
                writeOutputsToSecret:
                  type: object
                  required: [name]
                  properties: {name: *string, outputs: *strings, labels: *map, annotations: *map}
                healthChecks:
                  type: array
                  items:
                    type: object
                    required: [name, type]
                    properties:
                      name: *name
                      type: {type: string, enum: [tcp, http]}
                      url: *string
                      address: *string
                      timeout: {type: string, default: 20s}
                webhooks:
                  type: array
                  items:
                    type: object
                    required: [stage, url, testExpression]
                    properties:
                      stage: {type: string, enum: [post-planning], default: post-planning}
                      enabled: *on
                      url: *string
                      payloadType: {type: string, default: SpecAndPlan}
                      testExpression: *string
                      errorMessageTemplate: *string
                dependsOn:
                  type: array
                  items: {type: object, required: [name], properties: {name: *string, namespace: *string}}
                serviceAccountName: {type: string, default: tf-runner}
                alwaysCleanupRunnerPod: *on
                runnerTerminationGracePeriodSeconds: {type: integer, format: int64, default: 30}
                runnerPodTemplate:
                  type: object
                  properties:
                    metadata: {type: object, properties: {labels: *map, annotations: *map}}
                    spec:
                      type: object
                      properties:
                        image: *string
                        env:
                          type: array
                          items:
                            type: object
                            required: [name]
                            properties: {name: *string, value: *string, valueFrom: *valueFrom}
                        envFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              prefix: *string
                              configMapRef: &dataRef {type: object, properties: {name: *string, optional: *bool}}
                              secretRef: *dataRef
                        volumeMounts:
                          type: array
                          items:
                            type: object
                            required: [name, mountPath]
                            properties: {name: *string, mountPath: *string, subPath: *string, readOnly: *bool}
                        resources:
                          type: object
                          properties:
                            requests: &quantities
                              {type: object, additionalProperties: {x-kubernetes-int-or-string: true}}
                            limits: *quantities
                        securityContext:
                          type: object
                          properties: {runAsUser: *int64, runAsNonRoot: *bool, readOnlyRootFilesystem: *bool}
                        volumes:
                          type: array
                          items:
                            type: object
                            required: [name]
                            properties: {name: *string, emptyDir: {type: object, properties: {medium: *string}}}
                        initContainers:
                          type: array
                          items:
                            type: object
                            required: [name]
                            properties: {name: *string, image: *string, command: *strings}
                        nodeSelector: *map
                        affinity: {type: object, properties: {nodeAffinity: {type: object}}}
                        tolerations:
                          type: array
                          items:
                            type: object
                            properties: {key: *string, operator: *string, value: *string, effect: *string}
                        hostAliases:
                          type: array
                          items: {type: object, required: [ip], properties: {ip: *string, hostnames: *strings}}
                        priorityClassName: *string
                breakTheGlass: *bool
                branchPlanner: {type: object, properties: {enablePathScope: *bool}}
                enterprise: *json
            status:
              type: object
              default: {observedGeneration: -1}
              properties:
                observedGeneration: *int64
                lastHandledReconcileAt: *string
                lastAttemptedRevision: *string
                lastPlannedRevision: *string
                lastAppliedRevision: *string
                lastPlannedGeneration: *int64
                lastPlanAt: &time {type: string, format: date-time}
                lastSuccessfulReconcileAt: *time
                lastDriftDetectedAt: *time
                lastAppliedByDriftDetectionAt: *time
                plan:
                  type: object
                  properties:
                    {pending: *string, lastApplied: *string, isDestroyPlan: *bool, isDriftDetectionPlan: *bool}
                availableOutputs: *strings
                inventory:
                  type: object
                  required: [entries]
                  properties:
                    entries:
                      type: array
                      items: {type: object, required: ["n", t, id], properties: {"n": *string, t: *string, id: *string}}
                lock: {type: object, properties: {pending: *string, lastApplied: *string}}
                reconciliationFailures: *int64
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: *string
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string, minLength: 1, pattern: "^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$"}
                      message: {type: string, maxLength: 32768}
                      lastTransitionTime: *time
                      observedGeneration: *int64
    - name: v1alpha2
      served: true
      storage: true
      subresources: {status: {}}
      schema: *schema
