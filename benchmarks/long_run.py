"""A long run with 20 curves: its exit, its page on the board, and what it costs others while its journal waits.

The argument is the number of steps. A million need about 2 GB of disk.
"""

import os
import shutil
import sys
import time
from pathlib import Path
from statistics import median

from benchlog.record.journal.delivery import DEFAULT_DEADLINE
from benchmarks.harness import Targets, python, scratch
from tests.support import influxd
from tests.support.board import Tab, drawn, eventually, listed_runs, serving
from tests.support.browser import chromium
from tests.support.project import Project

CURVES, TURNS = 20, 5
LONG = f"""
import atexit, os, random, resource, shutil, sys, time
os.chdir(os.environ["FOLDER"])
usage = lambda: resource.getrusage(resource.RUSAGE_CHILDREN)
atexit.register(lambda: print(time.time() - ended, usage().ru_utime + usage().ru_stime, usage().ru_maxrss * 1024 / 1e6))
from benchlog import WallTimeEvent, log_graph
names = [f"curve {{number}}" for number in range({CURVES})]
for step in range(int(sys.argv[1])):
    with WallTimeEvent("step"):
        pass
    log_graph("Training", {{name: random.random() for name in names}}, step)
# A second name for the journal is what a kill at this point would have left.
shutil.copytree(".benchlog/journals", sys.argv[2], copy_function=os.link)
os.sync()  # A real run of this length is slow enough for its journal to be on disk by now.
ended = time.time()
"""
SMALL = "import os; os.chdir(os.environ['FOLDER'])\nimport benchlog\nwith benchlog.WallTimeEvent('step'): pass"


def delay_of_next_program(after: Path, alone: Path, **env: str) -> float:
    """Return how much longer a small program takes in the folder `after` than in one that has no long run."""

    def seconds(folder: Path) -> float:
        return python(["-c", SMALL], {"BENCHMARK_LOG": "small", "FOLDER": str(folder), **env}).seconds

    return median(seconds(after) - seconds(alone) for _ in range(TURNS))


def long_run_id(server: object) -> str:
    return next((run["id"] for run in listed_runs(server) if run["benchmark"] == "long"), "")


def measure(steps: int, targets: Targets) -> None:
    with scratch() as folder, chromium() as browser:
        ended, killed, alone = (Project(folder / name) for name in ("ended", "killed", "alone"))
        arguments = ["-c", LONG, str(steps), str(killed.store / "journals")]
        recorded = python(arguments, {"BENCHMARK_LOG": "long", "FOLDER": str(ended.folder)})
        seconds, cpu, megabytes = map(float, recorded.printed.split())
        journal = sum(path.stat().st_size for path in killed.store.glob("journals/*"))
        stored = (ended.store / "store.sqlite").stat().st_size
        print(f"{steps:,} steps: journal {journal / 1e6:.0f} MB, store {stored / 1e6:.0f} MB")
        print(f"  load average {os.getloadavg()[0]:.1f}; the exit used {cpu:.2f} s of CPU and {megabytes:.0f} MB")
        targets.at_most("seconds of the exit", seconds, DEFAULT_DEADLINE)
        targets.at_most("journals that the exit left", len(list(ended.store.glob("journals/*"))), 0)
        targets.at_most("seconds added to the next program", delay_of_next_program(ended.folder, alone.folder), 0.5)
        with serving(ended) as server, Tab(browser, server.url) as tab:
            id, start = long_run_id(server), time.perf_counter()
            drawn(tab.go("run", id=id).locator(".panel", has_text="Training"))
            print(f"  its page draws the curves in {time.perf_counter() - start:.2f} s")
        shutil.rmtree(ended.store)

        print("  Had it been killed:")
        targets.at_most("seconds added to the next program", delay_of_next_program(killed.folder, alone.folder), 0.5)
        for project, words in ((alone, "with no journal waiting"), (killed, "with its journal waiting")):
            start = time.perf_counter()
            with serving(project) as server:
                listed_runs(server)
                print(f"  the board starts and lists runs in {time.perf_counter() - start:.2f} s {words}")
                eventually(lambda store=project.store: not any(store.glob("journals/*")), seconds=300)
        print(f"  it is in the store {time.perf_counter() - start:.1f} s after the board's start")


def measure_with_influxdb(steps: int, targets: Targets) -> None:
    with scratch() as folder, influxd.running(folder) as server:
        ended, alone, influx = Project(folder / "ended"), Project(folder / "alone"), server.fresh()
        arguments = ["-c", LONG, str(steps), str(folder / "journals")]
        recorded = python(arguments, {"BENCHMARK_LOG": "long", "FOLDER": str(ended.folder), **influx.env})
        print(f"  With InfluxDB, which then has {len(influx.summaries())} of its summaries:")
        # The exit has one more second in which to say that it gave up.
        targets.at_most("seconds of the exit", float(recorded.printed.split()[0]), DEFAULT_DEADLINE + 1)
        delay = delay_of_next_program(ended.folder, alone.folder, **influx.env)
        targets.at_most("seconds added to the next program", delay, 0.5)


def main(steps: str = "1000000") -> None:
    targets = Targets(f"A long run with {CURVES} curves")
    for count in (int(steps) // 10, int(steps)):
        measure(count, targets)
        measure_with_influxdb(count, targets)
    targets.finish()


if __name__ == "__main__":
    main(*sys.argv[1:])
