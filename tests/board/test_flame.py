"""The flame graphs, in real Chromium."""

from playwright.sync_api import expect

from benchlog.model.plain import plain
from tests.support.board import Tab, serving
from tests.support.commits import line, noisy
from tests.support.profiles import STEADY, profile


def test_a_regression_leads_to_the_flame_graph_of_its_difference(project, browser):
    calls = STEADY | {"block>load": (1, 0.001), "load>parse": (100, 0.01), "block>save": (1, 0.02)}
    before, after = profile(calls), profile(calls | {"load>parse": (400, 0.04), "block>save": (1, 0.01)})
    history = noisy(10, before.total, 0.002)
    project.load(line(n, value, id=f"r{n}", profiles=[plain(before)]) for n, value in enumerate(history))
    project.load([line(10, after.total, id="r10", profiles=[plain(after)])])
    with serving(project) as server, Tab(browser, server.url) as tab:
        page = tab.go()
        expect(page.locator("li p code").first).to_have_text("parse")
        page.get_by_role("link", name="compare", exact=True).click()
        expect(page.locator(".why li").first).to_contain_text("300 more calls")
        expect(page.locator(".flame .grew")).to_have_text(["block", "load", "parse"])
        expect(page.locator(".flame .shrank")).to_have_text(["save"])
        parse = page.locator(".flame button", has_text="parse")
        whole = page.locator(".flame").bounding_box()["width"]
        assert abs(parse.bounding_box()["width"] / whole - 0.04 / after.total) < 0.01
        parse.click()
        expect(page.locator(".flame button")).to_have_text(["block", "load", "parse"])
        expect(page.locator(".readout")).to_contain_text("+300.0%")

        page = tab.go("run", id="r10")
        expect(page.locator(".flame button")).to_have_count(14)
