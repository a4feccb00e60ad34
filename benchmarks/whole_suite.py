"""`check --confirm` on a real pytest suite with no history, while other processes take every CPU on and off.

The project needs an environment with benchlog, and two branches off its default one: one that adds an unused
constant to a module that all tests import, so that all are measured, and one that makes a single test 20% slower.
Each check has a budget of four times the suite's own time.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import time
from collections import Counter
from contextlib import chdir
from statistics import median
from typing import Any

from benchmarks.harness import Targets, scratch
from benchmarks.repository import git, load_in_spells

TIMES_THE_SUITE = 4


class Suite:
    """One recording of the suite at a branch. Each check gets a copy of its store."""

    def __init__(self, options: argparse.Namespace, branch: str, store: str) -> None:
        self._python, self._store = options.python, store
        git("checkout", branch)
        self.seconds = self._run(["pytest", "--benchlog", *shlex.split(options.pytest)], {"BENCHLOG_DIR": store})[1]

    def check(self, what: str) -> tuple[list[dict[str, Any]], int, float]:
        """Return the results, the exit status and the time as a multiple of the suite's."""
        with scratch() as folder:
            shutil.copytree(self._store, folder / "store")
            command = ["benchlog", "check", "--confirm", "--json", "--budget", f"{TIMES_THE_SUITE * self.seconds:.0f}s"]
            done, seconds = self._run(command, {"BENCHLOG_DIR": str(folder / "store")})
        results = json.loads(done.stdout)["results"]
        verdicts = Counter("unproven" if result.get("unproven") else result["verdict"] for result in results)
        print(
            f"  {what}: {dict(verdicts)}, status {done.returncode}, {seconds:.0f} s of {self.seconds:.0f}", flush=True
        )
        for result in results:
            if result["verdict"] == "regressed" or result.get("unproven"):
                print(f"    {result['benchmark']}: {result['change']}, {result['notes']}")
        return results, done.returncode, seconds / self.seconds

    def _run(self, command: list[str], env: dict[str, str]) -> tuple["subprocess.CompletedProcess[bytes]", float]:
        start = time.perf_counter()
        done = subprocess.run([self._python, "-m", *command], env=os.environ | env, capture_output=True)
        return done, time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project")
    for name in ("python", "pytest", "unchanged", "slower", "function"):
        parser.add_argument(f"--{name}", required=True)
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    targets = Targets("A whole pytest suite under a load that comes and goes")
    with scratch() as folder, chdir(options.project), load_in_spells():
        slower = Suite(options, options.slower, str(folder / "slower"))
        results = slower.check("one test slower")[0]
        whys = [result["why"] for result in results if result["verdict"] == "regressed" and result["why"]]
        first = [function["name"] for why in whys for function in why["functions"][:1]]
        targets.at_least(f"regressions that name {options.function} first", first.count(options.function), 1)
        same = Suite(options, options.unchanged, str(folder / "unchanged"))
        checks = [same.check("unchanged") for _ in range(options.trials)]
        targets.at_most("unchanged commits that do not pass", sum(bool(status) for _, status, _ in checks), 0)
        targets.at_most("tests not judged", sum(r["unproven"] for results, _, _ in checks for r in results), 0)
        targets.at_most("time, as a multiple of the suite's", median(times for _, _, times in checks), TIMES_THE_SUITE)
    targets.finish()


if __name__ == "__main__":
    main()
