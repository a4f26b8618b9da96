"""Every reply is checked against docs/openapi.yaml."""

import contextlib
import http.client
import json
import socket

import jsonschema
import pytest
import yaml
from rigs.daemon import report_of
from rigs.node import has_reason, is_ready
from rigs.tools import SOURCE

SPEC = yaml.safe_load((SOURCE / "docs/openapi.yaml").read_text())
BEARER = {"Authorization": "Bearer secret"}


def validate(document, schema):
    jsonschema.Draft202012Validator(schema | {"components": SPEC["components"]}).validate(document)


def call(daemon, method, target, headers=None, body=None):
    """Returns the status, once the reply has been found to match the specification."""
    with contextlib.closing(http.client.HTTPConnection(daemon.address, timeout=30)) as connection:
        connection.request(method, target, body, headers or {})
        reply = connection.getresponse()
        text = reply.read().decode()
    described = SPEC["paths"][target.partition("?")[0]][method.lower()]["responses"][str(reply.status)]
    if "$ref" in described:
        described = SPEC["components"]["responses"][described["$ref"].rpartition("/")[2]]
    kind = reply.getheader("Content-Type").partition(";")[0]
    validate(json.loads(text) if kind == "application/json" else text, described["content"][kind]["schema"])
    return reply.status


@pytest.fixture
def daemon(node, tmp_path):
    (tmp_path / "token").write_text("secret\n")
    with node.daemon("--token-file", tmp_path / "token", "--storage-dir", tmp_path) as running:
        running.wait_for(lambda report: is_ready(report) and not has_reason("not_tested_yet")(report))
        yield running


def connect(daemon):
    host, port = daemon.address.split(":")
    return socket.create_connection((host, int(port)), timeout=30)


def status_of_raw(daemon, request):
    with connect(daemon) as connection:
        connection.sendall(request)
        return int(connection.makefile("rb").readline().split()[1])


def test_every_path_matches_the_specification(daemon, node):
    readable = [path for path, methods in SPEC["paths"].items() if "get" in methods]
    readable.remove("/v1/meet")
    assert call(daemon, "GET", "/v1/meet") == 403
    assert {call(daemon, "GET", path) for path in readable} == {200}
    for target, expected in [
        ("/v1/retest?wait=true", 200),
        ("/v1/retest", 202),
        ("/v1/retest?wait=perhaps", 400),
        ("/v1/pause?duration=1h", 400),
        ("/v1/pause?for=0", 400),
        ("/v1/pause?for=10m", 200),
        ("/v1/retest", 409),
        ("/v1/resume", 200),
        ("/v1/forget", 200),
    ]:
        assert call(daemon, "POST", target, BEARER) == expected, target
    assert call(daemon, "POST", "/v1/pause", BEARER, '{"for": "1m"}') == 400
    node.host.set_port(node.host.nics[0], up=False)
    daemon.wait_for(has_reason("port_down"))
    assert {path: status for path in readable if (status := call(daemon, "GET", path)) != 200} == {
        "/readyz": 503
    }
    assert "port_down" in daemon.request("/readyz")[1]


def test_commands_print_the_same_shape(node, tmp_path):
    for command in (["check"], ["bench", "rdma"], ["bench", "storage", "--dir", tmp_path]):
        validate(report_of(*command, env=node.env)[1], {"$ref": "#/components/schemas/Report"})


def test_control_over_tcp_needs_the_token(daemon):
    for path in ("/v1/retest", "/v1/pause", "/v1/resume", "/v1/forget"):
        for offered in ("", "Bearer", "Bearer secre", "Bearer secret2", "Basic secret"):
            assert call(daemon, "POST", path, {"Authorization": offered}) == 401
    assert "paused_until" not in daemon.health()


def test_without_a_token_control_over_tcp_is_off(node):
    with node.daemon() as daemon:
        assert call(daemon, "POST", "/v1/pause", {"Authorization": "Bearer "}) == 403


def test_odd_requests_get_clear_refusals(daemon):
    assert daemon.request("/nothing")[0] == 404
    assert daemon.request("/metrics", "POST")[0] == daemon.request("/v1/pause")[0] == 405
    assert daemon.request("/metrics?x=1", "HEAD") == (200, "")
    assert status_of_raw(daemon, b"\x16\x03\x01 hello\r\n\r\n") == 400
    assert status_of_raw(daemon, b"GET / HTTP/1.1\r\nX: " + b"x" * (1 << 20) + b"\r\n\r\n") == 431
    assert status_of_raw(daemon, b"POST /v1/pause HTTP/1.1\r\nContent-Length: 9999999999\r\n\r\n") == 413
    chunks = b"400\r\n" + b"x" * 1024 + b"\r\n"
    assert (
        status_of_raw(daemon, b"POST /v1/pause HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n" + chunks * 9)
        == 413
    )


def test_idle_clients_cannot_starve_a_scrape_and_are_dropped(daemon):
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect(daemon)) for _ in range(400)]
        idle[-1].sendall(b"GET /metrics HTTP/1.1\r\nX-Slow: ")
        assert daemon.request("/metrics")[0] == 200
        assert daemon.control("status").returncode == 0
        assert idle[0].recv(1) == b""  # made room
        assert idle[-1].recv(1) == b""  # was silent too long


def test_a_port_that_is_taken_is_named(daemon, node, tmp_path):
    result = node.run("serve", "--listen", daemon.address, "--state-dir", tmp_path / "other")
    assert (result.returncode, daemon.address in result.stderr) == (1, True)
