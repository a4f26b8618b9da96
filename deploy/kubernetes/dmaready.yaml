# Made by deploy/kubernetes/generate from helm/dmaready. Put your own image in place of "dmaready:VERSION".
apiVersion: v1
kind: Namespace
metadata:
  name: dmaready
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Source: dmaready/templates/cleanup.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dmaready-cleanup
  namespace: "dmaready"
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: cleanup
    app.kubernetes.io/version: "0.1.0"
---
# Source: dmaready/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: dmaready
  namespace: "dmaready"
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: daemon
    app.kubernetes.io/version: "0.1.0"
---
# Source: dmaready/templates/cleanup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: cleanup
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready-cleanup
rules:
  - {apiGroups: [""], resources: [nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
# Source: dmaready/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: daemon
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready
rules:
  - {apiGroups: ["resource.k8s.io"], resources: [devicetaintrules], verbs: [list, delete]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
---
# Source: dmaready/templates/cleanup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: cleanup
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready-cleanup
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dmaready-cleanup}
subjects:
  - {kind: ServiceAccount, name: dmaready-cleanup, namespace: "dmaready"}
---
# Source: dmaready/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: daemon
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: dmaready}
subjects:
  - {kind: ServiceAccount, name: dmaready, namespace: "dmaready"}
---
# Source: dmaready/templates/cleanup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: cleanup
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready-cleanup
  namespace: default
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# Source: dmaready/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: daemon
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready
  namespace: default
rules:
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# Source: dmaready/templates/cleanup.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: cleanup
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready-cleanup
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dmaready-cleanup}
subjects:
  - {kind: ServiceAccount, name: dmaready-cleanup, namespace: "dmaready"}
---
# Source: dmaready/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: daemon
    app.kubernetes.io/instance: dmaready
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/version: 0.1.0
  name: dmaready
  namespace: default
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: dmaready}
subjects:
  - {kind: ServiceAccount, name: dmaready, namespace: "dmaready"}
---
# Source: dmaready/templates/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: dmaready
  namespace: "dmaready"
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: daemon
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: dmaready
      app.kubernetes.io/instance: "dmaready"
      app.kubernetes.io/component: daemon
  minReadySeconds: 90
  updateStrategy:
    # No surge: the old pod holds the port and the state. The labels stay while it is replaced.
    rollingUpdate: {maxUnavailable: 10%, maxSurge: 0}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: daemon
        app.kubernetes.io/instance: dmaready
        app.kubernetes.io/name: dmaready
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: dmaready
      automountServiceAccountToken: true
      # RoCE addresses belong to the host's interfaces; on a pod network the ports have none.
      hostNetwork: true
      # The GPU driver lists its users by host PID, and our own worker must be told from a job.
      hostPID: true
      # A Service called dmaready would add DMAREADY_* variables, which are read as settings.
      enableServiceLinks: false
      priorityClassName: system-node-critical
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - effect: NoSchedule
        operator: Exists
      containers:
        - name: dmaready
          image: "dmaready:0.1.0"
          imagePullPolicy: IfNotPresent
          args: [serve]
          # Variables rather than flags, so that commands run by kubectl exec have the same settings.
          env:
            - name: DMAREADY_NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            - name: DMAREADY_POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: NODE_IP
              valueFrom: {fieldRef: {fieldPath: status.hostIP}}
            - name: DMAREADY_GATE
              value: "labels"
            - name: DMAREADY_HOST_ROOT
              value: "/host"
            - name: DMAREADY_LABEL_PREFIX
              value: "dmaready.feature.node.kubernetes.io"
            - name: DMAREADY_LISTEN
              value: "[$(NODE_IP)]:9840"
            - name: DMAREADY_LOG_FORMAT
              value: "json"
            - name: DMAREADY_POD_RESOURCES_SOCKET
              value: "/run/pod-resources/kubelet.sock"
            - name: DMAREADY_PUBLISH
              value: "node"
            - name: DMAREADY_STORAGE_DIR
              value: "/var/lib/dmaready/scratch"
          ports:
            - {name: http, containerPort: 9840}
          # Never /readyz: a broken NIC is no reason to restart the pod or to stall a rollout.
          livenessProbe: {httpGet: {"path":"/healthz","port":"http"}, periodSeconds: 20, timeoutSeconds: 5, failureThreshold: 6}
          # A fault in the image or in this pod's set-up does stall it, before it spreads over the fleet.
          readinessProbe: {httpGet: {"path":"/selfz","port":"http"}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 2}
          resources:
            limits:
              memory: 8Gi
            requests:
              cpu: 20m
              memory: 128Mi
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
            # The PCI tree, RDMA ports, and who is using each GPU.
            - {name: sys, mountPath: /host/sys, readOnly: true}
            # The kernel's release, symbols and boot ID, and the names of GPU users.
            - {name: proc, mountPath: /host/proc, readOnly: true}
            # The host's live /dev, so that a driver loaded after the pod starts is seen. The probes look in
            # the first; the workers open devices in the second, which a read-only mount allows.
            - {name: dev, mountPath: /host/dev, readOnly: true}
            - {name: dev, mountPath: /dev, readOnly: true}
            # The kernel's build configuration.
            - {name: kernel-0, mountPath: "/host/boot", readOnly: true}
            - {name: kernel-1, mountPath: "/host/lib", readOnly: true}
            - {name: kernel-2, mountPath: "/host/usr", readOnly: true}
            # cuFile refuses a volume that udev has no record of.
            - {name: udev, mountPath: /run/udev, readOnly: true}
            # Which GPUs are given to pods. The directory, since the kubelet replaces its socket.
            - {name: pod-resources, mountPath: /run/pod-resources, readOnly: true}
            # The verdict, which outlives the pod, and the control socket.
            - {name: state, mountPath: /var/lib/dmaready}
            # Scratch files of the storage test.
            - {name: storage-0, mountPath: "/var/lib/dmaready/scratch"}
            # The GPU runtimes' temporary files, and snapshots.
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: sys, hostPath: {path: /sys, type: Directory}}
        - {name: proc, hostPath: {path: /proc, type: Directory}}
        - {name: dev, hostPath: {path: /dev, type: Directory}}
        - {name: kernel-0, hostPath: {path: "/boot"}}
        - {name: kernel-1, hostPath: {path: "/lib"}}
        - {name: kernel-2, hostPath: {path: "/usr"}}
        - {name: udev, hostPath: {path: "/run/udev"}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: Directory}}
        - {name: state, hostPath: {path: "/var/lib/dmaready", type: DirectoryOrCreate}}
        - {name: storage-0, hostPath: {path: "/var/lib/dmaready/scratch", type: DirectoryOrCreate}}
        - {name: tmp, emptyDir: {sizeLimit: 256Mi}}
---
# Source: dmaready/templates/cleanup.yaml
apiVersion: batch/v1
kind: CronJob
metadata:
  name: dmaready-cleanup
  namespace: "dmaready"
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: cleanup
    app.kubernetes.io/version: "0.1.0"
spec:
  schedule: "*/10 * * * *"
  concurrencyPolicy: Forbid
  startingDeadlineSeconds: 300
  successfulJobsHistoryLimit: 1
  jobTemplate:
    spec:
      # The next run is the retry, and carries on where this one stopped.
      backoffLimit: 0
      activeDeadlineSeconds: 540
      ttlSecondsAfterFinished: 3600
      template:
        metadata:
          labels:
            app.kubernetes.io/name: dmaready
            app.kubernetes.io/instance: "dmaready"
            app.kubernetes.io/component: cleanup
            app.kubernetes.io/version: "0.1.0"
        spec:
          serviceAccountName: dmaready-cleanup
          enableServiceLinks: false
          nodeSelector:
            kubernetes.io/os: linux
          tolerations:
            - effect: NoSchedule
              key: node-role.kubernetes.io/control-plane
              operator: Exists
            - effect: NoSchedule
              key: amd.com/gpu
              operator: Exists
            - effect: NoSchedule
              key: readiness.k8s.io/gpu-rdma
              operator: Exists
            - effect: NoSchedule
              key: dmaready.feature.node.kubernetes.io/not-ready
              operator: Exists
          restartPolicy: Never
          containers:
            - name: cleanup
              image: "dmaready:0.1.0"
              imagePullPolicy: IfNotPresent
              args:
                - cleanup
                - --label-prefix=dmaready.feature.node.kubernetes.io
                - --gate=labels
                - --stale-after=30m
                - --confirm-after=10m
                - --grace=90s
              resources:
                limits:
                  memory: 256Mi
                requests:
                  cpu: 50m
                  memory: 64Mi
              securityContext:
                runAsNonRoot: true
                runAsUser: 65534
                readOnlyRootFilesystem: true
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                seccompProfile: {type: RuntimeDefault}
---
# Source: dmaready/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dmaready
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: daemon
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  matchConditions:
    - name: ours
      expression: request.userInfo.username in ['system:serviceaccount:dmaready:dmaready', 'system:serviceaccount:dmaready:dmaready-cleanup']
  variables:
    - name: daemon
      expression: request.userInfo.username == 'system:serviceaccount:dmaready:dmaready'
    - name: now
      expression: dyn(object)
    - name: was
      expression: dyn(oldObject)
  validations:
    - message: dmaready may change only the Node that its pod runs on
      expression: >-
        !variables.daemon ||
        request.userInfo.extra[?'authentication.kubernetes.io/node-name'][?0].orValue('') == object.metadata.name
    - message: dmaready may change only labels under dmaready.feature.node.kubernetes.io/
      expression: >-
        [object.metadata.?labels.orValue({})].all(now, [oldObject.metadata.?labels.orValue({})].all(was,
          now.all(k, k.startsWith('dmaready.feature.node.kubernetes.io/') || (k in was && was[k] == now[k])) &&
          was.all(k, k.startsWith('dmaready.feature.node.kubernetes.io/') || k in now)))
    - message: dmaready may change only annotations under dmaready.feature.node.kubernetes.io/
      expression: >-
        [object.metadata.?annotations.orValue({})].all(now, [oldObject.metadata.?annotations.orValue({})].all(was,
          now.all(k, k.startsWith('dmaready.feature.node.kubernetes.io/') || (k in was && was[k] == now[k])) &&
          was.all(k, k.startsWith('dmaready.feature.node.kubernetes.io/') || k in now)))
    - message: dmaready may change only the GpuRdmaReady condition
      expression: >-
        object.status.?conditions.orValue([]).filter(c, c.type != 'GpuRdmaReady') ==
        oldObject.status.?conditions.orValue([]).filter(c, c.type != 'GpuRdmaReady')
    - message: dmaready may change only the taint dmaready.feature.node.kubernetes.io/not-ready:NoSchedule
      expression: >-
        object.spec.?taints.orValue([]).filter(t, !(t.key == 'dmaready.feature.node.kubernetes.io/not-ready' && t.effect == 'NoSchedule')) ==
        oldObject.spec.?taints.orValue([]).filter(t, !(t.key == 'dmaready.feature.node.kubernetes.io/not-ready' && t.effect == 'NoSchedule'))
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
# Source: dmaready/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: dmaready-devices
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: daemon
    app.kubernetes.io/version: "0.1.0"
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, DELETE], resources: [devicetaintrules]}
  matchConditions:
    - name: ours
      expression: request.userInfo.username == 'system:serviceaccount:dmaready:dmaready'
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
    - message: dmaready may change only the taint dmaready.feature.node.kubernetes.io/not-ready:NoSchedule
      expression: >-
        [variables.rule.spec.taint].all(t, t.key == 'dmaready.feature.node.kubernetes.io/not-ready' && t.effect == 'NoSchedule') &&
        variables.rule.metadata.?labels[?'dmaready.feature.node.kubernetes.io/node-uid'].hasValue()
---
# Source: dmaready/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dmaready
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: daemon
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: dmaready
  validationActions: [Deny]
---
# Source: dmaready/templates/admission.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: dmaready-devices
  labels:
    app.kubernetes.io/name: dmaready
    app.kubernetes.io/instance: "dmaready"
    app.kubernetes.io/component: daemon
    app.kubernetes.io/version: "0.1.0"
spec:
  policyName: dmaready-devices
  validationActions: [Deny]
