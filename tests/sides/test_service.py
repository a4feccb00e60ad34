"""A benchmark's service is started for each run, awaited, counted in its memory, and ended with it."""

import socket

import psutil
import pytest

from benchlog.sides.service import free_port

SERVER = """
import http.server, os, time
open("pid", "w").write(str(os.getpid()))
held, ready_at = b"x" * 60_000_000, time.monotonic() + 0.3
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path == "/die":
            os._exit(3)
        self.send_response(200 if time.monotonic() > ready_at else 503)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(os.environ["BENCHLOG_PORT"])), Handler).serve_forever()
"""
CALL = "python -c \"import urllib.request as u; u.urlopen('http://localhost:$BENCHLOG_PORT/{}')\""
SERVICE = {"run": "python server.py", "ready": "http://localhost:${BENCHLOG_PORT}/health"}


def test_it_is_awaited_counted_in_memory_and_ended(project, suite):
    project.write("server.py", SERVER)
    suite({"api": {"run": CALL.format(""), "service": SERVICE}})
    project.benchlog("run", http_proxy="", HTTP_PROXY="http://localhost:1")
    metrics = project.metrics()
    assert metrics["command_total_memory"]["value"] > metrics["command_peak_memory"]["value"] > 60e6
    assert not psutil.pid_exists(int((project.folder / "pid").read_text()))


@pytest.mark.parametrize(
    ("service", "note"),
    [
        ("echo no such model; exit 4", "its service ended before it was ready: exit status 4: no such model"),
        ("sleep 60 &", "keep it in the foreground"),
        ({"run": "sleep 60", "timeout": "0.2s"}, "did not answer at $BENCHLOG_PORT within 0.2 s"),
        ("python server.py", "its service ended during the run: exit status 3"),
    ],
)
def test_a_service_that_fails_fails_the_run_with_the_cause(project, suite, service, note):
    project.write("server.py", SERVER)
    suite({"api": {"run": CALL.format("die") + " || sleep 1", "service": service}})
    assert note in " ".join(project.benchlog("run", status=1).stdout.split())


def test_another_server_does_not_stand_in_for_it(project, suite):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    suite({"api": {"run": "true", "service": {"run": "sleep 60", "ready": f"http://localhost:{port}"}}})
    with project.start(["python", "-um", "http.server", "-b", "127.0.0.1", str(port)]) as other:
        try:
            other.stdout.readline()
            assert "another server already answers" in project.benchlog("run", status=1).stdout
        finally:
            other.kill()


def test_ready_must_be_a_url(project, suite):
    suite({"api": {"run": "true", "service": {"run": "true", "ready": "/health"}}})
    assert "ready is no URL" in project.benchlog("run", status=2).stderr


def test_a_services_port_is_none_that_the_kernel_gives_to_another_program():
    assert max(free_port() for _ in range(20)) < 32_768  # Where Linux begins.
