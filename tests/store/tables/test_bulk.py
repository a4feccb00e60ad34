"""Large imports and exports, and commands that are killed or stalled in the middle of a write."""

import json
import sys
from array import array
from random import Random

import numpy

from benchlog.analysis.sample_statistics import quantiles
from benchlog.importers import source
from benchlog.model.runs import Metric, Run
from benchlog.store import database, run_reader
from benchlog.store.run_reader import Selection
from benchlog.store.tables import run_writer
from tests.support.commits import line, lines
from tests.support.project import one_line


def test_show_and_a_programs_exit_do_not_wait_for_a_stalled_import(project):
    project.load(lines([1.0]))
    with database.open_store(project.store) as store, database.bulk_write(store), database.transaction(store):
        project.python("log_event_instant('m', 1)", BENCHLOG_DEADLINE="600")  # Longer than the test would wait.
        assert len(project.json("show")) == 2
    assert len(project.export()) == 2


def test_the_board_undoes_the_transaction_of_a_killed_command(project):
    project.load(lines([1.0] * 2000))
    killed = """
        store = sqlite3.connect(".benchlog/store.sqlite")
        store.execute("PRAGMA cache_size = 1")
        store.execute("DELETE FROM runs")
        os.kill(os.getpid(), 9)
    """
    project.python(killed, -9, prelude="import os, sqlite3\n")
    assert (project.store / "store.sqlite-journal").exists()
    with database.read_only(project.store) as store:
        assert run_reader.count(store, Selection()) == 2000


def test_quantiles_of_many_samples_are_exact():
    random = Random(0)
    samples = array("d", (round(random.expovariate(1), 4) for _ in range(600_001)))
    shares = (0, 0.25, 0.5, 0.75, 1)
    assert quantiles(samples, shares) == list(numpy.quantile(samples, shares))


def test_import_reads_an_export_with_a_failed_run_and_a_line_past_the_limit(project):
    project.python("log_event_instant('m' * 2000, 1)")
    project.load([{"results": [{"command": "false", "mean": 0.1, "times": [0.1], "exit_codes": [1]}]}])
    exported = project.export()
    assert sorted(each["status"] for each in exported) == ["failed", "ok"]
    padded = [json.dumps(each)[:-1] + " " * source.MAX_DOCUMENT * (each["status"] == "ok") + "}\n" for each in exported]
    project.benchlog("import", project.write("export.jsonl", "".join(padded)), BENCHLOG_DIR="other")
    assert project.export(BENCHLOG_DIR="other") == exported


def test_a_data_js_past_the_limit_is_refused_as_one(project):
    with (project.folder / "data.js").open("w") as file:
        file.write('window.BENCHMARK_DATA = {"entries": {"a": [' + '{"x": "a"},\n' * (source.MAX_DOCUMENT // 11))
    assert "64 MiB" in one_line(project.benchlog("import", "data.js", status=2).stderr)


def test_two_commands_can_write_one_site(project):
    project.load([line(n // 3, 1.0, benchmark=f"b{n % 3}") for n in range(300)])
    commands = [project.start([sys.executable, "-m", "benchlog", "site", "out"]) for _ in range(2)]
    said = [words for command in commands for words in command.communicate()[1].splitlines()]
    assert [command.returncode for command in commands] == [0, 0]
    assert [words for words in said if "writing the site" not in words] == []


def test_runs_that_are_loaded_by_the_page_equal_those_loaded_singly(project):
    odd = {"benchmark": 'é "%s"', "knobs": {"a": "%d"}, "dirty": True, "samples": [1, 2, 3], "status": "failed"}
    project.load([line(0, 1e-7), line(1, None, id="a", **odd), line(1, 3, id="a", metric="m", **odd), line(2, 1e22)])
    project.load([{"results": [{"command": "false", "mean": 0.1, "times": [0.1], "exit_codes": [1]}]}])
    with database.open_store(project.store) as store:
        runs = list(run_reader.find(store, Selection()))
        assert runs == list(run_reader.with_ids(store, [run.id for run in runs])) and len(runs) == 4


def test_a_run_that_is_here_gains_only_the_metrics_that_it_lacks():
    def run(id, **values):
        return Run(id, "b", 1e9, 1e9, metrics=tuple(Metric(name, value) for name, value in values.items()))

    with database.open_store(None) as store:
        run_writer.add_all(store, [run("a", x=1), run("b", x=1)])
        added = run_writer.add_all(store, [run("a", x=9), run("b", x=9, y=2), run("c", x=3), run("c", y=4)])
        assert (added.new, added.known) == (2, 1)
        assert list(run_reader.find(store, Selection())) == [run("a", x=1), run("b", x=1, y=2), run("c", x=3, y=4)]


def test_a_secret_in_one_run_of_a_batch_is_hidden_and_the_run_is_known_again():
    runs = [Run(str(n), f"b{n}", 1e9, 1e9, metrics=(Metric("m", 1),)) for n in range(3)]
    runs[1] = runs[1].changed({"benchmark": "get https://me:hunter22@example.com"})
    with database.open_store(None) as store:
        assert [run_writer.add_all(store, runs).new for _ in range(2)] == [3, 0]
        names = [run.benchmark for run in run_reader.find(store, Selection())]
    assert names == ["b0", "get https://***@example.com", "b2"]
