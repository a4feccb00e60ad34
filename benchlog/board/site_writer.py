"""Writes the board as static files, which work under any path and from `file://`."""

import fcntl
import json
import math
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, TypeVar

from benchlog.api.run_search import FIELDS
from benchlog.api.store_view import Browser
from benchlog.board import assets, compare_views, history_views, run_views, site_catalogue, verdict_views
from benchlog.board.answers import Json
from benchlog.board.site_data import Answer, DataFiles, Publication, ask
from benchlog.errors import BenchlogError
from benchlog.model import progress
from benchlog.model.verdicts import TrackedChange

T = TypeVar("T")
RUNS = 300
"""Of each line of a chart, that keep their samples, curves and kernels."""
_COMPARED_RUNS = 10
_EACH_FILE = 20
_REJUDGED_COMMITS = 10
_MOST_PROCESSES = 8
_inherited: Browser  # In a worker.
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
    _put_all(browser, files, compare_views.comparisons, [()])
    refs, keys = board["refs"], browser.finder.all_keys()
    overviews = dict(zip(refs, _put_all(browser, files, history_views.overview, [(ref,) for ref in refs]), strict=True))
    linked = _linked_verdicts(browser, files, [own["check"]["commit"] for own in overviews.values() if own["check"]])
    named = browser.named_commits([*refs, "HEAD"])
    files.make_room("named")
    files.put(Answer.of("named", [], {"commits": sorted(named.items())}))
    cards = [(ref, card["name"], runs) for ref, overview in overviews.items() for card in overview["cards"]]

    with _forked_pool(browser) as pool:
        scores = pool.map(_answers, [(history_views.scores, [(ref,)]) for ref in refs])
        index = pool.map(site_catalogue.index, [(keys,)])
        sheet_keys = site_catalogue.sheet_keys(keys)
        sheets = _shown(pool.map(site_catalogue.sheet, enumerate(sheet_keys)), len(sheet_keys), "lists of runs")
        pages = _shown(pool.map(_benchmark, cards), len(cards), "benchmarks")
        detailed, without_metrics = _put_catalogue(files, len(keys), next(index), sheets)
        kept, run_pairs, changes = _put_benchmarks(browser, files, cards, pages, detailed)
        kept.update(without_metrics[:runs])
        files.make_room("scores", len(refs))
        files.put(*chain(*scores))
        pairs = site_catalogue.chosen_pairs(browser, named, changes)
        of_commits = pool.map(_answers, [(compare_views.compare, [pair]) for pair in pairs])
        verdicts = list(chain(*_shown(pool.map(_verdicts, linked.items()), len(linked), "checks")))
        files.make_room("baseline", len(verdicts), _EACH_FILE)
        files.put(*sorted(verdicts))
        files.make_room("run", len(kept), _EACH_FILE)
        files.make_room("compare", len(pairs) * 4 + len(run_pairs), _EACH_FILE)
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


def _linked_verdicts(browser: Browser, files: DataFiles, tips: list[str]) -> dict[str, set[str]]:
    """Return the commits whose verdicts people may have links to, each with the benchmarks of earlier publications.

    All are judged again, since the rules may have changed.
    """
    recent = browser.commits(browser.main_ref(), _REJUDGED_COMMITS)[::-1]
    linked: dict[str, set[str]] = {commit: set() for commit in (*tips, *recent)}
    for _, commit, benchmark in sorted(files.earlier_verdicts(), reverse=True):
        linked.setdefault(commit, set()).add(benchmark)
    return dict(list(linked.items())[: len(tips) + site_catalogue.affordable(browser)])


def _verdicts(browser: Browser, commit: str, linked: set[str]) -> list[Answer]:
    check = browser.check(commit)
    shown = {result.benchmark for result in check.results if verdict_views.is_shown(result)} if check else set()
    return _answers(browser, compare_views.baseline, [(commit, benchmark) for benchmark in shown | linked])


def _put_catalogue(
    files: DataFiles, runs: int, index: tuple[list[str], list[Answer]], sheets: Iterable[site_catalogue.Sheet]
) -> tuple[set[str], list[str]]:
    """Write the list of runs.

    Return the ids of those with details, and the ids of those on no chart, newest first.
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
    recent_ids: set[str]
    pairs: list[list[site_catalogue.Pair]]
    """Each series' last few runs, each with the one before it."""


def _benchmark(browser: Browser, ref: str, name: str, runs: int) -> _Benchmark:
    page, answer = ask(browser, history_views.benchmark, ref, name)
    changes = browser.changes(ref, name)
    answers = [answer, ask(browser, history_views.card, ref, name)[1]]
    answers += [ask(browser, compare_views.levels, ref, change.id, change.metric)[1] for change in changes]
    ids = {id for change in changes for id in (change.id, change.previous_id)}
    pairs = []
    for chart in page.get("charts", ()):
        for line in chart["lines"]:
            ids.update(point["id"] for point in line["points"][max(len(line["points"]) - runs, 0) :])
            ok = [point["id"] for point in line["points"] if point["status"] == "ok"]
            pairs.append(list(pairwise(ok[-_COMPARED_RUNS - 1 :])))
    return _Benchmark(answers, changes, ids, pairs)


def _put_benchmarks(
    browser: Browser,
    files: DataFiles,
    cards: Sequence[tuple[str, str, int]],
    pages: Iterable[_Benchmark],
    detailed: set[str],
) -> tuple[set[str], list[site_catalogue.Pair], list[TrackedChange]]:
    """Write each benchmark's page.

    Return the runs whose details are kept, the pairs of runs to compare, and the changes of level.
    """
    for view, each_file in (("benchmark", 1), ("card", 4), ("levels", 4)):
        files.make_room(view, len(cards), each_file)
    kept: set[str] = set()
    pairs: dict[tuple[str, str], None] = {}
    changes: dict[str, list[TrackedChange]] = {}
    for (ref, _, _), page in zip(cards, pages, strict=True):
        files.put(*page.answers)
        kept |= page.recent_ids & detailed
        for line in page.pairs:  # Details may explain a difference.
            pairs |= dict.fromkeys(pair for pair in line if pair == line[-1] or detailed.issuperset(pair))
        changes.setdefault(ref, []).extend(page.changes)
    files.make_room("regressions", len(changes))
    for ref, own in changes.items():
        files.put(Answer.of("regressions", [ref], verdict_views.listing(browser, ref, own)))
    return kept, list(pairs), list(chain(*changes.values()))


def _answers(browser: Browser, view: Callable[..., Json], calls: Iterable[tuple[str, ...]]) -> list[Answer]:
    return [ask(browser, view, *arguments)[1] for arguments in calls]


def _run_pages(browser: Browser, ids: Iterable[str]) -> list[Answer]:
    """Return each run's page, and the finer points of its long curves."""
    answers = []
    for id in ids:
        page, answer = ask(browser, run_views.run, id)
        long = (curve for curve in page.get("curves", ()) if curve["count"] > len(curve["x"]))
        calls = [(id, curve["title"], curve["series"], curve["chart"]) for curve in long]
        answers += [answer, *_answers(browser, run_views.finer, calls)]
    return answers


def _cut(whole: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (whole[at : at + size] for at in range(0, len(whole), size))


class _Pool:
    def __init__(self, executor: ProcessPoolExecutor) -> None:
        self._executor = executor

    def map(self, work: Callable[..., T], calls: Iterable[tuple[Any, ...]]) -> Iterator[T]:
        """Start `work(browser, *call)` for each call at once, and give the results in order."""
        return self._executor.map(partial(_work, work), calls)


@contextmanager
def _forked_pool(browser: Browser) -> Iterator[_Pool]:
    """Spread the work over the machine's cores. The workers begin with all that the browser has worked out so far."""
    processes = min(os.cpu_count() or 1, _MOST_PROCESSES)
    executor = ProcessPoolExecutor(processes, multiprocessing.get_context("fork"), _begin, (browser,))
    try:
        yield _Pool(executor)
    except BrokenProcessPool:
        raise BenchlogError("a process that was writing the site was killed; run the command again.") from None
    finally:
        executor.shutdown(cancel_futures=True)


def _begin(browser: Browser) -> None:
    global _inherited  # noqa: PLW0603
    _inherited = browser
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports it.
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """Make this worker end when its parent does. A worker would otherwise wait for ever, and hold the site's lock."""
    parent = os.getppid()
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _work(work: Callable[..., T], call: tuple[Any, ...]) -> T:
    with _inherited.in_forked_process() as browser:
        return work(browser, *call)
