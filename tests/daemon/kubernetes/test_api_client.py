"""The TLS client against small servers that misbehave, and the NFD file, which needs no server."""

import contextlib
import socket
import ssl
import threading
import time
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from rigs.cluster import PREFIX, make_certificate
from rigs.daemon import Daemon, run, wait_until
from rigs.host import Host

NO_NODES = b'{"items": []}'


def account_in(directory, authority):
    (directory / "token").write_text("secret\n")
    (directory / "ca.crt").write_bytes(authority.read_bytes())
    return f"--service-account-dir={directory}"


def server_env(host, port):
    return {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}


@contextlib.contextmanager
def api_server(certificate, host="127.0.0.1", reply=NO_NODES, status=200, busy_for=0, lacks=()):
    """Yields its variables, and the headers of each request.

    It can first ask for a pause of some seconds, and knows no path that starts with one in `lacks`.
    """
    seen = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.headers["Arrived"] = str(time.monotonic())
            self.headers["Request"] = f"{self.command} {self.path}"
            seen.append(self.headers)
            busy = busy_for and len(seen) == 1
            self.send_response(429 if busy else 404 if self.path.startswith(lacks) else status)
            if busy:
                self.send_header("Retry-After", str(busy_for))
            self.send_header("Content-Length", str(len(reply)))
            self.end_headers()
            self.wfile.write(reply)

        def do_DELETE(self):
            self.do_GET()

    class Server(HTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*certificate)
    with Server((host, 0), Handler) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield server_env(host, server.server_port), seen
        finally:
            server.shutdown()


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    return make_certificate(tmp_path_factory.mktemp("tls") / "api", "IP:127.0.0.1,IP:::1,DNS:localhost")


@pytest.mark.parametrize(("host", "written"), [("::1", "[::1]"), ("localhost", "localhost")])
def test_ipv6_addresses_and_names_work(certificate, tmp_path, host, written):
    with api_server(certificate, host) as (env, seen):
        assert run("cleanup", account_in(tmp_path, certificate[0]), env=env).returncode == 0
    assert seen[0]["Host"] == f"{written}:{env['KUBERNETES_SERVICE_PORT']}"
    assert seen[0]["Authorization"] == "Bearer secret"


@pytest.mark.parametrize("flaw", ["another issuer", "another address"])
def test_the_token_goes_to_no_unverified_server(certificate, tmp_path, flaw):
    other = make_certificate(
        tmp_path / "other", "IP:127.0.0.1" if flaw == "another issuer" else "IP:127.0.0.2"
    )
    trusted = certificate if flaw == "another issuer" else other
    with api_server(other) as (env, seen):
        result = run("cleanup", account_in(tmp_path, trusted[0]), env=env)
    assert result.returncode != 0 and "certificate verify failed" in result.stderr
    assert seen == []


@pytest.mark.parametrize(
    ("status", "reply", "said"),
    [
        (200, b"<html>", "unexpected reply"),
        (200, b"{}", "unexpected reply"),
        (503, b"no\x1b[2Jbackend", "503 no [2J"),
    ],
)
def test_a_strange_reply_is_an_error(certificate, tmp_path, status, reply, said):
    with api_server(certificate, reply=reply, status=status) as (env, _):
        result = run("cleanup", account_in(tmp_path, certificate[0]), env=env)
    assert result.returncode == 1 and said in result.stderr


@pytest.mark.parametrize("newest", range(3))
def test_device_rules_go_through_the_newest_version_on_offer(certificate, tmp_path, newest):
    versions = tuple(f"/apis/resource.k8s.io/{version}/" for version in ("v1", "v1beta2", "v1alpha3"))
    one = b'{"items": [{"metadata": {"name": "a"}, "spec": {}}]}'  # both a Node and a rule
    with api_server(certificate, reply=one, lacks=versions[:newest]) as (env, seen):
        assert run("cleanup", "--remove", account_in(tmp_path, certificate[0]), env=env).returncode == 0
    assert seen[-1]["Request"] == f"DELETE {versions[newest]}devicetaintrules/a"


@pytest.mark.parametrize("command", ["cleanup", "serve"])
def test_a_busy_server_gets_the_pause_that_it_asks_for(certificate, tmp_path, command):
    account = account_in(tmp_path, certificate[0])
    with api_server(certificate, busy_for=2) as (env, seen):
        if command == "cleanup":
            assert run("cleanup", account, env=env).returncode == 0
        else:
            root = Host(tmp_path / "host").root
            with Daemon(tmp_path / "state", "--publish=node", f"--host-root={root}", account, env=env):
                wait_until(lambda: len(seen) > 1)
    assert float(seen[1]["Arrived"]) - float(seen[0]["Arrived"]) >= 2


def test_a_silent_server_holds_up_neither_http_nor_exit(certificate, tmp_path):
    flags = (
        "--publish=node",
        f"--host-root={Host(tmp_path / 'host').root}",
        account_in(tmp_path, certificate[0]),
    )
    with socket.create_server(("127.0.0.1", 0)) as silent:
        silent.settimeout(30)
        with (
            Daemon(tmp_path / "state", *flags, env=server_env(*silent.getsockname())) as daemon,
            silent.accept()[0],
        ):
            assert daemon.request("/metrics")[0] == 200
            daemon.process.terminate()
            assert daemon.process.wait(10) == 0  # half the client's own timeout


@pytest.mark.parametrize(
    ("flag", "said"),
    [
        ("--publish=node", "KUBERNETES_SERVICE_HOST"),
        ("--label-prefix=My Prefix", "DNS name"),
        ("--label-prefix=node-role.kubernetes.io", "reserved"),
        ("--gate=taint", "needs --publish node"),
        ("--heartbeat-interval=1h", "over 15m"),
    ],
)
def test_a_bad_setting_is_refused_at_the_start(tmp_path, flag, said):
    result = run("serve", f"--state-dir={tmp_path}", "--listen=127.0.0.1:0", flag, env=server_env("", ""))
    assert result.returncode == 64 and said in result.stderr


def test_the_feature_file_expires_and_is_put_back(tmp_path):
    file = tmp_path / "features.d/dmaready"
    file.parent.mkdir()
    flags = ("--publish=nfd", f"--nfd-file={file}", "--node-check-interval=50ms")
    with Daemon(tmp_path / "state", f"--host-root={Host(tmp_path / 'host').root}", *flags):
        for _ in range(2):
            wait_until(lambda: file.exists() and f"\n{PREFIX}ready=false\n" in file.read_text())
            expiry = datetime.fromisoformat(file.read_text().split("\n")[0].removeprefix("# +expiry-time="))
            assert timedelta(minutes=10) < expiry - datetime.now(UTC) <= timedelta(minutes=15)
            file.unlink()
