"""Puts stand-in HIP, HSA, hipFile and verbs libraries under the shipped programs, and plants faults in them.

    standins = Standins(tmp_path / "standins", host)
    run("check", "--host-root", host.root, env=standins.env)
    standins.set("corrupt", device=host.gpus[0].address)

Each new worker reads the faults, so they can change under a running daemon. Any fault takes `device` (a GPU
address or NIC name) and `times` (it strikes only that many workers).

At a call, named by `at` (default hipMalloc; "ibv_reg_mr(gpu)" is the peermem registration):
    hang, crash, exit (code), delay (seconds), error (code: the errno or status to return),
    flood and flood_stdout (endless, or bytes; text), rubbish and rubbish_stdout (text),
    hog (bytes of host memory)
In RDMA traffic, narrowed by `mode` (default "dmabuf,peermem"; also "host") and `direction`:
    corrupt and move_nothing (one_in: at random; after: good messages first; past: an offset in the region),
    slow (rate: bytes per second), completion_error (code, after), no_completion, largest_region (bytes)
In the GPU:
    moved_to_gtt (mode; above: a size), free_vram (bytes), in_gtt_during_traffic, allocated_in_gtt,
    apu, no_fdinfo, old_kfd, bus_id (text),
    copy_nothing (direction: upload or download), export_offset (a dma-buf starts before the buffer)
In the NIC:
    no_peermem, no_dmabuf, no_rc, iwarp, nic_absent, port_down, small_mtu, nic_vendor (code),
    gid_holes, ipv6_only, no_gid, infiniband, pkeys (text: the table), port_disabled,
    two_pipelines (as ionic),
    no_loopback (gid: indexes; code: the errno of RTR; silent: the NIC never gives up)
Between nodes. All NICs reach each other whose Standins have joined one directory (see Node.on_wire). The
faults in traffic strike the end that posts, with `direction` to_peer for writes and from_peer for reads.
These strike a port's traffic both ways:
    drop (flows: a share; longer_than: bytes; after: messages; silent: the NIC never gives up),
    slow_port (rate),
    lose_packets (counter: a file in the port's hw_counters, which rises as this end posts; each: by how much)
For no route, plant error at ibv_modify_qp with code 101; for unequal MTUs, small_mtu.
In hipFile and cuFile, narrowed by `direction` (read or write):
    storage_corrupt (calls: only so many), storage_nothing,
    storage_result (result, errno, after: good calls first),
    storage_refuses (result, errno: there is no direct path), storage_bounces (whatever it was told),
    storage_keeps_fallback, storage_counts_nothing, no_nvidia_fs, no_ais
In CUDA:
    closed_driver

Always on: the CPU cannot touch VRAM, uploads land late, a NIC's writes to VRAM land only when a read follows,
storage transfers are short, and GPU memory rejects the atomic access flag.
"""

import uuid
from dataclasses import dataclass, field
from pathlib import Path

from rigs.tools import BUILD

LIBRARIES = BUILD / "standins"
AT_A_CALL = {"hang", "crash", "exit", "delay", "error", "flood", "flood_stdout", "rubbish", "rubbish_stdout"}
AT_A_CALL |= {"hog"}
IN_TRAFFIC = {"corrupt", "move_nothing", "slow", "completion_error", "no_completion", "largest_region"}
RUBBISH = '{"finding": \x1b[31m<rubbish>'


@dataclass
class Worker:
    """One process that called a stand-in. Times are time.monotonic(); `end` is None if it was killed."""

    pid: int
    start: float
    end: float | None = None
    events: list = field(default_factory=list)  # (name, value, time)

    def values(self, event):
        return [value for name, value, _ in self.events if name == event]

    @property
    def gpus(self):
        """Those it used. values("visible") has all that the runtime could see."""
        return self.values("gpu")

    @property
    def nics(self):
        return self.values("nic")

    @property
    def leaks(self):
        return self.values("leak")


class Standins:
    """`rate` paces each NIC, in bytes per second. With `real_verbs`, as in the guest, only registering
    GPU memory is stood in for; of the faults in traffic, corrupt and move_nothing (past) then remain,
    and largest_region, which is 16 MiB unless it is set."""

    def __init__(self, directory, host, rate=49e9, real_verbs=False):
        self.directory, self.host, self.rate = Path(directory), host, rate
        self.directory.mkdir(parents=True, exist_ok=True)
        verbs = "libstandin_gpu_regions.so" if real_verbs else "libstandin_verbs.so"
        self.env = {
            "STANDIN_DIR": str(self.directory),
            "LD_LIBRARY_PATH": str(LIBRARIES),
            "LD_PRELOAD": f"{LIBRARIES / 'libstandin.so'} {LIBRARIES / verbs}",
        }
        self.faults = []
        self.publish()

    def join(self, wire):
        """Call it before `env` is used."""
        Path(wire).mkdir(parents=True, exist_ok=True)
        self.env["STANDIN_WIRE"] = str(wire)

    def set(self, fault, **details):
        """Adds a fault to those already planted. Where two of one name apply, the newer wins."""
        rule = {"fault": fault, "id": uuid.uuid4().hex}
        if fault in AT_A_CALL:
            rule["at"] = "hipMalloc"
        if fault in IN_TRAFFIC:
            rule["mode"] = "dmabuf,peermem"
        if fault.startswith("rubbish"):
            rule["text"] = RUBBISH
        if fault == "nic_absent":  # it strikes before any device is open
            details["name"] = details.pop("device", None)
        self.faults.append(rule | {key: value for key, value in details.items() if value is not None})
        self.publish()

    def clear(self, keep=None):
        """The fault named by `keep` stays, with no moment in which a worker could start without it."""
        self.faults = [rule for rule in self.faults if rule["fault"] == keep]
        self.publish()

    def publish(self):
        """Also call this after adding a device to the host."""
        gpus = [
            {
                "gpu": gpu.address,
                "uuid": f"GPU-{10**19 + index:016x}",
                "node": f"{self.host.root}/dev/dri/renderD{gpu.render_minor}",
            }
            for index, gpu in enumerate(self.host.gpus)
        ]
        nics = [{"nic": nic.name, "rate": self.rate} for nic in self.host.nics]
        lines = ("\t".join(f"{key}={rule[key]}" for key in rule) + "\n" for rule in gpus + nics + self.faults)
        draft = self.directory / "draft"
        draft.write_text("".join(lines))
        draft.replace(self.directory / "control")

    def workers(self):
        """Every worker so far, in the order they started."""
        log = self.directory / "log"
        found, by_pid = [], {}
        for line in (log.read_text() if log.exists() else "").split("\n")[:-1]:
            pid, time, event, value = line.split("\t")
            if event == "start":
                found.append(Worker(int(pid), float(time)))
                by_pid[pid] = found[-1]
            elif event == "end":
                by_pid[pid].end = float(time)
            else:
                by_pid[pid].events.append((event, value, float(time)))
        return found
