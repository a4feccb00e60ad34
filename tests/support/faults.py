"""A proxy in front of the real influxd, for the faults that a real one will not produce on demand.

It stands for InfluxDB 1.8 and later, so it takes writes at their endpoint. Tests without it reach 1.6 directly.
"""

import contextlib
import gzip
import socket
import struct
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from benchlog.influx import line_names


class Faulty(ThreadingHTTPServer):
    """`fault(handler)` answers a write itself and returns True, or lets it through. `query_fault` is for queries."""

    daemon_threads = True

    def __init__(self, upstream):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.upstream = upstream
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.prefix = ""  # The path under which it serves.
        self.fault = self.query_fault = None
        self.requests = []  # (time, path, headers) of each write.
        self.passed = []  # Each line that the real server took.
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def figures(self):
        """Each line that the real server took, less those that only a board reads."""
        return [line for line in self.passed if not line.startswith((line_names.DOCUMENTS, line_names.UPDATES))]

    def close(self):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""


class _Handler(BaseHTTPRequestHandler):
    _body = None

    @property
    def body(self):
        if self._body is None:
            self._body = self.rfile.read(int(self.headers["Content-Length"]))
        return self._body

    @property
    def lines(self):
        body = gzip.decompress(self.body) if self.headers["Content-Encoding"] == "gzip" else self.body
        return body.decode().split("\n")

    def do_POST(self):
        self.server.requests.append((time.monotonic(), self.path, dict(self.headers)))
        if not (self.server.fault and self.server.fault(self)):
            self.answer(*self.forward())

    def do_GET(self):
        if not (self.server.query_fault and self.server.query_fault(self)):
            if not self.path.startswith(f"{self.server.prefix}/query?"):
                self.answer(404)
                return
            self.answer(*self._fetch(self.server.upstream + self.path.removeprefix(self.server.prefix)))

    def forward(self):
        address = urllib.parse.urlsplit(self.path)
        if address.path != f"{self.server.prefix}/api/v2/write":
            return 404, b""
        options = dict(urllib.parse.parse_qsl(address.query))
        query = urllib.parse.urlencode({"db": options["bucket"], "precision": options["precision"]})
        body = "\n".join(self.lines).encode()
        status, text = self._fetch(urllib.request.Request(f"{self.server.upstream}/write?{query}", body))
        if status == 204:
            self.server.passed += self.lines
        return status, text

    def _fetch(self, request):
        try:
            with urllib.request.urlopen(request) as response:
                return response.status, response.read()
        except urllib.error.HTTPError as error:
            return error.code, error.read()

    def answer(self, status, text=b"", headers=()):
        if self.command == "POST":
            assert self.body is not None
        self.send_response(status)
        for name, value in dict(headers, **{"Content-Length": len(text)}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(text)
        return True

    def log_message(self, *arguments):
        pass


def answering(status, text=b"", headers=()):
    return lambda handler: handler.answer(status, text, headers)


def first(count, fault):
    return lambda handler: len(handler.server.requests) <= count and fault(handler)


def hang(handler):
    return handler.server.closing.wait(60) or True


def trickle(handler):
    """Never silent for long enough to trip a socket's time-out."""
    with contextlib.suppress(OSError):
        handler.wfile.write(b"HTTP/1.1 204 No Content\r\nX-Slow: ")
        while not handler.server.closing.wait(0.1):
            handler.wfile.write(b"x")
    return True


def reset(handler):
    if handler._body is None:
        handler.rfile.read(10)
    handler.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    handler.rfile.close()
    handler.connection.close()
    return True


def reset_after_taking(handler):
    handler.forward()
    return reset(handler)
