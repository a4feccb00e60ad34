"""Only a server that may run the repository's code is a reason to doubt a pair."""

import json
import socket
import subprocess
import sys
import venv
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import psutil
import pytest

from benchlog.sides import outside_servers

LISTEN = """
import socket, sys
server = socket.create_server(sys.argv[1], family=socket.AF_UNIX) if sys.argv[1:] else socket.create_server(("", 0))
print(server.getsockname() if sys.argv[1:] else server.getsockname()[1], flush=True)
sys.stdin.read()
"""


@contextmanager
def listening(command, folder, **env):
    with subprocess.Popen(
        command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as own:
        yield own.stdout.readline().strip()


@pytest.mark.parametrize("way", ["folder", "script", "variable", "editable", "installed", "none"])
def test_an_interpreter_counts_if_anything_leads_it_to_the_tree(tmp_path, way):
    (root := tmp_path / "a repo").mkdir()
    venv.create(tmp_path / "env", symlinks=True)
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    (script := (root if way == "script" else tmp_path) / "server.py").write_text(LISTEN)
    if way == "editable":
        (packages / "repo.pth").write_text(f"{root}/src\n")
    if way == "installed":
        (packages / "repo-1.dist-info").mkdir()
        (packages / "repo-1.dist-info/direct_url.json").write_text(json.dumps({"url": root.as_uri()}))
    env = {"PYTHONPATH": str(root)} if way == "variable" else {}
    with listening([tmp_path / "env/bin/python", script], root if way == "folder" else tmp_path, **env) as port:
        for host in ("127.0.0.1", "::ffff:127.0.0.1"):
            assert bool(outside_servers.problem([f"{host} {port}"], root, False)) == (way != "none")
        assert not outside_servers.problem([f"192.0.2.1 {port}"], root, False)
    assert not outside_servers.problem([f"127.0.0.1 {port}"], root, False)


def test_a_unix_socket_counts_too(tmp_path):
    with listening([sys.executable, "-c", LISTEN, "api.sock"], tmp_path):
        assert "api.sock (process" in outside_servers.problem([str(tmp_path / "api.sock")], tmp_path, False)


def test_a_database_in_the_tree_counts_only_if_its_sources_may_differ(influx_server):
    port = urlsplit(influx_server.url).port
    (pid,) = {each.pid for each in psutil.net_connections() if each.laddr.port == port and each.status == "LISTEN"}
    root = Path(psutil.Process(pid).exe()).parent
    assert not outside_servers.problem([f"127.0.0.1 {port}"], root, has_compiled_changes=False)
    assert outside_servers.problem([f"127.0.0.1 {port}"], root, has_compiled_changes=True)


def test_a_port_whose_owner_is_hidden_counts_unless_it_is_a_databases(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        # A socket that is only in transit belongs to no process, as another user's seems to.
        sender, receiver = socket.socketpair()
        socket.send_fds(sender, [b"."], [server.fileno()])
    with sender, receiver:
        assert "no telling whose code" in outside_servers.problem([f"127.0.0.1 {port}"], tmp_path, False)
        monkeypatch.setattr(outside_servers, "_DATABASE_PORTS", {port})
        assert not outside_servers.problem([f"127.0.0.1 {port}"], tmp_path, False)
