"""A proven regression comes with the function behind it, wherever people read it."""

import json
import sys

import pytest

from tests.support.project import one_line

# The verdict's clock moves by the calls of `key`, so the proof is exact. The profiler has the real one.
BENCH = """
import os, time
clock = [1024.0]
if not os.environ.get("BENCHLOG_PROFILE"):
    time.perf_counter = lambda: clock[0]
from benchlog import BenchEvent, WallTimeEvent
from shop import library
for _ in range(8):
    with WallTimeEvent(BenchEvent.STEP):
        clock[0] += library.sort(400) / 2**22
"""
LIBRARY = """
def key(number):
    return sum(range(300)) + number

def sort(count):
    return len([key(number) for number in range(count * {times})])
"""
COMMAND = [sys.executable, "bench.py"]


@pytest.fixture
def slower(project):
    """The second of two commits makes three times the calls, and moves the lines."""
    project.git("init", "-b", "main")
    project.write("bench.py", BENCH)
    for text in (LIBRARY.format(times=1), "import os\n\n" + LIBRARY.format(times=3)):
        project.write("shop/library.py", text)
        project.git("add", "bench.py", "shop/library.py")
        project.commit()
    return project


def assert_named(why):
    first, second = why["functions"][:2]
    assert (first["name"], first["file"], first["line"], first["touched"]) == ("sort", "shop/library.py", 7, True)
    assert (second["name"], second["calls"], second["touched"]) == ("key", 800, False)
    assert first["seconds"] == pytest.approx(800 / 2**22, rel=0.3) and first["calls"] == 0


def test_confirm_profiles_both_sides_and_the_profiles_travel(slower, influx, tmp_path):
    slower.execute(COMMAND)
    (result,) = slower.json("check", "--confirm", status=1, **influx.env)["results"]
    assert_named(result["why"])
    assert "1. `sort` (shop/library.py:7): +" in slower.benchlog("check", status=1).stdout
    assert "- Likely cause, in step: `sort` (shop/library.py" in slower.benchlog("check", "--markdown", status=1).stdout
    imported, pulled = ({"BENCHLOG_DIR": str(tmp_path / name)} for name in ("imported", "pulled"))
    slower.load(slower.export(), **imported)
    for elsewhere in (imported, pulled | influx.env):
        assert_named(slower.json("check", status=1, **elsewhere)["results"][0]["why"])

    document = json.loads(slower.benchlog("export", "--format", "speedscope").stdout)
    names = [frame["name"] for frame in document["shared"]["frames"]]
    traced = [profile for profile in document["profiles"] if ", sampled," not in profile["name"]]
    assert ["the base" in profile["name"] for profile in traced] == [True, False]
    for profile in traced:
        assert sum(profile["weights"]) == pytest.approx(profile["endValue"]) and min(profile["weights"]) >= 0
        stacks = [[names[index] for index in stack] for stack in profile["samples"]]
        assert any(stack[:2] == ["<module>", "sort"] and stack[-2:] == ["key", "sum"] for stack in stacks)
    assert "has a profile" in one_line(slower.benchlog("export", "none", "--format", "speedscope", status=2).stderr)


def test_against_and_bisect_name_it_too(slower, suite):
    suite({"bench": "python bench.py"}, rules=[{"metric": "command_*", "mute": True}])
    results = slower.json("run", "--against", "HEAD^", "--rounds", 10, status=1)["results"]
    assert_named(next(result["why"] for result in results if result["metric"] == "step_wall"))
    assert_named(slower.json("bisect", "HEAD^", "HEAD", "--metric", "step_wall")["why"])


def test_a_program_with_no_blocks_is_profiled_whole(project):
    project.git("init", "-b", "main")
    for seconds in (0, 0.4):
        project.write("tool.py", f"import time\ndef fetch():\n    time.sleep({seconds})\nfetch()\n")
        project.git("add", "tool.py")
        project.commit()
    why = project.json("bisect", "HEAD^", "HEAD", "--metric", "command_wall", "--", sys.executable, "tool.py")["why"]
    assert (why["functions"][0]["name"], why["functions"][0]["mostly_in"]) == ("fetch", "time.sleep")
