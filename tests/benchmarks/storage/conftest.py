import pytest
from rigs.storage import StorageNode


@pytest.fixture
def node(tmp_path):
    made = StorageNode(tmp_path)
    yield made
    assert sorted(path.name for path in made.directory.iterdir()) == ["keep"]
    assert (made.directory / "keep").read_text() == "someone else's"
    assert [worker.leaks for worker in made.standins.workers() if worker.leaks and not made.may_leak] == []
