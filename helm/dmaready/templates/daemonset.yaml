{{- $host := .Values.host -}}
{{- $fabric := .Values.fabric | default dict -}}
{{- /* A storage directory is either one of our own, on whichever disk, or on a data volume. */ -}}
{{- $ownDirs := list -}}
{{- $volumeDirs := list -}}
{{- range .Values.storageDirs -}}
{{- $path := print . "/" -}}
{{- if or (hasPrefix "/var/lib/dmaready/" $path) (hasPrefix (print (clean $host.stateDir) "/") $path) -}}
{{- $ownDirs = append $ownDirs . -}}
{{- else -}}
{{- $volumeDirs = append $volumeDirs . -}}
{{- end -}}
{{- end -}}
{{- $kernelDirs := ternary $host.kernelDirs list (empty $volumeDirs) -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "dmaready.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "dmaready.labels" (list . "daemon") | nindent 4 }}
  {{- with include "dmaready.lastRunImage" . }}
  annotations:
    dmaready/last-run-image: {{ quote . }}
  {{- end }}
spec:
  selector:
    matchLabels: {{- include "dmaready.selector" (list . "daemon") | nindent 6 }}
  minReadySeconds: {{ .Values.minReadySeconds }}
  updateStrategy:
    # No surge: the old pod holds the port and the state. The labels stay while it is replaced.
    rollingUpdate: {maxUnavailable: {{ .Values.maxUnavailable }}, maxSurge: 0}
  template:
    metadata:
      labels: {{- merge (include "dmaready.labels" (list . "daemon") | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "dmaready.name" . }}
      automountServiceAccountToken: {{ eq .Values.publish "node" }}
      # RoCE addresses belong to the host's interfaces; on a pod network the ports have none.
      hostNetwork: true
      {{- if $fabric.enabled }}
      # Otherwise a pod on the host's network asks the host's resolver, which knows no Services.
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      # The GPU driver lists its users by host PID, and our own worker must be told from a job.
      hostPID: true
      # A Service called dmaready would add DMAREADY_* variables, which are read as settings.
      enableServiceLinks: false
      {{- range $key := list "imagePullSecrets" "priorityClassName" "runtimeClassName" "nodeSelector" "affinity" "tolerations" }}
      {{- with get $.Values $key }}
      {{- dict $key . | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      containers:
        - name: dmaready
          {{- include "dmaready.image" . | nindent 10 }}
          args: [serve]
          # Variables rather than flags, so that commands run by kubectl exec have the same settings.
          env:
            - name: DMAREADY_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: DMAREADY_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            {{- $settings := dict "host-root" "/host" "publish" .Values.publish "gate" .Values.gate "label-prefix" .Values.labelPrefix "storage-dir" $ownDirs "volume-dir" $volumeDirs }}
            {{- $_ := set $settings "listen" (printf "[%s]:%d" (.Values.listen.address | default "$(NODE_IP)") (int .Values.listen.port)) }}
            {{- if $host.podResourcesDir }}
            {{- $_ := set $settings "pod-resources-socket" "/run/pod-resources/kubelet.sock" }}
            {{- end }}
            {{- if $fabric.enabled }}
            {{- $_ := set $settings "peers" (printf "%s-peers.%s.svc" (include "dmaready.name" .) .Release.Namespace) }}
            {{- $_ := set $settings "fabric-secret-file" "/run/fabric/secret" }}
            {{- end }}
            {{- range $key, $value := mergeOverwrite (deepCopy .Values.settings) $settings }}
            {{- with ternary (toJson $value) (join "," $value) (kindIs "float64" $value) }}
            - name: DMAREADY_{{ $key | upper | replace "-" "_" }}
              value: {{ quote . }}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ .Values.listen.port }}}
          # Never /readyz: a broken NIC is no reason to restart the pod or to stall a rollout.
          {{- $get := dict "path" "/healthz" "port" "http" }}
          {{- with .Values.listen.address }}
          {{- if not (has . (list "0.0.0.0" "::")) }}{{ $_ := set $get "host" . }}{{ end }}
          {{- end }}
          livenessProbe: {httpGet: {{ toJson $get }}, periodSeconds: 20, timeoutSeconds: 5, failureThreshold: 6}
          # A fault in the image or in this pod's set-up does stall it, before it spreads over the fleet.
          readinessProbe: {httpGet: {{ set $get "path" "/selfz" | toJson }}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 2}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            # Nothing less opens GPUs and NICs without taking them from jobs as amd.com/gpu would. It also
            # allows pinning memory and reading ACS from PCI configuration space.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          # The default would create a file in the host's /dev.
          terminationMessagePath: /termination-log
          terminationMessagePolicy: FallbackToLogsOnError
          volumeMounts:
            {{- if $volumeDirs }}
            # Only from above their mount points are data volumes seen to come and go. Read-only applies to the
            # root filesystem alone, so they can be written.
            - {name: root, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            {{- end }}
            # The PCI tree, RDMA ports, and who is using each GPU.
            - {name: sys, mountPath: /host/sys, readOnly: true}
            # The kernel's release, symbols and boot ID, and the names of GPU users.
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # The host's live /dev, so that a driver loaded after the pod starts is seen. The probes look in
            # the first; the workers open devices in the second, which a read-only mount allows.
            - {name: dev, mountPath: /host/dev, readOnly: true}
            - {name: dev, mountPath: /dev, readOnly: true}
            # The kernel's build configuration.
            {{- range $index, $directory := $kernelDirs }}
            - {name: kernel-{{ $index }}, mountPath: {{ print "/host" $directory | quote }}, readOnly: true}
            {{- end }}
            {{- if $host.udevDir }}
            # cuFile refuses a volume that udev has no record of.
            - {name: udev, mountPath: /run/udev, readOnly: true}
            {{- end }}
            {{- if $host.podResourcesDir }}
            # Which GPUs are given to pods. The directory, since the kubelet replaces its socket.
            - {name: pod-resources, mountPath: /run/pod-resources, readOnly: true}
            {{- end }}
            {{- if $host.verbsProviderDir }}
            # The provider that goes with a vendor's own NIC driver.
            - {name: verbs, mountPath: /host-verbs, readOnly: true}
            {{- end }}
            # The verdict, which outlives the pod, and the control socket.
            - {name: state, mountPath: /var/lib/dmaready}
            {{- range $index, $directory := $ownDirs }}
            # Scratch files of the storage test.
            - {name: storage-{{ $index }}, mountPath: {{ quote $directory }}}
            {{- end }}
            {{- if eq .Values.publish "nfd" }}
            # Our feature file.
            - {name: nfd, mountPath: /etc/kubernetes/node-feature-discovery/features.d}
            {{- end }}
            {{- if $fabric.enabled }}
            # The secret with which peers prove themselves.
            - {name: fabric, mountPath: /run/fabric, readOnly: true}
            {{- end }}
            # The GPU runtimes' temporary files, and snapshots.
            - {name: tmp, mountPath: /tmp}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- if $volumeDirs }}
        - {name: root, hostPath: {path: /, type: Directory}}
        {{- end }}
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        {{- range $index, $directory := $kernelDirs }}
        - {name: kernel-{{ $index }}, hostPath: {path: {{ quote $directory }}}}
        {{- end }}
        {{- with $host.udevDir }}
        - {name: udev, hostPath: {path: {{ quote . }}}}
        {{- end }}
        {{- with $host.podResourcesDir }}
        - {name: pod-resources, hostPath: {path: {{ quote . }}, type: Directory}}
        {{- end }}
        {{- with $host.verbsProviderDir }}
        - {name: verbs, hostPath: {path: {{ quote . }}, type: Directory}}
        {{- end }}
        - {name: state, hostPath: {path: {{ quote $host.stateDir }}, type: DirectoryOrCreate}}
        {{- range $index, $directory := $ownDirs }}
        - {name: storage-{{ $index }}, hostPath: {path: {{ quote $directory }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if eq .Values.publish "nfd" }}
        - {name: nfd, hostPath: {path: {{ quote $host.nfdFeaturesDir }}, type: DirectoryOrCreate}}
        {{- end }}
        {{- if $fabric.enabled }}
        - name: fabric
          secret:
            secretName: {{ $fabric.existingSecret | default (print (include "dmaready.name" .) "-fabric") | quote }}
            items: [{key: secret, path: secret, mode: 256}]
        {{- end }}
        - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
