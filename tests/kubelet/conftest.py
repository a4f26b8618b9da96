"""One boot for all these tests. Each can also run alone."""

import pytest
import yaml
from rigs.cluster import CHART
from rigs.kubelet_guest import images
from rigs.kubelet_guest.machine import NODE, ControlPlane, Machine
from rigs.kubelet_guest.release import WITH_GPUS, Release


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    with ControlPlane(tmp_path_factory.mktemp("kubelet")) as cluster, Machine(cluster) as machine:
        machine.wait(lambda: cluster.call("GET", f"/api/v1/nodes/{NODE}")[0] == 200)
        yield Release(machine)


@pytest.fixture
def ready(release):
    """The release, on a healthy node with two GPUs."""
    release.use(WITH_GPUS)
    release.wait_until_ready()
    return release


@pytest.fixture
def kubectl_image(release):
    """The node has an image under the chart's default name for kubectl's. Otherwise it cannot be pulled."""
    name = yaml.safe_load((CHART / "values.yaml").read_text())["cleanup"]["kubectlImage"]
    release.machine.run(f"ctr -n k8s.io images tag {images.KUBECTL} {name}")
    yield
    release.machine.run(f"ctr -n k8s.io images rm {name}")
