"""Judging 1,000 series: with ten times the runs, and in a repository of 100,000 commits."""

import json
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import chdir
from pathlib import Path
from random import Random
from statistics import median

from benchlog.model.runs import Metric, Run
from benchlog.store.database import open_store
from benchlog.store.tables import run_writer
from benchmarks.harness import Targets, python, scratch

BENCHMARKS, METRICS, COMMITS, ROUNDS = 250, 4, 100_000, 7
_START = 1_400_000_000
_OVERVIEW = """
import time
from benchlog.api.store_view import browse
from benchlog.board import history_views
from benchlog.workspace import Workspace
with browse(Workspace.find()) as browser:
    start = time.perf_counter()
    history_views.overview(browser, "main")
    print(time.perf_counter() - start)
"""


def repository(folder: Path) -> list[str]:
    """Make a repository of empty commits, an hour apart, and list them oldest first."""
    commits = (f"commit refs/heads/main\ncommitter t <> {_START + 3600 * n} +0000\ndata 0\n" for n in range(COMMITS))
    subprocess.run(["git", "init", "--quiet", "--initial-branch", "main", folder], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], input="".join(commits), text=True, cwd=folder, check=True)
    return subprocess.check_output(["git", "rev-list", "--reverse", "main"], text=True, cwd=folder).split()


def history(commits: Sequence[str], length: int) -> Iterator[Run]:
    random = Random(0)
    for number in range(len(commits) - length - 1, len(commits)):
        for benchmark in range(BENCHMARKS):
            metrics = tuple(Metric(f"metric{n}", random.gauss(1, 0.02)) for n in range(METRICS))
            began, id = _START + 3600 * number, f"{benchmark}/{number}"
            yield Run(id, f"bench{benchmark}", began, began, commit=commits[number], ref="main", metrics=metrics)


def seconds(what: str, commits: Sequence[str], env: Mapping[str, str]) -> float:
    if what == "overview":
        return float(python(["-c", _OVERVIEW], env).printed)
    arguments = ["check", "--commit", commits[-1]] if what == "check" else ["compare", *commits[-2:]]
    usage = python(["-m", "benchlog", *arguments, "--json"], env)
    assert sum(each["verdict"] != "new" for each in json.loads(usage.printed)["results"]) == BENCHMARKS * METRICS
    return usage.seconds


def main() -> None:
    targets = Targets(f"Judging {BENCHMARKS * METRICS:,} series")
    with scratch() as folder, chdir(folder):
        commits = repository(folder / "repository")
        for length in (200, 2000):
            (folder / str(length)).mkdir()
            with open_store(folder / str(length)) as store:
                run_writer.add_all(store, history(commits, length))
        ours, longer = ({"BENCHLOG_DIR": str(folder / name)} for name in ("200", "2000"))
        for what in ("check", "compare", "overview"):
            print(f"  {what}: {median(seconds(what, commits, ours) for _ in range(ROUNDS)):.2f} s")
        growth, added = [], []
        for _ in range(ROUNDS):
            plain = seconds("check", commits, ours)
            growth.append(seconds("check", commits, longer) / plain)
            with chdir("repository"):
                added.append(seconds("check", commits, ours) - plain)
        targets.at_most("× the time of a check for 10× the runs", median(growth), 2)
        targets.at_most(f"seconds that {COMMITS:,} commits add to a check", median(added), 1)
        start = time.monotonic()
        python(["-m", "benchlog", "site", "public"], ours)
        print(f"  site: {time.monotonic() - start:.0f} s")
    targets.finish()


if __name__ == "__main__":
    main()
