"""The board follows real processes."""

import json
import math
import sys

import pytest
from playwright.sync_api import expect

from tests.support.board import OBEDIENT, Tab, ask, drawn, eventually, listed_runs, order, plotted, serving
from tests.support.project import REPOSITORY

pytestmark = pytest.mark.xdist_group("board live")


def test_a_real_training_run_appears_on_an_empty_board_and_shows_as_interrupted_when_killed(project, browser):
    with serving(project) as server, Tab(browser, server.url) as tab:
        page = tab.go()
        expect(page.locator(".empty")).to_contain_text("BENCHMARK_LOG=")
        with project.start([sys.executable, REPOSITORY / "examples/digits.py"], STEPS="10000000") as training:
            try:
                page.locator(".live a").click(timeout=120_000)
                panel = page.locator(".panel", has_text="Training")
                panel.wait_for(timeout=240_000)  # The first step compiles every kernel.
                # The page is drawn anew whenever the run saves its kernels, so the chart is looked up each time.
                read = "panel => (panel.scrollIntoView(), panel.querySelector('.canvas')?.data?.[0].y ?? [])"
                losses = eventually(lambda: panel.evaluate(read), lambda y: len(y) > 100, 120)
                assert losses[-1] < losses[0] / 2
                expect(page.locator(".heading .badge")).to_contain_text("running")
            finally:
                training.kill()
        expect(page.locator(".heading .badge")).to_contain_text("interrupted")
        expect(page.locator("tr", has_text="step_wall")).to_be_visible()


def test_points_and_gaps_arrive_and_the_page_carries_on_after_the_run_is_stored(project, browser):
    with (
        serving(project) as server,
        Tab(browser, server.url) as tab,
        project.start(project.script(OBEDIENT)) as program,
    ):
        page = tab.go("runs")
        panel = page.locator(".panel", has=page.get_by_role("heading", name="Training"))
        order(program, "log_graph('Training', {'loss': 3})")
        drawn(panel, 1)
        order(program, "for loss in ('nan', 'inf', 2): log_graph('Training', {'loss': float(loss)})")
        assert plotted(drawn(panel, 6)) == [[0, 1, 2, 3], [3, None, None, 2]]
        order(program, "clear_events(); log_graph('Training', {'loss': 7})")
        assert plotted(drawn(panel, 1)) == [[0], [7]]
        order(program, "log_graph('Training', {'loss': 6})")
        program.stdin.close()
        expect(page.locator("tbody .badge")).to_have_text("✓ ok")
        assert plotted(drawn(panel, 2)) == [[0, 1], [7, 6]]
        with project.start(project.script(OBEDIENT), BENCHMARK_LOG="later") as later:
            order(later, "log_graph('Training', {'loss': 1})")
            short_id = page.locator("tbody tr", has_text="later").locator("code").text_content()
            figure = drawn(panel, 3)
            assert [plotted(figure, trace) for trace in (0, 2)] == [[[0, 1], [7, 6]], [[0], [1]]]
            expect(tab.go("run", id=short_id).locator(".heading")).to_contain_text("running")


def test_an_update_holds_only_what_is_new_and_a_long_curve_keeps_its_spike(project):
    with serving(project) as server, project.start(project.script(OBEDIENT)) as program:
        order(program, "for n in range(50_000): log_graph('t', {'loss': {31_337: 9, 40_001: float('nan')}.get(n, 1)})")
        (listed,) = listed_runs(server)
        run = ask(server, "run", listed["id"])
        (curve,) = run["curves"]
        assert len(curve["x"]) < 2100 and (curve["x"][0], curve["x"][-1]) == (0, 49_999)
        assert {x: y for x, y in zip(curve["x"], curve["y"], strict=True) if y != 1} == {31_337: 9, 40_001: "NaN"}
        order(program, "log_graph('t', {'loss': 5, 'other': 6}); log_event_instant('rate', 2)")
        (news,) = ask(server, "all_news", json.dumps([[run["id"], run["edition"], "0,50000"]]))["runs"]
        assert [(each["x"], each["y"]) for each in news["curves"]] == [([50_000], [5]), ([0], [6])]
        assert [each["y"] for each in news["samples"]] == [[2]]
        program.kill()
    assert not (project.store / "store.sqlite").exists()


def test_children_and_write_events_add_to_the_one_live_run(project):
    child = (
        "import subprocess; subprocess.run([sys.executable, '-c', 'import benchlog; benchlog.log_event_instant(1, 2)'])"
    )
    with serving(project) as server, project.start(project.script(OBEDIENT)) as program:
        for code in ("log_event_instant(1, 1); write_events()", child, "log_event_instant(1, 3)"):
            order(program, code)
            (listed,) = listed_runs(server)
        run = ask(server, "run", listed["id"])
        assert (run["status"], run["samples"][0]["y"]) == ("running", [1, 2, 3])


def test_tinyboards_calls_record_curves_and_never_raise(project):
    code = """
        import numpy as np
        from extra.tinyboard import tinyboard_log_graph
        for loss in (3, 2):
            values = [[loss], np.array([0.5, float("inf")])]
            tinyboard_log_graph("Train stat", "line", values, graphinfo={"series_names": ["loss"]})
        tinyboard_log_graph("Bars", "bar", [[1, 2]], xaxis=[[10, 20]], graphinfo={"colour": object()})
        tinyboard_log_graph("Pie", "pie", [[3]], xaxis=["cats"], graphinfo=7)
        for odd in (None, [], [[]], "text", [[object()]], {"a": None}):
            tinyboard_log_graph("Odd", None, odd)
    """
    project.python(code, prelude="", BENCHMARK_LOG=None, TINYBOARD="1", TINYBOARD_NAME="mnist")
    (line,) = project.export()
    assert line["benchmark"] == "mnist"
    assert [(each["series"], each["steps"], list(map(float, each["values"]))) for each in line["curves"]] == [
        ("series 1", [10, 20], [1, 2]),
        ("cats", [0], [3]),
        ("loss", [0, 1], [3, 2]),
        ("series 2", [0, 1, 2, 3], [0.5, math.inf] * 2),
    ]
    assert [each.get("chart") for each in line["curves"]] == ["bar", "pie", None, None]
