"""Addresses as people give them, and servers that are not well-behaved daemons."""

import asyncio
import json
import os
import random
import resource
import socket
import subprocess

import pytest
from rigs.daemon import environment, report_of, run
from rigs.mock_daemons import MockDaemons, hang, healthy, response
from rigs.tools import DMAREADY


def problems(fleet):
    return {node["address"]: node["problems"][0] for node in fleet["nodes"] if node["problems"]}


def test_hosts_come_from_arguments_files_and_standard_input(tmp_path):
    with MockDaemons([healthy(f"gpu{n}") for n in range(5)]) as mocks:
        a, b, c, d, e = mocks.addresses
        by_name = b.replace("127.0.0.1", "localhost")
        text = f"\ufeff# rack 7\r\n{a} slots=8\r\n\r\n{by_name},\thttp://{c}/  # spare\r\n{a}"
        (tmp_path / "hosts").write_bytes(text.encode())
        status, fleet = report_of("fleet", d, "--hosts", tmp_path / "hosts", f"{a},{d}", "-", input=e)
        assert (status, len(fleet["nodes"]), len(mocks.requests)) == (0, 5, 5)
        assert len(report_of("fleet", "--hosts", "-", input=f"{a} {b}\n")[1]["nodes"]) == 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "name the daemons to read"),
        (["127.0.0.1:0"], "is not an address"),
        (["127.0.0.1:70000"], "is not an address"),
        (["9840"], "is not an address"),
        (["a b\r\nHeader: x"], "is not an address"),
        (["gpu[01-16]"], "looks like a range"),
        (["https://127.0.0.1:1"], "plain HTTP"),
        (["--hosts", "-"], "standard input names no host"),
        (["--hosts", "/dev/zero"], "larger than 4 MiB"),
        (["--selector", "rack=7"], "need --kubernetes"),
    ],
)
def test_bad_usage_names_its_cause(arguments, words):
    result = run("fleet", *arguments, input="# none\n")
    assert (result.returncode, words in result.stderr) == (64, True), result.stderr


def test_silent_and_closed_ports_are_unreachable():
    async def trickle(_request, writer):
        writer.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n")
        while True:
            writer.write(b" ")
            await writer.drain()
            await asyncio.sleep(0.05)

    with MockDaemons([hang, trickle]) as mocks, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        addresses = [*mocks.addresses, f"127.0.0.1:{closed.getsockname()[1]}"]
        status, fleet = report_of("fleet", *addresses, "--timeout=1")
    assert (status, fleet["counts"]["unreachable"]) == (2, 3)
    assert [problems(fleet)[address]["reason"] for address in addresses] == ["no_reply"] * 2 + [
        "no_connection"
    ]


def test_bad_and_huge_replies_cost_only_their_own_node_and_little_memory():
    async def endless(_request, writer):
        writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
        while True:
            writer.write(b" " * 65536)
            await writer.drain()

    head = b'{"schema": 1, "verdict": "yes", '
    replies = [
        (b"SSH-2.0-OpenSSH\r\n\r\n", "not HTTP"),
        (b"HTTP/1.1 200 OK\r\nX: " + b"x" * 100_000, "not HTTP"),
        (b"", "closed before"),
        (response(healthy("cut"))[:-9], "closed before"),
        (b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n{}", "larger than 4 MiB"),
        (b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nffffffffff\r\n{}", "larger than 4 MiB"),
        (b"HTTP/1.1 302 Found\r\nLocation: /other\r\nContent-Length: 0\r\n\r\n", "HTTP 302"),
        (response(b"<html>"), "not JSON"),
        (response(b'{"node": "\xff"}'), "not JSON"),
        (response(b"[" * 1_000_000), "nested too deeply"),
        (response({"schema": 1, "ready": True}), "no verdict"),
        (response({"schema": 2, "verdict": "yes"}), "needs a later dmaready"),
        (response(head + b'"checks": [' + b"{}," * 1_000_000 + b"{}]}"), "too many entries"),
        *[(endless, "larger than 4 MiB")] * 40,
    ]
    large = healthy("large") | {"padding": "x" * 1_000_000}
    with MockDaemons([reply for reply, _ in replies] + [large]) as mocks:
        command = [
            "/usr/bin/time",
            "--format=%M",
            DMAREADY,
            "fleet",
            "--json",
            "--timeout=100",
            *mocks.addresses,
        ]
        result = subprocess.run(command, env=environment(), capture_output=True, text=True)
    fleet = json.loads(result.stdout)
    assert (result.returncode, fleet["counts"]["ready"]) == (2, 1)
    for address, (_, words) in zip(mocks.addresses, replies, strict=False):
        assert words in problems(fleet)[address]["message"]
    if "TEST_SANITIZED" not in os.environ:
        assert int(result.stderr.split()[-1]) < 150 << 10


def test_few_descriptors_lose_no_daemon():
    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))

    with MockDaemons([response({"schema": 1, "verdict": "yes"})] * 100) as mocks:
        status, fleet = report_of("fleet", *mocks.addresses, "--timeout=60", preexec_fn=limit)
    assert (status, fleet["counts"]["ready"]) == (0, 100)


def test_reports_with_any_value_in_any_place(tmp_path):
    values = [
        None,
        True,
        -1,
        0,
        1e308,
        2**70,
        "",
        "\x1b[2J\u202e\x9b\0",
        "é" * 999,
        [],
        {},
        [[{}]],
        {"port": {}},
    ]
    chance = random.Random(1)

    def spoil(value):
        if chance.random() < 0.05:
            return chance.choice(values)
        if isinstance(value, dict):
            return {key: spoil(item) for key, item in value.items()}
        return [spoil(item) for item in value] if isinstance(value, list) else value

    saved, page = tmp_path / "fleet.json", tmp_path / "fleet.html"
    reports = [{key: spoil(item) for key, item in healthy(f"gpu{n}").items()} for n in range(60)]
    with MockDaemons(reports) as mocks:
        arguments = ["fleet", *mocks.addresses, "--timeout=60", "--all"]
        assert run(*arguments, "--save", saved).returncode == 2
        result = run(*arguments, "--compare", saved, "--html", page)
        statuses = {run("env", "--daemon", address).returncode for address in mocks.addresses[:20]}
    assert (result.returncode, result.stderr, statuses - {0, 1, 2}) == (2, "", set())
    assert len(json.loads(saved.read_text())["nodes"]) == 60
    for text in (result.stdout, page.read_text()):
        assert not set(text) & set("\x1b\u202e\x9b\0")
