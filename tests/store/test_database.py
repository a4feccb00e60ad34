import sqlite3
from contextlib import closing

import pytest

from benchlog.model.runs import Metric, Run
from benchlog.store import database, run_reader
from benchlog.store.tables import run_writer
from tests.support.project import one_line


def test_a_newer_store_is_refused_and_left_as_it_is(project):
    project.python("log_event_instant('n', 1)")
    with sqlite3.connect(project.store / "store.sqlite") as connection:
        connection.execute("PRAGMA user_version = 99")
    before = (project.store / "store.sqlite").read_bytes()
    assert "upgrade benchlog" in one_line(project.benchlog("show", status=2).stderr)
    assert "kept in their journal" in one_line(project.python("log_event_instant('n', 2)").stderr)
    assert (project.store / "store.sqlite").read_bytes() == before


def test_a_migration_keeps_the_runs_and_happens_whole_or_not_at_all(tmp_path, monkeypatch):
    run = Run("id", "bench", 1.0, 1.0, metrics=(Metric("m", 2.0),))
    with database.open_store(tmp_path) as store:
        run_writer.add_all(store, [run])
    released = database.MIGRATIONS
    monkeypatch.setattr(database, "MIGRATIONS", (*released, ("CREATE TABLE later (x)", "NOT SQL")))
    with pytest.raises(database.BenchlogError), database.open_store(tmp_path):
        pass
    monkeypatch.setattr(database, "MIGRATIONS", (*released, ("CREATE TABLE later (x)",)))
    with database.open_store(tmp_path) as store:
        assert list(run_reader.find(store, run_reader.Selection())) == [run]
        assert store.execute("PRAGMA user_version").fetchone()[0] == len(released) + 1


def test_a_locked_store_does_not_hang_the_exit(project):
    project.python("log_event_instant('n', 1)")
    with database.open_store(project.store) as store, database.transaction(store):
        done = project.python("log_event_instant('n', 2)", BENCHLOG_DEADLINE="3")
    assert "kept" in one_line(done.stderr)
    assert [line["value"] for line in project.export()] == [1, 2]


def test_a_store_of_the_first_version_opens_whole(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", database.MIGRATIONS[:1])
        with database.open_store(tmp_path) as store:
            row = (1, "id", "a", 1, 2, "ok", "d", "m", "c", "r", "", "", 0, *[""] * 5, "{}", "{}")
            store.execute(f"INSERT INTO runs VALUES ({', '.join('?' * len(row))})", row)
    with database.open_store(tmp_path) as store:
        assert list(run_reader.find(store, run_reader.Selection())) == [Run("id", "a", 1, 2, "ok", "d", "m", "c", "r")]


def test_pytest_benchmarks_runs_of_an_earlier_store_go_on_under_their_python(project):
    about = {"metric": "wall_time", "value": 1, "machine": "box", "versions": {"python": "3.10.4"}}
    project.load([about | {"benchmark": "t.py::t"}, about | {"benchmark": "another tool's"}])
    expected = {"t.py::t": "box+py3.10", "another tool's": "box"}
    assert {line["benchmark"]: line["machine"] for line in project.export()} == expected
    with closing(sqlite3.connect(project.store / "store.sqlite")) as store:
        store.executescript("DROP TABLE variant_knobs; DROP TABLE changed_commits; DROP INDEX runs_with_knobs")
        store.executescript("ALTER TABLE runs DROP COLUMN variant; ALTER TABLE metrics DROP COLUMN output")
        store.executescript("DROP TABLE outlines; DROP TABLE details")
        store.executescript("ALTER TABLE curves DROP COLUMN times; ALTER TABLE curves DROP COLUMN chart")
        store.executescript("DROP TABLE summary_times; DROP INDEX runs_by_number; PRAGMA user_version = 3")
        store.executescript("UPDATE runs SET machine = 'box'")
    assert {line["benchmark"]: line["machine"] for line in project.export()} == expected
