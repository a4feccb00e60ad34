"""Carries a history over to a benchmark's new name or a variant's new setting, and notices an undeclared rename."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from difflib import SequenceMatcher
from pathlib import PurePath

from benchlog.judging.sources import Sources
from benchlog.model.benchmark_names import present_name, with_parents
from benchlog.model.pytest_names import PACKAGE
from benchlog.model.runs import Run
from benchlog.model.series import Point, SeriesKey, relative
from benchlog.model.verdicts import Result
from benchlog.store import listings, series_history
from benchlog.store.series_history import HistoryRange
from benchlog.store.tables import launches

_LIKE_NAME, _LIKE_VALUE = 0.6, 0.25
_MOST_COMPARED = 10_000  # Pairs of names.


def family_of(name: str, separated: Collection[str]) -> str:
    """Return the benchmark that a name is a variant of, if it is among the `separated` ones, and else the name."""
    return next((parent for parent in with_parents(name) if parent in separated), name)


def successors(reported: Sequence[Collection[SeriesKey]], separated: Collection[str]) -> dict[str, list[str]]:
    """Return the variants that took the place of each one that has gone.

    `reported` has the series of the base's last commits, oldest first, and then those of the commit that is judged.
    A variant was replaced if it was its benchmark's only usual one to stop, and others began at that very commit.
    """
    commits: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for place, keys in enumerate(reported):
        for name in {key.benchmark for key in keys}:
            if (family := family_of(name, separated)) in separated:
                commits[family][name].add(place)
    found = {}
    for variants in commits.values():
        for place in range(1, len(reported)):
            gone = [name for name, own in variants.items() if max(own) == place - 1 and 2 * len(own) > place]
            begun = sorted(name for name, own in variants.items() if min(own) == place)
            if len(gone) == 1 and begun:
                found[gone[0]] = begun
    return found


def former_names(sources: Sources) -> dict[str, list[str]]:
    """Return, for each benchmark that `renamed` gives a history, the names that this is stored under."""

    def work() -> dict[str, list[str]]:
        formers: dict[str, list[str]] = {}
        for stored in listings.names(sources.store, "benchmark"):
            if (name := present_name(stored, sources.config.renamed)) != stored:
                formers.setdefault(name, []).append(stored)
        return formers

    return sources.once("former names", work) if sources.config.renamed else {}


def with_other_names(sources: Sources, keys: set[SeriesKey], runs: Iterable[Run]) -> set[SeriesKey]:
    """Add to the runs' series each other name that the base may have them under."""
    renamed, packages = sources.config.renamed, packages_of(runs)
    present = {key._replace(benchmark=present_name(key.benchmark, renamed)) for key in keys if renamed}
    bare = {_without_package(key, packages[key.benchmark]) for key in keys if key.benchmark in packages}
    return keys | present | bare


def packages_of(runs: Iterable[Run]) -> dict[str, str]:
    """Return, by benchmark, the folder that was put before the name of each test that clashed with another."""
    return {run.benchmark: run.knobs[PACKAGE] for run in runs if PACKAGE in run.knobs}


def with_points_from_before_the_clash(
    sources: Sources, key: SeriesKey, package: str, span: HistoryRange, points: list[Point]
) -> list[Point]:
    """Put before a test's points those that are stored under its bare name, and that were its own.

    A run that was recorded here knows its folder. Any other counts if it was its job's only one of that name, and the
    package had the test's file then.
    """
    if len(points) >= series_history.MOST_RUNS:
        return points
    bare = series_history.points(sources.store, _without_package(key, package), span)
    had_file = bool(bare) and sources.git.file_at(bare[-1].commit, key.benchmark.partition("::")[0]) is not None
    runs_in_job = Counter((point.commit, point.job) for point in bare)

    def is_own(point: Point) -> bool:
        if (launch := launches.of_run(sources.store, point.run_id)) and launch.folder:
            places = [launch.folder, *(str(PurePath(launch.folder, word)) for word in launch.command)]
            return any(f"/{package}/" in f"{place}/" for place in places)
        return had_file and runs_in_job[point.commit, point.job] == 1

    return span.order.sorted([*filter(is_own, bare), *points])


def _without_package(key: SeriesKey, package: str) -> SeriesKey:
    return key._replace(benchmark=key.benchmark.removeprefix(f"{package}/"))


def likely(results: Sequence[Result]) -> dict[str, str]:
    """Return a new name for each benchmark that vanished as one with a like name or a like value appeared."""
    gone = [result for result in results if result.label == "missing"]
    new = [result for result in results if result.verdict == "new" and not result.history] if gone else []
    reported = {result.benchmark for result in results if result.value is not None and result.history}
    reported |= {result.benchmark for result in gone} & {result.benchmark for result in new}
    candidates = []
    for old in gone[: _MOST_COMPARED // max(len(new), 1)]:
        for other in new:
            if old.key[1:] == other.key[1:] and reported.isdisjoint((old.benchmark, other.benchmark)):
                likeness = SequenceMatcher(None, old.benchmark, other.benchmark).ratio()
                change = relative(other.value or 0, old.baseline or 0)
                is_like_value = change is not None and abs(change) <= _LIKE_VALUE
                if likeness >= _LIKE_NAME or is_like_value:
                    candidates.append((likeness + is_like_value / 4, old.benchmark, other.benchmark))
    renamed: dict[str, str] = {}
    for _, old_name, new_name in sorted(candidates, reverse=True):
        if old_name not in renamed and new_name not in renamed.values():
            renamed[old_name] = new_name
    return renamed
