"""A board that a team leaves running, which shares only InfluxDB with its runners."""

import base64
import http.client
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from benchlog.api.store_watcher import Watcher
from benchlog.board import assets
from benchlog.board import server as board
from benchlog.workspace import Workspace
from tests.influx.test_live import live
from tests.support.board import Tab, ask, drawn, eventually, listed_runs, order, plotted, serving
from tests.support.commits import lines
from tests.support.faults import answering
from tests.support.project import Project

pytestmark = pytest.mark.xdist_group("board team")
PASSWORD = "sésame: open"


def test_two_runners_show_on_an_open_page_through_their_ends_an_outage_and_a_new_config(
    project, influx, faulty, browser, tmp_path
):
    runners = [Project(tmp_path / name) for name in "ab"]
    for runner, rate in zip(runners, ("0.1", "0.01"), strict=True):
        runner.env |= influx.env | {"LR": rate}
    with (
        serving(project, GRAFANA_URL="http://grafana.example/", BENCHLOG_BOARD_PASSWORD="pw") as server,
        Tab(browser, server.url, http_credentials={"username": "me", "password": "pw"}) as tab,
        live(runners[0]) as first,
        live(runners[1]) as second,
    ):
        page = tab.go("runs")
        panel = page.locator(".panel", has=page.get_by_role("heading", name="Training"))
        order(first, "log_graph('Training', {'loss': 3})")
        drawn(panel, 1)
        order(second, "log_graph('Training', {'loss': 5})")
        expect(drawn(panel, 2).locator(".legend li")).to_have_text(["● LR=0.1: loss", "■ LR=0.01: loss"])
        expect(page.locator("tbody .badge")).to_have_text(["● running"] * 2)
        expect(page.locator("#freshness")).to_contain_text("Up to date as of")

        faulty.query_fault = answering(403)
        expect(page.locator("#stale")).to_contain_text("may be out of date. InfluxDB at")
        order(first, "log_graph('Training', {'loss': 2})")
        order(second, "log_graph('Training', {'loss': 4})")
        faulty.query_fault = None
        drawn(panel, 4)
        expect(page.locator("#stale")).to_be_hidden()

        order(first, "log_graph('Training', {'loss': 1})")
        first.kill()
        second.stdin.close()
        project.write("benchlog.yaml", "benchmarks: {bench: {title: Digits}}")
        expect(page.locator("tbody .badge")).to_have_text(["✓ ok", "■ interrupted"])
        assert [plotted(drawn(panel, 5), trace)[1] for trace in (0, 2)] == [[3, 2, 1], [5, 4]]
        page.get_by_role("link", name="Digits").first.click()
        link = urlsplit(page.get_by_role("link", name="Open in Grafana").get_attribute("href"))
        assert (link.netloc, link.path) == ("grafana.example", "/d/benchlog-curves")
        assert parse_qs(link.query)["var-id"] == [page.locator("code.id").text_content()]


def test_a_run_that_is_ticked_during_an_outage_gets_its_curves_after_it(project, influx, faulty, browser, tmp_path):
    runner, curve = Project(tmp_path / "runner"), {"title": "Training", "series": "loss", "steps": [0], "values": [3]}
    runner.load(lines([1.0], id="ticked", curves=[curve]))
    runner.benchlog("push", **influx.env)
    with serving(project) as server, Tab(browser, server.url) as tab:
        page = tab.go("runs", show="")
        box = page.locator("tbody input")
        box.wait_for()
        faulty.query_fault = answering(403)
        expect(page.locator("#stale")).to_be_visible()
        box.check()
        expect(page.locator(".showing")).to_contain_text("have not come from InfluxDB")
        faulty.query_fault = None
        drawn(page.locator(".panel", has=page.get_by_role("heading", name="Training")), 1)
        expect(page.locator(".showing")).not_to_contain_text("have not come")


def test_it_catches_up_with_old_runs_that_came_while_it_was_off_unless_told_not_to_pull(project, influx, tmp_path):
    desk = Project(tmp_path / "desk")
    for count, own in enumerate((lines([1.0], first=9), lines([1.0])), 1):
        project.load(own)
        project.benchlog("push", **influx.env)
        with serving(desk, **influx.env) as server:
            eventually(lambda server=server: not ask(server, "stamp")["freshness"]["is_catching_up"])
            assert len(listed_runs(server)) == count and ask(server, "overview", "main")["lacks_commit"]
    with serving(Project(tmp_path / "other"), "--no-pull", **influx.env) as server:
        assert ask(server, "stamp")["freshness"] is None and listed_runs(server) == []


def test_with_a_password_no_route_answers_without_it(project):
    project.store.mkdir()
    rules = board.application(Watcher(Workspace.at(project.folder), pulls=False), bool).url_map.iter_rules()
    names = {
        "<path:name>": [*assets.files(), "board/site.js", "absent"],
        "<name>": [view.__name__ for view in board._STORED + board._LIVE],
    }
    paths = [
        path
        for rule in rules
        for path in next(
            ([rule.rule.replace(part, name) for name in own] for part, own in names.items() if part in rule.rule),
            [rule.rule],
        )
    ]
    assert {"/", "/api/stamp", "/api/zoomed", "/board/plotly.js"} < set(paths) and not any(
        "<" in path for path in paths
    )

    def answer(path, login, method="GET"):
        connection = http.client.HTTPConnection("127.0.0.1", urlsplit(server.url).port)
        connection.request(method, path, headers={"Authorization": login} if login else {})
        return connection.getresponse()

    def basic(text):
        return f"Basic {base64.b64encode(text.encode()).decode()}"

    with serving(project, BENCHLOG_BOARD_PASSWORD=PASSWORD) as server:
        wrong = ["", basic("me:"), basic(f"{PASSWORD}:x"), basic(f"me:{PASSWORD}x"), "Basic ???", "Bearer x"]
        refused = [answer(path, login) for path in paths for login in wrong]
        refused += [answer(path, "", method) for path in paths for method in ("HEAD", "OPTIONS", "POST")]
        assert {(each.status, each.headers["WWW-Authenticate"][:5]) for each in refused} == {(401, "Basic")}
        taken = [answer(path, basic(f"anyone:{PASSWORD}")) for path in ("/", "/api/stamp", "/api/running")]
        assert {(each.status, each.headers["Server"]) for each in taken} == {(200, "waitress")}
