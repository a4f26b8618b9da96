"""What the real runtime cannot be made to do on the emulator."""

import os
import signal

from rigs.node import Node, is_ready


def test_a_dmabuf_that_starts_before_the_buffer_is_registered_at_its_offset(tmp_path):
    node = Node(tmp_path)
    node.standins.set("export_offset")
    node.standins.set("no_peermem")
    status, report = node.check("--only", "rdma")
    assert status == 0, report


def test_a_library_that_writes_to_a_closed_socket_does_not_end_the_worker(tmp_path):
    node = Node(tmp_path)
    node.standins.set("delay", at="hipStreamQuery", seconds=2, times=1)
    with node.daemon() as daemon:
        os.kill(node.wait_for_worker().pid, signal.SIGPIPE)
        daemon.wait_for(is_ready)
    assert node.workers()[0].end is not None
