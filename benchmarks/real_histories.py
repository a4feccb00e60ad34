"""`check` on real CI noise: replays public histories, with a slowdown planted in one series of each check.

The arguments are github-action-benchmark `data.js` files. Each suite in them with ten or more benchmarks to a job is
imported as `benchlog import` would, and checked at up to 60 of its jobs. The next job stands in for a re-run. A check
fails falsely if a series that was not planted regresses, and is at least halfway back in the five jobs after.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path
from random import Random
from statistics import fmean, median

from benchlog.config.settings import Config
from benchlog.git import Git
from benchlog.importers import detection
from benchlog.importers.source import open_source
from benchlog.judging import commit_check
from benchlog.judging.sources import Sources
from benchlog.model.runs import Run
from benchlog.model.verdicts import Result
from benchlog.store import run_reader
from benchlog.store.database import Store, open_store
from benchlog.store.run_reader import Selection
from benchlog.store.tables import run_writer
from benchmarks.harness import Targets

CHECKS, FIRST_CHECK, AFTERWARDS, FEWEST_JOBS, FEWEST_BENCHMARKS = 60, 20, 5, 50, 10
COLUMNS = ("+25% suspect", "others suspect", "+25% caught", "+10% caught", "checks fail")
Job = list[Run]


def suites(path: Path) -> Iterator[tuple[str, list[Job]]]:
    """Each suite's jobs in the order in which they ran, each as a commit of its own."""
    with open_store(None) as store, open_source(str(path)) as source:
        run_writer.add_all(store, detection.read(source))
        runs = [run for run in run_reader.find(store, Selection()) if run.metrics and run.metrics[0].value > 0]
    by_time: dict[float, Job] = defaultdict(list)
    for run in runs:
        by_time[run.time].append(run)
    groups: list[tuple[set[str], list[Job]]] = []  # Jobs that share a benchmark are of one suite.
    for job in by_time.values():
        names = {run.benchmark for run in job}
        if (group := next((group for group in reversed(groups) if group[0] & names), None)) is None:
            groups.append(group := (set(), []))
        group[0].update(names)
        group[1].append(job)
    for number, (_, jobs) in enumerate(groups):
        if len(jobs) >= FEWEST_JOBS and median(map(len, jobs)) >= FEWEST_BENCHMARKS:
            yield f"{path.stem} {number}", jobs


def add(store: Store, job: Job, commit: int, planted: str = "", factor: float = 1) -> None:
    for run in job:
        metric, *others = run.metrics
        if run.benchmark == planted:
            metric = replace(metric, value=metric.value * factor if metric.better == "lower" else metric.value / factor)
        run_writer.add(
            store, replace(run, commit=f"c{commit:05}", commit_time=commit, ref="main", metrics=(metric, *others))
        )


def checked(store: Store, jobs: list[Job], commit: int, planted: str, factor: float) -> list[Result]:
    store.execute("SAVEPOINT trial")
    for job in jobs:
        add(store, job, commit, planted, factor)
    sources = Sources(store, Git(None), Config(), lambda: ("", ""))
    results = commit_check.check(sources, f"c{commit:05}", Selection()).results
    store.execute("ROLLBACK TO trial")
    store.execute("RELEASE trial")
    return [result for result in results if result.verdict not in ("new", "missing")]


def is_back(result: Result, later: list[Job]) -> bool:
    runs = (run for job in later for run in job if run.benchmark == result.benchmark)
    values = [metric.value for run in runs for metric in run.metrics if metric.name == result.metric]
    return bool(values) and abs(median(values) - (result.baseline or 0)) < abs(median(values) - (result.value or 0))


def rates(jobs: list[Job]) -> dict[tuple[int, str], float]:
    """In %, by the number of runs and the column."""
    random, places = Random(0), range(FIRST_CHECK, len(jobs) - 2 - AFTERWARDS)
    chosen = set(random.sample(places, min(CHECKS, len(places))))
    seen: dict[tuple[int, str], list[float]] = defaultdict(list)
    with open_store(None) as store:
        for number, job in enumerate(jobs[: max(chosen) + 1]):
            twice = sorted({run.benchmark for run in job} & {run.benchmark for run in jobs[number + 1]})
            for runs in (1, 2) if number in chosen and twice else ():
                planted, own = Random(number).choice(twice), jobs[number : number + runs]
                metric = next(run.metrics[0].name for run in job if run.benchmark == planted)
                large, small = (checked(store, own, number, planted, factor) for factor in (1.25, 1.1))
                if not (mine := [r for r in large + small if (r.benchmark, r.metric) == (planted, metric)])[1:]:
                    continue
                others = [result for result in large if result.benchmark != planted]
                later = jobs[number + 2 : number + 2 + AFTERWARDS]
                figures = (
                    mine[0].suspect,
                    fmean([result.suspect for result in others] or [0]),
                    *(result.verdict == "regressed" for result in mine),
                    any(result.verdict == "regressed" and is_back(result, later) for result in others),
                )
                for column, figure in zip(COLUMNS, figures, strict=True):
                    seen[runs, column].append(figure)
            add(store, job, number)
    return {key: 100 * fmean(figures) for key, figures in seen.items()}


def main() -> None:
    histories = dict(suite for name in sys.argv[1:] for suite in suites(Path(name)))
    if not histories:
        sys.exit('Name data.js files with ten or more benchmarks to a job: make bench-histories HISTORIES="..."')
    targets = Targets(f"Checks on {len(histories)} real histories, in %")
    with Pool() as pool:
        table = dict(zip(histories, pool.map(rates, histories.values(), chunksize=1), strict=True))
    mean = {key: fmean(row[key] for row in table.values()) for key in next(iter(table.values()))}
    for runs in (1, 2):
        print(f"  {f'{runs} of the commit':40}", *(f"{column:>15}" for column in COLUMNS))
        for name, row in (table | {"mean": mean}).items():
            print(f"  {name[-40:]:40}", *(f"{row[runs, column]:15.1f}" for column in COLUMNS))
    targets.at_least("one run: planted +25% that are suspects", mean[1, "+25% suspect"], 85)
    targets.at_most("one run: other series that are suspects", mean[1, "others suspect"], 5)
    targets.at_most("one run: checks that fail falsely", mean[1, "checks fail"], 10.1)
    targets.at_least("two runs: planted +25% that regress", mean[2, "+25% caught"], 72)
    targets.at_most("two runs: checks that fail falsely", mean[2, "checks fail"], 4)
    targets.finish()


if __name__ == "__main__":
    main()
