{{- if (.Values.fabric).enabled }}
{{- $name := include "dmaready.name" . }}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}-peers
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dmaready.labels" (list . "fabric") | nindent 4 }}
spec:
  # Headless, so that the name gives every daemon's address. Each decides for itself whether it can meet.
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "dmaready.selector" (list . "daemon") | nindent 4 }}
  ports:
    - {name: http, port: {{ .Values.listen.port }}, targetPort: http}
{{- if not .Values.fabric.existingSecret }}
{{- $secret := print $name "-fabric" }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ $secret }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dmaready.labels" (list . "fabric") | nindent 4 }}
data:
  # An upgrade keeps the one that is there, or old and new pods would refuse each other.
  secret: {{ lookup "v1" "Secret" .Release.Namespace $secret | dig "data" "secret" (randAlphaNum 48 | b64enc) | quote }}
{{- end }}
{{- end }}
