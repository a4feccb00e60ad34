"""Finding what regressed, and why, in a store of many benchmarks and machines: served, and as a site."""

import re

import pytest
from playwright.sync_api import expect

from tests.support import fleet
from tests.support.board import Tab, drawn, serving
from tests.support.fleet import LAST, commit, run_id
from tests.support.project import Project

pytestmark = pytest.mark.xdist_group("board triage")
PHONE = {"width": 360, "height": 740}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("fleet"))
    project.write("benchlog.yaml", fleet.CONFIG)
    project.load(fleet.lines())
    project.benchlog("site", "site", "--runs", "50", BENCHLOG_PUSH_SOURCE="1")
    project.entries = project.json("changes", "--by-commit")
    return project


@pytest.fixture(scope="module", params=["served", "static"])
def root(request, filled):
    if request.param == "static":
        yield (filled.folder / "site/index.html").as_uri()
    else:
        with serving(filled) as server:
            yield server.url


@pytest.fixture
def tab(browser, root):
    with Tab(browser, root, viewport={"width": 1280, "height": 720}) as opened:
        opened.page.clock.set_fixed_time(fleet.NOW)
        yield opened


def entry(page, number):
    return page.locator(f'.entry[data-key="{commit(number)}"]')


def test_the_regressions_page_has_the_list_that_changes_prints(tab, filled):
    page = tab.go("regressions")
    shown = page.locator(".entry").evaluate_all("all => all.map(each => each.dataset.key)")
    assert sorted(shown) == sorted(each["commit"] for each in filled.entries)
    merged = entry(page, fleet.OPEN)
    expect(merged.locator("header")).to_contain_text(re.compile("● open8 days ago.* 3 series"))
    expect(merged.locator("tbody tr")).to_contain_text(
        [re.compile("worse.*merged.*27 commits before.*BEAM changed")] * 3
    )
    (listed,) = (each for each in filled.entries if each["commit"] == commit(fleet.OPEN))
    assert merged.locator("pre").all_text_contents() == [*listed["bisect"], listed["accept"]]
    merged.get_by_role("button", name="Copy: Accept").click()
    expect(merged.get_by_text(re.compile("Copied|Selected"))).to_be_visible()
    expect(entry(page, fleet.FIXED).locator("header")).to_contain_text(f"fixed by {commit(fleet.FIX)[:8]}")
    page.get_by_role("link", name="accepted 1").click()
    expect(page.locator(".entry h2")).to_have_text([commit(fleet.ACCEPTED)[:8]])


def test_the_first_screen_names_everything_that_needs_a_look(tab):
    page = tab.go()
    rows = page.locator(".verdicts > ul > li")
    expect(rows.locator(".name")).to_have_text(["memory", "rate", "sort", "GPT-2", "crash", "zip[N=2]"])
    expect(rows.nth(1)).to_contain_text(re.compile(r"▼ regressed.*tokens -5[34]\.\d% \w+, -5[34]\.\d% \w+"))
    expect(rows.nth(4)).to_contain_text("✕ failed")
    expect(page.locator(".silent")).to_have_text("? missing blue has not reported for this commit (31 series).")
    expect(page.locator(".earlier")).to_contain_text(re.compile("open regressions from earlier: .*merged"))
    expect(page.locator(".earlier")).to_be_in_viewport(ratio=1)
    expect(page.locator(".deadlines")).to_contain_text(re.compile("49 minutes leftSoon.*Tokyo · 2027-03-01"))
    card = page.locator(".card", has_text="memory")
    drawn(card)
    expect(card.locator(".figure")).to_contain_text("step_peak_memory")
    page.locator("#last").fill("300")
    expect(drawn(page.locator(".card", has_text="steps")).locator(".annotation-text")).to_have_count(7)


def test_a_link_opens_the_figures_that_it_stood_beside(tab):
    page = tab.go()
    row = page.locator(".verdicts li", has_text="GPT-2")
    changes = row.locator("strong").all_text_contents()
    row.get_by_text("compare").click()
    expect(page.locator(".summary h2")).to_have_text("2 worse")
    expect(page.locator(".summary tbody strong")).to_have_text(changes)
    page.locator(".summary").get_by_role("link", name="GPT-2").first.click()
    expect(page.locator(".verdicts li")).to_contain_text(re.compile("regressed.*BEAM changed from unset to 4"))

    page = tab.go("benchmark", name="steps")
    expect(drawn(page.locator("main > .panel:has(figure)")).locator(".annotation-text")).to_have_count(9)
    row = page.locator("tr", has_text="explain").first
    _, outcome, change = row.locator(".badge").first.text_content().split()
    row.get_by_text("explain").click()
    expect(page.locator(".summary h2")).to_have_text(f"1 {outcome}")
    expect(page.locator(".summary tbody strong")).to_have_text(change)
    expect(page.locator(".why h2")).to_have_text(re.compile("Why steps differs on CPU · (red|green|blue)"))


def test_two_commits_compare_by_number_or_hash_with_the_worst_first(tab):
    page = tab.go("compare")
    page.locator("#before").fill(str(1000 + fleet.OPEN - 1))
    page.locator("#after").fill(commit(fleet.OPEN)[:7].upper())
    page.get_by_role("button", name="Compare").click()
    expect(page.locator(".summary h2")).to_have_text("3 worse, 90 same")
    expect(page.locator(".summary tbody .badge")).to_have_text(["▲ worse"] * 3)
    expect(page.locator(".summary")).to_be_in_viewport()


def test_any_run_can_be_found(tab):
    page = tab.go("runs")
    expect(page.locator(".runs h2")).to_have_text("Runs 1 to 100 of 4,297")
    page.get_by_role("link", name="Older").first.click()
    expect(page.locator(".runs h2")).to_have_text("Runs 101 to 200 of 4,297")
    oldest = run_id("steps", "green", 0)
    for words, count in (
        ("gpt-2 GREEN", 36),
        ("failed", 1),
        (commit(3)[:6].upper(), 3),
        ("1000 green", 1),
        (oldest[:8], 1),
    ):
        page.locator("#search").fill(words)
        expect(page.locator(".runs h2")).to_have_text(f"Matches 1 to {count}")
    for short_id in (oldest[:8], run_id("steps", "red", 41)[:8].upper()):
        expect(tab.go("run", id=short_id).locator(".id")).to_have_text(re.compile(f"{short_id.lower()}.{{24}}"))
        expect(page.locator("tbody tr")).to_contain_text(re.compile(r"step_wall\d.* ms"))

    tab.go("benchmark", name="train").get_by_text("All its runs").click()
    page.locator("tbody input").last.check()
    expect(drawn(page.locator(".grid .panel")).locator(".legend")).to_have_text("● train, run drawn-1: loss")
    page.locator("#search").fill("nothing")
    expect(page.locator(".runs h2")).to_have_text('No run fits "nothing"')
    expect(page.locator(".showing")).to_have_text("Showing train, run drawn-1")


def test_scores_are_of_one_commit_or_say_that_they_are_not(tab):
    page = tab.go("scores")
    panel = page.locator(".panel", has_text=f"step_wall on red at {commit(LAST)[:8]}")
    expect(panel.locator(".speeds")).to_have_text("zip[N=4]4.00× 2.5 mszip[N=1]1.00× 10 ms")
    expect(panel.locator(".stale")).to_contain_text(f"At {commit(LAST - 3)[:8]} it was 2.00×: 50 ms against 100 ms")
    figure = drawn(page.locator(".panel:has(figure)", has_text="on green"))
    figure.locator(".plot").press("End")
    expect(figure.locator(".tooltip")).to_contain_text("counted as unchanged: crash, zip[N=2]")


@pytest.mark.parametrize("viewport", [PHONE, {"width": 1280, "height": 720}], ids=["phone", "desktop"])
def test_namesakes_can_each_be_inspected_and_a_line_and_its_kernel_stay_in_view(tab, viewport):
    tab.page.set_viewport_size(viewport)
    page = tab.go("run", id="inspected")
    page.get_by_text("Inspect forward (b.py:1)").click()
    for chosen in (
        page.locator("button.line", has_text="layer140("),
        page.get_by_role("button", name="E_12", exact=True),
    ):
        chosen.click()
        for lit in ("button.line.lit", "tr.lit td >> nth=0"):
            expect(page.locator(lit)).to_be_in_viewport(ratio=0.9)
    page.get_by_text("forward (a.py:1)").click()
    expect(page.locator("button.line")).to_have_count(2)


def test_on_a_phone_the_commit_and_the_ratio_are_on_the_screen(tab):
    tab.page.set_viewport_size(PHONE)
    sides = {"before": commit(LAST - 2), "after": commit(LAST)}
    for view, settings, cell in (
        ("benchmark", {"name": "merged"}, "code"),
        ("compare", sides, "[data-title=Ratio]"),
        ("regressions", {}, "a"),
    ):
        page = tab.go(view, **settings)
        edges = page.locator(f"table {cell}").evaluate_all("all => all.map(each => each.getBoundingClientRect().right)")
        assert 0 < max(edges) <= PHONE["width"] == page.evaluate("document.documentElement.scrollWidth")


def test_back_and_a_change_of_theme_leave_a_page_as_it_was(tab):
    page = tab.go("regressions")
    last = entry(page, fleet.FIXED)
    last.locator("summary").click()
    last.get_by_text("explain").first.scroll_into_view_if_needed()
    top = page.evaluate("scrollY")
    last.get_by_text("explain").first.click()
    page.locator("#before").fill("half a na")
    page.locator("#theme").click()
    expect(page.locator("#before")).to_have_value("half a na")
    page.go_back()
    expect(last.locator("pre").first).to_be_visible()
    assert page.evaluate("scrollY") == top > 0


def test_a_benchmark_that_a_ref_lacks_offers_the_other_refs(tab):
    page = tab.go("benchmark", name="gpt2", ref="gone")
    page.locator("#ref").select_option("main")
    expect(page.locator("h1")).to_have_text("GPT-2")
