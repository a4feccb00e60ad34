"""Runs the start-up scripts of the Compose stack's services outside containers."""

import json
import re
import socket
import subprocess
import time
from contextlib import contextmanager

from tests.support.influxd import free_port
from tests.support.project import REPOSITORY

_CONTAINER_PATH = re.compile(r"(?<![\w.])(/secrets/|/var/lib/|/tmp/|/run\.sh)")


def compose(*arguments, env_file="/dev/null"):
    command = ["docker-compose", "--env-file", env_file, *arguments, "config", "--format", "json"]
    return subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)


class Stack:
    """Each service as Compose resolves it, with its volumes under `root` and free ports of loopback for its own."""

    def __init__(self, project):
        self.project, self.root = project, project.folder
        self.env_file = project.write(".env", "")
        self.ports = {port: free_port() for port in (6226, 8086, 8087)}
        self.log = project.write("log", "")
        (self.root / "tmp").mkdir()
        self._extra = {
            "PATH": f"{self.root}/bin:{project.env['PATH']}",
            "INFLUXDB_META_DIR": f"{self.root}/var/lib/influxdb/meta",
            "INFLUXDB_DATA_DIR": f"{self.root}/var/lib/influxdb/data",
            "INFLUXDB_DATA_WAL_DIR": f"{self.root}/var/lib/influxdb/wal",
            "INFLUXDB_BIND_ADDRESS": f"127.0.0.1:{free_port()}",
            "INFLUXDB_HTTP_BIND_ADDRESS": f"127.0.0.1:{self.ports[8086]}",
            "INFLUXDB_CONFIG_PATH": "/dev/null",
        }

    def run(self, name, *arguments, status=0):
        command, env = self._service(name, arguments)
        return self.project.execute(command, status, **env)

    def shown(self):
        lines = self.run("secrets", "show").stdout.splitlines()
        return dict(line.split("=", 1) for line in lines if not line.startswith("#"))

    @contextmanager
    def serving(self, name, port, *arguments):
        command, env = self._service(name, arguments)
        with self.log.open("a") as log:
            process = subprocess.Popen(command, cwd=self.root, env=self.project.env | env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 120
            while not _is_open(self.ports[port]):
                assert process.poll() is None and time.monotonic() < deadline, self.log.read_text()
                time.sleep(0.05)
            yield f"http://127.0.0.1:{self.ports[port]}"
        finally:
            process.terminate()
            process.wait()

    def _service(self, name, arguments):
        service = json.loads(compose("--profile", "*", env_file=self.env_file).stdout)["services"][name]
        mounts = [each["target"] for each in service["volumes"] if each["type"] == "volume"]
        for target in mounts:
            (self.root / target.lstrip("/")).mkdir(parents=True, exist_ok=True)
        words = [*service["entrypoint"], *(service.get("command") or ()), *arguments]
        for secrets in re.findall(r"/secrets/[\w-]+", " ".join([*words, *service["environment"].values()])):
            assert secrets in mounts, f"{name} reads a volume that it does not mount"
        env = {key: self._local(value) for key, value in service["environment"].items()}
        return [self._local(word) for word in words], self._extra | env

    def _local(self, text):
        text = _CONTAINER_PATH.sub(lambda match: f"{self.root}{match[0]}", text.replace("$$", "$"))
        text = re.sub(r"(?:influxdb|localhost|127.0.0.1|0.0.0.0):(808[67])", self._address, text)
        return text.replace("0.0.0.0", "127.0.0.1")

    def _address(self, match):
        return f"127.0.0.1:{self.ports[int(match[1])]}"


def _is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
