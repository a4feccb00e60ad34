"""Whether BENCHLOG_PROFILE=1 moves a step's value by more than the noise between runs."""

import json
from random import Random
from statistics import median, quantiles

from benchmarks.harness import Targets, python, scratch

ROUNDS = 30
# It is mostly small calls, which the profiler slows most.
PROGRAM = """
from benchlog import BenchEvent, WallTimeEvent
from packaging.version import Version
with WallTimeEvent(BenchEvent.FULL):
    for _ in range(30):
        with WallTimeEvent(BenchEvent.STEP):
            sorted(Version(f"{number % 7}.{number % 5}rc1") for number in range(1000))
"""


def main() -> None:
    targets = Targets("A step's value with profiles on")
    random = Random(0)
    with scratch() as folder:
        for _ in range(ROUNDS):
            for setting in random.sample(["0", "1"], 2):
                env = {"BENCHMARK_LOG": setting, "BENCHLOG_PROFILE": setting, "BENCHLOG_DIR": str(folder)}
                python(["-c", PROGRAM], env)
        printed = python(["-m", "benchlog", "export"], {"BENCHLOG_DIR": str(folder)}).printed
    lines = [json.loads(line) for line in printed.splitlines()]
    assert sum("profiles" in line for line in lines) == ROUNDS, "the runs with profiles on did not all get one"
    for metric in ("step_wall", "full_wall"):
        off, on = ([row["value"] for row in lines if (row["benchmark"], row["metric"]) == (s, metric)] for s in "01")
        low, middle, high = quantiles(off)
        moved, noise = median(new / old for old, new in zip(off, on, strict=True)) - 1, (high - low) / 2 / middle
        print(f"  {metric}: moved by {moved:+.2%}; half of the runs with profiles off lie within ±{noise:.2%}")
        targets.at_most(f"{metric}'s move, as a multiple of that noise", abs(moved) / noise, 1)
    targets.finish()


if __name__ == "__main__":
    main()
