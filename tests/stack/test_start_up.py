"""Each service's first and second start. influxd and the board are real; Grafana and InfluxDB 3 are stand-ins."""

import sys
import time

import pytest
import requests

from tests.support.compose import Stack

PUBLISHED = """
GRAFANA_ADMIN_PASSWORD=change-me-grafana
INFLUXDB_ADMIN_PASSWORD=change-me-admin
INFLUXDB_CI_PASSWORD=change-me-ci
INFLUXDB_GRAFANA_PASSWORD=change-me-reader
INFLUXDB3_TOKEN=apiv3_change-me
BENCHLOG_BOARD_PASSWORD=change-me-board
"""
PUBLISHED_USERS = {"admin": "change-me-admin", "ci": "change-me-ci", "grafana": "change-me-reader"}
INFLUXDB3 = """
import json, os, sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

options = dict(zip(sys.argv[2::2], sys.argv[3::2]))
stored, databases = Path("var/lib/influxdb3/benchlog/token"), Path("databases")
if sys.argv[1] != "serve":
    assert os.environ["INFLUXDB3_AUTH_TOKEN"] == stored.read_text()
    with databases.open("a") as file:
        file.write(sys.argv[3] + "\\n" if sys.argv[1] == "create" else "")
    print(databases.read_text())
    sys.exit()
if not stored.exists():
    stored.parent.mkdir()
    stored.write_text(json.loads(Path(options["--admin-token-file"]).read_text())["token"])

class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()

    def do_POST(self):
        is_known = self.headers["Authorization"] == "Bearer " + stored.read_text()
        self.send_response(201 if is_known else 401)
        self.end_headers()
        if is_known:
            stored.write_text("apiv3_regenerated")
            self.wfile.write(b'{"id":0,"token":"apiv3_regenerated"}')

host, port = options["--http-bind"].split(":")
HTTPServer((host, int(port)), Handler).serve_forever()
"""


@pytest.fixture
def stack(project):
    return Stack(project)


def ask(url, login, influxql="SHOW MEASUREMENTS"):
    return requests.post(f"{url}/query", {"db": "benchmarks", "q": influxql}, auth=login)


def program(stack, name, text):
    stack.project.write(name, text).chmod(0o755)


def test_a_fresh_clone_starts_twice_with_secrets_of_its_own(stack, project):
    assert "docker compose up" in stack.run("secrets", "show", status=1).stderr
    starts = []
    for start in (1, 2):
        said = stack.run("secrets").stdout
        assert "docker compose run --rm secrets show" in said
        starts.append(shown := stack.shown())
        for_ci = {name: shown[name] for name in ("INFLUXDB_HOST", "INFLUXDB_DATABASE", "INFLUXDB_TOKEN")}
        reader = tuple((stack.root / "secrets/grafana/influxdb-token").read_text().split(":"))
        with stack.serving("influxdb", 8086) as influxdb:
            assert project.python("log_event_instant('n', 1)", BENCHMARK_LOG=f"start{start}", **for_ci).stderr == ""
            assert "start1" in ask(influxdb, reader).text
            assert ask(influxdb, None).status_code == 401
            assert ask(influxdb, reader, "DROP MEASUREMENT start1").status_code == 403
            assert ask(influxdb, ("admin", shown["INFLUXDB_ADMIN_PASSWORD"]), "SHOW USERS").status_code == 200
            with stack.serving("board", 6226, "--port", str(stack.ports[6226])) as board:
                assert requests.get(board).status_code == 401
                login, deadline = ("anyone", shown["BENCHLOG_BOARD_PASSWORD"]), time.monotonic() + 60
                while f"start{start}" not in (answer := requests.get(f"{board}/api/overview?a=", auth=login)).text:
                    assert answer.ok and time.monotonic() < deadline, answer.text
                    time.sleep(0.2)
    assert starts[0] == starts[1] and stack.log.read_text().count("Setting up InfluxDB") == 1
    secrets = {path.read_text().split(":")[-1] for path in stack.root.glob("secrets/*/*")}
    assert len(secrets) == 6 and min(map(len, secrets)) >= 48
    assert not any(secret in said + stack.log.read_text() for secret in secrets)


def test_a_volume_with_the_published_passwords_keeps_its_data_and_refuses_them(stack):
    stack.run("secrets")
    for name, password in PUBLISHED_USERS.items():
        stack.project.write(f"secrets/influxdb/{name}", password)
    with stack.serving("influxdb", 8086) as influxdb:
        assert requests.post(f"{influxdb}/write?db=benchmarks", "old value=1", auth=("ci", "change-me-ci")).ok
    # As the release before left it: users in the data's volume, and nothing else of ours.
    for path in [*stack.root.glob("secrets/*/*"), *stack.root.glob("var/lib/influxdb/benchlog-*")]:
        path.unlink()

    stack.env_file.write_text(PUBLISHED)
    assert stack.run("secrets").stdout.count("is a published password") == 6
    assert not any("change-me" in path.read_text() for path in stack.root.glob("secrets/*/*"))
    with stack.serving("influxdb", 8086) as influxdb:
        assert [ask(influxdb, login).status_code for login in PUBLISHED_USERS.items()] == [401] * 3
        assert '"old"' in ask(influxdb, tuple(stack.shown()["INFLUXDB_TOKEN"].split(":"))).text


def test_a_password_and_a_database_that_env_names_are_used(stack, project):
    stack.run("secrets")
    stack.env_file.write_text("INFLUXDB_CI_PASSWORD=it's\\ 100% mine&\nINFLUXDB_DATABASE=my-team\n")
    stack.run("secrets")
    with stack.serving("influxdb", 8086) as influxdb:
        env = {"INFLUXDB_HOST": influxdb, "INFLUXDB_DATABASE": "my-team", "INFLUXDB_TOKEN": "ci:it's\\ 100% mine&"}
        assert project.python("log_event_instant('n', 1)", **env).stderr == ""


@pytest.mark.parametrize(("service", "token"), [("grafana", "grafana:"), ("grafana-v3", "apiv3_")])
def test_grafana_gets_its_secrets_and_a_stored_password_is_replaced_once(stack, service, token):
    started = 'touch var/lib/grafana/grafana.db; echo "$GF_SECURITY_ADMIN_PASSWORD $INFLUXDB_TOKEN"'
    program(stack, "run.sh", f"#!/bin/sh\n{started}")
    program(stack, "bin/grafana", "#!/bin/sh\ncat >> resets")
    stack.run("secrets")
    password = stack.shown()["GRAFANA_ADMIN_PASSWORD"]
    for _ in range(2):
        assert stack.run(service).stdout.startswith(f"{password} {token}")
    assert not (stack.root / "resets").exists()
    (stack.root / "var/lib/grafana/benchlog-password.sha256").unlink()  # As the release before left it.
    for _ in range(2):
        stack.run(service)
    assert (stack.root / "resets").read_text() == f"{password}\n"


@pytest.mark.parametrize("earlier", [None, "apiv3_mine", "apiv3_change-me"])
def test_influxdb_3_keeps_any_token_but_the_published_one(stack, earlier):
    program(stack, "bin/influxdb3", f"#!{sys.executable}\n{INFLUXDB3}")
    stack.env_file.write_text(f"COMPOSE_PROFILES=v3\nINFLUXDB3_TOKEN={earlier or ''}\n")
    stored = stack.root / "var/lib/influxdb3/benchlog/token"
    if earlier:
        stack.project.write(stored, earlier)
    for _ in range(2):
        stack.run("secrets")
        with stack.serving("influxdb-v3", 8086):
            stack.run("influxdb-v3-database")
        assert stored.read_text() == stack.shown()["INFLUXDB_TOKEN"] != "apiv3_change-me"
    assert (stored.read_text() == earlier) == (earlier == "apiv3_mine")
    assert (stack.root / "databases").read_text() == "benchmarks\n"
