{{- if and (eq .Values.publish "node") .Values.cleanup.enabled }}
{{- $cleanup := .Values.cleanup }}
{{- $who := dict "root" . "account" (print (include "dmaready.name" .) "-cleanup") "component" "cleanup" }}
{{- $gate := include "dmaready.gate" . }}
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ $who.account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dmaready.labels" (list . "cleanup") | nindent 4 }}
spec:
  schedule: {{ quote $cleanup.schedule }}
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # The next run is the retry, and carries on where this one stopped.
      backoffLimit: 0
      activeDeadlineSeconds: 540
      ttlSecondsAfterFinished: 3600
      {{- $args := list (print "--gate=" $gate) (print "--stale-after=" $cleanup.staleAfter) (print "--confirm-after=" $cleanup.confirmAfter) (print "--grace=" $cleanup.grace) }}
      template: {{- include "dmaready.cleanupPod" (merge (dict "args" $args) $who) | nindent 8 }}
{{ include "dmaready.account" $who }}
{{- include "dmaready.grant" (merge (dict "rules" (dict "nodes" (ternary "get, list" "get, list, patch" (eq $gate "labels")) "nodes/status" "patch")) $who) }}
{{- include "dmaready.grant" (merge (dict "namespace" "default" "rules" (dict "events" "create")) $who) }}
{{- end }}
