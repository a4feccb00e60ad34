"""Importing a long CSV: its memory, how its time grows, and what reading it by columns saves."""

import json
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from benchmarks.harness import Targets, Usage, python, scratch

_ROW_BY_ROW = """
import runpy
from benchlog.importers.csv import csv_tables
csv_tables.table_of = lambda *_: None
runpy.run_module("benchlog", run_name="__main__")
"""


def imported(rows: int, program: tuple[str, str] = ("-m", "benchlog")) -> Usage:
    random = Random(0)
    with scratch() as folder:
        with Path(folder, "history.csv").open("w") as file:
            file.write("time,commit,benchmark,metric,value,unit\n")
            for row in range(rows):
                time = datetime.fromtimestamp(1.6e9 + row // 100 * 3600, UTC).isoformat()
                file.write(f"{time},{row // 100:040x},model-{row % 100},step_wall,{random.gauss(200, 5):.2f},ms\n")
        usage = python([*program, "import", "--json", file.name], {"BENCHLOG_DIR": str(folder / "store")})
    assert json.loads(usage.printed)["files"][0]["added"] == rows
    print(f"  {rows:,} rows: {usage.seconds:.1f} s, {usage.megabytes:.0f} MB")
    return usage


def main() -> None:
    targets = Targets("Importing a CSV with a run in each row")
    before, large, after = imported(100_000), imported(1_000_000), imported(100_000)
    targets.at_most("MB for 1,000,000 rows", large.megabytes, 300)
    targets.at_most("× the time of 100,000", 2 * large.seconds / (before.seconds + after.seconds), 12)
    # The second path through an import, with its `RunTable`, is worth its code only while this holds.
    targets.at_most("× the time row by row", after.seconds / imported(100_000, ("-c", _ROW_BY_ROW)).seconds, 0.67)
    targets.finish()


if __name__ == "__main__":
    main()
