"""Writes the board as static files, which work under any path and from `file://`."""

import fcntl
import json
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from pathlib import Path
from typing import TypeVar

from benchlog.api.board_data.run_search import FIELDS
from benchlog.api.board_data.store_view import Browser
from benchlog.board import assets
from benchlog.board.site import site_catalogue, site_pool
from benchlog.board.site.data_files import Answer, DataFiles, ask
from benchlog.board.site.publication import Publication
from benchlog.board.views import compare_views, history_views, run_views, track_views, verdict_views
from benchlog.board.views.briefs import Json
from benchlog.errors import BenchlogError
from benchlog.model.measurements.series import SeriesKey
from benchlog.model.plain import plain
from benchlog.model.results.regressions import TrackedChange
from benchlog.model.results.verdicts import LevelTable
from benchlog.model.words import progress

T = TypeVar("T")
RUNS = 300
"""Of each line of a chart, that keep their samples, curves and kernels."""
_COMPARED_RUNS = 10
_EACH_FILE = 20
_MOST_COMPARED_SERIES = 2000  # Over all the pairs of commits that have nothing to explain. Each takes about 2 ms.
_REJUDGED_COMMITS, _MOST_KEPT_VERDICTS = 20, 5000
_OURS = b'<meta name="generator" content="benchlog"'


def _shown(items: Iterable[T], total: int, noun: str) -> Iterator[T]:
    """Yield the items, and show how far the work has come."""
    for done, item in enumerate(items, 1):
        progress.show(f"writing the site: {done:,} of {total:,} {noun}")
        yield item
    progress.clear()


def write(browser: Browser, folder: Path, runs: int, publication: Publication) -> int:
    """Write the site, and return how many runs it lists. It touches no other file, and none that is up to date."""
    if (index := folder / "index.html").exists() and _OURS not in index.read_bytes():
        raise BenchlogError(f"{index} is not a page of benchlog's, and would be lost; name another folder.")
    (data := folder / assets.FOLDER / "data").mkdir(parents=True, exist_ok=True)
    lock = os.open(data, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another command that is writing this site ends first.
        files = DataFiles(data, publication)
        _write_data(browser, files, runs)
        files.finish()
        site = json.dumps({"written": time.time(), "files": files.counts})
        for name, content in assets.files().items():
            if not (path := folder / name).exists() or path.read_bytes() != content:
                path.write_bytes(content)
        (folder / assets.FOLDER / "site.js").write_text(f"var benchlogSite = {site};\n")
        return browser.count()
    finally:
        os.close(lock)


def _write_data(browser: Browser, files: DataFiles, runs: int) -> None:
    (board,) = _put_all(browser, files, history_views.board, [()])
    (suggested,) = _put_all(browser, files, compare_views.comparisons, [()])
    refs, keys = board["refs"], browser.finder.all_keys()
    overviews = dict(zip(refs, _put_all(browser, files, history_views.overview, [(ref,) for ref in refs]), strict=True))
    checks = [overview["check"] for overview in overviews.values() if overview["check"]]
    _put_verdicts(browser, files, checks)
    cards = [(ref, card["name"], runs) for ref, overview in overviews.items() for card in overview["cards"]]
    pairs = [(pair["before"], pair["after"]) for pair in suggested["pairs"]]

    with site_pool.forked(browser) as pool:
        scores = pool.map(_answers, [(history_views.scores, [(ref,)]) for ref in refs])
        index = pool.map(site_catalogue.index, [(keys,)])
        sheet_keys = site_catalogue.sheet_keys(keys)
        sheets = _shown(pool.map(site_catalogue.sheet, enumerate(sheet_keys)), len(sheet_keys), "lists of runs")
        pages = _shown(pool.map(_benchmark, cards), len(cards), "benchmarks")
        detailed, without_metrics = _put_catalogue(files, len(keys), next(index), sheets)
        kept, run_pairs = _put_benchmarks(browser, files, cards, pages, detailed)
        kept.update(without_metrics[:runs])
        files.make_room("scores", len(refs))
        files.put(*chain(*scores))
        # For any other pair, a page looks the words up in the tables of levels.
        check = browser.last_check(browser.main_ref())
        affordable = max(_MOST_COMPARED_SERIES // len(check.results), 1) if check else 1
        pairs = [pair for place, pair in enumerate(pairs) if place < affordable or detailed.intersection(pair)]
        of_commits = pool.map(_answers, [(compare_views.compare, [pair]) for pair in pairs])
        files.make_room("run", len(kept), _EACH_FILE)
        files.make_room("compare", len(pairs) + len(run_pairs), _EACH_FILE)
        of_runs = pool.map(_answers, [(compare_views.compare, some) for some in _cut(run_pairs, _EACH_FILE)])
        files.make_room("finer", browser.count_long_curves())
        run_pages = pool.map(_run_pages, [(some,) for some in _cut(sorted(kept), 200)])
        batches = len(pairs) + math.ceil(len(run_pairs) / _EACH_FILE) + math.ceil(len(kept) / 200)
        for answers in _shown(chain(of_commits, of_runs, run_pages), batches, "groups of comparisons and runs"):
            files.put(*answers)


def _put_all(
    browser: Browser, files: DataFiles, view: Callable[..., Json], calls: Sequence[tuple[str, ...]]
) -> list[Json]:
    files.make_room(view.__name__, len(calls))
    asked = [ask(browser, view, *arguments) for arguments in calls]
    files.put(*(answer for _, answer in asked))
    return [data for data, _ in asked]


def _put_verdicts(browser: Browser, files: DataFiles, checks: list[Json]) -> None:
    """Write what the overview's links to verdicts open, also for those that people took from earlier publications.

    These are in the folder still, or else they are of the main ref's last commits, which are judged again.
    """
    newest = browser.last_check(browser.main_ref())
    affordable = (
        min(_MOST_COMPARED_SERIES // len(newest.results), _REJUDGED_COMMITS) if newest and newest.results else 0
    )
    earlier = filter(None, map(browser.check, browser.commits(browser.main_ref(), affordable + 1)[:-1]))
    checks = [*checks, *map(verdict_views.of_check, earlier)]
    judged = sorted({(check["commit"], result["benchmark"]) for check in checks for result in check["results"]})
    asked = [ask(browser, compare_views.baseline, *arguments) for arguments in judged]
    answers = {answer.key: answer for data, answer in asked if "error" not in data}
    # What a link showed when it was taken stays, though later runs may have changed that commit's verdict to none.
    kept = [answer for answer in files.earlier("baseline") if answer.key not in answers][:_MOST_KEPT_VERDICTS]
    files.make_room("baseline", len(answers) + len(kept), _EACH_FILE)
    files.put(*sorted([*answers.values(), *kept]))


def _put_catalogue(
    files: DataFiles, runs: int, index: tuple[list[str], list[Answer]], sheets: Iterable[site_catalogue.Sheet]
) -> tuple[set[str], list[str]]:
    """Write the list of runs.

    Return the ids and commits of those with details, and the ids of those on no chart, newest first.
    """
    firsts, parts = index
    files.make_room("index", len(parts))
    files.put(*parts)
    files.make_room("sheet", runs, site_catalogue.SHEET_RUNS)
    detailed: set[str] = set()
    without_metrics: list[str] = []
    names: dict[str, list[int]] = {}
    for number, sheet in enumerate(sheets):
        files.put(sheet.answer)
        detailed.update(sheet.detailed)
        without_metrics[:0] = sheet.detailed_without_metrics
        for name in sheet.names:
            names.setdefault(name, []).append(number)
    for view, data in (
        ("catalogue", {"runs": runs, "each_sheet": site_catalogue.SHEET_RUNS, "fields": FIELDS, "firsts": firsts}),
        ("names", {"names": sorted(names.items())}),
    ):
        files.make_room(view)
        files.put(Answer.of(view, [], data))
    return detailed, without_metrics


@dataclass(frozen=True)
class _Benchmark:
    """What is worked out for one benchmark on one ref."""

    answers: list[Answer]
    changes: list[TrackedChange]
    tables: list[LevelTable]
    recent_ids: set[str]
    pairs: list[tuple[str, str]]
    """Each series' last few runs, each with the one before it."""


def _benchmark(browser: Browser, ref: str, name: str, runs: int) -> _Benchmark:
    page, answer = ask(browser, history_views.benchmark, ref, name)
    changes = browser.changes(ref, name)
    answers = [answer, ask(browser, history_views.card, ref, name)[1]]
    answers += [ask(browser, compare_views.levels, ref, change.id, change.metric)[1] for change in changes]
    ids = {id for change in changes for id in (change.id, change.previous_id)}
    keys: list[SeriesKey] = []
    pairs: list[tuple[str, str]] = []
    for chart in page.get("charts", ()):
        for line in chart["lines"]:
            keys.append(SeriesKey(name, chart["metric"], line["device"], line["machine"]))
            ids.update(point["id"] for point in line["points"][max(len(line["points"]) - runs, 0) :])
            pairs += pairwise(
                [point["id"] for point in line["points"] if point["status"] == "ok"][-_COMPARED_RUNS - 1 :]
            )
    check = browser.last_check(ref) if ref == browser.main_ref() else None
    tables = [browser.level_table(key, _main_commits(browser), len(check.results)) for key in keys] if check else []
    return _Benchmark(answers, changes, list(filter(None, tables)), ids, pairs)


def _main_commits(browser: Browser) -> dict[str, None]:
    """Return the main ref's last commits, oldest first."""
    most = history_views.PAGE_RUNS
    return browser.memo.get("main commits", lambda: dict.fromkeys(browser.commits(browser.main_ref(), most)))


def _put_benchmarks(
    browser: Browser,
    files: DataFiles,
    cards: Sequence[tuple[str, str, int]],
    pages: Iterable[_Benchmark],
    detailed: set[str],
) -> tuple[set[str], list[tuple[str, str]]]:
    """Write each benchmark's page.

    Return the runs whose details are kept, and the pairs of runs whose details may explain a difference.
    """
    for view, each_file in (("benchmark", 1), ("card", 4), ("levels", 4)):
        files.make_room(view, len(cards), each_file)
    kept: set[str] = set()
    pairs: dict[tuple[str, str], None] = {}
    changes: dict[str, list[TrackedChange]] = {}
    tables: list[LevelTable] = []
    for (ref, _, _), page in zip(cards, pages, strict=True):
        files.put(*page.answers)
        kept |= page.recent_ids & detailed
        pairs |= dict.fromkeys(pair for pair in page.pairs if detailed.issuperset(pair))
        changes.setdefault(ref, []).extend(page.changes)
        tables += page.tables
    files.make_room("regressions", len(changes))
    for ref, own in changes.items():
        files.put(Answer.of("regressions", [ref], verdict_views.listing(browser, ref, own)))
    files.make_room("tables")
    files.put(Answer.of("tables", [], {"commits": list(_main_commits(browser)), "series": plain(tables)}))
    return kept, list(pairs)


def _answers(browser: Browser, view: Callable[..., Json], calls: Iterable[tuple[str, ...]]) -> list[Answer]:
    return [ask(browser, view, *arguments)[1] for arguments in calls]


def _run_pages(browser: Browser, ids: Iterable[str]) -> list[Answer]:
    """Return each run's page, and the finer points of its long curves."""
    answers = []
    for id in ids:
        page, answer = ask(browser, run_views.run, id)
        long = (curve for curve in page.get("curves", ()) if curve["count"] > len(curve["x"]))
        calls = [(id, curve["title"], curve["series"], curve["chart"]) for curve in long]
        answers += [answer, *_answers(browser, track_views.finer, calls)]
    return answers


def _cut(whole: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (whole[at : at + size] for at in range(0, len(whole), size))
