"""`check --confirm` from end to end, with real timings, while other processes take every CPU on and off.

Each trial is a pull request that is run once and then checked, with no history. With --history, each commit has that
many earlier runs on main.
"""

import argparse
import json
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.harness import Targets, python, scratch
from benchmarks.repository import commit, git, in_new_repository, library, load_in_spells, stepping_program

WORK, BLOCKS, BUDGET = 4000, 20, "1min"


@dataclass(frozen=True)
class Trial:
    verdict: str
    launches: int
    seconds: float
    change: float | None


class Bench:
    def __init__(self, folder: Path, history: int) -> None:
        self._folder, self._commits, self._launches = folder, 0, folder / "launches"
        self._env = {"LAUNCHES": str(self._launches), "BENCHMARK_LOG": "sum"}
        commit({"bench.py": stepping_program(BLOCKS)} | library(0, WORK))
        (folder / "history").mkdir()
        for _ in range(history):
            self.commit(0)
            python(["bench.py"], self._env | {"BENCHLOG_DIR": str(folder / "history")})

    def commit(self, slowdown: float) -> None:
        self._commits += 1
        commit(library(self._commits, round(WORK * (1 + slowdown))))

    def trial(self) -> Trial:
        shutil.rmtree(store := self._folder / "store", ignore_errors=True)
        shutil.rmtree("__pycache__", ignore_errors=True)
        shutil.copytree(self._folder / "history", store)
        env = self._env | {"BENCHLOG_DIR": str(store)}
        python(["bench.py"], env)
        self._launches.write_text("")
        done = python(["-m", "benchlog", "check", "--confirm", "--json", "--budget", BUDGET], env)
        (result,) = json.loads(done.printed)["results"]
        verdict = "unproven" if result.get("unproven") and result["verdict"] != "regressed" else result["verdict"]
        return Trial(verdict, self._launches.stat().st_size, done.seconds, result["change"])

    def trials(self, slowdown: float, count: int) -> list[Trial]:
        trials = []
        for number in range(count):
            git("checkout", "-B", "work", "main")
            self.commit(slowdown)
            trials.append(self.trial())
            print(f"{slowdown:.0%} slower, trial {number + 1}: {trials[-1]}", file=sys.stderr)
        print(
            f"  {slowdown:.1%} slower: {count_of('regressed', trials)} of {len(trials)} fail, "
            f"{count_of('unproven', trials)} unproven; a median of {median(t.launches for t in trials):g} launches "
            f"and {median(t.seconds for t in trials):.1f} s, and {max(t.seconds for t in trials):.0f} s at most",
            flush=True,
        )
        return trials


def count_of(verdict: str, trials: list[Trial]) -> int:
    return sum(trial.verdict == verdict for trial in trials)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unchanged", type=int, default=100)
    parser.add_argument("--slower", type=int, default=20, help="trials of each slowdown")
    parser.add_argument("--percents", type=float, nargs="*", default=[5, 4, 3, 2, 1])
    parser.add_argument("--history", type=int, default=0)
    options = parser.parse_args()
    targets = Targets("check --confirm under a load that comes and goes")
    with scratch() as folder, in_new_repository(), load_in_spells():
        bench = Bench(folder, options.history)
        if options.unchanged:
            ours = bench.trials(0, options.unchanged)
            targets.at_most("unchanged commits that fail", count_of("regressed", ours), options.unchanged / 100)
            targets.at_most("launches for an unchanged commit", median(trial.launches for trial in ours), 12)
            targets.at_most("those left unproven", count_of("unproven", ours), options.unchanged / 50)
        for percent in options.percents:
            failed = count_of("regressed", bench.trials(percent / 100, options.slower))
            if percent == 5:
                targets.at_least("commits that are 5% slower and fail", failed, 0.95 * options.slower)
    targets.finish()


if __name__ == "__main__":
    main()
