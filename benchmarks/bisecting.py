"""`benchlog bisect` beside `asv find`, on the same repositories, while other processes take every CPU on and off.

Each repository has 64 commits after its good one, and from a random one of them on a function is 10% slower. A run
is one process that times the function. An argument gives the number of trials. `asv find` takes every twentieth.
"""

import json
import os
import re
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from random import Random
from statistics import median

from benchmarks.harness import Targets, python, scratch
from benchmarks.repository import commit, git, in_new_repository, library, load_in_spells, stepping_program

COMMITS, WORK, SLOWDOWN, BLOCKS = 64, 2000, 0.1, 20
PEER_EVERY = 20
ASV_PYTHON = Path(".tools/peers/bin/python").absolute()
ASV_BENCHMARK = """
import os, library
def time_step():
    library.step()
def setup():
    with open(os.environ["RUN_LOG"], "a") as log:
        print(os.getpid(), file=log)
"""
ASV_CONFIG = {
    "version": 1,
    "project": "library",
    "repo": ".",
    "branches": ["main"],
    "environment_type": "virtualenv",
    "build_command": [],
    "install_command": [
        "python -c \"import shutil, site; shutil.copy('{build_dir}/library.py', site.getsitepackages()[0])\""
    ],
    "uninstall_command": [],
}


@dataclass(frozen=True)
class Answer:
    blamed: str | None
    runs: int
    seconds: float


def build(culprit: int | None) -> list[str]:
    """The good commit, and those after it."""
    commit({"bench.py": stepping_program(BLOCKS)})
    commit({"benchmarks/__init__.py": ASV_BENCHMARK, "asv.conf.json": json.dumps(ASV_CONFIG)})
    is_slow = [culprit is not None and number >= culprit for number in range(COMMITS + 1)]
    return [commit(library(number, round(WORK * (1 + SLOWDOWN * slow)))) for number, slow in enumerate(is_slow)]


def of_benchlog(good: str) -> Answer:
    with scratch() as folder:
        command = ["-m", "benchlog", "bisect", good, "main", "--json", "--", sys.executable, "bench.py"]
        done = python(command, {"LAUNCHES": str(folder / "launches"), "BENCHLOG_DIR": str(folder / "store")})
        return Answer(json.loads(done.printed)["commit"], (folder / "launches").stat().st_size, done.seconds)


def of_asv(good: str) -> Answer:
    home, log = Path("home").absolute(), Path("asv-runs").absolute()
    home.mkdir()
    env = os.environ | {"HOME": str(home), "RUN_LOG": str(log)}

    def asv(*arguments: str) -> str:
        command = [str(ASV_PYTHON), "-m", "asv", *arguments]
        return subprocess.run(command, env=env, check=True, capture_output=True, text=True).stdout

    asv("machine", "--yes")
    start = time.perf_counter()
    blamed = re.search(r"Greatest regression found: (\w+)", asv("find", f"{good}^..main", "time_step"))
    return Answer(
        blamed and git("rev-parse", blamed[1]), len(set(log.read_text().split())), time.perf_counter() - start
    )


def trials_of(what: str, culprits: list[int | None], with_asv: bool) -> list[tuple[Answer, str | None]]:
    """Print each tool's figures, and return our answers, each with the right one."""
    answers: dict[str, list[tuple[Answer, str | None]]] = defaultdict(list)
    for number, culprit in enumerate(culprits):
        with in_new_repository():
            commits = build(culprit)
            truth = None if culprit is None else commits[culprit]
            answers["benchlog bisect"].append((answer := of_benchlog(commits[0]), truth))
            if with_asv and number % PEER_EVERY == 0:
                answers["asv find"].append((of_asv(commits[0]), truth))
        print(f"trial {number + 1}: {'right' if answer.blamed == truth else 'wrong'}, {answer}", file=sys.stderr)
    for name, outcomes in answers.items():
        print(
            f"  {what}, {name}: {sum(answer.blamed == truth for answer, truth in outcomes)} of {len(outcomes)} right, "
            f"{sum(answer.blamed not in (truth, None) for answer, truth in outcomes)} blamed an innocent commit; "
            f"a median of {median(answer.runs for answer, _ in outcomes):g} runs "
            f"and {median(answer.seconds for answer, _ in outcomes):.0f} s",
            flush=True,
        )
    return answers["benchlog bisect"]


def main() -> None:
    trials, random = int(sys.argv[1]) if sys.argv[1:] else 20, Random(0)
    targets = Targets(f"Bisecting {COMMITS} commits under a load that comes and goes")
    with load_in_spells():
        found = trials_of(f"{SLOWDOWN:.0%} slower", [random.randint(1, COMMITS) for _ in range(trials)], with_asv=True)
        targets.at_least(
            "trials that name the slow commit", sum(a.blamed == truth for a, truth in found), 0.95 * trials
        )
        targets.at_most("launches", median(answer.runs for answer, _ in found), 80)
        controls = trials_of("no change", [None] * max(trials // 4, 1), with_asv=False)
        targets.at_most("trials that blame an innocent commit", sum(bool(a.blamed) for a, _ in controls), 0)
    targets.finish()


if __name__ == "__main__":
    main()
