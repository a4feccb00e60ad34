"""`pytest --benchlog` in real sessions, with and without the plugins that it stands in for."""

import json
import sys

import pytest

from benchlog.record.machine import machine_name
from tests.support.project import REPOSITORY

PYTEST = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "-p", "no:hypothesispytest"]
PYTEST += ["-p", "no:unraisableexception"]  # Its garbage collections take a sixth of a short session.
QUICK = ["--benchlog", "--benchmark-max-time", "0.01"]
WITHOUT = ["-p", "no:benchmark", "-p", "no:codspeed"]
HERE = f"{machine_name()}+py{sys.version_info[0]}.{sys.version_info[1]}"
# A clock that only the function moves, so that each value is known.
CLOCK = """
import asyncio, pytest
now = [0.0]
def work(seconds, factor=1):
    now[0] += seconds * factor
    return seconds
pytestmark = pytest.mark.benchmark(timer=lambda: now[0])
"""


@pytest.fixture
def session(project):
    project.env["BENCHMARK_LOG"] = None
    return lambda *options, status=0, **env: project.execute([*PYTEST, *options], status, **env).stdout


def values(project):
    return {line["benchmark"].partition("::")[2]: line for line in project.export()}


@pytest.mark.parametrize("plugins", [[], WITHOUT], ids=["installed", "absent"])
def test_every_form_of_benchmark_is_timed_for_one_call(project, session, plugins):
    project.write("conftest.py", "def pytest_benchmark_update_machine_info(config, machine_info): pass")
    tests = """
@pytest.mark.parametrize("seconds", [1, 3])
def test_parameters(benchmark, seconds):
    assert benchmark(work, seconds, factor=2) == seconds
    assert benchmark.stats.stats.median == benchmark.stats["median"] == 2 * seconds

@pytest.mark.benchmark(group="mine")
def test_pedantic(benchmark):
    benchmark.extra_info["rows"] = 7
    torn = []
    setup = lambda: work(100) and ((4,), {})
    assert benchmark.pedantic(work, setup=setup, teardown=torn.append, rounds=3, warmup_rounds=1) == 4
    assert torn == [4] * 4

def test_iterations(codspeed_benchmark):
    codspeed_benchmark.pedantic(work, (5,), iterations=10, rounds=2)

def test_whole():
    work(6)

async def later(seconds):
    await asyncio.sleep(0)
    return work(seconds)

def test_async_function(benchmark):
    assert benchmark(later, 7) == 7

@pytest.mark.asyncio
async def test_async_test(benchmark):
    assert await benchmark(lambda: later(8)) == 8

@pytest.mark.asyncio
async def test_whole_async():
    await later(9)
"""
    project.write("test_a.py", CLOCK + tests)
    printed = session(*QUICK, "--benchmark-sort=name", "--strict-markers", *plugins)
    lines = values(project)
    assert {name.removeprefix("test_"): line["value"] for name, line in lines.items()} == {
        "parameters[1]": 2, "parameters[3]": 6, "pedantic": 4, "iterations": 5, "whole": 6,
        "async_function": 7, "async_test": 8, "whole_async": 9,
    }  # fmt: skip
    assert {(line["metric"], line["machine"], line["status"]) for line in lines.values()} == {("wall_time", HERE, "ok")}
    assert lines["test_pedantic"]["knobs"] == {"pytest.extra_info.rows": "7", "pytest.group": "mine"}
    assert lines["test_pedantic"]["n"] == 3 and "test_a.py::test_parameters[3]" in printed and "mine" in printed


def test_each_test_has_its_own_status_and_its_own_events(project, session):
    tests = """
        import os, pytest
        from benchlog import WallTimeEvent
        @pytest.fixture
        def broken(): raise RuntimeError
        def test_good(benchmark): benchmark(int)
        def test_fails(benchmark): assert benchmark(int)
        def test_setup_fails(broken, benchmark): pass
        def test_skips(benchmark): benchmark(int); pytest.skip()
        def test_no_benchmark(): assert False
        def test_event():
            with WallTimeEvent("load"): pass
        def test_crashes(benchmark): benchmark(int); os._exit(1)
    """
    project.write("test_a.py", tests)
    assert "xdist ran tests in parallel" in session(*QUICK, "-n", "1", status=1)
    runs = project.json("show", "--last", "20")
    assert {(run["benchmark"].partition("::test_")[2], run["status"]) for run in runs} >= {
        ("good", "ok"), ("fails", "failed"), ("event", "ok"), ("crashes", "interrupted"),
    }  # fmt: skip
    shown = project.benchlog("show").stdout
    assert "test_setup_fails  [failed]" in shown and "test_skips" not in shown and "test_no_benchmark" not in shown
    assert values(project)["test_event"]["metric"] == "load_wall"


def test_without_the_flag_benchlog_is_not_even_loaded(project, session):
    code = "import sys\ndef test_a(benchmark):\n    benchmark.pedantic(int)\n    assert 'benchlog' not in sys.modules"
    project.write("test_a.py", code)
    assert "Name (time in" in session(BENCHMARK_LOG="set") and not project.store.exists()


def test_tests_can_import_the_fixtures_class_from_a_plugin_that_is_not_installed(project, session):
    hide = """
        import importlib.util
        find = importlib.util.find_spec
        importlib.util.find_spec = lambda name, *more: None if "pytest_" in name else find(name, *more)
    """
    test = """
        from pytest_codspeed import BenchmarkFixture
        def test_a(benchmark): assert isinstance(benchmark, BenchmarkFixture)
    """
    project.write("hide.py", hide)
    project.write("test_a.py", test)
    session(*QUICK, *WITHOUT, "-p", "hide")


def test_an_imported_history_goes_on_and_another_python_is_another_series(project, session):
    project.write("test_a.py", CLOCK + "def test_a(benchmark): benchmark.pedantic(work, (1,), rounds=5)")
    project.commit()
    session("--benchmark-json=a.json")
    document = json.loads((project.folder / "a.json").read_text())
    for number in range(6):
        document["commit_info"]["id"], document["datetime"] = project.commit(), f"2026-01-0{number + 1}T00:00:00"
        project.write(f"old/{number}.json", json.dumps(document))
    document["machine_info"]["python_version"], document["datetime"] = "3.4.1", "2026-01-09T00:00:00"
    project.write("old/other.json", json.dumps(document))
    project.benchlog("import", "old")
    project.write("test_a.py", CLOCK + "def test_a(benchmark): benchmark.pedantic(work, (2,), rounds=5)")
    project.commit()
    printed = session("--benchlog")
    assert "+100.0%  regressed" in printed and "1 regressed:" in printed
    assert {line["machine"] for line in project.export("--machine", machine_name())} == {
        HERE,
        f"{machine_name()}+py3.4",
    }


def test_the_example_runs(project, session):
    project.write("test_sorting.py", (REPOSITORY / "examples/test_sorting.py").read_text())
    session(*QUICK)
    lines = values(project)
    assert len(lines) == 4 and lines["test_sorted[10000]"]["value"] > 100 * lines["test_sorted[10]"]["value"]
