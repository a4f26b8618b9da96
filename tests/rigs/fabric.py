"""Several guests, whose Soft-RoCE rails reach each other through a switch with faults.

Ask for the fixture `fabric`: four nodes with two rails, booted once for a run and reset after each test. Mark
the test `rig`. For another shape, use `with Fabric(directory, nodes=2, rails=1) as fabric:`.

    first, second = fabric.nodes[:2]
    second.run("ib_write_bw -d rxe0 -x 1 &")
    first.run(f"ib_write_bw -d rxe0 -x 1 {second.address}")
    fabric.each(lambda node: node.run([DMAREADY, "check"], env=node.env))   # at once; gives the results

A node is a Guest (see guest.py) with one CPU. Different threads may run commands on different nodes. Only its
own `directory` is writable and always current; a file elsewhere must not change once a guest has read it.

    name                      node0, node1, ...: its host name, which no other node can resolve
    address                   198.51.100.1, .2, ...: on the management link, `mgmt`
    rail_addresses[RAIL]      198.18.RAIL.1, .2, ...: GID 1 of rxeRAIL, on the link railRAIL, of MTU 4200
    forward(PORT)             "127.0.0.1:N", which reaches that TCP port, if it listens on every address

Rails do not reach each other, and nothing reaches this machine's network.

Each node has a pretend host, with one stand-in GPU beside each rail, on which `dmaready check` passes:

    env                       the variables that put dmaready on it, with low floors and a long deadline
    standins                  see standins.py, under `real_verbs`
    host                      see host.py. start_job and end_job show at once, other edits after copy_host().
                              The ports and the rails' interfaces are the guest kernel's own
    daemon(*ARGUMENTS)        as Daemon in daemon.py, listening on 0.0.0.0:9840. Its requests go through
                              forward(), so they cost no process and do not come from the node's loopback

Faults hold when the call returns, and add up until clear(). Links stay up, as with a fault in a switch:

    fabric.drop(rail=0, node=first)                   a cut port
    fabric.drop(rail=1)                               a rail down everywhere
    fabric.drop(rail=0, between=(first, second))      one path, both ways
    fabric.drop(node=first, longer_than=1500)         long frames, here on all of that node's rails
    fabric.drop(rail=0, node=first, share=0.01)       loss
    fabric.drop(rail=0, node=first, flows=0.25)       the requests of every fourth queue pair of each path
    fabric.drop(rail=MANAGEMENT, node=first)
    fabric.corrupt(rail=0, node=first)                one bit of each packet's data, with the ICRC mended;
                                                      it is narrowed in the same ways

reset() clears the faults, ends every process in the guests, empties their /run, and restores their links
(state, MTU and IPv4 addresses) and pretend hosts. A node's `directory` keeps what the test wrote there.
"""

import contextlib
import re
import shlex
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

from rigs.daemon import Daemon, wait_until
from rigs.guest import Guest
from rigs.host import KFD, Host
from rigs.standins import Standins
from rigs.tools import BUILD, DMAREADY

# Soft-RoCE on an emulated processor reaches no default floor.
LOW_FLOORS = {f"DMAREADY_FLOOR_{name}": "0.01%" for name in ("WARN", "FAIL", "FAIL_DISTANT")}
MANAGEMENT = -1
HOST_ROOT = "/run/host"  # a copy, since the shared directory is slow to walk
DAEMON_PORT = 9840
ADD_DEVICE = "link add rxe{0} type rxe netdev rail{0}"
FORWARDED_ADDRESS = "10.0.2.15"  # where QEMU's user network expects its guest


class GuestDaemon(Daemon):
    def __init__(self, node, *arguments):
        self.node, self.state_dir = node, "/run/state"
        self.arguments = ["--state-dir", self.state_dir, "--listen", f"0.0.0.0:{DAEMON_PORT}", *arguments]
        self.log_file, self.status_file = node.directory / "daemon.log", node.directory / "daemon.status"
        self.address = node.forward(DAEMON_PORT)

    def start(self):
        self.log_file.write_text("")
        self.status_file.write_text("")
        serve = shlex.join(map(str, [DMAREADY, "serve", *self.arguments]))
        script = f"{serve} &>{self.log_file} & echo $! >/run/daemon.pid; wait $!; echo $? >{self.status_file}"
        self.node.run(f"({script}) &", env=self.node.env)

        def listening():
            assert not self.status_file.read_text(), self.log()
            return "listening on" in self.log()

        wait_until(listening, 180, self.log)
        return self

    def signal(self, name):
        self.node.run(f"kill -{name} $(</run/daemon.pid)")

    def stop(self, signal="TERM"):
        self.signal(signal)
        return int(wait_until(self.status_file.read_text, 120, self.log))

    def kill(self):
        self.stop("KILL")

    def __exit__(self, *_):
        if not self.status_file.read_text():
            assert self.stop() == 0, self.log()

    def control(self, *arguments):
        return self.node.run([DMAREADY, *arguments, "--state-dir", self.state_dir], check=False)


class FabricNode(Guest):
    def __init__(self, directory, index, rails, memory):
        self.index, self.name = index, f"node{index}"
        super().__init__(directory / self.name, nics=0, modules=["virtio_net"], cpus=1, memory=memory)
        self.address = f"198.51.100.{index + 1}"
        self.rail_addresses = [f"198.18.{rail}.{index + 1}" for rail in range(rails)]
        self.links = {"mgmt": self.address}
        self.links |= {f"rail{rail}": address for rail, address in enumerate(self.rail_addresses)}
        self.links["forwarded"] = FORWARDED_ADDRESS
        self.forwards = {}

    def plug_in(self, cables):
        """Takes a socket for each link to the switch, and powers on."""
        networks = [f"dgram,local.type=fd,local.str={cable.fileno()}" for cable in cables]
        self.qemu_arguments = []
        for link, network in enumerate([*networks, "user,restrict=on,ipv6=off"]):
            mac = f"52:54:00:00:{link:02x}:{self.index + 1:02x}"
            card = f"virtio-net-pci,romfile=,rx_queue_size=1024,mac={mac}"
            self.qemu_arguments += ["-netdev", f"{network},id=link{link}"]
            self.qemu_arguments += ["-device", f"{card},netdev=link{link}"]
        self.power_on(pass_fds=[cable.fileno() for cable in cables])

    def await_boot(self):
        super().await_boot()
        names = "".join(f"link set eth{number} name {name}\n" for number, name in enumerate(self.links))
        self.run(f"""set -e
            echo {self.name} >/proc/sys/kernel/hostname
            echo 0 >/proc/sys/net/ipv6/conf/default/accept_dad
            ip -batch - <<<'{names}'
            {self.link_commands()}
            {self.on_each_device(ADD_DEVICE)}""")
        self.make_host()

    def on_each_device(self, command):
        lines = "".join(f"{command.format(rail)}\n" for rail in range(len(self.rail_addresses)))
        return f"rdma -b - <<<'{lines}'"

    def link_commands(self):
        """Going down makes a link forget its neighbours and its GIDs."""
        lines = "".join(
            f"link set {name} down\naddress flush dev {name}\n"
            f"link set {name} mtu {4200 if name.startswith('rail') else 1500} up\n"
            f"address add {address}/24 dev {name}\n"
            for name, address in self.links.items()
        )
        return f"ip -batch - <<<'{lines}'"

    def make_host(self):
        for name in ("host", "standins"):
            shutil.rmtree(self.directory / name, ignore_errors=True)
        self.host = Host(self.directory / "host")
        self.host.write("proc/sys/kernel/hostname", self.name)
        self.live = {path: self.host.root / path for path in ("proc", f"{KFD}/proc")}
        for rail in range(len(self.rail_addresses)):
            switch = self.host.add_switch()
            self.host.add_gpu(self.host.add_bridge(switch))
            nic = self.host.add_nic(f"rxe{rail}", self.host.add_bridge(switch))
            self.live[f"{nic.path}/ports"] = f"/sys/class/infiniband/rxe{rail}/ports"
            self.live[self.host.add_interface(nic, f"rail{rail}")] = f"/sys/class/net/rail{rail}"
        # The first rail is left as on a kernel that has no ib_umad.
        for rail in range(1, len(self.rail_addresses)):
            self.host.write(f"sys/class/infiniband_mad/umad{rail}/ibdev", f"rxe{rail}")
            self.host.write(f"sys/class/infiniband_mad/umad{rail}/port", 1)
        self.standins = Standins(self.directory / "standins", self.host, real_verbs=True)
        self.env = self.standins.env | LOW_FLOORS | {"DMAREADY_HOST_ROOT": HOST_ROOT}
        self.env["DMAREADY_WORKER_TIMEOUT"] = "5m"  # an emulated processor on a busy machine is slow
        self.copy_host()

    def copy_host(self):
        # One archive, and one mount command: files on the share and processes are both slow.
        archive, table = self.directory / "host.tar", self.directory / "host.fstab"
        subprocess.run(["tar", "-Scf", archive, "-C", self.host.root, "."], check=True)
        table.write_text(
            "".join(f"{real} {HOST_ROOT}/{path} none bind\n" for path, real in self.live.items())
        )
        self.run(f"""set -e
            if [ -d {HOST_ROOT} ]; then busybox umount -l {HOST_ROOT}; else busybox mkdir {HOST_ROOT}; fi
            busybox mount -t tmpfs none {HOST_ROOT}
            tar -xf {archive} -C {HOST_ROOT}
            mount -a -T {table}""")

    def reset(self):
        """Soft-RoCE's management queue pair does not survive its link going down, so the devices are new."""
        self.run(f"""kill -KILL -1
            set -e
            busybox umount -l {HOST_ROOT}
            busybox rm -rf /run/* /dev/shm/*
            {self.on_each_device("link delete rxe{0}")}
            {self.link_commands()}
            {self.on_each_device(ADD_DEVICE)}""")
        self.make_host()

    def forward(self, port):
        if port not in self.forwards:
            self.run_monitor_command(f"hostfwd_add tcp:127.0.0.1:0-{FORWARDED_ADDRESS}:{port}")
            table = self.run_monitor_command("info usernet")
            found = re.search(rf"HOST_FORWARD.* (\d+) +{FORWARDED_ADDRESS} +{port} ", table)
            self.forwards[port] = f"127.0.0.1:{found[1]}"
        return self.forwards[port]

    def daemon(self, *arguments):
        return GuestDaemon(self, *arguments)


class Fabric:
    def __init__(self, directory, nodes=4, rails=2, memory="768M"):
        self.nodes = [FabricNode(directory, index, rails, memory) for index in range(nodes)]
        self.rails, self.faults = rails, []

    def __enter__(self):
        with contextlib.ExitStack() as running:
            with contextlib.ExitStack() as inherited:
                count = len(self.nodes)
                pairs = [socket.socketpair(type=socket.SOCK_DGRAM) for _ in range((self.rails + 1) * count)]
                ports, cables = ([inherited.enter_context(pair[end]) for pair in pairs] for end in (0, 1))
                descriptors = [port.fileno() for port in ports]
                # It ends when its standard input does.
                self.switch = running.enter_context(
                    subprocess.Popen(
                        map(str, [BUILD / "tests/fabric_switch", count, *descriptors]),
                        stdin=subprocess.PIPE,
                        stdout=subprocess.PIPE,
                        text=True,
                        pass_fds=descriptors,
                    )
                )
                for node in self.nodes:
                    node.plug_in(cables[node.index :: count])
                    running.push(node)
            self.each(FabricNode.await_boot)
            self.running = running.pop_all()
        return self

    def __exit__(self, *_):
        self.running.close()

    def each(self, action, nodes=None):
        """Calls `action` with every node, or every one of `nodes`, at once."""
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            return list(pool.map(action, nodes or self.nodes))

    def drop(self, **where):
        self.add_fault(False, **where)

    def corrupt(self, **where):
        self.add_fault(True, **where)

    def add_fault(self, corrupts, rail=None, node=None, between=(), longer_than=0, share=1, flows=1):
        links = sum(1 << (one + 1) for one in (range(self.rails) if rail is None else [rail]))
        ends = sum(1 << end.index for end in ([node] if node else between))
        self.set_faults([*self.faults, f"{corrupts:d} {links} {ends} {longer_than} {share} {flows}"])

    def clear(self):
        self.set_faults([])

    def set_faults(self, faults):
        self.faults = faults
        print(*faults, file=self.switch.stdin, flush=True)
        assert self.switch.stdout.readline(), "the switch has ended"

    def reset(self):
        self.clear()
        self.each(FabricNode.reset)
