"""A long-lived process, such as a notebook's, can turn recording on late and record several runs."""

import pytest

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
