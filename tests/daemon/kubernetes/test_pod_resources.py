"""The kubelet's pod-resources API, from a gRPC server on a Unix socket."""

import os
import subprocess
import threading

import grpc
import pytest
from rigs.daemon import findings, report_of
from rigs.host import Host
from rigs.kubelet import PodResources, claimed_device, plugin_devices, pod_with
from rigs.node import Node
from rigs.standins import Standins
from rigs.tools import BUILD, DMAREADY


@pytest.fixture
def kubelet(tmp_path_factory):
    with PodResources(tmp_path_factory.mktemp("kubelet") / "kubelet.sock") as server:
        yield server


def ask(socket):
    return subprocess.run([BUILD / "bin/dmaready-pod-resources", socket], capture_output=True, text=True)


def test_plugin_and_dra_devices_are_listed_one_a_line(kubelet):
    kubelet.pods = [
        pod_with("idle"),
        pod_with("train", plugin_devices("amd.com/gpu", "0000:05:00.0", "odd\nend\t")),
        pod_with("infer", claimed_device("gpu.amd.com", "gpu-1-129")),
    ]
    assert ask(kubelet.socket).stdout.splitlines() == [
        "jobs/train\tamd.com/gpu\t0000:05:00.0",
        "jobs/train\tamd.com/gpu\todd end ",
        "jobs/infer\tgpu.amd.com\tgpu-1-129",
        "end",
    ]


@pytest.mark.parametrize("trouble", ["absent", "refuses", "rubbish", "hangs"])
def test_no_answer_is_never_an_empty_answer(kubelet, trouble):
    done = threading.Event()
    kubelet.answer = {
        "refuses": lambda context: context.abort(grpc.StatusCode.RESOURCE_EXHAUSTED, "rate limit"),
        "rubbish": lambda _: b"\x0a\xff\xff",
        "hangs": lambda _: done.wait(60) and b"",
    }.get(trouble)
    result = ask(kubelet.socket.with_name("none") if trouble == "absent" else kubelet.socket)
    done.set()
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.startswith("cannot ask the kubelet at /") and result.stderr.count("\n") == 1


def test_a_gpu_given_to_a_pod_is_left_alone(kubelet, tmp_path):
    host = Host.with_pairs(tmp_path / "host", 3)
    standins = Standins(tmp_path / "standins", host)
    by_plugin, by_claim, free = (gpu.address for gpu in host.gpus)
    kubelet.pods = [
        pod_with("train", plugin_devices("amd.com/gpu", by_plugin)),
        pod_with("infer", claimed_device("gpu.amd.com", "gpu-1-129")),
    ]

    def busy(socket, reason="gpu_busy"):
        flags = ("--only=rdma", f"--host-root={host.root}", f"--pod-resources-socket={socket}")
        _, report = report_of("check", *flags, env=standins.env)
        return {item["gpu"]: item["message"] for item in findings(report, reason=reason)}

    found = busy(kubelet.socket)
    assert found.keys() == {by_plugin, by_claim}
    assert "jobs/train" in found[by_plugin] and "jobs/infer" in found[by_claim]
    assert busy(tmp_path / "no-kubelet", "kubelet_silent").keys() == {by_plugin, by_claim, free}
    assert {gpu for worker in standins.workers() for gpu in worker.gpus} == {free}


@pytest.mark.parametrize("state", ["has just started", "lists nothing", "lists only static pods"])
def test_a_kubelet_whose_list_may_not_be_whole_frees_no_gpu(kubelet, tmp_path, state):
    node = Node(tmp_path)
    if state == "has just started":
        # Under load the command may be slow to ask, so the socket is kept new.
        kubelet.answer = lambda _: os.utime(kubelet.socket) or pod_with("dmaready")
    else:
        kubelet.answer = lambda _: b"" if state == "lists nothing" else pod_with("kube-proxy")
    flags = ("--only=rdma", f"--pod-resources-socket={kubelet.socket}", "--pod-name=dmaready")
    assert findings(node.check(*flags)[1], reason="kubelet_silent")
    assert node.workers() == []
    del kubelet.answer
    os.utime(kubelet.socket, (0, 0))
    assert node.check(*flags)[0] == 0


def test_grpc_stays_out_of_the_daemon():
    libraries = subprocess.run(["ldd", DMAREADY], capture_output=True, text=True, check=True).stdout
    assert "libssl" in libraries and "grpc" not in libraries and "protobuf" not in libraries
