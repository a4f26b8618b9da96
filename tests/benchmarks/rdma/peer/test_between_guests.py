"""bench rdma between two guests with real verbs, through a switch with faults."""

import pytest
from rigs.bench import bench_command, between_guests
from rigs.fabric import HOST_ROOT
from rigs.rocm import real_runtime, write_topology

pytestmark = pytest.mark.rig

PATIENT = ("--worker-timeout", "5m")
ONE_RAIL = ("-d", "rxe0", "--memory", "host")


def both_dmaready(fabric, *flags, **options):
    client = bench_command(fabric.nodes[1].address, *PATIENT, *flags)
    return between_guests(fabric, client, bench_command("--server", *PATIENT), **options)


def test_every_rail_passes_both_ways(fabric):
    wanted = {
        (f"rxe{rail}", mode, way)
        for rail in (0, 1)
        for mode in ("host", "dmabuf")
        for way in ("to_peer", "from_peer")
    }
    for end in both_dmaready(fabric, "-q", 4):
        assert (end.status, end.problems, set(end.figures)) == (0, set(), wanted), end.output


def test_each_fault_has_its_reason(fabric):
    second = fabric.nodes[1]

    def reasons(*flags):
        client, server = both_dmaready(fabric, *ONE_RAIL, *flags)
        assert client.problems == server.problems, client.output + server.output
        fabric.clear()
        return client.problems

    # The first cut is met while looking for the neighbour, and the second with the neighbour known.
    fabric.drop(rail=0, node=second)
    assert reasons() == {("fail", "no_answer")}
    fabric.drop(rail=0, node=second, longer_than=1500)
    assert reasons() == {("fail", "long_packets_dropped")}
    fabric.drop(rail=0, node=second)
    assert reasons() == {("fail", "no_answer")}
    fabric.drop(rail=0, node=second, flows=0.25)
    assert reasons() == {("fail", "some_paths_fail")}
    fabric.drop(rail=0, node=second, share=0.02)
    assert reasons("-n", 100, "-t", 4, "--direction", "to_peer") == {("warn", "packet_loss")}
    fabric.corrupt(rail=0, node=second, longer_than=1500)
    assert reasons() == {("fail", "corrupt_in_transit")}
    second.run("ip link set rail0 mtu 1500")
    assert reasons("--operation", "read") == {("warn", "mtu_unequal")}


def test_a_missing_route_is_told_from_a_cut(fabric):
    """With no route the kernel asks on the link, so only an address that is not there shows the lack."""
    fabric.nodes[0].run("ip route flush dev rail0")
    fabric.drop(rail=0)
    # The pretend host has no routes to read.
    for end in both_dmaready(fabric, *ONE_RAIL, "--server-nic", "rxe0", env=lambda _node: {}):
        assert end.problems == {("fail", "no_route")}, end.output


@pytest.mark.parametrize(("program", "operation"), [("ib_write_bw", "write"), ("ib_read_bw", "read")])
def test_stock_perftest_may_be_either_end(fabric, program, operation):
    address = fabric.nodes[1].address
    stock = f"{program} -d rxe0 -x 1 -F -q 2 -n 50"
    ours = ("-d", "rxe0", "--operation", operation, *PATIENT)
    inward, outward = ("from_peer", "to_peer") if operation == "write" else ("to_peer", "from_peer")

    def row_of(perftest):
        assert perftest.status == 0, perftest.output + perftest.log
        size, count, _, mebibytes, _ = perftest.output.splitlines()[-2].split()
        return int(size), int(count), pytest.approx(float(mebibytes) * 2**20 / 1e9, rel=0.02)

    def figure_of(end, direction):
        one = end.figures["rxe0", "dmabuf", direction]
        assert end.status == 0 and one["details"]["verified_bytes"] == 0 and "unverified" in one["message"]
        return one["details"]["message_bytes"], one["details"]["iterations"], one["gigabytes_per_second"]

    def run(*commands):
        """Under emulation, perftest now and then fails to calibrate its clock, and quits."""
        for _ in range(3):
            ends = between_guests(fabric, *commands)
            if not any("Correlation coefficient" in end.log and end.status != 0 for end in ends):
                break
        return ends

    client, server = run(f"{stock} {address}", bench_command("--server", *ours))
    assert figure_of(server, inward) == row_of(client)
    client, server = run(bench_command(address, *ours, "-q", 2, "-n", 50), stock)
    assert figure_of(client, outward) == row_of(server)


def test_amds_real_runtime_at_both_ends(fabric):
    for node in fabric.nodes[:2]:
        write_topology(node.host)
        node.copy_host()
    ends = both_dmaready(
        fabric,
        "-d",
        "rxe0",
        "--memory",
        "dmabuf",
        env=lambda node: node.env | real_runtime(node.standins, HOST_ROOT),
    )
    for node, end in zip(fabric.nodes, ends, strict=False):
        assert (end.status, len(end.figures)) == (0, 2), end.output
        assert all(one["direct"] == "yes" and one["details"]["verified_bytes"] for one in end.findings)
        # Only the real runtime makes compute queues.
        assert any(
            worker.values("save_area") and worker.values("dmabuf") for worker in node.standins.workers()
        )
