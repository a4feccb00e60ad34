"""Writes the board as static files, which work under any path and from `file://`.

A page may not fetch from `file://`, so the data is in scripts. Each view's answers are spread over a few files by a
hash of their arguments, which keeps the files few and lets a page find an answer with no index.
"""

import fcntl
import json
import math
import os
import re
import time
import zlib
from collections.abc import Callable, Collection, Iterator
from itertools import pairwise
from pathlib import Path

from benchlog.api.browsing import Browser
from benchlog.board import assets, history_views, run_views
from benchlog.board.briefs import Json
from benchlog.errors import BenchlogError

RUNS = 300
"""Of each line of a chart, that get a page."""
_COMPARED_RUNS = 10
_OURS = b'<meta name="generator" content="benchlog"'
_DATA_FILE = re.compile(r"[a-z]+-\d+\.js")


def write(browser: Browser, folder: Path, runs: int = RUNS) -> int:
    """Returns how many runs have a page. Other files in the folder stay as they are."""
    if (index := folder / "index.html").exists() and _OURS not in index.read_bytes():
        raise BenchlogError(f"{index} is not a page of benchlog's, and would be lost; name another folder.")
    (data := folder / assets.FOLDER / "data").mkdir(parents=True, exist_ok=True)
    lock = os.open(data, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Another command that is writing this site ends first.
        return _write(browser, folder, _Shelf(browser, data), runs)
    finally:
        os.close(lock)


def _write(browser: Browser, folder: Path, shelf: "_Shelf", runs: int) -> int:
    (board,) = shelf.add(history_views.board, [()])
    ids = {run["id"] for listed in shelf.add(run_views.runs, [()]) for run in listed["runs"]}
    pairs = {(p["before"], p["after"]) for answer in shelf.add(run_views.comparisons, [()]) for p in answer["pairs"]}
    cards = []
    for ref, overview in zip(
        board["refs"], shelf.add(history_views.overview, [(ref,) for ref in board["refs"]]), strict=True
    ):
        cards += [(ref, card["name"]) for card in overview["cards"]]
        pairs |= {
            tuple(result["against"]) for result in (overview["check"] or {}).get("results", ()) if result["against"]
        }
    shelf.fill(history_views.scores, [(ref,) for ref in board["refs"]], each_file=1)
    shelf.fill(history_views.card, cards, each_file=4)
    by_series: list[tuple[str, str]] = []  # In this order, each comparison reads much the same rows as the last.
    for page in shelf.add(history_views.benchmark, cards):
        for line in (line for chart in page["charts"] for line in chart["lines"]):
            ids |= {point["id"] for point in line["points"][max(len(line["points"]) - runs, 0) :]}
            ids |= {change[key] for change in line["changes"] for key in ("id", "previous")}
            latest = [point["id"] for point in line["points"] if point["status"] == "ok"][-_COMPARED_RUNS - 1 :]
            by_series += [*pairwise(latest), *((c["previous"], c["id"]) for c in line["changes"])]
    compared = dict.fromkeys([*by_series, *sorted(pairs)])

    def run(browser: Browser, id: str) -> Json:
        answer = run_views.run(browser, id)
        return answer if (answer["previous"], id) in compared else answer | {"previous": None}

    shelf.fill(run, [(id,) for id in sorted(ids)], each_file=20)
    shelf.fill(run_views.compare, compared, each_file=20)
    shelf.finish()
    site = json.dumps({"written": time.time(), "files": shelf.counts})
    for name, content in (
        assets.files() | {f"{assets.FOLDER}/site.js": f"var benchlogSite = {site};\n".encode()}
    ).items():
        (folder / name).write_bytes(content)
    return len(ids)


class _Shelf:
    """Owns the folder of data. The old files stay in place until all the new ones are whole."""

    def __init__(self, browser: Browser, folder: Path) -> None:
        self._scene, self._folder = browser, folder
        self.counts: dict[str, int] = {}

    def add(self, view: Callable[..., Json], calls: Collection[tuple[str, ...]], each_file: int = 1) -> Iterator[Json]:
        """Yields each answer as it is written."""
        count = self.counts[view.__name__] = max(math.ceil(len(calls) / each_file), 1)
        paths = [self._folder / f"{view.__name__}-{number}.new" for number in range(count)]
        for path in paths:
            path.write_text("")
        for arguments in calls:
            try:
                answer = view(self._scene, *arguments)
            except BenchlogError as error:
                answer = {"error": str(error)}
            key = "\n".join([view.__name__, *arguments])
            with paths[zlib.adler32(key.encode()) % count].open("a") as file:
                file.write(
                    f"benchlogData({json.dumps(key)}, {json.dumps(json.dumps(answer, separators=(',', ':')))});\n"
                )
            yield answer

    def fill(self, view: Callable[..., Json], calls: Collection[tuple[str, ...]], each_file: int) -> None:
        for _ in self.add(view, calls, each_file):
            pass

    def finish(self) -> None:
        names = {f"{view}-{number}.js" for view, count in self.counts.items() for number in range(count)}
        for name in names:
            (self._folder / name).with_suffix(".new").replace(self._folder / name)
        for path in self._folder.iterdir():
            if path.name not in names and _DATA_FILE.fullmatch(path.name):
                path.unlink()
