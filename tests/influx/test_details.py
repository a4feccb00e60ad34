"""A run's samples, curves, kernels, profiles and inspections reach a board that shares only InfluxDB."""

import base64
import json
import math
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.influx import documents, fetch, layout, server_settings
from benchlog.influx.client import Server
from benchlog.influx.documents import Document
from benchlog.model.http import Deadline
from benchlog.model.kernels import Inspection, Kernel, KernelTable, Operation, SourceLine
from benchlog.model.outlines import key_of
from benchlog.model.plain import plain
from benchlog.model.runs import Curve, Run
from tests.influx.test_layout import AWKWARD
from tests.support.board import ask, eventually, serving
from tests.support.commits import line
from tests.support.project import Project

PROGRAM = """
def work(): return sum(range(2000))
for n in range(30):
    with WallTimeEvent("step"): work()
for n in range(5000):
    log_graph("Training", {"loss": {77: float("nan"), 3333: 9}.get(n, 1 / (n + 1))}, step=2 * n)
    if n % 1000 == 0: log_graph("Eval", {"accuracy": n / 5000})
"""
SOURCE = "y = secret_sauce(x)"


@pytest.fixture
def desk(project, influx, tmp_path):
    project.env |= influx.env
    other = Project(tmp_path / "desk")
    other.env |= influx.env
    return other


def commit_with_kernels(number, seconds):
    """A run with more kernels than a summary holds, of which the smallest changes, and a run that inspected it."""
    kernels = [Kernel(f"k{n}", f"r_{n}", "compute", 1, 1.0, n, 8, f"f[{n}]", "r", 1.0) for n in range(70)]
    kernels += [Kernel("small", "E_4", "compute", 1, seconds, 4, 8, "f[4]", "E", seconds)]
    table = plain([KernelTable("step", 1, tuple(kernels), code={"small": "void small()"})])
    total = 70 + seconds
    for metric in ("step_wall", "step_kernel"):
        yield line(number, None, metric=metric, id=f"run{number}", samples=[total] * 5, kernel_tables=table)
    made = (Kernel("small", "E_4", "compute", 1, seconds, 4, 8, line="model.py:2"),)
    lines = (SourceLine(2, SOURCE, ("relu",), ("small",), seconds),)
    inspection = Inspection("layer", "model.py", 1, lines, made, {}, {"small": (Operation(2, "relu"),)})
    yield line(number, 1, benchmark="inspected", id=f"inspected{number}", inspections=plain([inspection]))


def test_the_desks_pages_equal_the_runners_and_heavy_parts_come_only_when_asked_for(project, desk):
    project.python(PROGRAM, BENCHLOG_PROFILE="1", LR="0.01")
    project.python("log_graph('Only', {'curve': 1})", BENCHMARK_LOG="curves")
    project.load([*commit_with_kernels(1, 0.1), *commit_with_kernels(2, 30)])
    project.benchlog("push", BENCHLOG_PUSH_SOURCE="1")
    with serving(project, "--no-pull") as runner, serving(desk) as board:
        listed = ask(runner, "search", "", "1", "")["runs"]
        pulled = eventually(
            lambda: ask(board, "search", "", "1", "")["runs"], lambda runs: len(runs) == len(listed) == 6
        )
        assert not any(own.keys() & {"samples", "curves", "inspections"} for own in desk.export())
        for runs in (listed, pulled):
            for run in runs:
                run["figures"].sort()
        assert {run["id"]: run | {"has_details": 1} for run in pulled} == {
            run["id"]: run | {"has_details": 1} for run in listed
        }

        explained = ask(board, "compare", "c0001", "c0002")
        assert explained == ask(runner, "compare", "c0001", "c0002")
        assert "model.py:2" in json.dumps(explained["why"])
        for run in listed:
            assert ask(board, "run", run["id"]) == ask(runner, "run", run["id"])
        (id,) = (run["id"] for run in listed if run["knobs"] == {"LR": "0.01"})
        page = ask(board, "run", id)
        assert (
            page["profiles"] and page["samples"] and 9 in page["curves"][1]["y"] and len(page["curves"][1]["x"]) < 2100
        )

        zoom = (id, "Training", "loss", "line", "step", "150", "160")
        part = ask(board, "zoomed", *zoom)
        assert part == ask(runner, "zoomed", *zoom) and (part["x"], part["y"][3]) == (list(range(148, 164, 2)), "NaN")


def test_source_lines_stay_on_the_runner_unless_it_is_told_to_send_them(project, desk, influx):
    project.load(commit_with_kernels(1, 0.1))
    project.benchlog("push")
    rows = influx.query("SELECT * FROM /.*/")
    unpacked = [zlib.decompress(base64.b64decode(row["text"])).decode() for row in rows if row.get("text")]
    assert "relu" in "".join(unpacked) and "secret_sauce" not in f"{rows}{unpacked}"
    project.benchlog("push", "--all", BENCHLOG_PUSH_SOURCE="1")
    desk.benchlog("pull", "--samples")
    assert SOURCE in json.dumps(desk.export())


def test_pull_with_samples_brings_all_that_export_has_and_a_second_push_doubles_no_point(project, desk, influx):
    project.python(PROGRAM)
    project.benchlog("push", "--all")
    assert influx.query("SELECT count(position) FROM benchlog_summary_curves")[0]["count"] == 5005
    desk.benchlog("pull", "--samples")
    assert desk.export() == project.export() and desk.json("push")["delivered"] == 0


def test_a_run_with_only_curves_has_a_line_in_the_export_and_comes_back_from_it(project, desk):
    project.python("log_graph('Training', {'loss': 2})")
    printed = project.benchlog("export").stdout
    assert json.loads(printed)["status"] == "ok"
    desk.benchlog("import", "-", input=printed)
    assert desk.benchlog("export").stdout == printed


@given(title=AWKWARD, series=AWKWARD | st.just(""), values=st.lists(st.floats(), min_size=1, max_size=5))
def test_any_curve_comes_back_from_a_real_server(influx, title, series, values):
    run = Run(f"{zlib.crc32(repr((title, series, values)).encode())}", "bench", 1e9, 1e9)
    curve = Curve(title, series, [step / 2 for step in range(len(values))], values)
    server = Server(server_settings.required(influx.env), Deadline(60))
    server.write(layout.curve_lines(run, curve, range(len(values))))
    read = fetch.points(server, run, key_of(curve), range(len(values)))
    assert (list(read.steps), read.times_ns) == (curve.steps, ())
    assert all(a == b or (math.isnan(a) and math.isnan(b)) for a, b in zip(read.values, values, strict=True))


def test_a_long_document_is_cut_and_one_that_is_half_overwritten_is_not_read(influx):
    first, second = (Document.of("contents", "b", "id", 5, [math.sin(n + k) for n in range(20_000)]) for k in (0, 1))
    influx.write("\n".join(first.lines()))
    assert list(documents.from_rows(rows := influx.query("SELECT * FROM /.*/"))) == [first] and len(rows) > 3
    influx.write(next(second.lines()))
    assert list(documents.from_rows(influx.query("SELECT * FROM /.*/"))) == []


JSON = st.recursive(
    st.none() | st.floats() | st.integers() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=4,
)
SOUND = documents.record_document(documents.Record(Run("id", "b", 1, 1), (), None, False, ""), 5).content()


@given(st.dictionaries(st.sampled_from(sorted(SOUND)), JSON, max_size=2))
def test_a_record_that_benchlog_did_not_write_is_skipped_or_read_as_a_run(changes):
    found = list(documents.latest([Document.of(documents.RECORD, "b", "id", 5, SOUND | changes)]))
    assert [record.run.id for record in found] in (["id"], [] if changes else ["id"])
    assert all(math.isfinite(record.run.time + record.run.commit_time + (record.duration or 0)) for record in found)
