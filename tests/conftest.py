"""Fixtures that the suites of one run share."""

import pytest
from rigs.bench import TwoNodes
from rigs.fabric import Fabric


@pytest.fixture(scope="session")
def booted_fabric(tmp_path_factory):
    with Fabric(tmp_path_factory.mktemp("fabric")) as booted:
        yield booted


@pytest.fixture
def fabric(booted_fabric):
    """Four nodes with two rails, as they were at boot."""
    yield booted_fabric
    booted_fabric.reset()


@pytest.fixture
def two_nodes(tmp_path, request):
    """Pretend nodes whose stand-in NICs reach each other. An indirect parameter is their number of rails."""
    nodes = TwoNodes(tmp_path, getattr(request, "param", 1))
    yield nodes
    nodes.close()


def get_shared_fixture_group(item):
    """Tests that share a guest or a server run in one process. None if `item` shares nothing."""
    for name, (*_, definition) in item._fixtureinfo.name2fixturedefs.items():
        if definition.scope in ("session", "package") and name != "tmp_path_factory":
            return name
    scopes = {definitions[-1].scope for definitions in item._fixtureinfo.name2fixturedefs.values()}
    return item.path.stem if "module" in scopes else None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "booted_fabric" in item.fixturenames:
            item.add_marker("fabric")
        if group := get_shared_fixture_group(item):
            item.add_marker(pytest.mark.xdist_group(group))
    # The longest groups start first.
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/kubelet/", "tests/kernel/")))
