"""A public asv suite, unedited, beside `asv continuous`, as the gate of a pull request on a busy machine.

Usage: python -m benchmarks.asv_suites PACKAGING ASV
PACKAGING is a clone of pypa/packaging at 053c8846, and ASV the program of an asv that has virtualenv beside it.
"""

import json
import os
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from statistics import median

from benchmarks.harness import Targets, python, scratch
from benchmarks.repository import git, load_in_spells

COMMITS = 10
PYTHON = f"{sys.version_info[0]}.{sys.version_info[1]}"
_SLOWED = {
    "version.TimeVersionSuite.time_str": ("version", "Version.__str__"),
    "markers.TimeMarkerSuite.time_evaluate": ("markers", "Marker.evaluate"),
    "requirement.TimeRequirementSuite.time_constructor": ("requirements", "Requirement.__init__"),
}
"""The benchmarks that are slowed, in turn, each with the module and the method that do it."""
_PADDING = """
_LOOPS = {loops}
_COMMIT = {number}  # So that no commit passes as identical.
_plain = {method}
def _padded(*args, **kwargs):
    for _ in range(_LOOPS): pass
    return _plain(*args, **kwargs)
{method} = _padded
"""
_CALIBRATING = """
import importlib, sys, time
sys.path[:0] = ["src", "."]
file, owner, method = sys.argv[1].split(".")
library = importlib.import_module("packaging." + sys.argv[2])
suite = getattr(importlib.import_module("benchmarks." + file), owner)()
def slowdown(loops):
    times = {0: [], loops: []}
    for library._LOOPS in [0, loops] * 60:
        suite.setup()
        start = time.perf_counter()
        getattr(suite, method)()
        times[library._LOOPS].append(time.perf_counter() - start)
    return min(times[loops]) / min(times[0]) - 1
loops = 100
for _ in range(4):
    loops = round(loops * 0.1 / slowdown(loops))
print(loops, slowdown(loops))
"""


@dataclass(frozen=True)
class Outcome:
    slower: set[str]
    seconds: float


def _commit(number: int, loops: dict[str, int]) -> str:
    """Commit the library with so many idle loops for each of those benchmarks, and none for the others."""
    for benchmark, (module, method) in _SLOWED.items():
        path = Path(f"src/packaging/{module}.py")
        padding = _PADDING.format(loops=loops.get(benchmark, 0), number=number, method=method)
        path.write_text(path.read_text().partition("\n_LOOPS = ")[0] + padding)
    git("commit", "--all", "--message", str(number))
    return git("rev-parse", "HEAD")


def _loops_for_a_tenth(benchmark: str) -> int:
    loops, slowdown = python(["-B", "-c", _CALIBRATING, benchmark, _SLOWED[benchmark][0]], {}).printed.split()
    print(f"  {loops} loops slow {benchmark} by {float(slowdown):.1%}")
    return int(loops)


def _ours(folder: Path, base: str, commit: str) -> Outcome:
    git("-C", str(folder), "checkout", "--detach", commit)
    command = [sys.executable, "-m", "benchlog", "run", "--against", base, "--only", f"asv-py{PYTHON}-*", "--json"]
    started = time.perf_counter()
    results = json.loads(subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout)["results"]
    for result in results:
        if result["unproven"] or result["verdict"] == "regressed":
            causes = [function["name"] for function in (result["why"] or {}).get("functions", [])[:1]]
            print(f"    benchlog: {result['benchmark']} {result['verdict']} {result['change']:+.1%} {causes}")
    return Outcome({r["benchmark"] for r in results if r["verdict"] == "regressed"}, time.perf_counter() - started)


def _theirs(asv: str, folder: Path, base: str, commit: str) -> Outcome:
    """Its factor is the project's own threshold of 5%. With asv's usual 10% it would miss half by definition."""
    git("-C", str(folder), "checkout", "--detach", commit)
    command = [asv, "continuous", "--factor", "1.05", "--python", PYTHON, base, commit]
    started = time.perf_counter()
    printed = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    assert "BENCHMARKS" in printed or "PERFORMANCE" in printed, printed
    return Outcome(set(re.findall(r"^\| \+ .*\| +([\w.]+)[^|]*\|$", printed, re.M)), time.perf_counter() - started)


def gate(clone: str, asv: str, targets: Targets) -> None:
    """The two tools run at the same time, each in a clone of its own, and are a part of each other's load."""
    with scratch() as folder, chdir(folder):
        git("clone", clone, "ours")
        with chdir("ours"):
            base, commits = _commit(0, {}), {}
            slowdowns = cycle([{benchmark: _loops_for_a_tenth(benchmark)} for benchmark in _SLOWED])
            for number in range(1, 2 * COMMITS + 1):
                git("checkout", "-b", f"change-{number}", base)
                loops = {} if number % 2 else next(slowdowns)
                commits[_commit(number, loops)] = set(loops)
        subprocess.run(["cp", "-R", "ours", "theirs"], check=True)
        outcomes: dict[str, list[Outcome]] = {"benchlog": [], "asv": []}
        with load_in_spells(), ThreadPoolExecutor() as pool:
            for commit, slowed in commits.items():
                theirs = pool.submit(_theirs, asv, folder / "theirs", base, commit)
                outcomes["benchlog"].append(_ours(folder / "ours", base, commit))
                outcomes["asv"].append(theirs.result())
                print(f"  slowed: {slowed};", *(f"{tool}: {own[-1]}" for tool, own in outcomes.items()), flush=True)
    false_alarms, misses, seconds = {}, {}, {}
    for tool, own in outcomes.items():
        false_alarms[tool] = sum(bool(outcome.slower) for outcome in own[::2])
        misses[tool] = sum(not slowed <= outcome.slower for slowed, outcome in zip(commits.values(), own, strict=True))
        seconds[tool] = sum(outcome.seconds for outcome in own)
        times = [median(outcome.seconds for outcome in own[start::2]) for start in (0, 1)]
        print(
            f"  {tool}: {false_alarms[tool]} false alarms, {misses[tool]} misses, {times[0]:.0f} s and {times[1]:.0f} s"
        )
    targets.at_most("false alarms", false_alarms["benchlog"], false_alarms["asv"] - 1)
    targets.at_most("misses", misses["benchlog"], misses["asv"])
    targets.at_most("× asv's time", seconds["benchlog"] / seconds["asv"], 0.5)


def main() -> None:
    clone, asv = map(os.path.abspath, sys.argv[1:3])
    targets = Targets("An asv suite")
    gate(clone, asv, targets)
    targets.finish()


if __name__ == "__main__":
    main()
