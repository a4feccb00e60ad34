"""What the server and the site refuse, and what they leave alone."""

import http.client
from urllib.parse import urlsplit

import pytest

from benchlog.board import server as board
from tests.support.board import serving
from tests.support.commits import lines
from tests.support.project import one_line


def status(server, path, method="GET", host=None):
    connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port)
    connection.request(method, path, headers={"Host": host} if host is not None else {})
    return connection.getresponse().status


def test_it_only_reads_and_serves_nothing_but_its_own(project):
    project.load(lines([1, 2]))
    project.write("secret.txt", "secret")
    before = (project.store / "store.sqlite").read_bytes()
    with serving(project, "--allow-host", "Board.example") as server:
        assert server.url.startswith("http://127.0.0.1:")
        assert [status(server, path) for path in ("/", "/board/plotly.js", "/api/overview?a=main")] == [200] * 3
        strays = (
            "/secret.txt",
            "/.benchlog/store.sqlite",
            "/board/../../secret.txt",
            "/%2e%2e/server.py",
            "/api/_find",
        )
        assert {status(server, path) for path in strays} == {404}
        assert status(server, "/api/overview") == 400
        assert {status(server, "/api/board", method) for method in ("POST", "PUT", "DELETE", "PATCH")} == {405}
        assert {status(server, "/", host=host) for host in ("localhost:1", "[::1]:2", "board.example")} == {200}
        foreign = ("evil.example", "localhost.evil.example", "evil.example@localhost", "192.0.2.1", "")
        assert {status(server, path, host=host) for host in foreign for path in ("/", "/api/board")} <= {400, 403}
        port = urlsplit(server.url).port
        assert "give another --port" in one_line(project.benchlog("serve", "--port", port, status=2).stderr)
        server.kill()
        assert server.stderr.read() == ""
    assert (project.store / "store.sqlite").read_bytes() == before


def test_beyond_loopback_it_needs_a_password(project):
    """In a network namespace of its own, so that nothing is really exposed."""
    command = ["unshare", "-rn", "benchlog", "serve", "--host", "0.0.0.0"]
    assert "set BENCHLOG_BOARD_PASSWORD" in one_line(project.execute(command, status=2).stderr)
    with project.start(command, BENCHLOG_BOARD_PASSWORD="made-up") as server:
        try:
            assert ":6226/" in server.stdout.readline()
        finally:
            server.kill()


@pytest.mark.parametrize(("host", "is_own"), [("192.0.2.1", True), ("localhost", True), ("evil.example", False)])
def test_beyond_loopback_an_address_is_its_own_and_a_name_is_not(host, is_own):
    assert board.own_hosts("0.0.0.0", [])(host) is is_own


def test_a_site_replaces_its_own_files_and_no_others(project):
    project.load(lines([1.0] * 50, knobs={"BEAM": "2"}))
    project.write("public/CNAME", "bench.example")
    project.benchlog("site", "public")
    assert len(list(project.folder.glob("public/board/data/run-*"))) == 3
    project.benchlog("prune", "--keep", "1")
    project.benchlog("site", "public")
    assert [path.name for path in project.folder.glob("public/board/data/run-*")] == ["run-0.js"]
    assert (project.folder / "public/CNAME").exists()
    theirs = project.write("docs/index.html", "<h1>Manual</h1>")
    assert "would be lost" in one_line(project.benchlog("site", "docs", status=2).stderr)
    assert theirs.read_text() == "<h1>Manual</h1>"


def test_a_second_publish_rewrites_only_what_changed(project):
    project.load(line for name in "abcd" for line in lines([1.0] * 300, benchmark=name))

    def publish():
        project.benchlog("site", "public")
        return {path.name: path.stat().st_mtime_ns for path in project.folder.glob("public/**/*.*")}

    first, second = publish(), publish()
    assert {name for name in first if first[name] != second[name]} == {"site.js"}
    project.load(lines([1.0], first=299, benchmark="a", id="again", time=2e9))
    changed = {name for name, time in publish().items() if time != second.get(name)}
    assert [sum(name.startswith(view) for name in changed) for view in ("sheet", "benchmark")] == [1, 1]
