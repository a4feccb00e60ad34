"""`--count`, with real valgrind. Each counted Python takes some seconds, so a test checks much of one execution."""

import os
import re
import shutil
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.probes import callgrind, instructions
from benchlog.probes.instructions import counter_name
from tests.support.project import one_line

BENCH = """
import os, threading
from benchlog import WallTimeEvent, log_event_instant
import library
with WallTimeEvent("full"):
    for _ in range(2):
        with WallTimeEvent("step") as step:
            library.step()
        log_event_instant("rate", 1 / step.time)
with WallTimeEvent("threaded"):
    os.getpgid(0)
    (thread := threading.Thread(target=library.step)).start()
    thread.join()
print("hash", hash("seed"), "took", step.time)
"""
LIBRARY = "def item():\n    return sum(range(100))\ndef step():\n    for _ in range({}):\n        item()\n"
# This machine may have no counter of instructions. Every Linux has one of CPU time, which is read in the same way.
CPU_TIME_AS_INSTRUCTIONS = "import benchlog.probes.instructions as cpu; cpu.EVENT = (1, 1)\n"


@pytest.fixture
def counted(project):
    project.env["BENCHLOG_COUNTER"] = "valgrind"
    return project


def commit(project, items):
    if not (project.folder / ".git").exists():
        project.git("init", "-b", "main")
    project.write("bench.py", BENCH)
    project.write("library.py", LIBRARY.format(items))
    project.git("add", "bench.py", "library.py")
    project.commit()


def test_each_block_is_counted_no_time_is_kept_and_one_percent_regresses(counted, suite):
    suite({"bench": {"run": "python bench.py", "patterns": {"printed": "took {}"}}})
    commit(counted, 500)
    done = counted.benchlog("time", "--count", "--name", "bench", "--", sys.executable, "bench.py")
    metrics = counted.metrics()
    assert set(metrics) == {"full_instructions", "step_instructions", "threaded_instructions"}
    full, step, threaded = (metrics[f"{event}_instructions"] for event in ("full", "step", "threaded"))
    assert step["n"] == 2 and sum(step["samples"]) < full["value"] < 1.1 * sum(step["samples"])
    assert threaded["value"] == pytest.approx(step["value"], rel=0.2)
    assert re.search(r"\+valgrind-[\d.]+-py3\.[\d.]+-\w{8}$", step["machine"]) and "do not see waiting" in done.stderr
    seeded = counted.execute([sys.executable, "-c", "print(hash('seed'))"], PYTHONHASHSEED="0").stdout
    assert done.stdout.split()[1] == seeded.strip()
    (native,) = (profile for profile in next(iter(metrics.values()))["profiles"] if profile["event"] == "step")
    assert sum(call["own"] for call in native["calls"]) == step["samples"][-1]

    commit(counted, 505)
    counted.benchlog("run", "--count", status=None)
    results = {result["metric"]: result for result in counted.json("check", status=1)["results"]}
    result = results["step_instructions"]
    assert set(results) == set(metrics) and (result["verdict"], result["evidence"]) == ("regressed", "count")
    assert result["change"] == pytest.approx(0.01, abs=0.001) and result["why"]["seconds"] is None


def test_a_program_with_no_blocks_is_counted_whole_and_bisected_by_its_count(counted):
    counted.git("init", "-b", "main")
    commits = []
    for last in (5000, 5000, 5200, 5200):
        counted.write("work.sh", f"seq -f %g {last} | cat > /dev/null\n")
        counted.git("add", "work.sh")
        commits.append(counted.commit())
    (line,) = counted.json("time", "--count", "--repeats", 2, "--", "sh", "work.sh")
    assert line["metric"] == "command_instructions" and line["value"] > 1e6
    assert line["spread"]["max"] == pytest.approx(line["spread"]["min"], rel=1e-3)
    answer = counted.json("bisect", commits[0], "HEAD", "--metric", "command_instructions", "--", "sh", "work.sh")
    assert (answer["commit"], answer["change"]) == (commits[2], pytest.approx(0.035, abs=0.015))


def test_one_pair_settles_a_first_check_and_a_comparison(counted, suite):
    suite({"seq": "seq -f %g $(cat last) > /dev/null"})
    counted.git("init", "-b", "main")
    for last in (2000, 2400):
        counted.write("last", str(last))
        counted.git("add", "last")
        counted.commit()
    counted.benchlog("run", "--count")
    for arguments in (("check", "--confirm"), ("run", "--count", "--against", "HEAD^")):
        (result,) = counted.json(*arguments, status=1)["results"]
        assert (result["verdict"], result["evidence"], result["runs"]) == ("regressed", "count", 1)
    states = [entry["state"] for entry in counted.json("run", "--count", "--commits", "main", "--dry-run")["entries"]]
    assert "stored" in states


def test_a_missing_valgrind_says_how_to_install_it(counted, tmp_path):
    done = counted.benchlog("time", "--count", "--", shutil.which("true"), status=2, PATH=str(tmp_path))
    assert "apt-get install valgrind" in one_line(done.stderr)


def test_the_kernels_counters_give_blocks_functions_and_whole_commands(project):
    """Where the kernel lets no process read any counter, benchlog must say so."""
    project.write("site/sitecustomize.py", CPU_TIME_AS_INSTRUCTIONS)
    project.env |= {"PYTHONPATH": str(project.folder / "site"), "BENCHLOG_COUNTER": "cpu"}
    program = """
        import time
        def spin():
            end = time.thread_time() + 0.02
            while time.thread_time() < end: pass
        for _ in range(6):
            with WallTimeEvent("step"):
                spin()
                time.sleep(0.05)
        """
    done = project.benchlog("time", "--count", "--", *project.script(program), status=None, BENCHLOG_PROFILE="1")
    if done.returncode == 2:
        assert "perf_event_paranoid" in one_line(done.stderr) and not can_read_counters()
        return
    line = project.metrics()["step_instructions"]
    assert "+counters-py" in line["machine"] and 0.019e9 < line["value"] < 0.045e9
    assert line["profiles"][0]["unit"] == "instructions" and line["profiles"][0]["functions"][1]["name"] == "spin"
    without_blocks = project.script(program, "from contextlib import nullcontext as WallTimeEvent\n")
    (whole,) = project.json("time", "--count", "--", *without_blocks)
    assert whole["metric"] == "command_instructions" and whole["value"] > 0.12e9


def can_read_counters():
    """As the test's own process finds, with no part of benchlog but the call itself."""
    try:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(instructions, "EVENT", (1, 1))
            os.close(instructions._open(0, instructions._INHERIT | instructions._INHERIT_THREADS_ONLY))
    except OSError:
        return False
    return True


def test_another_python_build_is_another_counter():
    builds = ("3.11.7 (main, May 9 2026) [GCC 12.2.0]", "3.11.7 (main, May 9 2026) [Clang 17]", "3.12.1 (main)")
    assert len({counter_name(tool, build) for build in builds for tool in ("counters", "valgrind-3.19.0")}) == 6


def test_a_dump_gives_each_functions_own_cost():
    dump = (
        b"summary: 12\n\nob=(1) /lib/libm.so\nfl=(1) a.c\nfn=(1) main\n0 3\n"
        b"cob=(2) /bin/b\ncfn=(2) inner'2\ncalls=1 0\n0 9\n+2 1\n\n"
        b"ob=(2)\nfn=(2)\n0 5\n\nfn=(3) 0x0000a\n* 3\n\ntotals: 12\n"
    )
    costs = {(function.name, function.file): cost for function, cost in callgrind._by_function(dump).items()}
    assert costs == {("main", "libm.so"): 4, ("inner", "b"): 5, ("code with no symbols", "b"): 3}
    assert (callgrind.total_of(dump), callgrind.total_of(dump[:-12])) == (12, None)


@given(st.lists(st.sampled_from([b"fn=(1)", b"fn=(2) \xff", b"ob=(1)", b"calls=1", b"0 7", b"+", b"* x", b""])))
def test_any_dump_is_read(lines):
    assert callgrind._by_function(b"\n".join(lines)).total() <= 7 * lines.count(b"0 7")
