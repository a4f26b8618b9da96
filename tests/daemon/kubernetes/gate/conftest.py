"""A control plane with the APIs that later releases of Kubernetes turn on by default, and Pod Security."""

import pytest
from rigs.cluster import Cluster


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    controllers = ("daemonset", "replicaset", "job", "serviceaccount", "garbagecollector", "nodelifecycle")
    with Cluster(
        tmp_path_factory.mktemp("cluster"), controllers, previews=True, pod_security=True
    ) as running:
        yield running


@pytest.fixture
def gate():
    return "device"
