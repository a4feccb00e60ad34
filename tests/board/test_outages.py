"""A served page outlasts its server's faults, and updates of the store."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.board import Tab, drawn, serving
from tests.support.commits import line, lines, noisy

pytestmark = pytest.mark.xdist_group("board live")


def test_a_page_that_was_opened_while_the_server_was_down_or_failing_recovers(project, browser):
    project.load(lines(noisy(6)))
    with serving(project) as server, Tab(browser, server.url) as tab:
        page = tab.go("compare")
        server.kill()
        server.wait()
        page.get_by_role("link", name="Runs").click()
        expect(page.locator("#offline")).to_be_visible()
        with serving(project, "--port", str(urlsplit(server.url).port)):
            expect(page.locator(".runs h2")).to_have_text("Runs 1 to 6 of 6")
            expect(page.locator("#offline")).to_be_hidden()
            page.route("**/api/scores*", lambda route: route.fulfill(status=500))
            page.get_by_role("link", name="Scores").click()
            expect(page.locator(".empty h2")).to_have_text("The server failed with status 500.")
            page.unroute("**/api/scores*")
            drawn(page.locator(".panel:has(figure)"), 6)
            page.close()
        tab.faults[:] = [fault for fault in tab.faults if "Failed to load resource" not in fault]


def test_an_update_keeps_sorting_open_sections_focus_and_typed_text(project, browser):
    project.load([*lines([*noisy(8), 1.5], benchmark="a"), *lines([*noisy(8), 2], benchmark="b")])
    with serving(project) as server, Tab(browser, server.url) as tab:
        page = tab.go("compare", before="c0007", after="c0008")
        page.get_by_role("button", name="Benchmark").click()
        page.locator("#after").fill("half")
        page.locator("#after").press("ArrowLeft")
        project.load([line(n, 1 + n, benchmark="c") for n in (7, 8)])
        expect(page.locator("tbody .name")).to_have_text(["a", "b", "c"])
        page.keyboard.type("!")
        expect(page.locator("#after")).to_have_value("hal!f")

        summary = tab.go().locator('.verdicts li[data-key="a"] summary')
        summary.press("Enter")
        project.load([line(8, 1, benchmark="d")])
        expect(page.locator(".card")).to_have_count(4)
        expect(summary).to_be_focused()
        expect(page.locator(".verdicts details[open]")).to_contain_text("→ 1.5 s")


def test_a_page_says_that_it_is_out_of_date_whatever_keeps_its_data_away(project, browser):
    project.load(lines(noisy(6)))
    fresh = {"stamp": "", "grafana": "", "freshness": {"seconds": 0, "is_catching_up": False, "problem": ""}}
    with serving(project) as server, Tab(browser, server.url) as tab:
        tab.page.route("**/api/stamp*", lambda route: route.fulfill(json=fresh))
        page = tab.go("runs")
        for address, answer, words in (
            ("**/api/**", {"status": 502}, "failed with status 502"),
            ("**/api/**", {"status": 401}, "asks for another password"),
            ("**/api/**", {"body": "<h1>Sign in</h1>"}, "could not be read"),
            ("**/api/search*", {"status": 500}, "failed with status 500"),
        ):
            expect(page.locator("#freshness")).to_have_text("Up to date as of 0 s ago")
            expect(page.locator("#offline")).to_be_hidden()
            page.route(address, lambda route, _, answer=answer: route.fulfill(**answer))
            expect(page.locator("#offline")).to_contain_text(words)
            expect(page.locator("#freshness")).to_be_empty()
            expect(page.locator(".runs h2")).to_have_text("Runs 1 to 6 of 6")
            page.unroute(address)
        page.close()
        tab.faults[:] = [fault for fault in tab.faults if "Failed to load resource" not in fault]


def test_a_chart_says_that_it_is_loading(project, browser):
    project.load(lines(noisy(6)))
    with serving(project) as server, Tab(browser, server.url) as tab:
        tab.page.route("**/api/card*", lambda route: None)
        card = tab.go().locator(".card")
        words = "plot => getComputedStyle(plot, '::before').content"
        assert card.locator(".plot").evaluate(words) == '"Loading…"'
        tab.page.unroute("**/api/card*")
        drawn(card)
        expect(card.locator("figure")).not_to_have_attribute("aria-busy", "true")
        assert card.locator(".plot").evaluate(words) == "none"
