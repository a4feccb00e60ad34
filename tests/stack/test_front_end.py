"""The committed dashboards under Grafana's own front-end libraries in Chromium, on rows from a real influxd.

This is not a Grafana: no panel is drawn, and `frames` below stands in for the data source's back end.
"""

import json
import re
from urllib.parse import parse_qs, urlsplit

import pytest

from benchlog.influx import layout
from benchlog.model.notes import Reason
from benchlog.model.runs import Metric
from tests.support import dashboards, history
from tests.support.browser import chromium
from tests.support.history import AWKWARD, DIGITS, REPOSITORY_URL, STEPS
from tests.support.project import REPOSITORY

TOOLS = REPOSITORY / ".tools/grafana"
NAMES = ["status", "overview", "benchmark", "run", "compare", "curves"]


@pytest.fixture(scope="module")
def page():
    with chromium() as browser:
        page = browser.new_page()
        page.goto((TOOLS / "package.json").as_uri())
        page.add_script_tag(path=TOOLS / "check.js")
        yield page


def field(name, values):
    kinds = {str: "string", bool: "boolean"}
    kind = "time" if name == "Time" else kinds.get(type(next((v for v in values if v is not None), 0)), "number")
    config = {} if name == "Time" else {"displayNameFromDS": name}
    return {"name": name, "type": kind, "values": values, "config": config}


def frames(target, series):
    assert target["resultFormat"] == "table"
    rows = [
        {"Time": row[0] // 10**6} | each.get("tags", {}) | dict(zip(each["columns"][1:], row[1:], strict=True))
        for each in series
        for row in each["values"]
    ]
    fields = [field(name, [row[name] for row in rows]) for name in (rows[0] if rows else ())]
    return [{"refId": target["refId"], "name": series[0]["name"], "fields": fields}] if rows else []


def opened(page, influx, name, **picked):
    """Each panel's frames by its title. Every query is also held to Grafana's own expansion."""
    dashboard = dashboards.load(name)
    values = dashboards.resolve(dashboard, lambda influxql: dashboards.choices_in(influx.series(influxql)), picked)
    shown = {}
    for title, panel, scoped in dashboards.shown_panels(dashboard, values):
        plain = {k: {"everything": v.text} if isinstance(v, dashboards.Everything) else v for k, v in scoped.items()}
        del plain["__to"]
        for text in [each["query"] for each in panel["targets"]] + [
            each.get("definition", "") for each in dashboard["templating"]["list"]
        ]:
            both = page.evaluate("expand", {"text": text, "values": plain}), dashboards.expand(text, scoped)
            theirs, ours = (re.sub(r"\d{13} /", "now /", each) for each in both)  # Each reads the clock for `__to`.
            assert theirs == ours
        given = []
        for target in panel["targets"]:
            query = dashboards.with_time(
                dashboards.expand(target["query"], scoped), dashboards.seconds_shown(dashboard)
            )
            given += frames(target, influx.series(query))
        shown[title] = page.evaluate("render", {"panel": panel, "frames": given, "values": plain})
    return shown


def line_name(device, machine, knobs='{"BEAM": "2"}'):
    return f"{device} on {machine}, knobs {knobs}"


def by_name(frame):
    return {each["name"]: each for each in frame}


def rows(frame):
    titles = [each["title"] for each in frame]
    return [dict(zip(titles, row, strict=True)) for row in zip(*(each["texts"] for each in frame), strict=True)]


@pytest.mark.parametrize("name", NAMES)
def test_every_transformation_unit_matcher_and_panel_exists(page, name):
    known = page.evaluate("known()")
    panels = dashboards.load(name)["panels"]
    overrides = [each for panel in panels for each in panel["fieldConfig"]["overrides"]]
    units = {one["value"] for each in overrides for one in each["properties"] if one["id"] == "unit"}
    schemas = TOOLS / "node_modules/@grafana/schema/dist/esm/raw/composable"
    assert {step["id"] for panel in panels for step in panel["transformations"]} <= set(known["transformations"])
    assert {each["matcher"]["id"] for each in overrides} <= set(known["matchers"])
    assert {"string"} <= units <= set(known["units"])
    assert {panel["type"] for panel in panels} <= {path.parent.name for path in schemas.glob("*/panelcfg")}
    assert "unit" not in json.dumps([panel["fieldConfig"]["defaults"] for panel in panels])


@pytest.mark.parametrize("name", NAMES)
def test_an_empty_database_breaks_no_transformation(page, influx, name):
    assert not any(opened(page, influx, name).values())


def test_the_overviews_changes_equal_those_computed_here(page, team):
    shown = opened(page, team, "overview")
    for (benchmark, device, machine), steps in STEPS.items():
        (line,) = (f for f in map(by_name, shown[benchmark]) if f["value"]["title"] == line_name(device, machine))
        previous = [0, *(steps[n] / steps[n - 1] - 1 for n in range(1, len(steps)))]
        assert line["run"]["texts"] == [str(100 + n) for n in range(12)]
        assert line["value"]["values"] == pytest.approx(steps)
        assert line["from the previous run"]["values"] == pytest.approx(previous, abs=1e-9)
        assert line["from the first run"]["values"] == pytest.approx([s / steps[0] - 1 for s in steps], abs=1e-9)
    assert by_name(shown["local"][0])["run"]["values"] == [1, 2, 3]


def test_the_overviews_hover_has_units_and_links(page, team):
    shown = opened(page, team, "overview")
    last = {by_name(frame)["value"]["title"]: rows(frame)[-1] for frame in shown["gpt2"]}
    assert list(last[line_name("CPU", "box-a")].values())[:5] == ["111", "300 ms", DIGITS[:10], "49.3%", "50.0%"]
    assert last[line_name("AMD", "box-a")][line_name("AMD", "box-a")] == "20.1 µs"
    commit, run = by_name(shown[AWKWARD][0])["value"]["links"][-1]
    assert commit == f"{REPOSITORY_URL}/commit/{DIGITS[:10]}"
    assert parse_qs(urlsplit(run).query) == {"var-benchmark": [AWKWARD], "var-id": ["26-CPU-box-a-11"]}
    assert by_name(shown["Current commit"][0])["commit"]["texts"] == [DIGITS[:10]]
    assert by_name(shown["Data last came"][0])["started"]["texts"] == ["4 hours ago"]
    gflops = opened(page, team, "overview", metric="gflops")[AWKWARD]
    assert by_name(gflops[0])["value"]["texts"][-1] == "10 GFLOPS"


def test_benchmark_and_run_have_the_right_units(page, team):
    shown = opened(page, team, "benchmark", benchmark=AWKWARD)
    firsts = {
        title: {each["title"]: each["texts"][0] for frame in found for each in frame[1:]}
        for title, found in shown.items()
    }
    line = line_name("CPU", "box-a")
    assert firsts["Wall against kernel time"] == {f"step_wall, {line}": "1.50 s", f"step_kernel, {line}": "750 ms"}
    assert firsts["step_kernel"][f"{line}: p75 (s)"] == "750 ms" and firsts["gflops"][f"{line}: median"] == "6.67"
    assert [row["run"] for row in rows(shown["Runs"][0])] == ["103", *(str(n) for n in range(111, 99, -1) if n != 103)]

    shown = opened(page, team, "run", benchmark=AWKWARD, id=history.run(AWKWARD, "CPU", "box-a", 11, 1).id)
    assert by_name(shown["After warm-up"][0])["value"]["texts"] == ["990 ms", "1 s", "1 s", "1 s", "1.01 s"]
    assert [(row["kernel"], row["time"]) for row in rows(shown["Slowest kernels"][0])] == [
        ("r_8", "400 ms"),
        ("E_4", "100.0 ms"),  # 0.3 s over three steps is just under 0.1.
    ]
    assert [[row["seconds"] for row in rows(frame)] for frame in shown["Machine: use (%)"]] == [["0 s", "15 s"]] * 2
    assert rows(shown[AWKWARD][0])[0]["commit"] == DIGITS[:10]


def test_compare_puts_the_worst_first_and_colours_by_direction(page, team):
    shown = opened(page, team, "compare", before=history.commit(10), after=DIGITS)
    (times,), (others,) = shown["Times"], shown["Other metrics"]
    worst, best = rows(times)[0], rows(times)[-1]
    assert (worst["benchmark"], worst["machine"], worst["change"], best["change"]) == (
        "gpt2",
        "box-a",
        "49.3%",
        "-33.3%",
    )
    assert (best["benchmark"], best["before"]) in [(AWKWARD, "1.50 s"), (AWKWARD, "750 ms")]
    assert [(row["change"], row["worse by"]) for row in rows(others)[::3]] == [("-33.0%", "33.0%"), ("50.0%", "-50.0%")]
    colours = [by_name(frame)["worse by"]["colours"] for frame in (times, others)]
    assert colours[0][0] == colours[1][0] != colours[0][-1] == colours[1][-1]

    shown = opened(page, team, "compare")
    assert {row["benchmark"] for row in rows(shown["Times"][0])} == {"gpt2"}
    assert {row["benchmark"] for row in rows(shown["On one side only"][0])} == {"gpt2", AWKWARD, "local", "new"}


def test_status_says_what_regressed_by_how_much_and_on_what_evidence(page, influx):
    slow = history.result(
        AWKWARD, "regressed", evidence="paired", reasons=(Reason.of("about the pairs", note="6 pairs"),)
    )
    history.check(influx, "main", 11, slow, history.result("gpt2", "missing", status="failed"))
    history.check(influx, "fix", 12, history.result("gpt2", "unchanged"))
    history.write(influx, [history.run("old", "CPU", "box", 0, 1, time=history.START - 120 * history.HOUR)])
    shown = opened(page, influx, "status")
    (table,) = shown["Regressed on the latest commit"]
    assert list(rows(table)[0].items())[:8] == [
        ("ref", "main"),
        ("commit", DIGITS[:10]),
        ("benchmark", AWKWARD),
        ("metric", "step_wall"),
        ("change", "50.0%"),
        ("baseline", "200 ms"),
        ("value", "300 ms"),
        ("evidence", "paired"),
    ]
    assert by_name(table)["commit"]["links"] == [[f"{REPOSITORY_URL}/commit/{DIGITS[:10]}"]]
    (refs,) = shown["Latest check of each ref"]
    assert [(row["ref"], row["regressed"], row["missing"]) for row in rows(refs)] == [
        ("main", "1", "1"),
        ("fix", "0", "0"),
    ]
    assert len(set(by_name(refs)["regressed"]["colours"])) == 2
    assert rows(shown["Failed or missing on the latest commit"][0])[0]["state"] == "failed"
    assert rows(shown["Gone silent"][0])[0]["last ok run"] == "6 days ago"


def test_a_caveat_stands_beside_its_value_and_an_unknown_direction_is_not_ranked(page, influx):
    def metrics(n):
        return Metric("step_wall", 1.0, caveat="device not awaited"), Metric("widgets", 1.0 + n, "", "unknown")

    history.write(influx, [history.run("b", "CPU", "box", n, 1).changed({"metrics": metrics(n)}) for n in (0, 1)])
    assert rows(opened(page, influx, "overview")["Device not awaited"][0]) == [{"benchmark": "b"}]
    assert rows(opened(page, influx, "benchmark")["Latest values"][0])[0]["caveat"] == "device not awaited"
    shown = opened(page, influx, "compare", before=history.commit(0), after=history.commit(1))
    assert rows(shown["Times"][0])[0]["caveat after"] == "device not awaited"
    assert not any(map(rows, shown["Other metrics"]))
    (unknown,) = rows(shown["Not known which way is better"][0])
    assert (unknown["metric"], unknown["change"]) == ("widgets", "100.0%")


def test_variants_are_never_pooled_nor_are_older_rows(page, influx):
    def run(n, size):
        step = size * (1.5 if (n, size) == (2, 1) else 1)
        knobs = {"BS": str(size)} | ({"pytest.extra_info.seed": str(n)} if n else {})
        return history.run("llm", "CPU", "box", n, step, id=f"{n}-{size}", knobs=knobs)

    for size in (1, 8):  # As 9d99de5 wrote them.
        old = run(0, size)
        line = layout.summary_line(old, Metric("step_wall", float(size)), layout.summary_time_ns(old))
        influx.write(re.sub(r',settings="{.*?}"', "", line, count=1))
    assert [row.get("settings") for row in influx.query('SELECT "settings", "id" FROM benchlog_summary')] == [None] * 2
    history.write(influx, [run(n, size) for n in (1, 2) for size in (1, 8)])
    expected = {line_name("CPU", "box", '{"BS": "1"}'): [1, 1, 1.5], line_name("CPU", "box", '{"BS": "8"}'): [8, 8, 8]}
    card = map(by_name, opened(page, influx, "overview")["llm"])
    assert {line["value"]["title"]: line["value"]["values"] for line in card} == expected

    shown = opened(page, influx, "benchmark")
    medians = [by_name(frame)["median (s)"] for frame in shown["step_wall"]]
    assert {line["title"].removesuffix(": median (s)"): line["values"] for line in medians} == expected
    latest = {row["variant"]: row["value"] for row in rows(shown["Latest values"][0]) if row["metric"] == "step_wall"}
    assert latest == {'{"BS": "1"}': "1.50", '{"BS": "8"}': "8"}

    (times,) = opened(page, influx, "compare", before=history.commit(0), after="main")["Times"]
    changes = [(row["variant"], row["after"], row["change"]) for row in rows(times)]
    assert changes == [('{"BS": "1"}', "1.50 s", "50.0%"), ('{"BS": "8"}', "8 s", "0.0%")]


def test_each_curve_has_a_line_with_a_name_of_its_own(page, project, influx):
    for scale in (1, 2):
        code = f"for n in range(3): log_graph('loss', {{'train': n * {scale}, 'test': -n * {scale}}}, step=n)"
        project.python(code, GITHUB_RUN_NUMBER="7", **influx.env)
    lines = {
        line["value"]["title"]: line["value"]["values"] for line in map(by_name, opened(page, influx, "curves")["loss"])
    }
    assert sorted(values[-1] for values in lines.values()) == [-4, -2, 2, 4]
    assert all(re.fullmatch(r"(train|test) of [0-9a-f-]{10}", name) for name in lines)
