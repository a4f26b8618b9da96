{{- if .Values.scc.enabled }}
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  name: {{ include "dmaready.name" . }}
  labels: {{- include "dmaready.labels" (list . "daemon") | nindent 4 }}
users:
  - system:serviceaccount:{{ .Release.Namespace }}:{{ include "dmaready.name" . }}
allowPrivilegedContainer: true
allowHostNetwork: true
allowHostPorts: true
allowHostPID: true
allowHostIPC: false
allowHostDirVolumePlugin: true
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
volumes: [emptyDir, hostPath, projected, secret]
{{- end }}
