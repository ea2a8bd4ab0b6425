{{- if and .Values.approval (not .Values.admissionPolicy.enabled) }}
{{- fail "the floors in `approval` need admissionPolicy.enabled, without which anyone can approve in any name" }}
{{- end }}
{{- if .Values.admissionPolicy.enabled }}
# Makes `by` an audit record. Creation is left to RBAC, so that runs can be restored from a backup.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nigari-signed-by-caller
  labels: {{- include "nigari.labels" . | nindent 4 }}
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
      expression: request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:nigari'
  validations:
    {{- range $field := list "approval" "stop" }}
    - expression: >-
        !has(object.spec.{{ $field }})
        || (has(oldObject.spec.{{ $field }}) && oldObject.spec.{{ $field }}.by == object.spec.{{ $field }}.by)
        || object.spec.{{ $field }}.by == request.userInfo.username
      messageExpression: >-
        'spec.{{ $field }}.by must be your own user name: write "' + request.userInfo.username + '"'
      reason: Forbidden
    {{- end }}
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
  labels: {{- include "nigari.labels" . | nindent 4 }}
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
  labels: {{- include "nigari.labels" . | nindent 4 }}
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
{{- range $policy := list "nigari-signed-by-caller" "nigari-requested-by-caller" "nigari-proved-by-caller" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}
  labels: {{- include "nigari.labels" $ | nindent 4 }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
{{- end }}
{{- end }}
