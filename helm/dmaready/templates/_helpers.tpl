{{/* A CronJob's name has at most 52 characters, and ours ends in "-cleanup". */}}
{{- define "dmaready.name" -}}
{{ ternary .Release.Name (print .Release.Name "-dmaready") (contains "dmaready" .Release.Name) | trunc 42 | trimSuffix "-" }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "dmaready.selector" -}}
app.kubernetes.io/name: dmaready
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "dmaready.labels" -}}
{{ include "dmaready.selector" . }}
app.kubernetes.io/version: {{ (first .).Chart.AppVersion | quote }}
{{- end }}

{{- define "dmaready.daemonPods" -}}
app.kubernetes.io/instance={{ .Release.Name }},app.kubernetes.io/name=dmaready,app.kubernetes.io/component=daemon
{{- end }}

{{/* helm upgrade --reuse-values leaves out a value that the earlier release did not have. */}}
{{- define "dmaready.gate" -}}
{{ .Values.gate | default "labels" }}
{{- end }}

{{- define "dmaready.taint" -}}
{{ .Values.labelPrefix }}/not-ready
{{- end }}

{{- define "dmaready.image" -}}
{{- $image := .Values.image -}}
{{- $version := ternary (print "@" $image.digest) (print ":" ($image.tag | default .Chart.AppVersion)) (ne $image.digest "") -}}
image: {{ print $image.repository $version | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* The default is here too, for helm upgrade --reuse-values. */}}
{{- define "dmaready.kubectlImage" -}}
{{- if and (eq .Values.publish "node") .Values.cleanup.onUninstall -}}
{{ dig "kubectlImage" "registry.k8s.io/kubectl:v1.34.3" .Values.cleanup }}
{{- end }}
{{- end }}

{{/* The image of the newest daemon that is running; with none, the one that the last upgrade noted. */}}
{{- define "dmaready.lastRunImage" -}}
{{- if and .Release.IsUpgrade (include "dmaready.kubectlImage" .) }}
{{- $daemons := lookup "apps/v1" "DaemonSet" .Release.Namespace (include "dmaready.name" .) }}
{{- $image := dig "metadata" "annotations" "dmaready/last-run-image" "" $daemons }}
{{- $selector := include "dmaready.selector" (list . "daemon") | fromYaml }}
{{- $newest := "" }}
{{- range $pod := (lookup "v1" "Pod" .Release.Namespace "").items }}
{{- $labels := $pod.metadata.labels | default dict }}
{{- $ours := deepEqual $labels (merge dict $selector $labels) }}
{{- range $pod.status.containerStatuses }}
{{- if and $ours (eq .name "dmaready") .state.running (ge $pod.metadata.creationTimestamp $newest) }}
{{- $newest = $pod.metadata.creationTimestamp }}
{{- range $pod.spec.containers }}{{ if eq .name "dmaready" }}{{ $image = .image }}{{ end }}{{ end }}
{{- end }}
{{- end }}
{{- end }}
{{- $image }}
{{- end }}
{{- end }}

{{/* What the pods that clean up have in common. Takes the root and an account. */}}
{{- define "dmaready.cleanupSpec" -}}
{{- $values := .root.Values -}}
serviceAccountName: {{ .account }}
enableServiceLinks: false
{{- with $values.imagePullSecrets }}
imagePullSecrets: {{- toYaml . | nindent 2 }}
{{- end }}
nodeSelector: {{- toYaml $values.cleanup.nodeSelector | nindent 2 }}
{{- $ours := dict "key" (include "dmaready.taint" .root) "operator" "Exists" "effect" "NoSchedule" }}
tolerations: {{- append ($values.cleanup.tolerations | default list) $ours | toYaml | nindent 2 }}
{{- end }}

{{/* And what their containers have. */}}
{{- define "dmaready.cleanupContainer" -}}
resources: {{- toYaml .Values.cleanup.resources | nindent 2 }}
securityContext:
  runAsNonRoot: true
  {{- if not .Values.scc.enabled }}{{/* OpenShift assigns one. */}}
  runAsUser: 65534
  {{- end }}
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* The pod of `dmaready cleanup`. Takes the root, an account, a component and further arguments. */}}
{{- define "dmaready.cleanupPod" -}}
{{- $root := .root -}}
metadata:
  labels: {{- include "dmaready.labels" (list $root .component) | nindent 4 }}
spec:
  {{- include "dmaready.cleanupSpec" . | nindent 2 }}
  restartPolicy: Never
  containers:
    - name: {{ .component }}
      {{- include "dmaready.image" $root | nindent 6 }}
      args: {{- concat (list "cleanup" (print "--label-prefix=" $root.Values.labelPrefix)) .args | toYaml | nindent 8 }}
      {{- include "dmaready.cleanupContainer" $root | nindent 6 }}
{{- end }}

{{/*
A role and its binding to one of our service accounts. Takes the root, account, component and rules, a namespace
unless it is cluster-wide, and optional annotations. A rule for jobs covers only the Job with the account's name.
*/}}
{{- define "dmaready.grant" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") }}
{{- $labels := include "dmaready.labels" (list .root .component) | fromYaml }}
{{- $metadata := merge (dict "name" .account "labels" $labels) (pick . "namespace" "annotations") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range $resource, $verbs := .rules }}
  {{- $group := get (dict "devicetaintrules" "resource.k8s.io" "resourceslices" "resource.k8s.io" "jobs" "batch") $resource }}
  {{- $names := ternary (printf ", resourceNames: [%s]" $.account) "" (eq $resource "jobs") }}
  - {apiGroups: [{{ quote $group }}], resources: [{{ $resource }}]{{ $names }}, verbs: [{{ $verbs }}]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .account }}}
subjects:
  - {kind: ServiceAccount, name: {{ .account }}, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* Takes what dmaready.grant does, less the rules. */}}
{{- define "dmaready.account" -}}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .account }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels: {{- include "dmaready.labels" (list .root .component) | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
