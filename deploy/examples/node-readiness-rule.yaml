# For node-readiness-controller: keeps a taint on each GPU node whose GpuRdmaReady is not True.
# Without that controller, the chart's gate=taint does the same.
apiVersion: readiness.node.x-k8s.io/v1alpha1
kind: NodeReadinessRule
metadata:
  name: gpu-rdma
spec:
  conditions:
    - type: GpuRdmaReady
      requiredStatus: "True"
  # The GPU and NIC driver pods must tolerate this taint, or the node can never pass.
  taint:
    key: readiness.k8s.io/gpu-rdma
    effect: NoSchedule
  enforcementMode: continuous
  # GPU nodes only: any other would stay tainted for good. The AMD GPU Operator's NFD rule sets this label.
  nodeSelector:
    matchLabels:
      feature.node.kubernetes.io/amd-gpu: "true"
