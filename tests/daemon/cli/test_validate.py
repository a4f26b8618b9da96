"""`validate` refuses what `serve` would, and disturbs nothing."""

import pytest
from rigs.node import is_ready


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("rdma-intervall = 5m", 64, "line 2"),
        ("rdma-interval = soon", 64, "line 2"),
        ("token-file = /nonexistent/token", 64, "token-file"),
        ("listen = 192.0.2.77:9840", 64, "not an address of this node"),
        ("publish = node", 64, "--publish node"),
        ("rails = mlx5_*", 1, "mlx5_*"),
    ],
)
def test_a_bad_line_is_named(node, tmp_path, line, status, said):
    (tmp_path / "new.conf").write_text(f"probe-interval = 1m\n{line}\n")
    result = node.run("validate", "--config", tmp_path / "new.conf")
    assert (result.returncode, result.stdout) == (status, "") and said in result.stderr


def test_a_good_file_passes_beside_the_running_daemon(node, tmp_path):
    with node.daemon() as daemon:
        daemon.wait_for(is_ready, 120)
        lines = f"listen = {daemon.address}\nstate-dir = {node.state_dir}\nrails = bnxt_re*\n"
        (tmp_path / "new.conf").write_text(f"{lines}publish = nfd\nnfd-file = {tmp_path}/features\n")
        workers = len(node.workers())
        assert node.run("validate", "--config", tmp_path / "new.conf").returncode == 0
        assert daemon.control("status").returncode == 0
        assert len(node.workers()) == workers and not (tmp_path / "features").exists()


def test_a_mistake_in_the_file_does_not_hide_the_running_daemon(node, tmp_path):
    (tmp_path / "new.conf").write_text(f"rdma-intervall = 5m\nrequire = tea\nstate-dir = {node.state_dir}\n")
    with node.daemon() as daemon:
        daemon.wait_for(is_ready, 120)
        assert node.run("status", "--config", tmp_path / "new.conf").returncode == 0
