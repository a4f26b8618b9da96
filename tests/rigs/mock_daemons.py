"""Many daemons on loopback ports, which serve edited copies of a real daemon's report, or misbehave."""

import asyncio
import contextlib
import copy
import functools
import json
import tempfile
import threading
from dataclasses import dataclass

from rigs.daemon import Daemon, findings
from rigs.node import Node, has_reason, is_ready


@functools.cache
def real_report():
    """From the shipped daemon on eight GPUs and eight NICs, with dma-buf and without peermem."""
    with tempfile.TemporaryDirectory() as directory:
        node = Node(directory, pairs=8)
        node.standins.set("no_peermem")
        for index, nic in enumerate(node.host.nics):
            node.host.add_interface(nic, f"eth{index}")
        with Daemon(node.state_dir, env=node.env) as daemon:
            return daemon.wait_for(
                lambda seen: is_ready(seen) and not has_reason("not_tested_yet")(seen), 300
            )


def figures(report, **wanted):
    return [item for item in findings(report, **wanted) if "gigabytes_per_second" in item]


def healthy(name, rate=49.0):
    """The real report, less what a loaded machine does to its figures."""
    report = copy.deepcopy(real_report()) | {"node": name}
    for figure in figures(report):
        figure |= {"gigabytes_per_second": rate, "status": "pass", "measured_at": report["probed_at"]}
        for key in ("reason", "fix", "fault", "likely_cause"):
            figure.pop(key, None)
    return report


def with_rate(report, rail, rate):
    for figure in figures(report, nic=f"bnxt_re{rail}"):
        figure["gigabytes_per_second"] = rate
    return report


def with_problem(report, rail, reason, status="fail", verdict="no", **more):
    """Puts a problem in the place of a rail's results."""
    pair = report["pairs"][rail]
    report["checks"] = [item for item in report["checks"] if item.get("nic") != pair["nic"]]
    problem = {key: pair[key] for key in ("gpu", "nic", "nic_address", "port")}
    problem |= {"name": "rdma", "status": status, "reason": reason, "fault": "host"}
    report["checks"].append(problem | {"message": f"{reason} was seen", "fix": "Mend it."} | more)
    report["capabilities"]["gpu_rdma"] = verdict
    report |= {"verdict": verdict, "ready": False, "reason": reason}
    return report


def response(body, status=200):
    body = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"HTTP/1.1 %d Reply\r\nContent-Length: %d\r\n\r\n" % (status, len(body)) + body


async def hang(_request, _writer):
    await asyncio.Event().wait()


@dataclass
class Request:
    method: str
    path: str
    head: str


class MockDaemons:
    """A context manager. Each daemon is a report, the bytes of a whole response, or a coroutine function that
    takes the request and the stream writer."""

    def __init__(self, daemons):
        self.daemons = [response(one) if isinstance(one, dict) else one for one in daemons]
        self.addresses, self.requests, self.answering = [], [], set()

    async def answer(self, daemon, reader, writer):
        # The loop would let go of one that hangs.
        self.answering.add(asyncio.current_task())
        gone = (ConnectionError, asyncio.IncompleteReadError, asyncio.CancelledError)
        with contextlib.suppress(*gone), contextlib.closing(writer):
            head = (await reader.readuntil(b"\r\n\r\n")).decode()
            self.requests.append(request := Request(*head.split()[:2], head))
            if isinstance(daemon, bytes):
                writer.write(daemon)
            else:
                await daemon(request, writer)
            await writer.drain()

    async def serve(self, listening):
        self.loop, self.stop = asyncio.get_running_loop(), asyncio.Event()
        with contextlib.ExitStack() as servers:
            try:
                for daemon in self.daemons:
                    server = await asyncio.start_server(
                        functools.partial(self.answer, daemon), "127.0.0.1", 0
                    )
                    servers.callback(server.close)
                    self.addresses.append(f"127.0.0.1:{server.sockets[0].getsockname()[1]}")
            finally:
                listening.set()
            await self.stop.wait()

    def __enter__(self):
        listening = threading.Event()
        self.thread = threading.Thread(target=lambda: asyncio.run(self.serve(listening)))
        self.thread.start()
        listening.wait()
        assert len(self.addresses) == len(self.daemons)
        return self

    def __exit__(self, *_):
        self.loop.call_soon_threadsafe(self.stop.set)
        self.thread.join()
