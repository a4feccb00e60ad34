"""`check --confirm` from end to end, with real timings, while other processes take every CPU on and off.

Each commit is run once, as CI would, and then checked. The unchanged ones land on main and become its history. The
slower ones are pull requests in between. An argument gives the number of unchanged commits.
"""

import json
import sys
from dataclasses import dataclass
from statistics import median

from benchmarks.harness import Targets, python
from benchmarks.repository import commit, git, in_new_repository, library, load_in_spells

HISTORY, WORK, SLOWDOWN = 20, 150, 0.2
PROGRAM = """
import library
from benchlog import BenchEvent, WallTimeEvent
for _ in range(10):
    with WallTimeEvent(BenchEvent.STEP):
        library.step()
"""


@dataclass(frozen=True)
class Trial:
    failed_by_history: bool
    failed: bool
    pairs: int
    seconds_of_run: float
    seconds_added: float


def record(number: int, work: int) -> float:
    commit(library(number, work) | {"bench.py": PROGRAM})
    return python(["bench.py"], {"BENCHMARK_LOG": "sum"}).seconds


def trial(number: int, work: int) -> Trial:
    seconds = record(number, work)
    plain, confirmed = (python(["-m", "benchlog", "check", "--json", *more], {}) for more in ([], ["--confirm"]))
    (before,), (after,) = (json.loads(check.printed)["results"] for check in (plain, confirmed))
    pairs = after["history"] if after["evidence"] == "paired" else 0
    failed = (result["verdict"] == "regressed" for result in (before, after))
    done = Trial(next(failed), next(failed), pairs, seconds, confirmed.seconds - plain.seconds)
    print(f"commit {number}, work {work}: {done}", file=sys.stderr)
    return done


def describe(what: str, trials: list[Trial]) -> None:
    added = [trial.seconds_added for trial in trials]
    print(
        f"  {len(trials)} {what}: history alone failed {sum(trial.failed_by_history for trial in trials)}; "
        f"{sum(trial.pairs > 0 for trial in trials)} were measured again, by a median of "
        f"{median([trial.pairs for trial in trials if trial.pairs] or [0]):g} pairs; confirming added "
        f"{median(added):.1f} s at the median and {max(added):.0f} s at most, "
        f"to a run of {median(trial.seconds_of_run for trial in trials):.2f} s"
    )


def main() -> None:
    count = int(sys.argv[1]) if sys.argv[1:] else 100
    targets, unchanged, slower = Targets("check --confirm under a load that comes and goes"), [], []
    with in_new_repository(), load_in_spells():
        for number in range(HISTORY):
            record(number, WORK)
        for number in range(HISTORY, HISTORY + count):
            unchanged.append(trial(number, WORK))
            if number % 5 == 4:
                git("checkout", "-b", f"slower-{number}")
                slower.append(trial(number, round(WORK * (1 + SLOWDOWN))))
                git("checkout", "main")
    describe("unchanged commits", unchanged)
    describe(f"commits that are {SLOWDOWN:.0%} slower", slower)
    targets.at_most("unchanged commits that fail", sum(trial.failed for trial in unchanged), count / 100)
    targets.at_least("slower commits that fail", sum(trial.failed for trial in slower), 0.9 * len(slower))
    targets.finish()


if __name__ == "__main__":
    main()
