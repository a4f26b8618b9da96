"""`dmaready env`."""

import json
import socket
import subprocess

import pytest
from rigs.daemon import findings, report_of, run
from rigs.host import RELEASE, Host
from rigs.mock_daemons import MockDaemons, figures, healthy, with_problem
from rigs.node import Node, has_reason, is_ready


def evaluate(text, shell="sh", **options):
    """The library variables that eval sets."""
    script = 'eval "$1" && env -0'
    result = subprocess.run(
        [shell, "-c", script, "-", text], env={}, capture_output=True, text=True, **options
    )
    assert (result.returncode, result.stderr) == (0, "")
    pairs = (entry.split("=", 1) for entry in result.stdout.split("\0") if entry)
    return {name: value for name, value in pairs if name.startswith(("NCCL_", "RCCL_", "UCX_"))}


def env_for(report, *flags):
    with MockDaemons([report]) as mocks:
        return run("env", "--daemon", mocks.addresses[0], *flags)


def with_peermem(report, rate):
    copies = [
        one | {"mode": "peermem", "gigabytes_per_second": rate} for one in figures(report, mode="dmabuf")
    ]
    report["checks"] = [item for item in report["checks"] if item.get("mode") != "peermem"] + copies
    return report


def test_a_node_with_dmabuf_alone_even_under_a_job(tmp_path):
    node = Node(tmp_path, pairs=2)
    node.standins.set("no_peermem")
    with node.daemon("--traffic-class=104") as daemon:
        daemon.wait_for(is_ready, 120)
        node.host.start_job(node.host.gpus[0])
        daemon.control("retest", "--wait")
        result = daemon.control("env")
        _, document = report_of("env", "--daemon", daemon.address)
    assert (result.returncode, result.stderr) == (0, "")
    assert evaluate(result.stdout) == {
        "NCCL_IB_HCA": "=bnxt_re0:1,bnxt_re1:1",
        "NCCL_DMABUF_ENABLE": "1",
        "NCCL_IB_GID_INDEX": "3",
        "NCCL_IB_TC": "104",
        "UCX_NET_DEVICES": "bnxt_re0:1,bnxt_re1:1",
        "UCX_ROCM_COPY_DMABUF": "yes",
        "UCX_UD_VERBS_ETH_DGID_CHECK": "n",
        "UCX_IB_GID_INDEX": "3",
        "UCX_IB_TRAFFIC_CLASS": "104",
    }
    assert {one["name"]: one["value"] for one in document["variables"]} == evaluate(result.stdout)
    lines = result.stdout.splitlines()
    assert all(lines[at - 1].startswith("# ") for at, line in enumerate(lines) if line.startswith("export"))
    assert "# With default settings, RCCL from before 2026 falls back to host memory" in result.stdout
    assert len(document["with_default_settings"]) == 2


def test_a_distant_pair_on_a_kernel_that_the_libraries_misread(tmp_path):
    host = Host(tmp_path / "host")
    host.add_gpu(host.add_bridge())
    host.add_nic("bnxt_re0", host.add_bridge())
    host.write(f"usr/lib/modules/{RELEASE}/config", (host.root / f"boot/config-{RELEASE}").read_text())
    host.remove(f"boot/config-{RELEASE}")
    node = Node(tmp_path, host=host)
    node.standins.set("no_peermem")
    with node.daemon() as daemon:
        daemon.wait_for(lambda report: is_ready(report) and has_reason("apps_misdetect_dmabuf")(report), 120)
        result = run("env", "--daemon", daemon.address)
    variables = evaluate(result.stdout)
    assert (variables["NCCL_NET_GDR_LEVEL"], variables["RCCL_FORCE_ENABLE_DMABUF"]) == ("PHB", "1")
    assert "falls back to host memory with no error for a GPU that shares no PCIe switch" in result.stdout
    assert f"mount /usr/lib/modules/{RELEASE}/config" in result.stderr


def test_peermem_is_kept_unless_it_did_worse():
    result = env_for(with_peermem(healthy("gpu0"), 48))
    assert evaluate(result.stdout).items() >= {("NCCL_DMABUF_ENABLE", "0"), ("UCX_ROCM_COPY_DMABUF", "no")}
    assert "default settings" not in result.stdout
    staged = with_peermem(healthy("gpu0"), 49)
    figures(staged, mode="peermem")[3]["direct"] = "no"
    for report in (with_peermem(healthy("gpu0"), 20), staged):
        variables = evaluate(env_for(report).stdout)
        assert (variables["NCCL_DMABUF_ENABLE"], variables["RCCL_FORCE_ENABLE_DMABUF"]) == ("1", "1")


def test_it_says_when_no_variable_keeps_jobs_out_of_host_memory():
    report = healthy("gpu0")
    figures(report, mode="dmabuf")[0]["direct"] = "no"
    assert "go through host memory whatever is set" in env_for(report).stderr


def test_the_choice_of_libraries():
    assert {name[:4] for name in evaluate(env_for(healthy("gpu0"), "--for=UCX").stdout)} == {"UCX_"}
    assert {name[:4] for name in evaluate(env_for(healthy("gpu0"), "--for=rccl").stdout)} == {"NCCL"}
    result = env_for(healthy("gpu0"), "--for=mpi")
    assert (result.returncode, "is not one of rccl, ucx" in result.stderr) == (64, True)


def test_a_gid_index_is_set_only_where_one_is_right():
    mixed, fallback = healthy("gpu0"), healthy("gpu0")
    for figure in figures(mixed, nic="bnxt_re1"):
        figure["details"]["gid_index"] = 5
    for figure in figures(fallback):
        figure["details"] |= {"gid_index": 1, "preferred_gid_index": 3}
    for result in (env_for(mixed), env_for(fallback), env_for(healthy("gpu0"), "--own-network")):
        assert (result.returncode, [name for name in evaluate(result.stdout) if "GID_INDEX" in name]) == (
            0,
            [],
        )


def test_an_infiniband_partition():
    report = healthy("gpu0")
    for nic in report["nics"]:
        nic["ports"][0]["link_layer"] = "InfiniBand"
    for figure in figures(report):
        figure["details"]["pkey"] = 0x8012
    variables = evaluate(env_for(report).stdout)
    assert (variables["UCX_IB_PKEY"], "UCX_UD_VERBS_ETH_DGID_CHECK" in variables) == ("0x0012", False)


@pytest.mark.parametrize(
    ("problem", "status"),
    [(("port_down",), 1), (("data_mismatch",), 1), (("gpu_busy", "skipped", "unknown"), 2)],
)
def test_a_rail_without_a_pass_is_left_out_and_the_status_says_so(problem, status):
    result = env_for(with_problem(healthy("gpu0"), 2, *problem))
    assert evaluate(result.stdout)["UCX_NET_DEVICES"] == ",".join(f"bnxt_re{n}:1" for n in range(8) if n != 2)
    assert result.returncode == status
    assert any("bnxt_re2:1 has no pass" in line and problem[0] in line for line in result.stderr.splitlines())


@pytest.mark.parametrize(
    ("problem", "status"), [(("port_down",), 1), (("gpu_busy", "skipped", "unknown"), 2)]
)
def test_with_no_pass_nothing_is_printed(problem, status):
    report = healthy("gpu0")
    host_passes = findings(report, mode="host")
    for rail in range(8):
        with_problem(report, rail, *problem)
    report["checks"] += host_passes
    for flags in ([], ["--json"]):
        result = env_for(report, *flags)
        assert (result.returncode, result.stdout, problem[0] in result.stderr) == (status, "", True)


def test_with_no_daemon_nothing_is_printed(tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        for flag in (f"--state-dir={tmp_path}", f"--daemon=127.0.0.1:{closed.getsockname()[1]}"):
            result = run("env", flag)
            assert (result.returncode, result.stdout, "dmaready serve" in result.stderr) == (2, "", True)


@pytest.mark.parametrize("shell", ["sh", "bash"])
def test_eval_runs_nothing_whatever_a_device_is_called(shell, tmp_path):
    kept = ["a$(>made)", "b`>made`", "c';>made;'", 'd";>made;"']
    dropped = ["e\n>made\n", "f,g", "*"]
    text = json.dumps(healthy("node\n>made\n'$(>made)"))
    for rail, name in enumerate(kept + dropped):
        text = text.replace(f'"bnxt_re{rail}"', json.dumps(name))
    result = env_for(json.loads(text))
    variables = evaluate(result.stdout, shell, cwd=tmp_path)
    assert variables["UCX_NET_DEVICES"] == ",".join(f"{name}:1" for name in [*kept, "bnxt_re7"])
    subprocess.run([shell, "-c", "eval $1", "-", result.stdout], cwd=tmp_path, check=True)
    assert (list(tmp_path.iterdir()), result.returncode, result.stderr.count("a NIC of that name")) == (
        [],
        2,
        3,
    )
