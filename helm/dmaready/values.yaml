image:
  # No image is published. Build the Dockerfile, push it to your registry, and name it here.
  repository: dmaready
  tag: "" # the chart's appVersion
  digest: "" # wins over the tag
  pullPolicy: IfNotPresent
imagePullSecrets: []

# node: labels, the GpuRdmaReady condition and Events. nfd: labels through Node Feature Discovery, with no
# access to the API. none: metrics only.
publish: node
labelPrefix: dmaready.feature.node.kubernetes.io

# What keeps jobs off hardware that is not ready (docs/kubernetes.md). The last two need publish: node.
#   labels: jobs select labels that follow the node's health. A kubelet restart during a fault fails them.
#   taint:  recommended. A GPU node that is not ready is tainted, and jobs select gpu-rdma-capable. The pods
#           that install GPU and NIC drivers must tolerate the taint.
#   device: only the GPUs that are not ready are tainted. Jobs must take their GPUs through DRA.
gate: labels

# The daemon's own settings, under their own names. For example:
#   require: [gpu_rdma, gpu_rdma_direct]
#   expected-gpus: 8
#   rail-rate: 400G
settings:
  log-format: json

# Tests between nodes (docs/fabric.md), which meet on listen.port. These settings tune them:
#   fabric-interval: 15m
#   leaf-label: example.com/leaf  # a Node label that names each node's leaf switch
#   traffic-class: 106
#   gid-index: 3
#   pkey: "0x8012"
fabric:
  enabled: false
  # A Secret of yours, with 16 characters or more under the key "secret". Set it wherever the chart is rendered
  # without the cluster, as by Argo CD or helm template, which would make a new secret each time.
  existingSecret: ""

# The pod is on the host's network, so this is a port of the node. It serves reports, and refuses commands.
listen:
  address: "" # the node's IP; 127.0.0.1 hides it from Prometheus too
  port: 9840

# Host directories for the storage test, one on each volume that jobs use; each is created. One outside
# /var/lib/dmaready must be on a data volume, and fails while that is not mounted. An empty list turns the test off.
storageDirs:
  - /var/lib/dmaready/scratch

host:
  stateDir: /var/lib/dmaready
  # Where the kernel's build configuration may be. Remove any that your hosts lack.
  kernelDirs: [/boot, /lib, /usr]
  # Empty turns each of these two off.
  udevDir: /run/udev
  podResourcesDir: /var/lib/kubelet/pod-resources
  # A directory with the verbs provider of a vendor's own NIC driver, such as libbnxt_re-rdmav34.so.
  verbsProviderDir: ""
  nfdFeaturesDir: /etc/kubernetes/node-feature-discovery/features.d

# Select your GPU nodes. On any other the daemon reports no_gpu, and raises no alert.
nodeSelector:
  kubernetes.io/os: linux
affinity: {}
# Not NoExecute: with such a taint, AMD's operator clears a node before it repartitions the GPUs.
tolerations:
  - {operator: Exists, effect: NoSchedule}
priorityClassName: system-node-critical
maxUnavailable: 10%
# How long a new pod must stay ready before a rollout goes on: time for its first tests to show a bad image.
minReadySeconds: 90
podLabels: {}
podAnnotations: {}
runtimeClassName: ""
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

# The limit lets all eight MI300Xs be tested at once: 0.6 GiB for each RDMA test, and 3.6 GiB for the storage test.
# Under a lower one they take turns; keep it above 4 GiB (docs/runtime.md). There is no CPU limit, since a
# throttled worker would measure a slow link.
resources:
  requests:
    cpu: 20m
    memory: 128Mi
  limits:
    memory: 8Gi

# Confines each pod to its own Node, and to our labels, condition and taints. Needs Kubernetes 1.30.
# Where the server has mutating policies, they also withdraw a node's results as it returns from a reboot.
admissionPolicy:
  enabled: true

# With publish: node only.
cleanup:
  # Withdraws the results of rebooted nodes and dead daemons.
  enabled: true
  schedule: "*/10 * * * *"
  staleAfter: 30m
  confirmAfter: 10m
  grace: 90s
  # Removes our labels, condition and taints after helm uninstall.
  onUninstall: true
  # When that gives up. Keep it under helm's own --timeout.
  uninstallSeconds: 150
  # Lets helm uninstall succeed if our own image cannot be pulled. Its entry point must be kubectl 1.34 or later.
  # "" turns that off.
  kubectlImage: registry.k8s.io/kubectl:v1.34.3
  nodeSelector:
    kubernetes.io/os: linux
  # Our own taint is always tolerated.
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
    - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
    - {key: readiness.k8s.io/gpu-rdma, operator: Exists, effect: NoSchedule}
  resources:
    requests:
      cpu: 50m
      memory: 64Mi
    limits:
      memory: 256Mi

podMonitor:
  enabled: false
  interval: 60s
  labels: {}
prometheusRule:
  enabled: false
  # Where your copy of docs/runbook.md is served.
  runbookUrl: docs/runbook.md
  labels: {}
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# OpenShift: a SecurityContextConstraints for the daemon alone.
scc:
  enabled: false
