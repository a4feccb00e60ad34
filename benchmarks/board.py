"""The board in Chromium: a large overview against a small one, and a live curve of a million points."""

import time
from collections.abc import Iterator
from contextlib import ExitStack
from random import Random
from statistics import median
from typing import Any

from playwright.sync_api import Browser

from benchlog.model.metrics import Metric
from benchlog.model.runs import Run
from benchlog.store import writing
from benchlog.store.database import open_store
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


def history(benchmarks: int, runs: int) -> Iterator[Run]:
    random = Random(0)
    for n in range(runs):
        for name in range(benchmarks):
            metrics = (Metric("step_wall", random.gauss(1.2 if n > runs - 40 else 1, 0.02)),)
            at = 1.75e9 + 3600 * n
            yield Run(f"{name}-{n}", f"model-{name:03}", at, at, commit=f"c{n:04}", ref="main", metrics=metrics)


def seconds_to_draw(browser: Browser, url: str) -> float:
    """With an empty cache, from the request until the verdict and every chart on the screen are there."""
    with browser.new_context(viewport={"width": 1280, "height": 900}) as context:
        page = context.new_page()
        start = time.perf_counter()
        page.goto(url, wait_until="commit")
        page.wait_for_function(ON_SCREEN_ARE_DRAWN, polling=10)
        return time.perf_counter() - start


def overview(browser: Browser, targets: Targets) -> None:
    with ExitStack() as stack:
        urls: dict[str, list[str]] = {"served": [], "static": []}
        for size in ((10, 100), (100, 1000)):
            project: Any = Project(stack.enter_context(scratch()))
            project.store.mkdir()
            with open_store(project.store) as store:
                writing.add_all(store, history(*size))
            start = time.perf_counter()
            project.benchlog("site", "site")
            print(f"  writing the site of {size[0]} × {size[1]:,}: {time.perf_counter() - start:.1f} s")
            urls["served"].append(stack.enter_context(serving(project)).url)
            urls["static"].append((project.folder / "site/index.html").as_uri())
        for kind, pair in urls.items():
            rounds = [[seconds_to_draw(browser, url) for url in pair] for _ in range(ROUNDS)]
            small, large = map(median, zip(*rounds, strict=True))
            print(f"  {kind}: {small:.2f} s for 10 × 100, {large:.2f} s for 100 × 1,000")
            targets.at_most(f"{kind}, × the small overview", large / small, 2)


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
                updates.append(sizes[f"{server.url}api/news"])
            page.close()
            program.kill()
    print(f"  {POINTS:,} points are drawn as {len(x):,}, in {sizes[f'{server.url}api/run']:,} bytes")
    targets.at_least("the one spike is drawn", (SPIKE_AT, 9) in zip(x, y, strict=True), 1)
    targets.at_most("bytes in an update of one point", max(updates), 500)
    targets.at_most("seconds until a new point is drawn, worst of 10", max(delays), 2)


def main() -> None:
    targets = Targets("The board")
    with chromium() as browser:
        overview(browser, targets)
        long_curve(browser, targets)
    targets.finish()


if __name__ == "__main__":
    main()
