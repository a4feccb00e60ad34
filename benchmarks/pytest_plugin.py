"""`pytest --benchlog` beside timeit, and beside pytest-benchmark on real projects' own suites.

Usage: python -m benchmarks.pytest_plugin [CLONE:ARGUMENTS ...], such as ../cattrs:bench/test_enums.py
"""

import json
import shlex
import sys
from contextlib import chdir
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.harness import Targets, python, scratch

TURNS = 3
# timeit runs on both sides of the benchmark, so that a slow spell of the machine falls on both.
SMALL_CALLS = """
import pytest, statistics, timeit
def small(number=7): return number * number + abs(number)
@pytest.mark.parametrize("turn", range(15))
@pytest.mark.parametrize("arguments", [(), (7,)])
def test_small(benchmark, arguments, turn):
    timer = timeit.Timer(f"small({', '.join(map(str, arguments))})", globals=globals())
    around = timer.repeat(200, 5000)
    benchmark(small, *arguments)
    benchmark.extra_info["timeit"] = statistics.median(around + timer.repeat(200, 5000)) / 5000
"""


def main() -> None:
    targets = Targets("The pytest plugin")
    with scratch() as folder, chdir(folder):
        Path("test_small.py").write_text(SMALL_CALLS)
        lines, _ = _ours([], {})
    ratio = median(line["value"] / float(line["knobs"]["pytest.extra_info.timeit"]) for line in lines)
    call = f"{median(line['value'] for line in lines) * 1e9:.0f} ns"
    targets.at_most(f"a call of {call}, as a share off timeit's figure", abs(ratio - 1), 0.15)
    for suite in sys.argv[1:]:
        clone, _, tests = suite.partition(":")
        with chdir(clone):
            _beside_pytest_benchmark(targets, Path(clone).name, shlex.split(tests))
    targets.finish()


def _beside_pytest_benchmark(targets: Targets, name: str, tests: list[str]) -> None:
    env = {"PYTHONPATH": "src"}
    ours: list[dict[str, float]] = []
    theirs: list[dict[str, float]] = []
    time_ratios = []
    for _ in range(TURNS):
        lines, seconds = _ours(tests, env)
        ours.append({line["benchmark"]: line["value"] for line in lines if line["status"] == "ok"})
        with scratch() as folder:
            options = ["--benchmark-enable", f"--benchmark-json={folder}/out.json"]
            done = python(["-m", "pytest", "-q", *options, *tests], env)
            report = json.loads("".join(path.read_text() for path in folder.iterdir()) or '{"benchmarks": []}')
        theirs.append({entry["fullname"]: entry["stats"]["median"] for entry in report["benchmarks"]})
        time_ratios.append(seconds / done.seconds)
        peer_words = f"pytest-benchmark {len(theirs[-1])} in {done.seconds:.0f} s"
        print(f"  {name}: {len(ours[-1])} benchmarks in {seconds:.0f} s; {peer_words}", flush=True)
        if not theirs[-1]:
            return  # It is written for pytest-codspeed's marker.
    ratios, noises = [], []
    for test in theirs[0]:
        own, peer = ([turn[test] for turn in side] for side in (ours, theirs))
        ratios.append(median(own) / median(peer))
        noises.append(max(peer) / min(peer) - 1)
    print(f"  {name}: the median ratio is {median(ratios):.3f}; pytest-benchmark's own runs span {median(noises):.0%}")
    targets.at_most(f"{name}: the median gap, in such spans", median(abs(r - 1) for r in ratios) / median(noises), 1)
    targets.at_most(f"{name}: the session's time, × pytest-benchmark's", median(time_ratios), 1)


def _ours(tests: list[str], env: dict[str, str]) -> tuple[list[Any], float]:
    with scratch() as store:
        done = python(["-m", "pytest", "-q", "--benchlog", *tests], env | {"BENCHLOG_DIR": str(store)})
        printed = python(["-m", "benchlog", "export"], {"BENCHLOG_DIR": str(store)}).printed
    return [json.loads(line) for line in printed.splitlines()], done.seconds


if __name__ == "__main__":
    main()
