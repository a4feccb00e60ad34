"""Seconds on a terminal until the first estimate, the proof and the end, after an edit that doubles a short benchmark.

The clock starts with the command: pytest with its recording run, or `benchlog check` after the script has run.
"""

import argparse
import os
import re
import sys
import time
from pathlib import Path
from statistics import median

import pexpect  # type: ignore[import-untyped]

from benchmarks.harness import Targets, python, scratch
from benchmarks.repository import commit, in_new_repository

LIBRARY = "def sort(items):\n    for _ in range({}):\n        sorted(items, key=lambda item: -item)\n"
ITEMS = "import library, random\nitems = random.Random(0).sample(range(10**6), 1000)\n"
FILES = {
    "test_sort.py": f"{ITEMS}def test_sort(benchmark):\n    benchmark(library.sort, items)\n",
    "bench.py": f"{ITEMS}import benchlog\nfor _ in range(200):\n"
    "    with benchlog.WallTimeEvent('step'):\n        library.sort(items)\n",
    ".gitignore": "__pycache__\n",
}
# With no history, the base of an edit is HEAD.
COMMANDS = {
    "pytest": ["-m", "pytest", "--benchlog-confirm", "-k", "sort"],
    "check": ["-m", "benchlog", "check", "--confirm"],
}
MOMENTS = {"first estimate": r"[+-][\d.]+%", "proof": r"proven slower", "end": r"1 regressed"}


def moments(name: str, env: dict[str, str]) -> list[float]:
    if name == "check":
        python(["bench.py"], env | {"BENCHMARK_LOG": "sort"})
    started, seen, output = time.perf_counter(), {}, ""
    variables = {**os.environ, **env, "TERM": "xterm"}
    with pexpect.spawn(sys.executable, COMMANDS[name], env=variables, encoding="utf-8") as terminal:
        while terminal.expect([r"(?s).+", pexpect.EOF], timeout=600) == 0:
            output += terminal.after
            for moment, pattern in MOMENTS.items():
                if moment not in seen and re.search(pattern, output):
                    seen[moment] = time.perf_counter() - started
    if len(seen) < len(MOMENTS):
        sys.exit(f"it did not prove the change:\n{output}")
    return [seen[moment] for moment in MOMENTS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    trials, targets = parser.parse_args().trials, Targets("The inner loop")
    with scratch() as folder, in_new_repository():
        commit(FILES | {"library.py": LIBRARY.format(1)})
        Path("library.py").write_text(LIBRARY.format(2) + "# An edit\n")
        for name in COMMANDS:
            times = [moments(name, {"BENCHLOG_DIR": str(folder / f"{name}-{trial}")}) for trial in range(trials)]
            estimate, proof, end = map(median, zip(*times, strict=True))
            print(f"  {name}, at a load of {os.getloadavg()[0]:.1f}: it ends after {end:.1f} s")
            targets.at_most(f"{name}: seconds to the first estimate", estimate, 3)
            targets.at_most(f"{name}: seconds to the proof", proof, 10)
    targets.finish()


if __name__ == "__main__":
    main()
