{{- if and (eq .Values.publish "node") .Values.cleanup.onUninstall }}
{{- /* The release's own accounts are gone by now, so the hook brings one. */}}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $who := dict "root" . "account" (print (include "dmaready.name" .) "-uninstall") "component" "uninstall" "annotations" $hook }}
{{- $seconds := .Values.cleanup.uninstallSeconds | default 150 | int }}
{{- /* The fallback gives these to an earlier release too, so none may be newer than 0.1.0. */}}
{{- $args := list "--remove" "--wait-timeout=45s" (print "--namespace=" .Release.Namespace) (print "--wait-for-pods=" (include "dmaready.daemonPods" .)) }}
{{- $kubectl := include "dmaready.kubectlImage" . }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $who.account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dmaready.labels" (list . "uninstall") | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "2") $hook | toYaml | nindent 4 }}
spec:
  backoffLimit: 3
  # A pod whose image cannot be pulled would otherwise wait for ever.
  activeDeadlineSeconds: {{ $seconds }}
  # Only an indexed Job can be scaled to nothing, which completes it.
  completionMode: Indexed
  completions: 1
  parallelism: 1
  template: {{- include "dmaready.cleanupPod" (merge (dict "args" $args) $who) | nindent 4 }}
{{ include "dmaready.account" $who }}
{{- include "dmaready.grant" (merge (dict "rules" (dict "nodes" "get, list, patch" "nodes/status" "patch" "devicetaintrules" "list, delete")) $who) }}
{{- $rules := empty $kubectl | ternary (dict "pods" "list") (dict "pods" "get, list, watch" "jobs" "get, patch") }}
{{- include "dmaready.grant" (merge (dict "namespace" .Release.Namespace "rules" $rules) $who) }}
{{- if $kubectl }}
{{- $common := include "dmaready.cleanupContainer" . }}
{{- $kinds := "nodes" }}
{{- range list "v1" "v1beta2" "v1alpha3" }}
{{- if $.Capabilities.APIVersions.Has (printf "resource.k8s.io/%s/DeviceTaintRule" .) }}{{ $kinds = "nodes,devicetaintrules" }}{{ end }}
{{- end }}
---
# Ends the Job if its image cannot be pulled. Helm cannot ignore a hook that fails, but it does not wait for a
# ReplicaSet, so nothing depends on this one while the Job can run.
apiVersion: apps/v1
kind: ReplicaSet
metadata:
  name: {{ $who.account }}-fallback
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dmaready.labels" (list . "uninstall-fallback") | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook-weight" "1") $hook | toYaml | nindent 4 }}
spec:
  replicas: 1
  selector:
    matchLabels: {{- include "dmaready.selector" (list . "uninstall-fallback") | nindent 6 }}
  template:
    metadata:
      labels: {{- include "dmaready.labels" (list . "uninstall-fallback") | nindent 8 }}
    spec:
      {{- include "dmaready.cleanupSpec" $who | nindent 6 }}
      terminationGracePeriodSeconds: 1
      initContainers:
        {{- /* A container that is only being created has no message. */}}
        {{- range $step := list (list "pod" "create") (list "failure" "jsonpath={.status.containerStatuses[0].state.waiting.message}") }}
        - name: wait-for-{{ first $step }}
          image: {{ quote $kubectl }}
          args: [wait, pods, --selector=job-name={{ $who.account }}, {{ print "--for=" (last $step) | quote }}, --timeout={{ $seconds }}s]
          {{- $common | nindent 10 }}
        {{- end }}
        {{- with include "dmaready.lastRunImage" . }}
        - name: remove
          image: {{ quote . }}
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          args: {{- concat (list "cleanup" (print "--label-prefix=" $.Values.labelPrefix)) $args | toYaml | nindent 12 }}
          {{- $common | nindent 10 }}
        {{- end }}
        - name: check
          image: {{ quote $kubectl }}
          args:
            - get
            - {{ $kinds }}
            - {{ .Files.Get "files/no-traces.tpl" | replace "PREFIX" .Values.labelPrefix | print "--output=go-template=" | quote }}
          {{- /* kubectl holds every Node in memory: 0.9 GiB for 5,000. */}}
          {{- $memory := dict "requests" (dict "memory" "64Mi") "limits" (dict "memory" "2Gi") }}
          {{- mergeOverwrite (fromYaml $common) (dict "resources" $memory) | toYaml | nindent 10 }}
      containers:
        - name: complete
          image: {{ quote $kubectl }}
          args: [patch, job, {{ $who.account }}, '--patch={"spec": {"completions": 0, "parallelism": 0}}']
          {{- $common | nindent 10 }}
{{- end }}
{{- end }}
