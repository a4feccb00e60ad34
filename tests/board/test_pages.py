"""Every page in real Chromium: served, as a site under a sub-path, and from file://."""

import functools
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from statistics import median

import pytest
from playwright.sync_api import expect

from benchlog.model.kernels import Inspection, Kernel, KernelTable, SourceLine
from benchlog.model.plain import plain
from tests.support.board import Tab, drawn, plotted, point_at, serving
from tests.support.commits import line, noisy
from tests.support.project import Project

pytestmark = pytest.mark.xdist_group("board pages")
HOSTILE = "<img src=x onerror=alert(1)></script><b>&amp; #?/%2F'\""
REPOSITORY = "https://example.invalid/team/model"
STEPS = [round(value, 4) for value in noisy(60, 0.2, 0.005) + noisy(57, 0.1, 0.005, seed=1)] + [0.1, 0.1, 0.15]
CONFIG = """
title: Speed
benchmarks:
  sort: {title: Sorting, group: Tools}
  gpt2: {title: GPT-2, group: Models}
  zip: {matrix: {N: [1, 2]}, baseline: {N: 1}}
deadlines: {Launch: 2999-01-01}
"""


def kernels(flops):
    matmul = Kernel(
        f"m{flops}", "r_64", "compute", 3, flops / 1e10, flops, 1e6, f"f[{flops}]", "r", flops / 3e10, "m.py:3"
    )
    return matmul, Kernel("e", "E_4", "compute", 30, 0.03, 1e6, 1e6, "f[4]", "E", 0.01)


def lines():
    for n, step in enumerate(STEPS):
        about = {"id": f"gpt2-{n}", "run": str(n), "device": "CPU", "machine": "box", "repository": REPOSITORY}
        about |= {"knobs": {"BEAM": "2"}, "versions": {"tinygrad": "0.14.0"}}
        tables = plain([KernelTable("step", 3, kernels(3e9 if n == 119 else 1.5e9))])
        samples = {"samples": [5, 1, step * 0.99, step, step * 1.01], "warmup": 2}
        yield line(n, None, status="failed" if n == 110 else "ok", kernel_tables=tables, **samples, **about)
        yield line(n, step - 0.04, metric="step_kernel", **about)
        yield line(n, 1.0, benchmark="sort", device="CPU", machine="box")
        yield line(n, 2.0, benchmark="sort", device="GPU", machine="box")
    yield line(120, 0.3, ref="fix/a b", id="branch", device="CPU", machine="box")
    machine = [{"title": "Machine: use (%)", "series": "CPU", "steps": [0, 15], "values": [20, 90]}]
    for n, step in ((1, 0.8), (2, 0.2)):
        yield line(1, step, benchmark=f"zip[N={n}]", ref="zip", id=f"zip-{n}", conditions="busy", curves=machine)
    yield line(2, 0.05, benchmark="zip[N=2]", ref="zip")
    source = (
        SourceLine(1, "def layer(x):"),
        SourceLine(2, f"    y = x @ w  # {HOSTILE}", ("matmul",), ("a",), 0.001),
        SourceLine(3, "    return y.relu().sum()", ("relu", "sum"), ("a", "b"), 0.004),
    )
    made = (Kernel("a", HOSTILE, "compute", 1, 0.002, 8, 8), Kernel("b", "r_2", "compute", 1, 0.003, 8, 8))
    inspection = Inspection("layer", HOSTILE, 1, source, made, {"a": f"void a() {HOSTILE}", "b": "void b()"})
    curves = [{"title": HOSTILE, "series": HOSTILE, "steps": [0, 1, 2, 3, 4], "values": [4, "nan", 2, "inf", 1]}]
    everywhere = dict.fromkeys(("benchmark", "metric", "unit", "device", "machine", "run"), HOSTILE)
    for n in range(110, 120):
        extras = {"curves": curves, "inspections": plain([inspection]), "knobs": {HOSTILE: HOSTILE}}
        yield line(n, 1 + (n == 119), id=f"odd-{n}", repository="javascript:alert(1)", **everywhere, **extras)


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("board"))
    project.write("benchlog.yaml", CONFIG)
    project.load(lines())
    project.benchlog("site", "public/team/bench", BENCHLOG_PUSH_SOURCE="1")
    return project


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module", params=["served", "file"])
def root(request, filled):
    if request.param == "served":
        with serving(filled) as server:
            yield server.url
    elif request.param == "file":
        yield (filled.folder / "public/team/bench/index.html").as_uri()
    else:
        with ThreadingHTTPServer(
            ("127.0.0.1", 0), functools.partial(Quiet, directory=filled.folder / "public")
        ) as host:
            threading.Thread(target=host.serve_forever, daemon=True).start()
            yield f"http://127.0.0.1:{host.server_port}/team/bench/"
            host.shutdown()


@pytest.fixture
def tab(browser, root):
    with Tab(browser, root) as opened:
        yield opened


def test_the_overview_leads_with_the_verdict_of_check_and_its_hover_has_the_numbers(tab, filled):
    page = tab.go()
    regressed = [
        each
        for each in filled.json("check", "--commit", "c0119", status=1)["results"]
        if each["verdict"] == "regressed"
    ]
    shown = page.locator(".verdicts li", has_text="▲ regressed").locator("strong").all_text_contents()
    assert sorted(shown) == sorted(f"{each['change']:+.1%}" for each in regressed) != []
    expect(page.locator(".verdicts")).to_contain_text("larger kernels")
    expect(page.locator(".group h2")).to_have_text(["Tools", "Models", "Others"])
    expect(page.locator(".heading")).to_contain_text("main · at c0119")
    expect(drawn(page.locator(".card", has_text="Sorting"), 180).locator(".legend li")).to_have_text(
        ["● CPU · box", "■ GPU · box"]
    )

    figure = drawn(page.locator(".card", has_text="GPT-2"), 91)  # 90 runs, and a mark for the one that failed.
    assert plotted(figure)[1] == [None if n == 110 else pytest.approx(STEPS[n] * 1000) for n in range(30, 120)]
    (change,) = [each for each in filled.json("changes", "gpt2") if each["metric"] == "step_wall"]
    expect(figure.locator(".annotation-text")).to_have_text([f"{change['change']:+.1%}"])
    hover = point_at(figure, 0, -1)
    expect(hover).to_contain_text(
        f"150 msc0119 · run 119from the previous+50.0%from the first shown{0.15 / STEPS[30] - 1:+.1%}"
    )
    expect(hover.get_by_role("link", name="c0119")).to_have_attribute("href", f"{REPOSITORY}/commit/c0119")
    hover.get_by_role("link", name="run 119").click()
    expect(page.locator(".heading")).to_contain_text("run 119")


def test_the_slider_filter_and_ref_are_in_the_url_and_work_by_keyboard(tab):
    page = tab.go()
    page.locator("#last").fill("300")
    page.locator("#filter").fill("MODELS")
    page.reload()
    expect(page.locator(".card:visible h3")).to_have_text(["GPT-2"])
    drawn(page.locator(".card:visible"), 121)
    page.locator("#last").fill("12")
    page.locator("#last").press("ArrowLeft")
    figure = drawn(page.locator(".card:visible"), 12)
    for key in ("Home", "ArrowRight"):
        figure.locator(".plot").press(key)
    expect(figure.locator(".tooltip")).to_contain_text("failedc0110")
    page.locator("#ref").select_option("fix/a b")
    expect(page.locator(".card .figure")).to_have_text(["300 ms step_wall · lower is better"])
    page.locator("#filter").fill("nothing")
    expect(page.get_by_text("No benchmark matches")).to_be_visible()


@pytest.mark.parametrize("root", ["served", "file", "sub-path"], indirect=True)
def test_a_change_of_level_leads_to_its_comparison_and_a_regression_to_its_cause(tab):
    page = tab.go("benchmark", name="gpt2")
    expect(page.locator("h3")).to_contain_text(["step_wall", "step_kernel"])
    expect(drawn(page.locator("main > .panel:has(figure)"), 121).locator(".js-fill")).to_have_count(1)
    page.locator("tr", has_text="step_wall").get_by_text("explain").click()
    expect(page.locator(".heading")).to_contain_text("After: main · the level of 59 commits, from c0060")
    expect(page.locator("tr", has_text="step_wall")).to_contain_text(f"{median(STEPS[60:]) / median(STEPS[:60]):.2f}")
    tab.go().locator(".verdicts li", has_text="step_wall").get_by_text("compare").click()
    expect(page.locator(".why li").first).to_contain_text("larger kernels, 500 to 1,000 MFLOP")
    expect(page.locator(".why tbody tr")).to_have_text(["r_64larger+50 ms+100.0%m.py:3"])
    tab.go("compare").get_by_text("c0118 → c0119").click()
    expect(page.locator("tbody tr", has_text="sort")).to_have_count(2)


def test_a_run_shows_its_samples_with_the_warmup_and_sorts_its_kernels(tab):
    page = tab.go("run", id="gpt2-119")
    every, settled = (
        drawn(page.locator(".panel", has=page.get_by_role("heading", name=name)))
        for name in ("Every step", "After warm-up")
    )
    assert plotted(every) == [[0, 1, 2, 3, 4], pytest.approx([5, 1, 0.1485, 0.15, 0.1515])]
    assert every.locator(".canvas").evaluate("chart => chart.layout.shapes.map(each => each.x1)") == [1.5]
    assert plotted(settled)[0] == [2, 3, 4]
    names = page.locator(".kernels tbody code")
    expect(names).to_have_text(["r_64", "E_4"])
    page.get_by_role("button", name="Calls").press("Enter")
    expect(names).to_have_text(["E_4", "r_64"])
    expect(page.locator(".grid .facts")).to_have_text(["BEAM2", "tinygrad0.14.0"])


def test_curves_overlay_smooth_and_show_what_is_not_a_number(tab):
    page = tab.go("runs")
    chart = page.locator(".grid .panel")
    figure = drawn(chart, 7)
    assert plotted(figure) == [[0, 1, 2, 3, 4], [4, None, 2, None, 1]]
    expect(figure.locator(".legend")).to_contain_text("(✕ NaN, ▲ +∞)")
    expect(point_at(figure, 1, 0)).to_contain_text("NaN")
    page.locator("tbody input:not(:checked)").first.click()
    page.locator("#smooth").fill("0.5")
    page.locator("#log").check()
    page.reload()
    figure = drawn(chart, 14)
    assert plotted(figure, 1)[1] == [4, None, pytest.approx(4 / 1.5), None, pytest.approx(3 / 1.75)]
    assert figure.locator(".canvas").evaluate("chart => chart.layout.yaxis.type") == "log"


def test_a_line_lights_up_its_kernels_and_a_kernel_its_lines(tab):
    page = tab.go("run", id="odd-119")
    page.get_by_text("Inspect layer").click()
    page.locator("button.line", has_text="matmul").click()
    expect(page.locator("tr.lit code")).to_have_text([HOSTILE])
    expect(page.locator(".generated pre")).to_have_text([f"void a() {HOSTILE}"])
    page.locator("tr.lit button").press("Enter")
    page.reload()
    expect(page.locator(".line.lit .time")).to_have_text(["1 ms", "4 ms"])


def test_scores_speed_ups_deadlines_and_the_machine(tab):
    page = tab.go("scores", ref="zip")
    assert plotted(drawn(page.locator(".panel:has(figure)")))[1] == pytest.approx([100, 200])
    expect(page.locator(".speeds")).to_have_text("zip[N=2]4.00× 200 mszip[N=1]1.00× 800 ms")
    expect(page.locator(".deadlines")).to_contain_text("days leftLaunch · 2999-01-01")
    page = tab.go("run", id="zip-1")
    expect(page.locator(".heading")).to_contain_text("the machine was busy")
    assert plotted(drawn(page.locator(".panel", has_text="use (%)"))) == [[0, 15], [20, 90]]


def test_names_stay_text_and_no_page_is_wider_than_a_phone(browser, root):
    views = [("", {}), ("benchmark", {"name": HOSTILE}), ("run", {"id": "odd-119"}), ("runs", {})]
    views += [("inspector", {"id": "odd-119", "line": 2}), ("compare", {"before": "odd-118", "after": "odd-119"})]
    with Tab(browser, root, viewport={"width": 360, "height": 2600}, color_scheme="dark") as tab:
        for view, settings in views:
            page = tab.go(view, **settings)
            for figure in page.locator("figure:visible").all():
                drawn(figure.locator("..")).locator(".plot").press("End")
            expect(page.locator("main")).to_contain_text(HOSTILE)
            expect(page.locator("main img, main b, main [href^=javascript]")).to_have_count(0)
            assert page.evaluate("document.documentElement.scrollWidth") == 360, view
        expect(page.locator("html")).to_have_attribute("data-theme", "dark")
        page.locator("#theme").click()
        expect(tab.go().locator("html")).to_have_attribute("data-theme", "light")


def test_what_is_not_there_says_so(tab):
    for view, settings in (("run", {"id": "none"}), ("benchmark", {"name": "none"}), ("constructor", {})):
        expect(tab.go(view, **settings).locator(".empty")).to_contain_text("Go to the overview")
    expect(tab.go("compare", before="x", after="y").locator(".empty")).to_contain_text("cannot be compared")
    expect(tab.go("inspector", id="gpt2-119").locator(".empty")).to_contain_text("@benchlog.inspect")
