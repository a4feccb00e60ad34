"""A long run goes into the store by pieces, and costs other programs and the board nothing while it waits."""

import math
import shutil
import sqlite3
import time
from array import array
from contextlib import closing
from itertools import count
from types import SimpleNamespace

import pytest

from benchlog.config.settings import Config
from benchlog.model.outlines import outline_of
from benchlog.model.runs import Curve
from benchlog.store import database, intake, run_reader
from benchlog.store.tables import curve_chunks
from tests.support.board import ask, eventually, listed_runs, serving
from tests.support.project import Project, one_line

STEPS = 40_000
LONG = f"""
import os
log_graph("cleared", {{"a": 1}})
clear_events()
for n in range({STEPS}):
    log_event_instant("n", n)
    log_graph("unnumbered", {{"loss": {{777: -9, 31_337: float("nan")}}.get(n, n)}})
    log_graph("numbered", {{"loss": n}}, n / 2)
    log_graph("resumed", {{"loss": n}}, 100_000 if n == 20_000 else None)
os._exit(0)
"""


@pytest.fixture(scope="module")
def journals(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("long"))
    project.python(LONG, BENCHMARK_LOG="long")
    assert intake.size_of(project.store.glob("journals/*")) > intake.SMALL_BACKLOG_BYTES
    return project.store / "journals"


@pytest.fixture
def waiting(project, journals):
    return shutil.copytree(journals, project.store / "journals")


def contents(store):
    (run,) = run_reader.find(store, run_reader.Selection(), with_samples=True)
    return run, curve_chunks.outlines(store, run_reader.key_of(store, run.id), longer_than=math.inf)


@pytest.mark.parametrize("stops", [False, True], ids=["at once", "stopped after every other transaction"])
def test_pieces_give_the_same_run_as_the_whole(waiting, monkeypatch, stops):
    with database.open_store(None) as store:
        intake.take_in(store, [waiting], Config(), borrow=True)
        whole = contents(store)
    monkeypatch.setattr(intake, "_PIECE_BYTES", 200_000)
    with database.open_store(None) as store:
        for _ in range(50):
            monkeypatch.setattr(intake, "time", SimpleNamespace(monotonic=count().__next__))
            assert intake.take_in(store, [waiting], Config(), until=1.5 if stops else math.inf) == []
        assert not any(waiting.iterdir())
        assert store.execute("SELECT count(*) FROM curves").fetchone()[0] > 30
        run, outlines = contents(store)
    assert repr((run, outlines)) == repr(whole)
    assert repr(outlines) == repr([outline_of(curve, run.time_ns) for curve in run.curves])
    assert {curve.title: list(curve.steps) for curve in run.curves} == {
        "unnumbered": list(range(STEPS)),
        "numbered": [n / 2 for n in range(STEPS)],
        "resumed": [*range(20_000), *range(100_000, 120_000)],
    }
    assert (outlines[2].count, outlines[2].lowest, outlines[2].highest) == (STEPS, -9, STEPS - 1)
    assert (run.status, list(run.metrics[0].samples)) == ("interrupted", list(range(STEPS)))
    assert all(run.time_ns <= curve.times_ns[0] < curve.times_ns[-1] < time.time_ns() for curve in run.curves)


def test_damage_in_an_early_piece_is_told_of_once(waiting, monkeypatch):
    (path,) = waiting.iterdir()
    data = path.read_bytes()
    path.write_bytes(data[:500_000] + b"\xff" * 8 + data[500_008:])
    monkeypatch.setattr(intake, "_PIECE_BYTES", 200_000)
    with database.open_store(None) as store:
        (problem,) = intake.take_in(store, [waiting], Config())
    assert "torn or corrupt" in problem and path.with_suffix(".damaged").exists()


def test_an_exit_leaves_a_large_journal_to_the_next_command(project, waiting):
    project.python("import os; log_event_instant('m', 1); os._exit(0)", BENCHMARK_LOG="killed")
    assert project.python("log_event_instant('m', 1)").stderr == ""
    with closing(sqlite3.connect(project.store / "store.sqlite")) as store:
        assert store.execute("SELECT benchmark FROM runs ORDER BY key").fetchall() == [("bench",), ("killed",)]
    assert [shown["n"] for shown in project.json("show", "long")] == [STEPS]


def test_an_exit_leaves_a_large_delivery_to_push_and_says_so(project, waiting, influx):
    for _ in ("as a journal", "in the store"):
        said = one_line(project.python("log_event_instant('m', 1)", **influx.env).stderr)
        assert "no time for 1 earlier run" in said and "benchlog push" in said
        project.benchlog("show")
    assert not influx.values("long", "n") and influx.values("bench", "m") == [1, 1]
    project.benchlog("push", **influx.env)
    assert len(influx.values("long", "n")) == STEPS
    assert project.python("log_event_instant('m', 1)", **influx.env).stderr == ""


def test_the_board_answers_before_a_large_journal_is_stored(project, waiting):
    with database.open_store(project.store) as store:
        store.execute("BEGIN IMMEDIATE")  # Nothing can be stored until this ends.
        with serving(project) as server:
            assert listed_runs(server) == []
            store.execute("ROLLBACK")
            eventually(lambda: not any(waiting.iterdir()))
            (listed,) = listed_runs(server)
            assert [curve["count"] for curve in ask(server, "run", listed["id"])["curves"]] == [STEPS] * 3


def test_a_curve_of_format_5_opens_whole_and_can_grow(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:5])
        with database.open_store(tmp_path) as store:
            row = (1, "id", "a", 1, 2, "running", "d", "m", "c", "r", "", "", 0, *[""] * 5, "{}", "{}", "", "")
            store.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", row)
            blobs = (array("d", [5, 6]), array("d", [0.5, 0.25]), array("q", [10, 20]))
            store.execute("INSERT INTO curves VALUES (1, 't', 's', ?, ?, ?, 'bar')", blobs)
    with database.open_store(tmp_path) as store:
        curve_chunks.append(store, 1, Curve("t", "s", [7], [0.125]), seconds=[1.0], clock_ns=30)
        (curve,) = curve_chunks.of_run(store, 1)
    assert (list(curve.steps), list(curve.values), curve.chart) == ([5, 6, 7], [0.5, 0.25, 0.125], "bar")
    assert list(curve.times_ns) == [10, 20, 10**9 + 30]
