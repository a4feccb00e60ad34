"""BENCHLOG_PROFILE and BENCHLOG_MEMORY, in real programs."""

import json

import pytest

from benchlog.probes.python_functions import _built_in_name
from tests.support.project import one_line

# Its clock moves only when it says so, and by far more under an instrument. So a disturbed sample shows.
CLOCK = """
import sys, time, tracemalloc
clock = [1024.0]
time.perf_counter = lambda: clock[0]
from benchlog import *
def work():
    is_watched = sys.getprofile() or tracemalloc.is_tracing()
    is_watched = is_watched or (hasattr(sys, "monitoring") and sys.monitoring.get_tool(2))
    clock[0] += 100 if is_watched else 1
"""


def calls_of(profile):
    names = [function["name"] for function in profile["functions"]]
    return {(names[call["caller"]], names[call["callee"]]): call["count"] for call in profile["calls"]}


def test_a_few_settled_steps_are_profiled_with_names_that_hold_in_any_checkout(project):
    project.commit()
    project.write(
        "pkg/model.py",
        "import json\nclass Net:\n    def forward(self):\n        return json.dumps(object.__new__(Net).__dict__)\n",
    )
    program = """
        import time
        from pkg.model import Net
        for step in range(40):
            with WallTimeEvent(BenchEvent.STEP):
                if step < 7:
                    time.sleep(0.1)
                for _ in range(5):
                    Net().forward()
        """
    assert project.python(program, BENCHLOG_PROFILE="1").stderr == ""
    line = project.metrics()["step_wall"]
    (profile,) = line["profiles"]
    assert line["n"] == 34 and 1 <= profile["steps"] <= 5
    calls = calls_of(profile)
    assert calls["<module>", "Net.forward"] == calls["Net.forward", "dumps"] == calls["Net.forward", "__new__"] == 5
    assert {callee for caller, callee in calls if caller == "<module>"} == {"<module>", "Net.forward"}
    places = {f["name"]: (f["file"], f["line"], f["last_line"], f["is_project"]) for f in profile["functions"]}
    assert places["Net.forward"] == ("pkg/model.py", 3, 4, True) and places["<module>"][:3] == ("script1.py", 6, 10)
    assert places["dumps"][::3] == ("json/__init__.py", False) and "0x" not in json.dumps(profile)
    assert "Net.forward" in project.benchlog("show", "--full").stdout


@pytest.mark.parametrize(
    "variables", [["BENCHLOG_PROFILE"], ["BENCHLOG_MEMORY"], ["BENCHLOG_PROFILE", "BENCHLOG_MEMORY"]]
)
def test_no_sample_carries_an_instruments_cost_neither_inside_the_step_nor_around_it(project, variables):
    program = """
        with WallTimeEvent("full"):
            for _ in range(30):
                with WallTimeEvent("step"):
                    work()
                    with WallTimeEvent("inner"):
                        work()
        """
    project.python(program, prelude=CLOCK, **dict.fromkeys(variables, "1"))
    metrics = project.metrics()
    assert [set(metrics[f"{event}_wall"]["samples"]) for event in ("full", "step", "inner")] == [{60}, {2}, {1}]
    assert 20 <= metrics["step_wall"]["n"] < 30


def test_tasks_that_run_side_by_side_keep_clean_samples_and_async_with_works(project):
    program = """
        import asyncio
        event = WallTimeEvent("request")
        async def request():
            async with event:
                await asyncio.sleep(0)
                work()
        async def main():
            for _ in range(10):
                await asyncio.gather(request(), request(), request())
            try:
                async with WallTimeEvent("failing"):
                    raise ValueError
            except ValueError:
                pass
        asyncio.run(main())
        """
    project.python(program, prelude=CLOCK, BENCHMARK_LOG="plain")
    project.python(program, prelude=CLOCK, BENCHLOG_PROFILE="1")
    plain, profiled = project.export()
    assert plain["samples"] == [1, 2, 3] * 10
    assert set(profiled["samples"]) == {1, 2, 3} and profiled["n"] >= 15 and profiled["profiles"]


def test_a_step_that_raises_or_forks_leaves_no_profiler_on(project):
    program = """
        import os
        for step in range(12):
            try:
                with WallTimeEvent("step"):
                    if step == 4:
                        raise ValueError
                    if step == 6 and not os.fork():
                        os._exit(int(sys.getprofile() is not None))
                    work()
            except ValueError:
                assert sys.getprofile() is None
        assert os.wait()[1] == 0
        """
    assert project.python(program, prelude=CLOCK, BENCHLOG_PROFILE="1").stderr == ""
    assert set(project.metrics()["step_wall"]["samples"]) == {1}


def test_it_says_why_there_is_no_profile_and_keeps_the_times(project):
    steps = "for _ in range({}):\n    with WallTimeEvent('load'): pass\n"
    assert "or set it to an event's name (load)" in one_line(
        project.python(steps.format(3), BENCHLOG_PROFILE="1").stderr
    )
    other = "import cProfile; profiler = cProfile.Profile(); profiler.enable()\n" + steps.format(9)
    assert "another profiler" in one_line(project.python(other, BENCHLOG_PROFILE="1").stderr)
    assert [(line["n"], "profiles" in line) for line in project.export()] == [(3, False), (9, False)]


def test_a_named_event_is_watched_in_its_only_block(project, tmp_path):
    program = """
        held = bytearray(50_000_000)
        @WallTimeEvent("load")
        def load():
            return len(bytearray(20_000_000))
        load()
        """
    project.python(program, BENCHLOG_MEMORY="load")
    (line,) = project.export()
    assert (line["metric"], line["unit"], line["value"]) == ("load_python_memory", "B", pytest.approx(20e6, rel=0.01))
    project.python(program, BENCHLOG_PROFILE="load", BENCHMARK_LOG="profiled")
    (line,) = project.export("profiled")
    assert "metric" not in line and calls_of(line["profiles"][0])["load", "len"] == 1
    project.load([line], BENCHLOG_DIR=str(tmp_path / "other"))
    assert project.export(BENCHLOG_DIR=str(tmp_path / "other")) == [line]


def test_a_step_that_only_waited_for_a_core_is_not_taken_for_the_tail(project):
    program = """
        import os, time
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        def flush():
            time.sleep(0.2)
        def spin(until):
            while time.monotonic() < until:
                sum(range(10_000))
        def share_the_core_with_seven():
            until = time.monotonic() + 0.4
            for _ in range(7):
                if not os.fork():
                    spin(until)
                    os._exit(0)
            spin(until)
        for step in range(20):
            with WallTimeEvent("step"):
                if step == 8:
                    flush()
                if step == 12:
                    share_the_core_with_seven()
        """
    project.python(program, BENCHLOG_PROFILE="step", BENCHLOG_PROFILE_OF="tail")
    (line,) = project.export()
    assert {callee for _, callee in calls_of(line["profiles"][0])} == {"<module>", "flush", "time.sleep"}


@pytest.mark.parametrize(
    ("label", "name"),
    [
        ("<method 'match' of 're.Pattern' objects>", "re.Pattern.match"),
        ("<built-in method builtins.sorted>", "sorted"),
        ("<built-in method time.sleep>", "time.sleep"),
        ("<built-in method __new__ of type object at 0x7f3a2c1d5e40>", "__new__"),
        ("<function Random.seed at 0x7f3a2c1d5e40>", "Random.seed"),
    ],
)
def test_a_built_ins_name_holds_no_address(label, name):
    assert _built_in_name(label) == name
