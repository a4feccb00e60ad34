"""Is a slower benchmark ever called identical, and how long does a gate take on a project's real commits?

With no arguments, it checks seeded edits of every kind in `tests/support/edits.py`, each called from a script, from a
thread or from a test. With a project, it replays the commits that end at its HEAD, each with no history.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import time
from collections import Counter
from contextlib import chdir
from itertools import cycle, islice
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

from benchmarks.harness import Targets, python, scratch
from benchmarks.repository import commit, git, in_new_repository
from tests.support import edits

_TIMED = "import benchlog, lib\nfor _ in range(3):\n    with benchlog.WallTimeEvent('step'):\n        {}\n"
_IN_THREAD = "import threading; t = threading.Thread(target=lib.work); t.start(); t.join()"
_TEST = "import lib\ndef test_work(benchmark):\n    benchmark.pedantic(lib.work, rounds=3)\n"
_CALLERS = {
    "script": ({"bench.py": _TIMED.format("lib.work()")}, ["bench.py"]),
    "thread": ({"bench.py": _TIMED.format(_IN_THREAD)}, ["bench.py"]),
    "test": ({"test_lib.py": _TEST}, ["-m", "pytest", "--benchlog"]),
}
_FIXTURE = {
    "conftest.py": "import pytest\n@pytest.fixture(autouse=True)\ndef size():\n    import MOD\n    MOD.N = @@",
    **edits.module("def work():\n    spin(N)"),
}
# Whether it is measured is in question, and not its verdict. So the fewest pairs will do.
_RULES = {"benchlog.yaml": "rules: [{tolerance: 100000%}]"}


def evidence_of(edit: dict[str, Any], caller: str, number: int) -> set[str]:
    files, command = _CALLERS[caller]
    with in_new_repository():
        for side in (0, 1):
            texts = edits.files_of(edit, "lib", side, number)
            if side and (removed := [name for name, text in texts.items() if text is None]):
                git("rm", *removed)
            commit(_RULES | files | {name: text for name, text in texts.items() if text is not None})
            git("checkout", "-B", "work")
        python(command, {} if caller == "test" else {"BENCHMARK_LOG": "work"})
        results = json.loads(python(["-m", "benchlog", "check", "--json"], {}).printed)["results"]
    return {result["evidence"] for result in results if result["metric"] in ("step_wall", "wall_time")}


def seeded_edits(targets: Targets, count: int) -> None:
    random, missed = Random(0), 0
    kinds = {**edits.SLOWER, **edits.SLOWER_FOR_ALL, "fixture": _FIXTURE}
    callers = {kind: cycle(random.sample(list(_CALLERS), len(_CALLERS))) for kind in kinds}
    for kind in islice(cycle(kinds), count):
        caller = "test" if kind == "fixture" else next(callers[kind])
        evidence = evidence_of(kinds[kind], caller, random.randrange(2, 50))
        print(f"  {kind}, from a {caller}: {', '.join(evidence)}", flush=True)
        missed += not evidence or "identical" in evidence
    targets.at_most(f"slower edits that are called identical, of {count}", missed, 0)
    skipped = [evidence_of(edit, random.choice(list(_CALLERS)), 2) for edit in edits.HARMLESS.values()]
    targets.at_least("harmless edits that are called identical", skipped.count({"identical"}), len(skipped))


def replay(targets: Targets, options: argparse.Namespace) -> None:
    def run(*command: str) -> tuple["subprocess.CompletedProcess[bytes]", float]:
        start = time.perf_counter()
        done = subprocess.run([options.python, "-m", *command], env=env, capture_output=True)
        return done, time.perf_counter() - start

    gates, shares = [], []
    for own in git("rev-list", "--first-parent", f"-{options.commits}", "HEAD").split()[:: options.every]:
        git("checkout", "--detach", own)
        with scratch() as store:
            env = os.environ | {"BENCHLOG_DIR": str(store)}
            suite = run("pytest", "--benchlog", *shlex.split(options.pytest))[1]
            done, seconds = run("benchlog", "check", "--confirm", "--json", "--base", f"{own}^")
        results = json.loads(done.stdout)["results"]
        found = Counter("unproven" if each["unproven"] else f"{each['verdict']}/{each['evidence']}" for each in results)
        print(f"  {own[:8]}: {dict(found)}; {seconds:.1f} s, and the suite {suite:.1f} s", flush=True)
        gates.append(seconds)
        shares.append(seconds / suite)
    print(f"  The median gate took {median(gates):.1f} s, and the longest {max(gates):.0f} s.")
    targets.at_most("the median gate, as a share of the suite's own time", median(shares), 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("project", nargs="?", type=Path, help="a clone, which is left at an earlier commit")
    parser.add_argument("--python", default=sys.executable, help="of the project's environment, with benchlog")
    parser.add_argument("--pytest", default="", help="the arguments that choose its benchmarks")
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--edits", type=int, default=117)
    options = parser.parse_args()
    targets = Targets("Measuring only what a commit can touch")
    if options.project:
        with chdir(options.project):
            replay(targets, options)
    else:
        seeded_edits(targets, options.edits)
    targets.finish()


if __name__ == "__main__":
    main()
