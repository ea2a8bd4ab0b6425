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
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nigari-signed-by-caller
  labels: {{- include "nigari.labels" . | nindent 4 }}
spec:
  policyName: nigari-signed-by-caller
  validationActions: [Deny]
{{- end }}
