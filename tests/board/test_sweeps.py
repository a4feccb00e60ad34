"""A sweep of learning rates, and the state of views, in real Chromium: served and as a static site."""

import functools
import math
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from benchlog.model.kernels import Inspection, Kernel, KernelTable, Operation, SourceLine
from benchlog.model.plain import plain
from benchlog.model.profiles import Call, Function, Profile
from tests.support.board import Tab, drawn, plotted, serving
from tests.support.commits import line, lines
from tests.support.project import Project

pytestmark = pytest.mark.xdist_group("board sweeps")
RATES = {"0.001": 0.5, "0.01": 0.2, "0.015": 0.3, "0.1": 0.4}
"""The loss that each reaches."""
LONG = "a_benchmark_with_a_name_that_is_much_longer_than_a_phone_is_wide"
CHARTS = """
from extra.tinyboard import tinyboard_log_graph as draw
draw("Bars", "bar", [[3, 1]], xaxis=["<b>cats", "dogs"])
draw("Dots", "scatter", [[1, 2]], xaxis=[5, 3])
draw("Pie", "pie", [[1, 3]], xaxis=["a", "b"])
draw("Steps", "bar", [[4, 2]])
"""


def curve(title, series, values):
    steps = range(len(values))
    return {
        "title": title,
        "series": series,
        "steps": list(steps),
        "values": values,
        "offsets_ns": [n * 10**7 for n in steps],
    }


def sweep():
    for number, (rate, loss) in enumerate(RATES.items()):
        values = [loss + math.exp(-n / 300) for n in range(5000 + 1000 * number)] + [loss + 0.25]
        curves = [curve("Training", "loss", values), curve("Eval", "accuracy", [0.1, 1 - loss, 0.3])]
        about = {"id": f"{number}abcdef{number}", "run": str(40 + number), "knobs": {"LR": rate, "BS": "64"}}
        yield line(number, 1.0, benchmark="train", ref="sweep", curves=curves, **about)


def wide_sweep():
    """More runs than a page has, and more curves than have room. The best run is an old one."""
    for number in range(120):
        curves = [curve("Fit", name, [3, 2]) for name in ("epoch", "grad_norm", "lr", "loss")]
        curves += [curve("Validation", "accuracy", [0.1, 0.9 - abs(number - 7) / 200])]
        about = {"id": f"wide-{number}", "run": f"w{number}", "knobs": {"WD": f"{number + 1}e-3"}, "curves": curves}
        result = {"metric": "test_f1", "unit": "", "better": "higher"}
        yield line(number - 2400, number / 200, benchmark="wide", ref="wide", **about, **result)


def inspected():
    cheap, costly = (
        Kernel(id, id, "compute", 1, seconds, 8, 8, line="m.py:2") for id, seconds in (("E_2", 1), ("r_9", 5))
    )
    source = (
        SourceLine(1, "y = x @ w", ("matmul",), ("r_9",), 2),
        SourceLine(2, "y.relu()", ("relu",), ("E_2", "r_9"), 4),
    )
    fused = {"r_9": (Operation(1, "matmul"), Operation(2, "relu")), "E_2": (Operation(2, "relu"),)}
    inspection = Inspection("layer", "m.py", 1, source, (cheap, costly), {"E_2": "cheap()", "r_9": "costly()"}, fused)
    twins = tuple(Kernel(id, "r_4", "compute", 1, 1, 8, 8, buffers) for id, buffers in (("a", "f[4]"), ("b", "h[4]")))
    functions = (
        Function("step"),
        Function("outer", "m.py", 1),
        Function("inner", "m.py", 5),
        Function("other", "m.py", 9),
    )
    calls = (Call(0, 0, 1, 0, 4), Call(0, 1, 1, 1, 3), Call(1, 2, 1, 2, 2), Call(0, 3, 1, 1, 1))
    parts = {
        "inspections": [inspection, Inspection("twins", "m.py", 1, source, twins, {})],
        "kernel_tables": [KernelTable("step", 1, (cheap, costly))],
    }
    parts["profiles"] = [Profile("step", "s", 1, functions, calls)]
    return line(0, 1.0, benchmark="kernels", ref="sweep", id="inspected", **plain(parts))


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("sweeps"))
    history = [*lines([0.0] * 12 + [3.0] * 4, benchmark="copies", unit=""), *lines([1.0] * 9, benchmark="retired")]
    history += [*lines([0.0] * 15 + [2.0], benchmark="misses", unit=""), *lines([1.0] * 12 + [2.0] * 4, benchmark=LONG)]
    project.load([*history, *sweep(), *wide_sweep(), inspected()])
    project.python(CHARTS, BENCHMARK_LOG="charts", GITHUB_REF_NAME="charts", TINYBOARD="1")
    project.benchlog("site", "public", BENCHLOG_PUSH_SOURCE="1")
    return project


@pytest.fixture(scope="module", params=["served", "static"])
def root(request, filled):
    if request.param == "static":
        yield (filled.folder / "public/index.html").as_uri()
    else:
        with serving(filled) as server:
            yield server.url


@pytest.fixture
def tab(browser, root):
    with Tab(browser, root) as opened:
        yield opened


def chart(page, title):
    return page.locator(".panel", has=page.get_by_role("heading", name=title, exact=True))


def column(page, title):
    page.locator(".runs th").first.wait_for()
    place = page.locator(".runs th").all_text_contents().index(title)
    return page.locator(f".runs td:nth-child({place + 1})")


def test_a_sweep_is_listed_sorted_found_and_plotted_by_its_knob(tab):
    page = tab.go("runs", q="train")
    titles = ["LR", "accuracy, last", "accuracy, highest", "loss, last", "loss, lowest", "step_wall", "Duration"]
    assert page.locator(".runs th").all_text_contents()[3:10] == titles
    page.get_by_role("button", name="loss, lowest").click()
    page.reload()
    expect(column(page, "LR")).to_have_text(["0.001", "0.1", "0.015", "0.01"])
    expect(column(page, "loss, last")).to_have_text(["0.75", "0.65", "0.55", "0.45"])
    expect(column(page, "Duration")).to_have_text(["50 s", "1 min 20 s", "1 min 10 s", "1 min 0 s"])
    page.locator("#result").select_option("accuracy, highest")
    page.reload()
    x, y = plotted(drawn(page.locator(".against"), 4))
    assert dict(zip(x, y, strict=True)) == {float(rate): 1 - loss for rate, loss in RATES.items()}
    for words, rates in (
        ("LR=0.01", ["41"]),
        ("LR=1.5E-2", ["42"]),
        ("bs=64.0 lr=.1", ["43"]),
        ("train, run 42", ["42"]),
        ("accuracy lr=0.1", ["43"]),
        ("BS=64 ok", list("0321")),
    ):
        page.locator("#search").fill(words)
        expect(page.locator(".runs td[data-title=Run]")).to_have_text([rate.rjust(2, "4") for rate in rates])


def test_sorting_and_search_cover_every_page(tab):
    page = tab.go("runs", q="wide", page=2)
    runs = page.locator(".runs td[data-title=Run]")
    page.get_by_role("button", name="accuracy, highest").click()
    expect(runs.first).to_have_text("w7")
    page.get_by_role("link", name="Next").first.click()
    expect(runs).to_have_text([f"w{number}" for number in range(100, 120)])
    for title, first in (("test_f1", "w119"), ("test_f1", "w0"), ("WD", "w119")):
        page.locator(".runs th button", has_text=title).click()
        expect(runs.first).to_have_text(first)
    # A run that lacks the column comes last, whichever way it is sorted.
    expect(tab.go("runs", sort="WD").locator(".runs td[data-title=Run]").first).to_have_text("w0")
    for words, count in (("WD=0.01", 1), ("2025-03-08", 24), ("2025-03 wd=2e-3", 1)):
        page.locator("#search").fill(words)
        expect(page.locator(".runs h2")).to_have_text(f"Matches 1 to {count}")


def test_the_results_that_matter_have_columns_and_the_others_can_be_chosen(tab):
    page = tab.go("runs", q="wide")
    usual = ["WD", "test_f1", "loss, last", "loss, lowest", "accuracy, last", "accuracy, highest"]
    assert page.locator(".runs th").all_text_contents()[3:9] == usual
    page.get_by_text("Columns: 9 of 18 knobs and results").click()
    page.get_by_role("checkbox", name="lr, highest").check()
    page.get_by_role("checkbox", name="test_f1").uncheck()
    page.reload()
    expect(column(page, "lr, highest").first).to_have_text("3")
    expect(page.get_by_role("button", name="test_f1")).to_have_count(0)
    first_cells = tab.go("runs").locator(".runs td:first-child")
    assert first_cells.count() > 20 and set(first_cells.all_text_contents()) == {""}


def test_kernels_of_one_name_are_told_apart_and_an_unknown_function_opens_no_other(tab):
    page = tab.go("inspector", id="inspected", name="gone")
    expect(page.locator(".empty")).to_contain_text("did not inspect that functionIt has layer, twins.")
    page.get_by_role("link", name="twins").click()
    expect(page.locator(".kernels tbody button")).to_have_text(["r_4 f[4]", "r_4 h[4]"])


def test_a_run_keeps_its_colour_and_its_legend_has_the_knob_that_differs(tab):
    def colours(title, count):
        entries = drawn(chart(page, title)).locator(".legend li")
        expect(entries).to_have_count(count)
        found = entries.evaluate_all(
            "all => all.map(each => [each.lastChild.textContent, each.firstChild.style.color])"
        )
        return {name.partition(":")[0]: colour for name, colour in found}

    page = tab.go("runs", q="train", show="0abc,1abc,2abcd")
    expect(page.locator("tbody input:checked")).to_have_count(3)
    first = colours("Training", 3)
    assert (
        list(first) == ["LR=0.001", "LR=0.01", "LR=0.015"]
        and len(set(first.values())) == 3
        and colours("Eval", 3) == first
    )
    page.locator("input[value='0abcdef0']").uncheck()
    page.locator("input[value='3abcdef3']").check()
    page.reload()
    later = colours("Training", 3)
    assert (later["LR=0.01"], later["LR=0.015"]) == (first["LR=0.01"], first["LR=0.015"]) and later[
        "LR=0.1"
    ] not in first.values()


def test_a_zoom_brings_finer_points_and_survives_back_and_time_can_be_the_axis(tab):
    def is_fine():
        canvas = drawn(chart(page, "Training")).locator(".canvas").element_handle()
        every_step = (
            "({data: [{x}], layout}) => x[0] > 100 && x.length === x.at(-1) - x[0] + 1 && layout.xaxis.range[0] > 100"
        )
        return page.wait_for_function(every_step, arg=canvas)

    page = tab.go("run", id="3abcdef3")
    figure = drawn(chart(page, "Training"))
    assert len(plotted(figure)[0]) < 2100
    box = figure.locator(".nsewdrag").bounding_box()
    page.mouse.move(box["x"] + box["width"] * 0.4, box["y"] + 50)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.55, box["y"] + 50, steps=3)
    page.mouse.up()
    assert is_fine()
    page.get_by_role("link", name="Scores").click()
    expect(page.locator("h1")).to_have_text("Scores")
    page.go_back()
    assert is_fine()
    page.locator("#axis").select_option("time")
    page.wait_for_function(
        "() => [...document.querySelectorAll('.canvas')].some(each => each.data?.[0].x.at(-1) === 80)"
    )
    assert "zoom" not in page.url


def test_tinyboards_charts_are_drawn_as_what_they_are(tab):
    page = tab.go("runs", q="charts")
    page.locator(".runs tbody a").first.click()
    bars = drawn(chart(page, "Bars"))
    expect(bars.locator(".xtick")).to_have_text(["<b>cats", "dogs"])
    expect(bars.locator(".bars .point")).to_have_count(2)
    expect(drawn(chart(page, "Steps")).locator(".bars .point")).to_have_count(2)
    dots = drawn(chart(page, "Dots"))
    assert plotted(dots) == [[5, 3], [1, 2]] and dots.locator(".js-line").count() == 0
    expect(drawn(chart(page, "Pie")).locator(".slice")).to_have_text(["25%", "75%"])


def test_the_order_of_kernels_a_flame_graphs_zoom_the_form_and_the_ref_are_in_the_url(tab):
    page = tab.go("run", id="inspected")
    page.get_by_role("button", name="Time").click()
    page.locator(".flame").get_by_text("outer").click()
    address = page.url
    page.goto("about:blank")
    page.goto(address)
    expect(page.locator(".kernels tbody code")).to_have_text(["E_2", "r_9"])
    expect(page.locator(".flame button")).to_have_text(["step", "outer", "inner"])

    page = tab.go("compare", before="c0001", after="c0002")
    page.locator("#after").fill("c0003")
    page.reload()
    expect(page.locator("#after")).to_have_value("c0003")
    page.locator("#after").press("Enter")
    expect(page.locator(".heading")).to_contain_text("c0003")
    page.go_back()
    expect(page.locator("#after")).to_have_value("c0002")

    tab.go(ref="sweep").get_by_role("link", name="Regressions", exact=True).click()
    expect(page.locator("h1")).to_have_text("Regressions")
    expect(page.locator("#ref")).to_have_value("sweep")


def test_the_inspector_opens_the_costliest_kernel_with_its_operations(tab):
    page = tab.go("inspector", id="inspected")
    for _ in range(2):
        expect(page.locator(".generated details[open] pre")).to_have_text(["costly()"])
        expect(page.locator(".generated details[open] li")).to_have_text(["line 1 → matmul", "line 2 → relu"])
        page.locator("button.line", has_text="y.relu()").click()


def test_a_stopped_series_and_a_change_from_zero_are_marked_and_a_phone_cuts_no_name(browser, root):
    with Tab(browser, root, viewport={"width": 360, "height": 2600}) as tab:
        page = tab.go()
        expect(page.locator(".card", has_text="retired").locator(".stopped")).to_contain_text(
            "No run in the last 7 commits"
        )
        expect(drawn(page.locator(".card", has_text="copies")).locator("..").locator(".stopped")).to_be_empty()
        expect(page.locator(".verdicts li", has_text="misses").locator("strong")).to_have_text("up from 0")
        expect(page.locator(".earlier")).to_contain_text(LONG)
        cut = "[...document.querySelectorAll('main :is(p, h3, a, li)')].filter(e => e.scrollWidth > e.clientWidth + 1)"
        assert page.evaluate(f"{cut}.map(each => each.textContent)") == []
        expect(tab.go("regressions").locator("tr", has_text="copies")).to_contain_text("up from 0")
        page = tab.go("compare", before="c0014", after="c0015")
        expect(page.locator("tr", has_text="misses")).to_contain_text("up from 0")
        assert page.locator("form").bounding_box()["y"] < page.locator(".summary").bounding_box()["y"]


def test_the_cause_of_a_change_is_on_a_laptops_screen_however_long_the_names_are(project, browser):
    place = {"device": "NVIDIA H100", "machine": "amd-epyc-7763-64-core-processor-4c-nvidia-h100"}
    history = lines([1.0] * 10 + [1.5] * 10, benchmark=LONG, metric="load_weights_wall", **place)
    project.load(each | {"knobs": {"BEAM": str(each["value"])}} for each in history)
    with serving(project) as server, Tab(browser, server.url) as tab:
        for view, settings in (("benchmark", {"name": LONG}), ("regressions", {})):
            box = tab.go(view, **settings).locator(".scrolls", has_text="BEAM changed")
            assert box.evaluate("box => box.scrollWidth <= box.clientWidth"), view


class Cached(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "max-age=600")  # As GitHub Pages does.
        super().end_headers()

    def log_message(self, *arguments):
        pass


def test_a_new_publication_shows_through_the_cache_and_keeps_the_links_to_verdicts(project, browser):
    project.load(lines([1.0] * 8 + [2.0]))
    project.benchlog("site", "public")
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Cached, directory=project.folder)) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        with Tab(browser, f"http://127.0.0.1:{host.server_port}/") as tab:
            page = tab.page
            page.goto(f"{tab.root}public/")
            link = page.locator(".verdicts").get_by_text("compare").get_attribute("href")
            # The first folder has the answer still. A new one gets it from judging the last commits again.
            for folder, count, last in (("fresh", 2, "c0010"), ("public", 30, "c0038")):
                project.load(lines([1.0] * count, first=9))
                project.benchlog("site", folder)
                page.goto("about:blank")
                page.goto(f"{tab.root}{folder}/")
                expect(page.locator(".heading")).to_contain_text(last)
                page.goto(f"{tab.root}{folder}/{link}")
                expect(page.locator(".heading")).to_contain_text("the baseline, up to")
                expect(page.locator("tbody tr")).to_contain_text("+100.0%")
        host.shutdown()
