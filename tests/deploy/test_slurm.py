"""The prolog and the health check under Debian's real slurmctld and slurmd."""

import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from rigs.daemon import wait_until
from rigs.guest import PATH
from rigs.host import Host
from rigs.node import Node, has_reason, is_ready
from rigs.slurm import NAME, Slurm
from rigs.tools import SOURCE

pytestmark = pytest.mark.rig

# Slurm numbers these GPUs 3, 1, 2, 0: the order neither of gres.conf nor of the files nor of the addresses.
GRES = "gpu:last:1,gpu:middle:2,gpu:first:1"
GRES_CONF = """Name=gpu Type=first File={dri}/renderD128
Name=gpu Type=middle File={dri}/renderD[129-130]
Name=gpu Type=last MultipleFiles={dri}/renderD131,/dev/null"""
IDLE = ("idle", "none")


@pytest.fixture
def node(tmp_path):
    return Node(tmp_path, pairs=4)


@pytest.fixture
def slurm(tmp_path, node):
    with Slurm(tmp_path / "slurm", node, GRES, GRES_CONF) as cluster:
        yield cluster


def ready_gpus(daemon, *wanted):
    daemon.wait_for(lambda report: [gpu["verdict"] for gpu in report["gpus"]] == list(wanted), 180)


def health_check(slurm):
    return slurm.run(slurm.directory / "health-check", check=False)


def prolog(slurm, gpus):
    return slurm.run(slurm.directory / "prolog", check=False, env={"SLURM_JOB_GPUS": gpus})


def test_a_job_is_held_back_only_by_its_own_gpus(node, slurm):
    node.host.set_port(node.host.nics[0], up=False)
    with node.daemon() as daemon:
        ready_gpus(daemon, "no", "yes", "yes", "yes")
        assert slurm.starts("gpu:last:1") and slurm.starts("gpu:middle:2")
        assert not slurm.starts("gpu:first:1")
        state, reason = slurm.state()
        assert state.startswith("drain") and reason.startswith("dmaready: ")
        assert "port_down" in reason and "bnxt_re0" in reason

        node.host.set_port(node.host.nics[0], up=True)
        daemon.wait_for(is_ready, 180)
        assert health_check(slurm).returncode == 0
        assert slurm.starts("gpu:first:1")


def test_the_prolog_in_doubt(tmp_path, node, slurm):
    host = node.host
    assert prolog(slurm, "").returncode == 0 and slurm.state() == IDLE
    slurm.run("scontrol", "update", f"NodeName={NAME}", "State=DRAIN", "Reason=new fan")
    dead = prolog(slurm, "0")
    assert dead.returncode == 1 and "no daemon answers" in dead.stdout

    host.start_job(host.gpus[3])
    with node.daemon("--exclude", host.gpus[2].address) as daemon, ThreadPoolExecutor() as pool:
        ready_gpus(daemon, "yes", "yes", "unknown")
        assert prolog(slurm, "1,3").returncode == 0
        assert "gpu_busy" in prolog(slurm, "0").stdout
        # The daemon has no verdict on an excluded GPU, and Slurm lists no GPU 9.
        assert prolog(slurm, "2").returncode == prolog(slurm, "9").returncode == 1

        trace = tmp_path / "prolog.trace"
        slurm.wrap("prolog", patience=170, trace=trace)
        waiting = pool.submit(prolog, slurm, "0")
        wait_until(lambda: waiting.done() or (trace.exists() and trace.read_text().count("+ sleep ") >= 2))
        assert not waiting.done()
        host.end_job()
        assert waiting.result().returncode == 0
        assert prolog(slurm, "2").returncode == 0
    assert slurm.state() == ("drained", "new fan")


@pytest.mark.parametrize("kind", ["card", "nvidia"])
def test_other_device_files_lead_to_their_gpus(tmp_path, node, kind):
    for minor, gpu in enumerate(reversed(node.host.gpus)):
        (node.host.root / gpu.path / f"drm/card{minor}").mkdir()
        node.host.write(f"proc/driver/nvidia/gpus/{gpu.address}/information", f"Device Minor: \t {minor}")
    node.host.set_port(node.host.nics[0], up=False)
    gres_conf = f"Name=gpu File={{dri}}/{kind}[0-3]"
    with node.daemon() as daemon, Slurm(tmp_path / "slurm", node, "gpu:4", gres_conf) as slurm:
        ready_gpus(daemon, "no", "yes", "yes", "yes")
        assert [prolog(slurm, gpus).returncode for gpus in ("0,1,2", "3")] == [0, 1]


def test_a_change_to_gres_conf_renumbers_the_gpus(node, slurm):
    def statuses():  # one shell, since the list is kept for one parent
        script = f"for gpu in 0 3; do SLURM_JOB_GPUS=$gpu ./prolog >&2; echo $?; done; {swap}"
        return slurm.run("sh", "-c", f"for round in 1 2; do {script}; done").stdout.split()

    swap = "sed -i 's/renderD128/renderD131/; t; s/renderD131/renderD128/' gres.conf"
    node.host.set_port(node.host.nics[0], up=False)
    with node.daemon() as daemon:
        ready_gpus(daemon, "no", "yes", "yes", "yes")
        assert statuses() == ["0", "1", "1", "0"]


def test_slurmd_runs_the_health_check_through_a_fault_and_a_dead_daemon(tmp_path, node):
    def state_becomes(state, said=""):
        def met():
            now, reason = slurm.state()
            return now == state and said in reason

        wait_until(met, 180, lambda: f"{slurm.state()}\n{slurm.logs()}")

    settings = f"HealthCheckProgram={tmp_path}/slurm/health-check\nHealthCheckInterval=1"
    with Slurm(tmp_path / "slurm", node, GRES, GRES_CONF, settings) as slurm:
        state_becomes("drained", "dmaready: no verdict: no daemon answers")
        assert wait_until(lambda: "no daemon answers" in (slurm.directory / "slurmd.log").read_text())
        with node.daemon() as daemon:
            state_becomes("idle")
            node.host.set_port(node.host.nics[1], up=False)
            state_becomes("drained", "port_down")
            daemon.kill()
            state_becomes("drained", "no daemon answers")


def test_what_the_health_check_leaves_alone(node, slurm):
    for gpu in node.host.gpus:
        node.host.start_job(gpu)
    with node.daemon() as daemon:
        daemon.wait_for(has_reason("gpu_busy"), 180)
        unsure = health_check(slurm)
        assert unsure.returncode == 2 and unsure.stderr.startswith("dmaready: ") and slurm.state() == IDLE

        slurm.run("scontrol", "update", f"NodeName={NAME}", "State=DRAIN", "Reason=new fan")
        node.host.set_port(node.host.nics[0], up=False)
        daemon.wait_for(has_reason("port_down"), 180)
        assert health_check(slurm).returncode == 1
        node.host.set_port(node.host.nics[0], up=True)
        node.host.end_job()
        daemon.wait_for(is_ready, 180)
        assert health_check(slurm).returncode == 0
        assert slurm.state() == ("drained", "new fan")


def test_a_missing_program_drains_only_a_node_with_gpus(tmp_path, node):
    # As a copy, at the path and in the way that release 0.1.0 gave.
    copy = tmp_path / "slurm-health-check"
    subprocess.run(["cp", SOURCE / "deploy/examples/slurm-health-check", copy], check=True)
    with Slurm(tmp_path / "slurm", node, "", "") as slurm:
        (tmp_path / "bin").mkdir()
        subprocess.run(f"ln -s $(which sinfo scontrol grep) {tmp_path}/bin", shell=True, env={"PATH": PATH})
        env = slurm.script_env | {"PATH": f"{tmp_path}/bin"}
        command = ("/usr/bin/env", *(f"{name}={value}" for name, value in env.items()))
        assert slurm.run(*command, f"DMAREADY_HOST_ROOT={tmp_path}/bin", copy).returncode == 0
        assert slurm.state() == IDLE
        assert slurm.run(*command, copy, check=False).returncode == 1
        assert slurm.state() == ("drained", "dmaready: no verdict: command not found")


def test_a_node_with_only_a_console_chip_is_left_alone_whether_or_not_a_daemon_runs(tmp_path):
    node = Node(tmp_path, host=Host(tmp_path / "host"))
    node.host.add_device(None, 0x1002, 0x515E, 0x0300, driver="radeon")
    with Slurm(tmp_path / "slurm", node, "", "") as slurm:
        assert health_check(slurm).returncode == 0
        with node.daemon() as daemon:
            daemon.wait_for(has_reason("no_gpu"))
            assert health_check(slurm).returncode == 0
        assert slurm.state() == IDLE
        node.host.add_device(None, 0x1002, 0x7448, 0x0300, driver="amdgpu")
        assert health_check(slurm).returncode == 1
