"""One control plane for all these tests, with the chart installed."""

import re

import pytest
from rigs.cluster import Cluster
from rigs.release import GpuNode, Release


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    controllers = ("daemonset", "replicaset", "job", "serviceaccount", "garbagecollector")
    with Cluster(tmp_path_factory.mktemp("cluster"), controllers) as running:
        yield running


@pytest.fixture
def gate():
    """A module overrides this, or `pairs`."""
    return None


@pytest.fixture
def pairs():
    return 1


@pytest.fixture
def release(cluster, gate):
    return Release(cluster).ensure_installed(gate)


@pytest.fixture
def node(release, pairs, tmp_path_factory, request):
    """A healthy GPU server, the cluster's only Node, whose daemon is yet to start."""
    name = re.sub(r"[^a-z]+", "-", request.node.name)[:50].strip("-")
    with GpuNode(release, name, tmp_path_factory.mktemp("node"), pairs) as made:
        yield made
