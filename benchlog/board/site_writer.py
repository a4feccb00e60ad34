"""Writes the board as static files, which work under any path and from `file://`."""

import fcntl
import gc
import json
import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from itertools import chain, pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from benchlog.api.store_view import FIELDS, Browser
from benchlog.board import assets, compare_views, history_views, run_views, site_catalogue, verdict_views
from benchlog.board.answers import Json
from benchlog.board.site_catalogue import SHEET_RUNS, Pair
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
_PROCESSES = min(os.cpu_count() or 1, 8)
_OURS = b'<meta name="generator" content="benchlog"'
_inherited: Browser  # In a worker.


def write(browser: Browser, folder: Path, runs: int, publication: Publication) -> int:
    """Write the site, and return how many runs it lists. It touches no other file, and none that is up to date."""
    if (index := folder / "index.html").exists() and _OURS not in index.read_bytes():
        raise BenchlogError(f"{index} is not a page of benchlog's, and would be lost; name another folder.")
    (data := folder / assets.FOLDER / "data").mkdir(parents=True, exist_ok=True)
    lock = os.open(data, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another command that is writing this site ends first.
        files = DataFiles(data, publication)
        _Writer(browser, files).write(runs)
        files.finish()
        site = json.dumps({"written": time.time(), "files": files.counts})
        for name, content in assets.files().items():
            if not (path := folder / name).exists() or path.read_bytes() != content:
                path.write_bytes(content)
        (folder / assets.FOLDER / "site.js").write_text(f"var benchlogSite = {site};\n")
        return browser.count()
    finally:
        os.close(lock)


class _Writer:
    """Works out each view's answers and puts them into the files, with the help of a process for each core."""

    def __init__(self, browser: Browser, files: DataFiles) -> None:
        self._browser, self._files = browser, files
        # The workers are forked at their first task, and so begin with all that the browser has worked out by then.
        self._pool = ProcessPoolExecutor(_PROCESSES, multiprocessing.get_context("fork"), _begin, (browser,))

    def write(self, runs: int) -> None:
        browser, files = self._browser, self._files
        board = history_views.board(browser)
        overviews = {ref: ask(browser, history_views.overview, ref) for ref in board["refs"]}
        named = browser.named_commits([*overviews, "HEAD"])
        files.put_one("board", board)
        files.put_one("comparisons", compare_views.comparisons(browser))
        files.put_one("named", {"commits": sorted(named.items())})
        files.put_all("overview", [answer for _, answer in overviews.values()])
        cards = [(ref, card["name"], runs) for ref, (page, _) in overviews.items() for card in page["cards"]]
        tips = [page["check"]["commit"] for page, _ in overviews.values() if page["check"]]
        try:
            scores = self._spread(_answers, [(history_views.scores, [(ref,)]) for ref in overviews], "scores")
            detailed, on_no_chart = self._put_catalogue()
            files.put_all("scores", list(chain(*scores)))
            charted, run_pairs, changes = self._put_benchmarks(cards, detailed)
            self._put_verdicts(tips)
            self._put_comparisons(site_catalogue.chosen_pairs(browser, named, changes), run_pairs)
            self._put_runs(sorted({*charted, *on_no_chart[:runs]}))
        except BrokenProcessPool:
            raise BenchlogError("a process that was writing the site was killed; run the command again.") from None
        finally:
            self._pool.shutdown(cancel_futures=True)

    def _spread(self, work: Callable[..., T], calls: Sequence[tuple[Any, ...]], noun: str) -> Iterator[T]:
        """Start `work(browser, *call)` for each call at once, and give the results in order."""
        return _shown(self._pool.map(partial(_work, work), calls), len(calls), noun)

    def _put_catalogue(self) -> tuple[set[str], list[str]]:
        """Write the list of runs. Return the ids of those with details, and of those on no chart, newest first."""
        files, keys = self._files, self._browser.finder.all_keys()
        index = self._pool.submit(_work, site_catalogue.index, (keys,))
        detailed: set[str] = set()
        on_no_chart: list[str] = []
        names: dict[str, list[int]] = {}
        files.make_room("sheet", len(keys), SHEET_RUNS)
        sheets = self._spread(site_catalogue.sheet, list(enumerate(site_catalogue.sheet_keys(keys))), "lists of runs")
        for number, sheet in enumerate(sheets):
            files.put(sheet.answer)
            detailed.update(sheet.detailed)
            on_no_chart[:0] = sheet.detailed_without_metrics
            for name in sheet.names:
                names.setdefault(name, []).append(number)
        parts = index.result()
        files.put_all("index", list(parts.values()))
        about = {"runs": len(keys), "each_sheet": SHEET_RUNS, "fields": FIELDS, "firsts": list(parts)}
        files.put_one("catalogue", about)
        files.put_one("names", {"names": sorted(names.items())})
        return detailed, on_no_chart

    def _put_benchmarks(
        self, cards: Sequence[tuple[str, str, int]], detailed: set[str]
    ) -> tuple[set[str], list[Pair], list[TrackedChange]]:
        """Write each benchmark's page. Return the runs to give pages, the pairs of runs to compare, and the changes."""
        for view, each_file in (("benchmark", 1), ("card", 4), ("levels", 4)):
            self._files.make_room(view, len(cards), each_file)
        kept: set[str] = set()
        pairs: dict[Pair, None] = {}
        changes: dict[str, list[TrackedChange]] = {}
        for page, (ref, _, _) in zip(self._spread(_benchmark, cards, "benchmarks"), cards, strict=True):
            self._files.put(*page.answers)
            kept |= page.recent_ids & detailed
            for line in page.pairs:  # Details may explain a difference.
                pairs |= dict.fromkeys(pair for pair in line if pair == line[-1] or detailed.issuperset(pair))
            changes.setdefault(ref, []).extend(page.changes)
        self._files.make_room("regressions", len(changes))
        for ref, own in changes.items():
            self._files.put(Answer.of("regressions", [ref], verdict_views.listing(self._browser, ref, own)))
        return kept, list(pairs), list(chain(*changes.values()))

    def _put_verdicts(self, tips: list[str]) -> None:
        """Write the verdicts that people may have links to: those of recent commits, and those published before.

        All are judged again, since the rules may have changed.
        """
        recent = self._browser.commits(self._browser.main_ref(), _REJUDGED_COMMITS)[::-1]
        linked: dict[str, set[str]] = {commit: set() for commit in (*tips, *recent)}
        for _, commit, benchmark in sorted(self._files.earlier_verdicts(), reverse=True):
            linked.setdefault(commit, set()).add(benchmark)
        calls = list(linked.items())[: len(tips) + site_catalogue.affordable(self._browser)]
        self._files.put_all("baseline", sorted(chain(*self._spread(_verdicts, calls, "checks"))), _EACH_FILE)

    def _put_comparisons(self, of_commits: list[Pair], of_runs: list[Pair]) -> None:
        self._files.make_room("compare", len(of_commits) * 4 + len(of_runs), _EACH_FILE)
        # Neighbours go to one worker, which then searches each history only once.
        groups = [*_cut(of_commits, len(of_commits) // _PROCESSES + 1), *_cut(of_runs, _EACH_FILE)]
        calls = [(compare_views.compare, some) for some in groups]
        for answers in self._spread(_answers, calls, "groups of comparisons"):
            self._files.put(*answers)

    def _put_runs(self, ids: list[str]) -> None:
        self._files.make_room("run", len(ids), _EACH_FILE)
        self._files.make_room("finer", self._browser.count_long_curves())
        for answers in self._spread(_run_pages, [(some,) for some in _cut(ids, 200)], "groups of runs"):
            self._files.put(*answers)


def _shown(items: Iterable[T], total: int, noun: str) -> Iterator[T]:
    """Yield the items, and show how far the work has come."""
    for done, item in enumerate(items, 1):
        progress.show(f"writing the site: {done:,} of {total:,} {noun}")
        yield item
    progress.clear()


def _cut(whole: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (whole[at : at + size] for at in range(0, len(whole), size))


def _begin(browser: Browser) -> None:
    """Set a worker up. It must end when its parent does, or it would wait for ever and hold the site's lock."""
    global _inherited  # noqa: PLW0603
    _inherited = browser
    gc.set_threshold(100_000)  # The points hold no cycles, and the collector would go through them again and again.
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports it.
    threading.Thread(target=_end_with, args=(os.getppid(),), daemon=True).start()


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os._exit(1)


def _work(work: Callable[..., T], call: tuple[Any, ...]) -> T:
    with _inherited.in_forked_process() as browser:
        return work(browser, *call)


class _Benchmark(NamedTuple):
    """What is worked out for one benchmark on one ref."""

    answers: list[Answer]
    changes: list[TrackedChange]
    recent_ids: set[str]
    pairs: list[list[Pair]]
    """Each series' last few runs, each with the one before it."""


def _benchmark(browser: Browser, ref: str, name: str, runs: int) -> _Benchmark:
    page, answer = ask(browser, history_views.benchmark, ref, name)
    changes = browser.changes(ref, name)
    answers = [answer, ask(browser, history_views.card, ref, name)[1]]
    answers += _answers(browser, compare_views.levels, [(ref, change.id, change.metric) for change in changes])
    ids = {id for change in changes for id in (change.id, change.previous_id)}
    pairs = []
    for chart in page.get("charts", ()):
        for line in chart["lines"]:
            ids.update(point["id"] for point in line["points"][max(len(line["points"]) - runs, 0) :])
            ok = [point["id"] for point in line["points"] if point["status"] == "ok"]
            pairs.append(list(pairwise(ok[-_COMPARED_RUNS - 1 :])))
    return _Benchmark(answers, changes, ids, pairs)


def _verdicts(browser: Browser, commit: str, linked: set[str]) -> list[Answer]:
    check = browser.check(commit)
    shown = {result.benchmark for result in check.results if verdict_views.is_shown(result)} if check else set()
    return _answers(browser, compare_views.baseline, [(commit, benchmark) for benchmark in shown | linked])


def _run_pages(browser: Browser, ids: Iterable[str]) -> list[Answer]:
    """Return each run's page, and the finer points of its long curves."""
    answers = []
    for id in ids:
        page, answer = ask(browser, run_views.run, id)
        long = (curve for curve in page.get("curves", ()) if curve["count"] > len(curve["x"]))
        calls = [(id, curve["title"], curve["series"], curve["chart"]) for curve in long]
        answers += [answer, *_answers(browser, run_views.finer, calls)]
    return answers


def _answers(browser: Browser, view: Callable[..., Json], calls: Iterable[tuple[str, ...]]) -> list[Answer]:
    return [ask(browser, view, *arguments)[1] for arguments in calls]
