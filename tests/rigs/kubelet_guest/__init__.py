"""A real kubelet, containerd and runc, in an emulated machine shaped like CoreOS.

    with ControlPlane(directory) as cluster, Machine(cluster) as machine:
        machine.run("systemctl restart kubelet")

The control plane runs here, on loopback, and is all that the guest can reach. The guest has Soft-RoCE, the
Dockerfile's image, and a device plugin that offers two pretend GPUs. `files/` is copied over its root.
"""
