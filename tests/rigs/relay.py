"""Passes on a daemon's replies with edits, such as a fault that would take many nodes to stage."""

import contextlib
import http.server
import threading


@contextlib.contextmanager
def relay(daemon, edits):
    """Yields its address. `edits` maps a path to a function of the reply's text."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = daemon.request(self.path)
            self.send_response(status)
            self.send_header("Content-Type", "text/html" if self.path == "/" else "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(edits.get(self.path, str)(text).encode())

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
