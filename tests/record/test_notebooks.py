"""A long-lived process, such as a notebook's, can turn recording on late and record several runs."""

import pytest

from tests.support.project import one_line

PRELUDE = """
import os, subprocess, sys
from benchlog import *
def record(n):
    with WallTimeEvent("step"):
        log_event_instant("n", n)
"""
# Each argument is one cell.
IPYTHON = """
import sys
from IPython.core.interactiveshell import InteractiveShell
shell = InteractiveShell.instance()
for cell in sys.argv[1:]:
    shell.run_cell(cell, store_history=False)
"""


def run_cells(project, *cells, **env):
    command = [*project.script(IPYTHON, prelude=""), PRELUDE, *cells]
    return project.execute(command, IPYTHONDIR=str(project.folder.parent / "ipython"), **env)


def recorded(project):
    """Each run's benchmark, status and samples of "n". Every such sample must have a block in the same run."""
    lines = project.export()
    blocks = {line["id"]: line["n"] for line in lines if line["metric"] == "step_wall"}
    marks = [line for line in lines if line["metric"] == "n"]
    assert blocks == {line["id"]: line["n"] for line in marks}
    return [(line["benchmark"], line["status"], line["samples"]) for line in marks]


def test_the_variable_can_be_set_changed_and_cleared_after_the_import(project):
    code = """
        record(0)
        os.environ["BENCHMARK_LOG"] = "first"
        for _ in range(100): record(1)
        os.environ.update(BENCHMARK_LOG="second")
        for _ in range(100): record(2)
        del os.environ["BENCHMARK_LOG"]
        record(3)
        print(bool(BENCHMARK_LOG))
    """
    done = project.python(code, prelude=PRELUDE, BENCHMARK_LOG=None)
    assert (done.stdout, done.stderr) == ("False\n", "")
    assert recorded(project) == [("first", "ok", [1] * 100), ("second", "ok", [2] * 100)]


@pytest.mark.parametrize(
    "call", ["log_event_instant('n', 1)", "log_graph('g', {'loss': 1})", "with WallTimeEvent('step'): pass"]
)
def test_any_first_call_sees_the_variable(project, call):
    project.python(f"{call}\nos.environ['BENCHMARK_LOG'] = 'late'\n{call}", prelude=PRELUDE, BENCHMARK_LOG=None)
    assert [line["benchmark"] for line in project.export()] == ["late"]


def test_an_unchanged_variable_does_not_override_the_programs_own_label(project):
    code = """
        from unittest import mock
        from tinygrad import Context
        with Context(BENCHMARK_LOG="context"):
            with mock.patch.dict(os.environ, OTHER="1"): pass
            os.environ["BENCHMARK_LOG"] = "bench"
            record(1)
        os.environ["BENCHMARK_LOG"] = "earlier"
        BENCHMARK_LOG.value = "later"
        record(2)
    """
    project.python(code, prelude=PRELUDE)
    assert recorded(project) == [("context", "ok", [1]), ("later", "ok", [2])]


def test_a_child_joins_a_run_that_was_turned_on_late(project):
    code = """
        os.environ["BENCHMARK_LOG"] = "late"
        log_event_instant("n", 1)
        subprocess.run([sys.executable, "-c", "import benchlog; benchlog.log_event_instant('n', 2)"])
    """
    project.python(code, prelude=PRELUDE, BENCHMARK_LOG=None)
    assert project.metrics()["n"]["samples"] == [1, 2]


def test_env_magic_in_ipython(project):
    cells = ["record(0)", "%env BENCHMARK_LOG=a", "record(1)", "%env BENCHMARK_LOG=b\nrecord(2)", "%env BENCHMARK_LOG="]
    assert run_cells(project, *cells, "record(3)", BENCHMARK_LOG=None).stderr == ""
    assert recorded(project) == [("a", "ok", [1]), ("b", "ok", [2])]


def test_new_run_in_ipython_keeps_runs_though_a_cell_fails_and_the_kernel_is_killed(project):
    cells = ["new_run('a')", "record(1)", "1 / 0", "new_run()", "record(2)", "new_run('b')", "record(3)", "os._exit(0)"]
    assert run_cells(project, *cells, BENCHMARK_LOG=None).stderr == ""
    assert recorded(project) == [("a", "ok", [1]), ("a", "ok", [2]), ("b", "interrupted", [3])]


def test_new_run_delivers_every_open_run_at_once_and_only_once(project, influx, faulty):
    code = """
        record(1)
        BENCHMARK_LOG.value = "other"
        record(2)
        new_run("bench")
        print(flush=True); input()
        record(3)
        raise ValueError
    """
    with project.start(project.script(code, PRELUDE), BENCHLOG_DEADLINE="120") as process:
        process.stdout.readline()
        assert [row["status"] for row in influx.summaries()] == ["ok"] * 4
        process.communicate("\n")
    assert recorded(project) == [("bench", "ok", [1]), ("other", "ok", [2]), ("bench", "failed", [3])]
    assert len(faulty.figures) == len(set(faulty.figures)) == 12
    assert not list(project.store.glob("journals/*"))


def test_new_run_reads_the_commit_and_the_edits_again(project):
    project.write("model.py", "")
    project.commit()
    project.git("add", "model.py")
    first = project.commit()
    code = "for n in range(3):\n    record(n); new_run(); print(flush=True); input()"
    with project.start(project.script(code, PRELUDE)) as process:
        process.stdout.readline()
        project.write("model.py", "edited")
        print(file=process.stdin, flush=True)
        process.stdout.readline()
        project.git("add", "model.py")
        second = project.commit()
        process.communicate("\n\n")
    lines = sorted((line for line in project.export() if line["metric"] == "n"), key=lambda line: line["value"])
    assert [(line["commit"], line["dirty"]) for line in lines] == [(first, False), (first, True), (second, False)]


def test_new_run_with_recording_off_does_nothing(project):
    assert project.python("new_run(); record(1); new_run()", prelude=PRELUDE, BENCHMARK_LOG=None).stderr == ""
    assert not project.store.exists()


def test_new_run_in_a_child_leaves_the_parents_run_open(project):
    code = """
        record(1)
        if not (child := os.fork()):
            record(2); new_run(); record(3)
            sys.exit()
        os.waitpid(child, 0)
        record(4)
    """
    assert project.python(code, prelude=PRELUDE).stderr == ""
    assert recorded(project) == [("bench", "ok", [1, 2, 4]), ("bench", "ok", [3])]


def test_a_child_that_starts_after_new_run_joins_the_new_run(project):
    code = """
        log_event_instant("n", 1)
        new_run()
        subprocess.run([sys.executable, "-c", "import benchlog; benchlog.log_event_instant('n', 2)"])
        log_event_instant("n", 3)
    """
    project.python(code, prelude=PRELUDE)
    assert [line["samples"] for line in project.export()] == [[1], [2, 3]]


def test_a_block_around_new_run_is_said_to_give_no_sample(project):
    done = project.python("with WallTimeEvent('step'):\n    new_run()\nrecord(1)", prelude=PRELUDE)
    assert "new_run()" in one_line(done.stderr)
    assert recorded(project) == [("bench", "ok", [1])]
