"""dmaready acceptance, beside the real fio and stand-ins for the GPU builds of both tools.

The real perftest needs real verbs, so its test is among those of the Soft-RoCE guest.
"""

import json
import os
import re
import shutil
import subprocess

import pytest
from rigs.daemon import environment, report_of, wait_until
from rigs.host import Host
from rigs.node import Node, is_alive
from rigs.tools import DMAREADY, SOURCE, WORKER

TOOL = SOURCE / "tests/standins/reference_tool"
FEATURES = "--bind_source_ip --use_rocm --use_rocm_dmabuf psync libhipfile"


class Acceptance:
    def __init__(self, directory, host=None):
        self.node = Node(directory, host=host)
        self.bundle, self.volume = directory / "bundle.tgz", directory / "volume"
        self.volume.mkdir()

    def arguments(self, *flags, features=FEATURES, rate=49e9, **fault):
        self.node.env["STANDIN_TOOL"] = json.dumps({"features": features, "rate": rate} | fault)
        usual = ["--perftest", TOOL, "--fio", TOOL, "--rounds", 1, "--tolerance", 100, "--size", "1MiB"]
        return ["acceptance", self.bundle, *usual, *flags]

    def run(self, *flags, status=0, **script):
        """The comparisons, by mode and direction; those of storage in host memory come under "psync"."""
        code, self.report = report_of(*self.arguments(*flags, **script), env=self.node.env)
        assert code == status, self.file("report.txt")
        assert not list(self.volume.iterdir())
        return {
            ("psync" if "volume" in one and "gpu" not in one else one.get("mode"), one.get("direction")): one
            for one in self.report["comparisons"]
            if "direction" in one
        }

    def file(self, name):
        return subprocess.check_output(["tar", "-xOf", self.bundle, f"./acceptance/{name}"], text=True)

    def tools(self):
        log = self.node.standins.directory / "tools"
        return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []


@pytest.fixture
def acceptance(tmp_path):
    return Acceptance(tmp_path)


@pytest.fixture
def bare(tmp_path):
    """A machine with no GPU and no NIC."""
    return Acceptance(tmp_path, Host(tmp_path / "host"))


def results(comparisons):
    return {path: one["result"] for path, one in comparisons.items()}


def test_every_mode_runs_beside_its_reference_tool(acceptance):
    found = acceptance.run("--storage-dir", acceptance.volume)
    paths = [(mode, way) for mode in ("dmabuf", "peermem") for way in ("to_gpu", "from_gpu")]
    paths += [(mode, way) for mode in ("psync", "posix", "bounced", "direct") for way in ("write", "read")]
    assert results(found) == dict.fromkeys([("host", "loopback"), *paths], "agree")
    assert all(one["peer"]["gigabytes_per_second"] == pytest.approx(49) for one in found.values())

    ends = [tool for tool in acceptance.tools() if "--bind_source_ip=127.0.0.1" in tool["words"]]
    assert all({"--size=1048576", "--qp=2", "--ib-dev=bnxt_re0"} <= set(end["words"]) for end in ends)
    on_gpu = [end for end in ends if "--use_rocm=0" in end["words"]]
    # Whether it is the client, which sends, and whether it uses a dma-buf.
    roles = [(end["words"][-1] == "127.0.0.1", "--use_rocm_dmabuf" in end["words"]) for end in on_gpu]
    assert (len(ends), roles) == (10, [(False, True), (True, True), (False, False), (True, False)])
    assert all(end["env"]["ROCR_VISIBLE_DEVICES"].startswith("GPU-") for end in on_gpu)
    library = [tool["env"] for tool in acceptance.tools() if "--rocm_io=hipfile" in tool["words"]]
    assert [env["HIPFILE_ALLOW_COMPAT_MODE"] for env in library] == ["true", "false"]


def test_perftest_is_addressed_as_our_test_was(acceptance):
    nic = acceptance.node.host.nics[0]
    for index, pkey in enumerate(("0x7fff", "0xffff")):
        acceptance.node.host.write(f"{nic.path}/ports/1/pkeys/{index}", pkey)
    acceptance.run("--traffic-class", 104, features="--bind_source_ip")
    assert [{"--pkey_index=1", "--tclass=104"} <= set(end["words"]) for end in acceptance.tools()] == [
        True
    ] * 2


def test_the_bundle(acceptance, tmp_path):
    result = acceptance.node.run(*acceptance.arguments("--storage-dir", acceptance.volume))
    assert result.stdout == f"{acceptance.file('report.txt')}Saved {acceptance.bundle}.\n"
    assert "NO DISAGREEMENT: 13 agree" in result.stdout
    assert acceptance.file("peers.log").count(f"$ {TOOL} ") == 14
    floors = acceptance.file("floors.conf")
    assert re.findall(r"^([\w-]+) = ", floors, re.MULTILINE) == ["floor-warn", "floor-fail", "storage-floor"]

    subprocess.run(["tar", "-xf", acceptance.bundle], cwd=tmp_path, check=True)
    folder = tmp_path / "acceptance"
    (folder / "root").mkdir()
    subprocess.run(["tar", "-xf", "snapshot.tar.gz", "-C", "root"], cwd=folder, check=True)
    replay = ("--only", "topology", "--host-root", folder / "root", "--config", folder / "floors.conf")
    assert (
        report_of("check", *replay)[1]["pairs"]
        == json.loads(acceptance.file("report.json"))["check"]["pairs"]
    )


def test_the_real_fio(bare):
    found = bare.run("--storage-dir", bare.volume, "--fio", "fio", "--rounds", 2)
    assert results(found) == {("psync", "write"): "agree", ("psync", "read"): "agree"}
    assert len(found["psync", "read"]["peer"]["rounds"]) == 2
    assert re.search(
        r"^fio: fio-3.*neither tool ran: no_gpu", bare.file("report.txt"), re.DOTALL | re.MULTILINE
    )


def test_figures_apart(bare):
    found = bare.run("--storage-dir", bare.volume, "--tolerance", 20, rate=1e3, status=1)
    assert set(results(found).values()) == {"apart"}
    assert "== Disagreements ==\nfio and dmaready are apart" in bare.file("report.txt")


def test_one_tool_works_where_the_other_does_not(acceptance):
    acceptance.node.standins.set("corrupt", mode="peermem", direction="to_gpu")
    found = acceptance.run(fault="fail", at="--use_rocm_dmabuf", status=1)
    assert list(results(found).values()) == ["agree", "only_dmaready", "only_dmaready", "only_peer", "agree"]
    assert "data_mismatch" in found["peermem", "to_gpu"]["dmaready"]["failure"]
    for way in ("to_gpu", "from_gpu"):
        assert "Couldn't allocate MR" in found["dmabuf", way]["peer"]["failure"]
    assert "\x1b" not in acceptance.file("report.txt")


def test_a_mode_that_neither_tool_can_use_is_no_disagreement(acceptance):
    acceptance.node.standins.set("no_dmabuf")
    found = acceptance.run(fault="fail", at="--use_rocm_dmabuf")
    assert found["dmabuf", "to_gpu"]["result"] == "both_fail"


def test_rubbish_is_no_figure(acceptance):
    found = acceptance.run(fault="rubbish", at="127.0.0.1", features="--bind_source_ip", status=1)
    assert "printed no bandwidth" in found["host", "loopback"]["peer"]["failure"]
    flags = ("--storage-dir", acceptance.volume, "--exclude", "bnxt_re0")
    found = acceptance.run(*flags, fault="rubbish", at="--thread", features="psync", status=1)
    assert "printed no report" in found["psync", "read"]["peer"]["failure"]


def test_what_a_build_lacks_is_named(acceptance):
    found = acceptance.run("--storage-dir", acceptance.volume, "--fio", "fio", features="--bind_source_ip")
    assert found["dmabuf", "to_gpu"]["peer"]["not_run"] == "this perftest was built without --use_rocm"
    assert found["direct", "read"]["peer"]["not_run"] == "this fio was built without libhipfile"
    assert found["direct", "read"]["dmaready"]["gigabytes_per_second"] > 0


def test_without_tools_nothing_is_compared(acceptance):
    acceptance.run("--perftest", "absent_bw", status=2)
    text = acceptance.file("report.txt")
    assert "perftest did not run: absent_bw is not installed" in text
    assert "--storage-dir" in text


def test_a_busy_gpu_is_left_alone_by_both(acceptance):
    acceptance.node.host.start_job(acceptance.node.host.gpus[0])
    found = acceptance.run(status=2)
    assert all(one["dmaready"]["not_run"].startswith("gpu_busy") for one in found.values())
    assert (len(found), acceptance.tools(), acceptance.node.workers()) == (5, [], [])


def test_an_unsafe_kernel_gets_no_direct_io_from_either(tmp_path):
    host = Host(tmp_path / "host", release="6.12.0-211.1.el10_2.x86_64")
    host.add_gpu()
    acceptance = Acceptance(tmp_path, host)
    found = acceptance.run("--storage-dir", acceptance.volume)
    assert found["direct", "write"]["dmaready"]["not_run"].startswith("kernel_p2pdma_unsafe")
    assert "false" not in [tool["env"].get("HIPFILE_ALLOW_COMPAT_MODE") for tool in acceptance.tools()[2:]]


def start_until_tool_hangs(acceptance, count, *flags, at):
    command = [DMAREADY, *map(str, acceptance.arguments(*flags, fault="hang", at=at))]
    process = subprocess.Popen(command, env=environment(acceptance.node.env), stdout=subprocess.DEVNULL)
    return process, [
        tool["pid"] for tool in wait_until(lambda: acceptance.tools()[count - 1 :] and acceptance.tools())
    ]


def test_a_tool_holds_the_locks_and_gives_way_to_a_job(acceptance):
    host = acceptance.node.host
    process, pids = start_until_tool_hangs(acceptance, 2, at="--noPeak")
    assert subprocess.run(["flock", "--nonblock", host.root / host.gpus[0].path, "true"]).returncode == 1
    host.start_job(host.gpus[0])
    assert process.wait(60) == 2
    assert "perftest did not run: gpu_busy" in acceptance.file("report.txt")
    assert not any(map(is_alive, pids))


def test_a_killed_run_leaves_no_process_and_no_file(bare):
    process, pids = start_until_tool_hangs(bare, 1, "--storage-dir", bare.volume, at="--thread")
    process.kill()
    process.wait()
    wait_until(lambda: not is_alive(pids[0]))
    assert not list(bare.volume.iterdir())


def test_a_tool_that_hangs_is_killed(bare):
    flags = ("--storage-dir", bare.volume, "--worker-timeout", "5s")
    found = bare.run(*flags, fault="hang", at="--thread", status=1)
    assert found["psync", "write"]["peer"]["failure"] == "killed after 5 s"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["absent/bundle.tgz"], "cannot write in"),
        (["."], "not a place for a regular file"),
        (["bundle.tgz", "--fio", "./absent"], "--fio: ./absent is not installed"),
        (["bundle.tgz", "--storage-dir", ".", "--size", "100"], "--size: '100' is not a multiple"),
    ],
)
def test_bad_usage_is_refused_before_any_test(acceptance, tmp_path, flags, complaint):
    result = acceptance.node.run("acceptance", *flags, cwd=tmp_path)
    assert (result.returncode, complaint in result.stderr, acceptance.node.workers()) == (64, True, [])


def test_fio_on_an_nvidia_gpu_inherits_our_cufile_settings(tmp_path):
    host = Host(tmp_path / "host")
    gpu = host.add_gpu()
    host.write(f"{gpu.path}/vendor", "0x10de")
    host.write(f"{gpu.path}/class", "0x030200")
    host.remove(f"{gpu.path}/driver")
    host.link(f"{gpu.path}/driver", "sys/bus/pci/drivers/nvidia")
    acceptance = Acceptance(tmp_path, host)
    found = acceptance.run("--storage-dir", acceptance.volume, features="libcufile")
    assert found["bounced", "read"]["result"] == "agree"
    library = [tool["cufile"] for tool in acceptance.tools() if "--cuda_io=cufile" in tool["words"]]
    assert [settings["properties"]["allow_compat_mode"] for settings in library] == [True, False]
    # cuFile opens a file by its name. The run has already checked that these are gone.
    for tool in acceptance.tools():
        assert tool["named"] == [("--cuda_io=cufile" in tool["words"])]


def test_the_check_repeats_a_failed_test_as_check_does(acceptance):
    acceptance.node.standins.set("crash", times=1)
    acceptance.run()
    assert acceptance.report["check"]["ready"]


def test_the_worker_runs_no_program(tmp_path):
    mark = tmp_path / "ran"
    job = json.dumps({"parent_pid": os.getpid(), "storage": {"directory": str(tmp_path / "absent")}})
    command = ["sh", "-c", 'exec "$0" touch "$1" 3>&1', WORKER, mark]
    assert "done" in subprocess.run(command, input=job, capture_output=True, text=True).stdout
    assert not mark.exists()


def test_without_its_program_the_command_says_what_is_missing(tmp_path):
    alone = shutil.copy(DMAREADY, tmp_path)
    result = subprocess.run([alone, "acceptance", "bundle.tgz"], capture_output=True, text=True, cwd=tmp_path)
    assert (result.returncode, "dmaready-acceptance" in result.stderr) == (2, True)


def test_a_reader_that_leaves_early_does_not_cost_the_bundle(acceptance):
    command = [DMAREADY, *map(str, acceptance.arguments())]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, env=environment(acceptance.node.env), **pipes) as process:
        process.stdout.close()
    assert "dmabuf" in acceptance.file("report.txt")
