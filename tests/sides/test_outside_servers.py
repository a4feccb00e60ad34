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
from benchlog.sides.outside_servers import Code
from tests.support.project import REPOSITORY

LISTEN = """
import socket, sys
server = socket.create_server(sys.argv[1], family=socket.AF_UNIX) if sys.argv[1:] else socket.create_server(("", 0))
print(server.getsockname() if sys.argv[1:] else server.getsockname()[1], flush=True)
sys.stdin.read()
"""


def problem(called, root, has_compiled_changes):
    return outside_servers.problem(outside_servers.find(called, root, has_compiled_changes))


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
            assert bool(problem([f"{host} {port}"], root, False)) == (way != "none")
        assert not problem([f"192.0.2.1 {port}"], root, False)
    assert not problem([f"127.0.0.1 {port}"], root, False)


def test_a_unix_socket_counts_too(tmp_path):
    with listening([sys.executable, "-c", LISTEN, "api.sock"], tmp_path):
        assert "api.sock (process" in problem([str(tmp_path / "api.sock")], tmp_path, False)


def test_a_database_in_the_tree_counts_only_if_its_sources_may_differ(influx_server):
    port = urlsplit(influx_server.url).port
    (pid,) = {each.pid for each in psutil.net_connections() if each.laddr.port == port and each.status == "LISTEN"}
    root = Path(psutil.Process(pid).exe()).parent
    assert not problem([f"127.0.0.1 {port}"], root, has_compiled_changes=False)
    assert problem([f"127.0.0.1 {port}"], root, has_compiled_changes=True)


def test_a_port_whose_owner_is_hidden_counts_unless_it_is_a_databases(tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        # A socket that is only in transit belongs to no process, as another user's seems to.
        sender, receiver = socket.socketpair()
        socket.send_fds(sender, [b"."], [server.fileno()])
    with sender, receiver:
        assert "no telling whose code" in problem([f"127.0.0.1 {port}"], tmp_path, False)
        monkeypatch.setattr(outside_servers, "_DATABASE_PORTS", {port})
        assert not problem([f"127.0.0.1 {port}"], tmp_path, False)


def test_another_host_is_judged_by_its_address(tmp_path, monkeypatch):
    """Nothing connects to these addresses."""
    monkeypatch.setattr(outside_servers, "getproxies", lambda: {"https": "http://proxy.invalid:3128/"})
    called = ["192.0.2.1 8000", "192.0.2.1 5432", "192.0.2.1 53", "192.0.2.1 3128", "192.31.196.1 443"]
    assert outside_servers.find(called, tmp_path, False) == {
        "192.0.2.1 port 8000": Code.ANYONES,
        "192.0.2.1 port 3128": Code.LIKELY_OTHERS,
        "192.31.196.1 port 443": Code.LIKELY_OTHERS,
    }
    assert outside_servers.suspect({"hub": Code.LIKELY_OTHERS, "private": Code.ANYONES}, has_server=False) == "private"


def test_a_program_that_may_pass_calls_on_to_a_server_of_the_tree_is_a_suspect(tmp_path):
    (root := tmp_path / "repo").mkdir()
    with listening([sys.executable, "-c", LISTEN], tmp_path) as port:
        assert outside_servers.find([f"127.0.0.1 {port}"], root, False) == {f"port {port}": Code.LIKELY_OTHERS}
        with listening([sys.executable, "-c", LISTEN], root):
            assert outside_servers.find([f"127.0.0.1 {port}"], root, False) == {f"port {port}": Code.ANYONES}


CLIENT = """
import os, socket, benchlog, library
socket.create_connection(("127.0.0.1", int(os.environ["PORT"]))).close()
benchlog.log_event_instant("latency", library.train(), unit="s")
"""
LIBRARY = "def train():\n    return 0.005 + 0 * {}\ndef answer():\n    return {}\n"
SERVER = {"server.py": "import http.server, library; SETTINGS = 'workers.yaml'", "workers.yaml": "count: 8"}


@pytest.mark.parametrize(
    ("files", "changes", "unrun", "lacks"),
    [
        (SERVER, {"server.py": "import http.server, time"}, "server.py", "seccomp"),
        (SERVER, {"library.py": LIBRARY.format(1, 2)}, "library.py", ""),
        (SERVER, {"library.py": "import time\n" + LIBRARY.format(2, 2)}, "library.py", ""),
        (SERVER, {"workers.yaml": "count: 1"}, "workers.yaml", ""),
        (SERVER, {"library.py": LIBRARY.format(2, 1), "tests/test_it.py": "A = 1", "mkdocs.yml": "a: 1"}, "", ""),
        ({"tests/test_it.py": "import http.server"}, {"plots.py": "A = 1"}, "", ""),
    ],
    ids=["its file", "its function", "its function beside one that ran", "its settings", "code that ran", "no server"],
)
def test_a_change_that_only_an_outside_server_may_run_is_not_cleared(project, tmp_path, files, changes, unrun, lacks):
    """Nothing ties this server to the repository. It could be a proxy, a deployed copy or a model hub."""
    project.git("init", "-b", "main")
    for commit in (files | {"client.py": CLIENT, "library.py": LIBRARY.format(1, 1)}, changes):
        for name, text in commit.items():
            project.write(name, text)
        project.git("add", ".")
        project.commit()
    with listening([sys.executable, "-c", LISTEN], tmp_path) as port:
        project.execute([sys.executable, "client.py"], PORT=port)
        project.env["PORT"], status = port, 2 if unrun else 0
        if lacks:
            without = [sys.executable, REPOSITORY / "tests/support/without.py", lacks]
            printed = json.loads(project.execute([*without, "benchlog", "check", "--json"], status).stdout)
        else:
            printed = project.json("check", status=status)
    (result,) = printed["results"]
    assert result["unproven"] == bool(unrun)
    note = f"the change to {unrun} ran on neither side, and may run in the server that both call at port {port}"
    assert (note in str(result)) == bool(unrun)
