# For gate=taint: runs only on a node whose every GPU moved verified data with its NIC, and prefers a fast one.
# It requires only the label that a fault does not change, so that a kubelet restart cannot turn it out.
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  template:
    spec:
      restartPolicy: Never
      nodeSelector:
        dmaready.feature.node.kubernetes.io/gpu-rdma-capable: "true"
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 50
              preference:
                matchExpressions:
                  - {key: dmaready.feature.node.kubernetes.io/rdma-gigabytes-per-second, operator: Gt, values: ["40"]}
            - weight: 50
              preference:
                matchExpressions:
                  - {key: dmaready.feature.node.kubernetes.io/gpu-rdma-direct, operator: In, values: ["true"]}
      containers:
        - name: train
          image: your-training-image
          resources:
            limits:
              amd.com/gpu: 8
