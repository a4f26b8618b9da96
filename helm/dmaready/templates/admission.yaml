{{- if and (eq .Values.publish "node") .Values.admissionPolicy.enabled }}
{{- $name := include "dmaready.name" . }}
{{- $user := printf "system:serviceaccount:%s:%s" .Release.Namespace $name }}
{{- $prefix := print .Values.labelPrefix "/" }}
{{- $taint := include "dmaready.taint" . }}
{{- $ours := printf "t.key == '%s' && t.effect == 'NoSchedule'" $taint }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "dmaready.labels" (list . "daemon") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: ours
      expression: request.userInfo.username in ['{{ $user }}', '{{ $user }}-cleanup']
  variables:
    - name: daemon
      expression: request.userInfo.username == '{{ $user }}'
    - name: now
      expression: dyn(object)
    - name: was
      expression: dyn(oldObject)
  validations:
    - message: dmaready may change only the Node that its pod runs on
      expression: >-
        !variables.daemon ||
        request.userInfo.extra[?'authentication.kubernetes.io/node-name'][?0].orValue('') == object.metadata.name
    {{- range $field := list "labels" "annotations" }}
    - message: dmaready may change only {{ $field }} under {{ $prefix }}
      expression: >-
        [object.metadata.?{{ $field }}.orValue({})].all(now, [oldObject.metadata.?{{ $field }}.orValue({})].all(was,
          now.all(k, k.startsWith('{{ $prefix }}') || (k in was && was[k] == now[k])) &&
          was.all(k, k.startsWith('{{ $prefix }}') || k in now)))
    {{- end }}
    - message: dmaready may change only the GpuRdmaReady condition
      expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type != 'GpuRdmaReady') ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != 'GpuRdmaReady')
    - message: dmaready may change only the taint {{ $taint }}:NoSchedule
      expression: >-
        object.spec.?taints.orValue([]).filter(t, !({{ $ours }})) ==
        oldObject.spec.?taints.orValue([]).filter(t, !({{ $ours }}))
    - message: dmaready may not change a Node's spec, owners, finalizers or other status
      expression: >-
        variables.now.spec.all(k, k == 'taints' || variables.now.spec[?k] == variables.was.spec[?k]) &&
        variables.was.spec.all(k, k == 'taints' || k in variables.now.spec) &&
        variables.now.metadata.?ownerReferences == variables.was.metadata.?ownerReferences &&
        variables.now.metadata.?finalizers == variables.was.metadata.?finalizers &&
        variables.now.status.all(k, k == 'conditions' || variables.now.status[?k] == variables.was.status[?k]) &&
        variables.was.status.all(k, k == 'conditions' || k in variables.now.status)
    - message: the dmaready clean-up job may only withdraw results
      expression: >-
        variables.daemon || (
          oldObject.spec.?taints.orValue([]).all(t, t in object.spec.?taints.orValue([])) &&
          object.metadata.?labels.orValue({}).all(k, oldObject.metadata.?labels[?k] == object.metadata.?labels[?k]) &&
          object.status.?conditions.orValue([]).all(c,
            c.type != 'GpuRdmaReady' || c.status == 'Unknown' || c in oldObject.status.?conditions.orValue([])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}-devices
  labels: {{- include "dmaready.labels" (list . "daemon") | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [devicetaintrules]}
  matchConditions:
    - name: ours
      expression: request.userInfo.username == '{{ $user }}'
  variables:
    - name: rule
      expression: "request.operation == 'DELETE' ? dyn(oldObject) : dyn(object)"
  validations:
    # A rule with no pool would select every device in the cluster.
    - message: dmaready may taint only the GPUs of the Node that its pod runs on
      expression: >-
        variables.rule.spec.?deviceSelector.?driver.orValue('') in ['gpu.amd.com', 'gpu.nvidia.com'] &&
        variables.rule.spec.deviceSelector.?pool.orValue('') in
          request.userInfo.extra[?'authentication.kubernetes.io/node-name'].orValue([])
    - message: dmaready may change only the taint {{ $taint }}:NoSchedule
      expression: >-
        [variables.rule.spec.taint].all(t, {{ $ours }}) &&
        variables.rule.metadata.?labels[?'{{ $prefix }}node-uid'].hasValue()
{{- range $policy := list $name (print $name "-devices") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}
  labels: {{- include "dmaready.labels" (list $ "daemon") | nindent 4 }}
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
{{- end }}
{{- end }}
