"""Whether `--count` sees 1% of added work on a busy machine, and what counting costs beside pytest-codspeed.

Usage: python -m benchmarks.counting [verdicts] [cost]
"""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import packaging

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, git, in_new_repository

COMMITS = 20
# A real library's work: each text is parsed, and compared with the one before.
_WORK = """
from packaging.version import Version
def step():
    previous = Version("0")
    for number in range({items}):
        version = Version(f"{{number % 7}}.{{number % 5}}.{{number % 4}}rc1")
        previous < version
        previous = version
"""
_BENCH = """
from benchlog import BenchEvent, WallTimeEvent
import work
for _ in range({steps}):
    with WallTimeEvent(BenchEvent.STEP) as step:
        work.step()
print(step.time)
"""
_CODSPEED_TEST = """
import time, work
def test_step(codspeed_benchmark):
    def timed():
        started = time.perf_counter()
        work.step()
        open("seconds", "w").write(str(time.perf_counter() - started))
    codspeed_benchmark(timed)
"""


def main() -> None:
    targets = Targets("Instruction counts")
    parts = sys.argv[1:] or ["verdicts", "cost"]
    if "verdicts" in parts:
        _verdicts(targets)
    if "cost" in parts:
        _cost()
    targets.finish()


def _verdicts(targets: Targets) -> None:
    regressed = {True: 0, False: 0}
    with in_new_repository(), ExitStack() as stack:
        for _ in os.sched_getaffinity(0):
            stack.callback(stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"])).kill)
        items = 500
        _start(items, steps=3)
        _count()
        for number in range(2 * COMMITS):
            if adds_work := number % 2 == 0:
                items = round(items * 1.01)
                commit({"work.py": _WORK.format(items=items)})
            else:
                commit(
                    {f"docs/page{number}.md" if number % 4 == 1 else f"tests/test_{number}.py": "# More.\n" * number}
                )
            _count()
            (result,) = json.loads(python(["-m", "benchlog", "check", "--no-confirm", "--json"], {}).printed)["results"]
            regressed[adds_work] += result["verdict"] == "regressed"
            print(f"  {'1% more' if adds_work else 'no work'}: {result['verdict']} {result['change']:+.4%}", flush=True)
    targets.at_least(f"of {COMMITS} commits that add 1% of work, regressed", regressed[True], COMMITS)
    targets.at_most(f"of {COMMITS} commits of docs or tests, regressed", regressed[False], 0)


def _cost() -> None:
    """Of a step of about 50 ms, and of the whole process that runs it twice, as pytest-codspeed does."""
    with in_new_repository():
        _start(items=10_000, steps=2)
        python(["bench.py"], {})
        plain = python(["bench.py"], {"BENCHMARK_LOG": "plain"})
        step, whole = _count()
        _print_cost("benchlog", (float(plain.printed), plain.seconds), (step, whole))

        Path("test_step.py").write_text(_CODSPEED_TEST)
        pytest = [sys.executable, "-m", "pytest", "-q", "-p", "pytest_codspeed.plugin"]
        env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "CODSPEED_ENV": "local"}
        # CodSpeed's runner is not on PyPI. It simulates caches too, and its plugin turns callgrind on for each test.
        valgrind = ["valgrind", "-q", "--tool=callgrind", "--cache-sim=yes", "--instr-atstart=no"]
        timings = []
        for command in (pytest, pytest, [*valgrind, *pytest, "--codspeed", "--codspeed-mode=simulation"]):
            started = time.perf_counter()
            subprocess.run(command, env=env, check=True, capture_output=True)
            timings.append((float(Path("seconds").read_text()), time.perf_counter() - started))
        _print_cost("pytest-codspeed", *timings[1:])


def _start(items: int, steps: int) -> None:
    shutil.copytree(Path(packaging.__file__).parent, "packaging", ignore=shutil.ignore_patterns("__pycache__"))
    git("add", "packaging")
    commit({"work.py": _WORK.format(items=items), "bench.py": _BENCH.format(steps=steps)})


def _count() -> tuple[float, float]:
    """The seconds of the last step, and of the whole command."""
    done = python(["-m", "benchlog", "time", "--count", "--name", "work", "--", sys.executable, "bench.py"], {})
    return float(done.printed), done.seconds


def _print_cost(tool: str, plain: tuple[float, float], counted: tuple[float, float]) -> None:
    for part, before, after in zip(("the step", "the whole command"), plain, counted, strict=True):
        print(f"  {tool}, {part}: {before:.3g} s, and {after:.3g} s counted: {after / before:.0f}×", flush=True)


if __name__ == "__main__":
    main()
