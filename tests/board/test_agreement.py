"""Every word of judgement on the served board and on a site is the one that the commands give."""

import json
from collections import Counter
from random import Random
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect

from benchlog import History
from tests.support import team_history
from tests.support.board import Tab, serving
from tests.support.commits import lines, noisy
from tests.support.project import Project

pytestmark = pytest.mark.xdist_group("board agreement")
ROWS = """rows => rows.map(row => {
    const titles = [...row.closest("table").querySelectorAll("th")].map(head => head.textContent);
    const cell = title => row.cells[titles.indexOf(title)]?.textContent;
    return [cell("Benchmark"), cell("On"), row.querySelector(".badge")?.lastChild.textContent ?? "unknown"];
})"""


@pytest.fixture(scope="module", params=[1, 2], ids="seed {}".format)
def team(request, tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("team"))
    project.made, project.seed = team_history.write(project, request.param), request.param
    project.history = History(project.folder)
    project.benchlog("site", "public")
    return project


@pytest.fixture(scope="module")
def pages(team, browser):
    site = (team.folder / "public/index.html").as_uri()
    with serving(team) as server, Tab(browser, server.url) as served, Tab(browser, site) as static:
        yield served.go("runs", q="none"), static.go("runs", q="none")


def turn(page, view="", **settings):
    return follow(page, f"#/{view}?{urlencode(settings)}")


def follow(page, address):
    page.evaluate("to => { document.querySelector('main').replaceChildren(); location.hash = to }", address)
    page.wait_for_selector("main:not([aria-busy]) h1")
    return page


def rows(page):
    return sorted(map(tuple, page.locator(":is(.summary, [data-key='The same']) tbody tr").evaluate_all(ROWS)))


def test_the_pairs_that_people_open_have_the_words_of_compare(team, pages):
    commits, accepted, random = team.made.commits, team.made.accepted, Random(team.seed)
    old, (first, second) = random.randrange(1, 7), sorted(random.sample(range(8, len(commits)), 2))
    pairs = [
        (commits[accepted - 1][:8], commits[accepted][:8]),
        (commits[accepted - 1], "main"),
        (commits[-3], commits[-1]),
        (commits[old], commits[old + 1]),
        (commits[first].upper(), commits[second]),
        (str(100 + first), f"#{100 + second}"),
        ("116", "117"),
        ("v1", "v2"),
        ("v2", "HEAD"),
    ]
    seen = set()
    for before, after in pairs:
        expected = sorted((r.benchmark, r.machine, r.label) for r in team.history.compare(before, after).results)
        counts = Counter(label for *_, label in expected)
        seen |= counts.keys()
        for page in pages:
            assert rows(turn(page, "compare", before=before, after=after)) == expected, (before, after, page.url)
            tally = page.locator(".summary h2").text_content().replace("of unknown noise", "unknown")
            assert set(tally.split(", ")) == {f"{count} {label}" for label, count in counts.items()}
    assert seen >= {"worse", "same", "accepted", "muted", "changed"}


def test_any_other_pair_on_a_site_has_its_ratios_and_no_word(team, pages):
    before, after = team.made.commits[15], team.made.commits[4]
    page = turn(pages[1], "compare", before=before, after=after)
    expect(page.locator(".notice")).to_contain_text("no verdicts for this pair. To get them, run benchlog compare")
    assert page.locator(".notice").bounding_box()["y"] < page.locator("table").bounding_box()["y"]
    assert page.locator("main .badge, main .alarmed").count() == 0
    ratios = [f"{r.ratio:.3f}" for r in team.history.compare(before, after).results if r.benchmark == "twice"]
    shown = page.locator("tr", has_text="twice").locator("[data-title=Ratio]").all_text_contents()
    assert sorted(shown) == sorted(ratios) != []


def test_the_overview_has_the_words_of_check_and_its_links_keep_them(team, pages):
    check = team.history.check(commit=team.made.commits[-1])
    is_silent = team.seed % 2
    notable = [r for r in check.results if r.label != "unchanged" and (r.muted or not is_silent or r.machine == "red")]
    worst = {result.benchmark: result.label for result in reversed(notable)}
    assert set(worst.values()) >= {"regressed", "accepted", "muted"}
    for page in pages:
        turn(page)
        expect(page.locator(".verdicts.alarmed h2")).to_have_text("Needs a look")
        expect(page.locator(".silent .badge.worse")).to_have_text(["? missing"] * is_silent)
        expect(page.get_by_text("Allowed by a rule")).to_contain_text("muted (muted)")
        for name, label in worst.items():
            row = page.locator(f'.verdicts li[data-key="{name}"]')
            words = [text.split(" · ")[:2] for text in row.locator("details p").all_text_contents()]
            assert words == [[f"{r.metric} {r.label}", r.machine] for r in notable if r.benchmark == name]
            card = page.locator(".card", has=page.get_by_role("link", name=name, exact=True))
            expect(card.locator("header .badge")).to_contain_text(label)
        expect(page.locator(".card", has_text="accepted").first.locator(".badge")).to_have_text("✓ accepted earlier")
        links = {name: page.locator(f'li[data-key="{name}"] a', has_text="compare") for name in ("twice", "up to")}
        for name, link in [(name, link.get_attribute("href")) for name, link in links.items()]:
            assert {label for *_, label in rows(follow(page, link))} == {worst[name].replace("regressed", "worse")}


def test_the_changes_have_the_states_of_changes_and_explain_keeps_them(team, pages):
    entries = team.history.changes_by_commit()
    for page in pages:
        turn(page, "regressions")
        assert page.locator(".entry").count() == len(entries)
        for entry in entries:
            panel = page.locator(f'.entry[data-key="{entry.commit}"]')
            expect(panel.locator("header .badge")).to_contain_text(entry.state)
            shown = [
                (name, machine, word.split()[0]) for name, machine, word in panel.locator("tbody tr").evaluate_all(ROWS)
            ]
            assert shown == [(change.benchmark, change.machine, change.label) for change in entry.changes]
        follow(page, turn(page, "benchmark", name="accepted").get_by_text("explain").first.get_attribute("href"))
        expect(page.locator(".summary h2")).to_have_text("1 accepted")
        expect(page.locator("#after")).to_have_value(team.made.commits[team.made.accepted][:8])


def test_a_link_to_a_verdict_follows_the_rules_when_the_site_is_written_again(project, browser):
    project.load(lines([*noisy(8), 2]))
    project.benchlog("site", "public")
    with Tab(browser, (project.folder / "public/index.html").as_uri()) as tab:
        link = tab.go().locator(".verdicts").get_by_text("compare").get_attribute("href")
        expect(follow(tab.page, link).locator(".summary h2")).to_have_text("1 worse")
        project.load(lines(noisy(12), first=9))
        for rule, words in (({"mute": True}, "1 muted"), ({"min_change": "200%"}, "1 accepted")):
            project.write("benchlog.yaml", json.dumps({"rules": [rule]}))
            project.benchlog("site", "public")
            expect(follow(turn(tab.page), link).locator(".summary h2")).to_have_text(words)


def test_a_page_shows_the_word_that_it_is_given_and_each_table_has_its_own_order(project, browser):
    project.load(each for n in range(13) for each in lines([*noisy(8), 2 if n < 2 else 1], benchmark=f"b{n:02}"))

    def reworded(route):
        route.fulfill(body=route.fetch().text().replace("worse", "novel"))

    with serving(project) as server, Tab(browser, server.url) as tab:
        tab.page.route("**/api/compare*", reworded)
        page = tab.go("compare", before="c0007", after="c0008")
        expect(page.locator(".summary .badge")).to_have_text(["novel"] * 2)
        assert "worse" not in page.locator("main").text_content()
        for _ in range(2):
            page.locator(".summary").get_by_role("button", name="Benchmark").click()
        page.locator("[data-key='The same']").get_by_role("button", name="Benchmark").click()
        page.reload()
        expect(page.locator("tbody .name")).to_have_text([f"b{number:02}" for number in (1, 0, *range(2, 13))])
