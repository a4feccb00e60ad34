"""`benchlog ab` beside hyperfine, on two commands that are the same or 5% apart.

hyperfine gives no verdict. It counts as calling two commands different if the ratio that it prints, less the error that
it prints, is over 1. It runs with its defaults, which are at least 10 runs and 3 s for each command.
"""

import argparse
import functools
import json
import math
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir, nullcontext
from statistics import median

from benchmarks.harness import Targets, python, scratch
from benchmarks.repository import load_in_spells

WORK = 3_000_000


def loop(steps: int) -> str:
    return f"awk 'BEGIN {{ for (i = 0; i < {steps}; i++) s += i }}'"


def cpu_seconds(command: str) -> float:
    usage = os.wait4(os.posix_spawnp("bash", ["bash", "-c", command], os.environ), 0)[2]
    return usage.ru_utime + usage.ru_stime


@functools.cache
def share_of_loop() -> float:
    """Return the share of the command's time that its loop takes. The rest is the start of bash and awk."""
    return 1 - median(cpu_seconds(loop(0)) / cpu_seconds(loop(WORK)) for _ in range(30))


def command(slowdown: float) -> str:
    return loop(round(WORK * (1 + slowdown / share_of_loop())))


def ours(a: str, b: str) -> tuple[str, float]:
    """Return the verdict on the wall time, or on any other metric if that one alone has moved, and the seconds."""
    done = python(["-m", "benchlog", "ab", "--json", "--budget", "1min", a, b], {})
    results = sorted(json.loads(done.printed)["results"], key=lambda result: result["metric"] != "command_wall")
    for result in results:
        if result["verdict"] in ("regressed", "improved"):
            word = "slower" if result["verdict"] == "regressed" else "faster"
            return word if result is results[0] else f"{word} only by {result['metric']}", done.seconds
    return "unproven" if any(result["unproven"] for result in results) else "same", done.seconds


def hyperfine(a: str, b: str) -> tuple[str, float]:
    started = time.perf_counter()
    subprocess.run(["hyperfine", "--export-json", "hyperfine.json", a, b], check=True, capture_output=True)
    with open("hyperfine.json") as file:
        old, new = json.load(file)["results"]
    ratio = max(new["mean"] / old["mean"], old["mean"] / new["mean"])
    error = ratio * math.hypot(old["stddev"] / old["mean"], new["stddev"] / new["mean"])
    word = "slower" if new["mean"] > old["mean"] else "faster"
    print(f"  hyperfine: B takes {new['mean'] / old['mean']:.3f} ± {error:.3f} of A's time", file=sys.stderr)
    return word if ratio - error > 1 else "same", time.perf_counter() - started


def trials(slowdown: float, count: int, peer_every: int) -> Counter[str]:
    answers: dict[str, list[tuple[str, float]]] = {"benchlog": [], "hyperfine": []}
    for number in range(count):
        answers["benchlog"].append(ours(command(0), command(slowdown)))
        if number % peer_every == 0:
            answers["hyperfine"].append(hyperfine(command(0), command(slowdown)))
        print(f"{slowdown:.0%}, trial {number + 1}: {[own[-1] for own in answers.values()]}", file=sys.stderr)
    for name, own in answers.items():
        words, seconds = zip(*own, strict=True)
        print(f"  B {slowdown:.0%} slower, {name}: {dict(Counter(words))}, in a median of {median(seconds):.1f} s")
    return Counter(word for word, _ in answers["benchlog"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--same", type=int, default=100)
    parser.add_argument("--slower", type=int, default=20)
    parser.add_argument("--peer-every", type=int, default=1, help="of the trials of the same command")
    parser.add_argument("--no-load", action="store_true", help="for a machine that is busy already")
    options = parser.parse_args()
    targets = Targets("ab on a busy machine")
    with scratch() as folder, chdir(folder), nullcontext() if options.no_load else load_in_spells():
        if options.slower:
            targets.at_least("5% proven", trials(0.05, options.slower, 1)["slower"], 0.9 * options.slower)
        if options.same:
            words = trials(0, options.same, options.peer_every)
            different = options.same - words["same"] - words["unproven"]
            targets.at_most("the same command called different", different, options.same / 100)
    targets.finish()


if __name__ == "__main__":
    main()
