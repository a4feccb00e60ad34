"""The board in Chromium: the overview, finding a run, and a live curve of a million points."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from random import Random
from statistics import median
from typing import Any

from playwright.sync_api import Browser

from benchmarks.harness import Targets, scratch
from tests.support.board import serving
from tests.support.browser import chromium
from tests.support.project import Project

ROUNDS, POINTS, SPIKE_AT = 7, 1_000_000, 654_321
ON_SCREEN_ARE_DRAWN = """() => {
    const all = [...document.querySelectorAll("figure")];
    const shown = all.filter(each => each.getBoundingClientRect().top < innerHeight);
    return document.querySelector(".verdicts") && shown.length > 0 && shown.every(each => each.dataset.drawn);
}"""
PROGRAM = f"""
import random, sys, time
for n in range({POINTS}):
    log_graph("Training", {{"loss": 9 if n == {SPIKE_AT} else random.random()}})
print(flush=True)
for _ in sys.stdin:
    log_graph("Training", {{"loss": 0.5}})
"""


def seconds_to_draw(browser: Browser, url: str) -> float:
    """With an empty cache, from the request until the verdict and every chart on the screen are there."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(url, wait_until="commit")
        page.wait_for_function(ON_SCREEN_ARE_DRAWN, polling=10)
        return time.perf_counter() - start


def seconds_to_find(browser: Browser, url: str, words: str) -> float:
    """With an empty cache, from the request until the search has listed its one match."""
    with browser.new_context() as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(f"{url}#/runs?q={words}", wait_until="commit")
        page.wait_for_function("() => document.querySelector('.runs h2')?.textContent === 'Matches 1 to 1'", polling=10)
        return time.perf_counter() - start


@dataclass(frozen=True)
class Board:
    urls: dict[str, str]
    """Served, and static."""
    oldest_id: str


@contextmanager
def board_of(benchmarks: int, runs: int) -> Iterator[Board]:
    random = Random(0)
    rows = (
        f"{1_750_000_000 + 3600 * n},{n:040x},model-{name:03},{random.gauss(1.2 if n > runs - 40 else 1, 0.02)}\n"
        for n in range(runs)
        for name in range(benchmarks)
    )
    with scratch() as folder:
        project: Any = Project(folder)
        project.benchlog("import", project.write("a.csv", "time,commit,benchmark,step_wall (s)\n" + "".join(rows)))
        project.benchlog("site", "site")
        oldest_id = project.export("model-000")[0]["id"]
        with serving(project) as server:
            yield Board({"served": server.url, "static": (project.folder / "site/index.html").as_uri()}, oldest_id)


def overview_and_search(browser: Browser, targets: Targets) -> None:
    sizes = [(10, 100), (100, 1000)]
    with ExitStack() as stack:
        boards = [stack.enter_context(board_of(*size)) for size in sizes]
        for kind in ("served", "static"):
            rounds = [[seconds_to_draw(browser, board.urls[kind]) for board in boards] for _ in range(ROUNDS)]
            small, large = map(median, zip(*rounds, strict=True))
            print(f"  {kind}: {small:.2f} s for 10 × 100, {large:.2f} s for 100 × 1,000")
            targets.at_most(f"{kind}, × the small overview", large / small, 2)
            rounds = [
                [seconds_to_find(browser, board.urls[kind], board.oldest_id[:8]) for board in boards]
                for _ in range(ROUNDS)
            ]
            small, large = map(median, zip(*rounds, strict=True))
            print(f"  {kind}: one run is found in {small:.2f} s among 1,000, and in {large:.2f} s among 100,000")
            targets.at_most(f"{kind}, × the small search", large / small, 2)


def long_curve(browser: Browser, targets: Targets) -> None:
    with scratch() as folder:
        project: Any = Project(folder)
        with serving(project) as server, project.start(project.script(PROGRAM)) as program:
            program.stdout.readline()
            page = browser.new_page()
            sizes: dict[str, int] = {}
            page.on("response", lambda got: sizes.update({got.url.split("?")[0]: int(got.headers["content-length"])}))
            page.goto(f"{server.url}#/runs")
            page.wait_for_selector("figure[data-drawn]")
            x, y = page.evaluate("(({x, y}) => [x, y])(document.querySelector('.canvas').data[0])")
            delays, updates = [], []
            for added in range(10):
                print(file=program.stdin, flush=True)
                start = time.perf_counter()
                page.wait_for_function(
                    "n => document.querySelector('.canvas').data[0].x.at(-1) === n", arg=POINTS + added
                )
                delays.append(time.perf_counter() - start)
                updates.append(sizes[f"{server.url}api/all_news"])
            page.close()
            program.kill()
    print(f"  {POINTS:,} points are drawn as {len(x):,}, in {sizes[f'{server.url}api/run']:,} bytes")
    targets.at_least("the one spike is drawn", (SPIKE_AT, 9) in zip(x, y, strict=True), 1)
    targets.at_most("bytes in an update of one point", max(updates), 500)
    targets.at_most("seconds until a new point is drawn, worst of 10", max(delays), 2)


def main() -> None:
    targets = Targets("The board")
    with chromium() as browser:
        overview_and_search(browser, targets)
        long_curve(browser, targets)
    targets.finish()


if __name__ == "__main__":
    main()
