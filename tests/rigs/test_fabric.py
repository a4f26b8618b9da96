"""The rig of several guests does what its manual says, as stock tools see it."""

import re

import pytest

from rigs.daemon import findings, wait_until

pytestmark = pytest.mark.rig


def start_perftest(client, server, rail, flags):
    """Gives the file that will hold the client's output, and then its exit status."""
    output = client.directory / "perftest"
    output.write_text("")
    command = f"ib_write_bw -d rxe{rail} -x 1 -F -s 8192 {flags}"
    server.run(f"{command} & until grep -q ':4853 [0:]* 0A' /proc/net/tcp*; do sleep 0.2; done")
    client.run(f"({command} {server.address}; echo status $?) &>{output} &")
    return output


def counter(node, name):
    return int(node.run(f"echo $(</sys/class/infiniband/rxe1/ports/1/hw_counters/{name})").stdout)


def reaches(source, target, rail, size=56):
    return (
        source.run(f"busybox ping -c1 -W2 -s{size} {target.rail_addresses[rail]}", check=False).returncode
        == 0
    )


def test_perftest_crosses_a_rail_that_loses_frames_and_flips_bits(fabric):
    client, server = fabric.nodes[:2]
    gaps = counter(server, "out_of_seq_request")
    fabric.drop(rail=0)
    fabric.drop(rail=1, node=server, share=0.02)
    fabric.corrupt(rail=1)  # Soft-RoCE would drop every packet whose ICRC was wrong
    output = start_perftest(client, server, 1, "-n 200")
    assert wait_until(lambda: re.search(r"status (\d+)", output.read_text()), 180)[1] == "0"
    assert re.search(r"^ 8192 +200 ", output.read_text(), re.MULTILINE)
    assert counter(server, "out_of_seq_request") > gaps


def test_a_fault_strikes_only_where_it_is_set(fabric):
    first, second, third, _ = fabric.nodes
    fabric.drop(rail=0, between=(first, second))
    fabric.drop(rail=1, node=third, longer_than=1500)
    assert reaches(first, third, 0, 4000) and reaches(first, second, 1, 4000) and reaches(first, third, 1)
    assert not reaches(first, second, 0)
    assert not reaches(first, third, 1, 4000)
    fabric.clear()
    assert reaches(first, third, 1, 4000)


def test_the_pretend_host_has_a_gpu_for_each_rail_and_shows_its_jobs(fabric):
    node = fabric.nodes[3]
    held, idle = node.host.gpus
    node.host.start_job(held)
    with node.daemon() as daemon:
        report = daemon.wait_for(lambda report: any(gpu["ready"] for gpu in report["gpus"]), 600)
    assert findings(report, gpu=held.address, nic="rxe0", reason="gpu_busy")
    assert len(findings(report, gpu=idle.address, nic="rxe1", mode="dmabuf", status="pass")) == 2
