{{- /* Withdraws a node's results inside the writes that bring it back from a reboot, before any pod can start there. */}}
{{- $api := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (print . "/MutatingAdmissionPolicy") }}{{ $api = . }}{{ end }}
{{- end }}
{{- if and $api (eq .Values.publish "node") .Values.admissionPolicy.enabled }}
{{- $name := include "dmaready.name" . }}
{{- $prefix := print .Values.labelPrefix "/" }}
{{- $capable := print $prefix "gpu-rdma-capable" }}
{{- $gated := ne (include "dmaready.gate" .) "labels" }}
{{- $taint := include "dmaready.taint" . }}
{{- $rebooted := printf "[object.status.?nodeInfo.?bootID.orValue('')].all(boot, boot != '' && object.metadata.?annotations[?'%sboot-id'].orValue(boot) != boot)" $prefix }}
{{- $policies := list (print $name "-reboot-labels") }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ last $policies }}
  labels: {{- include "dmaready.labels" (list . "daemon") | nindent 4 }}
spec:
  # No fault here may stand in a kubelet's way.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  matchConditions:
    - name: brings-a-new-boot
      expression: object.status.?nodeInfo.?bootID != oldObject.status.?nodeInfo.?bootID
    - name: results-are-of-another-boot
      expression: {{ quote $rebooted }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        # The prefix may be shared with other programs, so the labels are matched by name.
        expression: >-
          object.metadata.?labels.orValue({}).filter(k, k.startsWith('{{ $prefix }}') &&
            {{- if $gated }}
            k != '{{ $capable }}' &&
            {{- end }}
            k.matches('/(ready|ready-gpus|kernel-dmabuf|gpu-rdma(-(dmabuf|peermem|direct|fabric|capable))?|gpu-storage-direct|[a-z]+-gigabytes-per-second)$'))
          .map(k, JSONPatch{op: 'remove', path: '/metadata/labels/' + jsonpatch.escapeKey(k)})
    - patchType: ApplyConfiguration
      applyConfiguration:
        expression: >-
          Object{status: Object.status{conditions: [Object.status.conditions{
            type: 'GpuRdmaReady', status: 'Unknown', reason: 'NodeRebooted',
            message: 'The node has rebooted since dmaready tested it.'}]}}
{{- if $gated }}
{{- $policies = append $policies (print $name "-reboot-taint") }}
---
# A write to the status cannot carry a taint. So ours joins the next write to the Node itself, which at the latest
# is the one in which Kubernetes lifts its own not-ready or unreachable taint.
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicy
metadata:
  name: {{ last $policies }}
  labels: {{- include "dmaready.labels" (list . "daemon") | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes]}
    objectSelector:
      matchLabels: {{- dict $capable "true" | toYaml | nindent 8 }}
  matchConditions:
    # NodeRestriction would refuse a kubelet's write if it changed a taint.
    - name: neither-a-kubelet-nor-the-daemon
      expression: >-
        !('system:nodes' in request.userInfo.groups) &&
        request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
    - name: results-are-of-another-boot
      expression: {{ quote $rebooted }}
    - name: untainted
      expression: "!object.spec.?taints.orValue([]).exists(t, t.key == '{{ $taint }}' && t.effect == 'NoSchedule')"
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          (has(object.spec.taints) ? [] : [JSONPatch{op: 'add', path: '/spec/taints', value: []}]) +
          [JSONPatch{op: 'add', path: '/spec/taints/-', value: {'key': '{{ $taint }}', 'effect': 'NoSchedule'} }]
{{- end }}
{{- range $policies }}
---
apiVersion: {{ $api }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: {{ . }}
  labels: {{- include "dmaready.labels" (list $ "daemon") | nindent 4 }}
spec:
  policyName: {{ . }}
{{- end }}
{{- end }}
