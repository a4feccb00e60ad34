"""A real influxd on loopback."""

import base64
import json
import os
import shutil
import socket
import subprocess
import time
import urllib.parse
import urllib.request
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

USER, PASSWORD = "ci", "s3cret-pa55"

_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
_INFLUXD = """
reporting-enabled = false
bind-address = "127.0.0.1:{rpc}"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
query-log-enabled = false
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{http}"
auth-enabled = {auth}
log-enabled = false
max-body-size = 0
max-row-limit = {max_rows}
"""


@dataclass(frozen=True)
class Database:
    url: str
    name: str
    has_auth: bool = False

    @property
    def env(self) -> dict[str, str]:
        return {"INFLUXDB_HOST": self.url, "INFLUXDB_DATABASE": self.name}

    def fresh(self) -> "Database":
        database = replace(self, name=f"db{uuid.uuid4().hex}")
        database.query(f"CREATE DATABASE {database.name}")
        return database

    def series(self, influxql: str) -> list[dict[str, Any]]:
        body = urllib.parse.urlencode({"db": self.name, "epoch": "ns", "q": influxql}).encode()
        result = json.loads(self._post("/query", body))["results"][0]
        assert "error" not in result, result
        return list(result.get("series", []))

    def query(self, influxql: str) -> list[dict[str, Any]]:
        return [
            dict(zip(series["columns"], values, strict=True)) | series.get("tags", {}) | {"_name": series.get("name")}
            for series in self.series(influxql)
            for values in series.get("values", [])
        ]

    def write(self, lines: str) -> None:
        self._post(f"/write?db={self.name}", lines.encode())

    def values(self, measurement: str, field: str) -> list[float]:
        return [row[field] for row in self.query(f'SELECT "{field}" FROM "{measurement}"')]

    def summaries(self) -> list[dict[str, Any]]:
        return self.query("SELECT * FROM benchlog_summary")

    def _post(self, path: str, body: bytes) -> bytes:
        login = base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {login}"} if self.has_auth else {}
        with _OPENER.open(urllib.request.Request(self.url + path, body, headers), timeout=300) as response:
            return bytes(response.read())


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def running(folder: Path, *, auth: bool = False, max_rows: int = 0) -> Iterator[Database]:
    """Call `fresh` on the result for an empty database."""
    ports = {"http": free_port(), "rpc": free_port()}
    settings = _INFLUXD.format(folder=folder, auth=str(auth).lower(), max_rows=max_rows, **ports)
    (folder / "influxd.conf").write_text(settings)
    server = Database(f"http://127.0.0.1:{ports['http']}", "", auth)
    with ExitStack() as stack:
        log = stack.enter_context((folder / "servers.log").open("w"))
        command = [_program("influxd"), "run", "-config", f"{folder}/influxd.conf"]
        process = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
        stack.callback(process.kill)
        first = f"CREATE USER {USER} WITH PASSWORD '{PASSWORD}' WITH ALL PRIVILEGES" if auth else "SHOW DATABASES"
        for _ in range(600):
            try:
                server.query(first)
                break
            except OSError:
                time.sleep(0.05)
        else:
            raise RuntimeError(f"influxd did not start: {(folder / 'servers.log').read_text()}")
        yield server


def _program(name: str) -> str:
    path = os.pathsep.join([os.environ["PATH"], str(Path(__file__).parents[2] / ".tools/bin")])
    if (found := shutil.which(name, path=path)) is None:
        raise RuntimeError(f'{name} is missing; "make servers" unpacks it')
    return found
