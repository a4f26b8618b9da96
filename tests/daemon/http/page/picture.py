"""Draws the README's picture of the status page.

    PYTHONPATH=tests python3 tests/daemon/http/page/picture.py docs/status-page.png

It plays a few hours of an eight-GPU node over stand-in libraries. A busy machine cannot keep their pace, so
the healthy pairs are drawn at the rate that was set."""

import json
import sys
import tempfile

from rigs.browser import chromium
from rigs.node import Node, has_reason, is_ready
from rigs.relay import relay

RATE, SLOW = 49, 3  # GB/s


def at_set_rate(text):
    def steady(item):
        figures = item.get("gigabytes_per_second")
        if "mode" in item and figures:
            rates = figures if isinstance(figures, list) else [figures]
            rates = [rate if item["nic"] == "bnxt_re2" and rate < SLOW * 1.1 else RATE for rate in rates]
            item["gigabytes_per_second"] = rates if isinstance(figures, list) else rates[0]
        return item

    return json.dumps(json.loads(text, object_hook=steady))


def main(file):
    with tempfile.TemporaryDirectory() as directory:
        node = Node(directory, pairs=8).with_meddler()
        host = node.host
        node.standins.set("no_peermem")
        for index, nic in enumerate(host.nics):
            host.add_interface(nic, f"rail{index}")
            host.write(f"{host.gpus[index].path}/device", hex(0x74A0 + index))  # so none is the odd one out
        with node.daemon("--node-name", "gpu-17", "--floor-fail", 10, "--floor-warn", 10) as daemon:
            daemon.wait_for(is_ready, 120)
            for step in range(1, 8):
                daemon.stop()
                node.meddle("later", step * 1200)
                host.set_port(host.nics[4], step not in (2, 3))
                if step == 3:
                    host.start_job(host.gpus[6], name="train.py")
                if step == 6:
                    host.write(f"sys/bus/pci/devices/{host.nics[2].address}/current_link_width", 1)
                    node.standins.set("slow", rate=SLOW * 1e9, device="bnxt_re2")
                daemon.start().control("retest", "--wait")
            daemon.wait_for(has_reason("below_floor"))
            edits = {"/v1/health": at_set_rate, "/v1/history": at_set_rate}
            with relay(daemon, edits) as address, chromium() as browser:
                browser.open(address)
                browser.save_picture(file, down_to="#timeline")


if __name__ == "__main__":
    main(sys.argv[1])
