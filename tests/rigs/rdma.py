"""The shipped worker's RDMA test alone, on the stand-in GPU and NIC."""

from rigs.host import Host
from rigs.standins import Standins
from rigs.worker import findings_of

GPU_PATHS = [(mode, way) for mode in ("dmabuf", "peermem") for way in ("to_gpu", "from_gpu")]
CONTROL = ("host", "loopback")
QUICK = {"sizes": [65536], "iterations": 20}


class RdmaNode:
    """Two pairs, of which the second is tested."""

    def __init__(self, directory, host=None):
        self.host = host or Host.with_pairs(directory / "host", 2)
        self.standins = Standins(directory / "standins", self.host)
        self.set = self.standins.set
        self.gpu = {"address": self.host.gpus[1].address, "selector": f"GPU-{10**19 + 1:016x}"}

    def job(self, knobs):
        return {"host_root": str(self.host.root), "gpus": [self.gpu], "rdma": {"nic": "bnxt_re1"} | knobs}

    def test(self, knobs=QUICK, env=None, **options):
        """The findings by mode and direction. No path may leak, or publish a figure that failed."""
        found = findings_of(self.job(knobs), env=self.standins.env | (env or {}), **options)
        self.worker = self.standins.workers()[-1]
        assert self.worker.leaks == []
        for finding in found:
            assert ("gigabytes_per_second" in finding) == (finding["status"] in ("pass", "warn"))
            assert finding["status"] == "pass" or (finding["message"] and finding["fix"])
        by_path = {(finding.get("mode"), finding.get("direction")): finding for finding in found}
        assert len(by_path) == len(found)
        return by_path


def problems(found):
    return {key: (item["status"], item["reason"]) for key, item in found.items() if item["status"] != "pass"}
