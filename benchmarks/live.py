"""A board that shares only a real influxd with its runners: its delay, an outage, the cost of sending, and its load."""

import os
import random
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from statistics import fmean, median, stdev
from typing import Any

from playwright.sync_api import Browser

from benchmarks.harness import Targets, scratch
from tests.influx.test_live import live, senders
from tests.support import influxd
from tests.support.board import ask, eventually, listed_runs, order, serving
from tests.support.browser import chromium
from tests.support.faults import Faulty, reset
from tests.support.project import REPOSITORY, Project

OUTAGE_SECONDS, PAIRS, RUNNERS, PAGES = 60, 20, 20, 10
DRAWN_POINTS = "n => document.querySelector('figure')?.dataset.drawn === String(n)"
TRAINING = """
import time
while True:
    with WallTimeEvent("step"):
        time.sleep(0.1)
    log_graph("Training", {"loss": time.time() % 1})
"""
_folders = count()


def machine(folder: Path, database: influxd.Database) -> Any:
    """Return a new folder with a store of its own, whose programs use the database."""
    project = Project(folder / str(next(_folders)))
    project.env |= database.env
    return project


def seconds_of(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def delay_and_faults(browser: Browser, folder: Path, database: influxd.Database, targets: Targets) -> None:
    desk, *runners = (machine(folder, database) for _ in range(3))
    proxy = Faulty(database.url)
    for project in (desk, *runners):
        project.env["INFLUXDB_HOST"] = proxy.url
    with serving(desk) as board, live(runners[0]) as first, live(runners[1]) as second, browser.new_page() as page:
        page.goto(f"{board.url}#/runs")
        logged = count(1)

        def log(program: Any) -> int:
            order(program, f"log_graph('Training', {{'loss': {(number := next(logged))}}})")
            return number

        delays = []
        for program in [first, second] * 10:
            time.sleep(random.uniform(0, 2))
            start = time.perf_counter()
            page.wait_for_function(DRAWN_POINTS, arg=log(program), polling=20)
            delays.append(time.perf_counter() - start)
        print(f"  a point is on the page after {median(delays):.1f} s at the median")
        targets.at_most("seconds until a point is on the page, worst of 20", max(delays), 5)

        proxy.fault = proxy.query_fault = reset
        for program in [first, second] * (OUTAGE_SECONDS // 2):
            total = log(program)
            time.sleep(1)
        proxy.fault = proxy.query_fault = None
        print(f"  the page is whole {seconds_of(lambda: page.wait_for_function(DRAWN_POINTS, arg=total)):.1f} s after")
        is_whole = sorted(database.values("benchlog_summary_curves", "value")) == list(range(1, total + 1))
        targets.at_least("after the outage, every point is in InfluxDB once", is_whole, 1)

        def shown_as_interrupted(how_many: int) -> float:
            badge = page.locator("tbody .badge", has_text="interrupted").nth(how_many - 1)
            return seconds_of(lambda: badge.wait_for(timeout=60_000))

        first.kill()
        print(f"  kill -9 of a program shows after {shown_as_interrupted(1):.1f} s")
        for process in (*senders(runners[1]), second):
            process.kill()
        print(f"  kill -9 of a program and its sender shows after {shown_as_interrupted(2):.1f} s")
        time.sleep(2)
        targets.at_least("the killed runs have all their points", page.evaluate(DRAWN_POINTS, total), 1)
    proxy.close()


def cost_of_sending(folder: Path, database: influxd.Database, targets: Targets) -> None:
    """One real training run, whose sender is stopped for one half of each pair, in a random order."""
    runner = machine(folder, database)
    command = ["python", str(REPOSITORY / "examples/digits.py")]
    spells: list[dict[bool, tuple[int, int]]] = []
    with runner.start(command, BENCHLOG_LIVE="1", STEPS="100000000") as program:
        eventually(lambda: database.values("benchlog_summary_curves", "value"), seconds=120)
        [sender] = senders(runner)
        for _ in range(PAIRS):
            spells.append({})
            for is_sending in random.sample([False, True], 2):
                os.kill(sender.pid, signal.SIGCONT if is_sending else signal.SIGSTOP)
                start = time.time_ns()
                time.sleep(4)
                spells[-1][is_sending] = (start, time.time_ns())
        os.kill(sender.pid, signal.SIGCONT)
        program.kill()
    eventually(lambda: not senders(runner), seconds=300)

    def mean_step(start: int, end: int) -> float:
        return float(
            database.query(f"SELECT mean(step_wall) FROM bench WHERE time > {start} AND time < {end}")[0]["mean"]
        )

    changes = [100 * (mean_step(*pair[True]) / mean_step(*pair[False]) - 1) for pair in spells]
    step = 1000 * mean_step(*spells[0][False])
    print(f"  a step takes {step:.1f} ms; the change's standard error is {stdev(changes) / PAIRS**0.5:.1f}%")
    print("  (a stopped sender makes up for it later, so it does twice its usual work in the other half)")
    targets.at_most(f"% that sending adds to the mean step, over {PAIRS} pairs", fmean(changes), 2)


@contextmanager
def training(runner: Any) -> Iterator[None]:
    with runner.start(runner.script(TRAINING), BENCHLOG_LIVE="1") as program:
        try:
            yield
        finally:
            for process in (*senders(runner), program):
                with suppress(Exception):
                    process.kill()


def load(browser: Browser, folder: Path, database: influxd.Database, targets: Targets) -> None:
    desk, earlier = machine(folder, database), machine(folder, database)
    rows = (
        f"{1_750_000_000 + 3600 * n},{n:040x},model-{m},{random.gauss(1, 0.02)}\n"
        for n in range(100)
        for m in range(10)
    )
    earlier.benchlog("import", earlier.write("a.csv", "time,commit,benchmark,step_wall (s)\n" + "".join(rows)))
    earlier.benchlog("push")
    with serving(desk) as board, ExitStack() as stack:
        eventually(lambda: not ask(board, "stamp")["freshness"]["is_catching_up"])
        id = listed_runs(board)[0]["id"]
        ref = ask(board, "board")["refs"][0]
        views = [("overview", ref), ("benchmark", ref, "model-0"), ("search", "", "1", ""), ("run", id)]

        def answer_times() -> list[float]:
            times: list[list[float]] = [[] for _ in views]
            for _ in range(40):
                for own, view in zip(times, views, strict=True):
                    time.sleep(random.uniform(0, 0.1))
                    own.append(seconds_of(lambda view=view: ask(board, *view)))  # type: ignore[misc]
            return list(map(median, times))

        idle = answer_times()
        for _ in range(RUNNERS):
            stack.enter_context(training(machine(folder, database)))
        eventually(lambda: sum(run["status"] == "running" for run in listed_runs(board)) == RUNNERS)
        running = [run["id"] for run in listed_runs(board) if run["status"] == "running"]
        for address in ["runs", "", *(f"run?id={id}" for id in running)][:PAGES]:
            stack.enter_context(browser.new_page()).goto(f"{board.url}#/{address}")
        time.sleep(15)
        busy = answer_times()
    for view, before, after in zip(views, idle, busy, strict=True):
        targets.at_most(f"{view[0]}: {1000 * after:.1f} ms, × its idle {1000 * before:.1f} ms", after / before, 2)


def long_curve(browser: Browser, folder: Path, database: influxd.Database, targets: Targets) -> None:
    """Each opening is the first on a new desk, so the curve comes from InfluxDB."""
    ids = []
    for points in (10_000, 1_000_000):
        runner = machine(folder, database)
        program = f"import random\nfor _ in range({points}): log_graph('Training', {{'loss': random.random()}})"
        runner.python(program, BENCHLOG_DEADLINE="280")
        ids.append(runner.json("show")[0]["id"])

    def opening(id: str) -> float:
        with serving(machine(folder, database)) as board, browser.new_page() as page:
            eventually(lambda: not ask(board, "stamp")["freshness"]["is_catching_up"])
            start = time.perf_counter()
            page.goto(f"{board.url}#/run?id={id}", wait_until="commit")
            page.wait_for_selector("figure[data-drawn]")
            return time.perf_counter() - start

    short, long = map(median, zip(*([opening(id) for id in ids] for _ in range(5)), strict=True))
    targets.at_most(f"a million points open in {long:.2f} s, × the {short:.2f} s of 10,000", long / short, 2)


def main() -> None:
    targets = Targets("A live board")
    with scratch() as folder, influxd.running(folder) as server:
        cost_of_sending(folder, server.fresh(), targets)
        with chromium() as browser:
            for measure in (delay_and_faults, load, long_curve):
                measure(browser, folder, server.fresh(), targets)
    targets.finish()


if __name__ == "__main__":
    main()
