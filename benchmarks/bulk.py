"""Import, export and the static site, beside hand-written loops over the same rows.

Each row of the CSV is a run with one value. The site is of a tenth of the rows.

Usage: python -m benchmarks.bulk [ROWS]
"""

import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from benchmarks.harness import Targets, Usage, python, scratch

_EXPORT = "import runpy, sys; sys.stdout = open('/dev/null', 'w'); runpy.run_module('benchlog', run_name='__main__')"
_BARE_EXPORT = """
import json, os, sqlite3
store, output = sqlite3.connect(os.environ["BENCHLOG_DIR"] + "/store.sqlite"), open("/dev/null", "w")
store.row_factory = sqlite3.Row
for row in store.execute("SELECT * FROM runs JOIN metrics ON metrics.run = runs.key"):
    print(json.dumps(dict(row), default=repr), file=output)
"""


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    targets = Targets("Import, export and the site")
    with scratch() as folder:

        def run(what: str, store: str, *arguments: str) -> Usage:
            usage = python(arguments, {"BENCHLOG_DIR": str(folder / store)})
            print(f"  {what}: {usage.seconds:.1f} s, {usage.cpu_seconds:.1f} s of CPU, {usage.megabytes:.0f} MB")
            return usage

        small = run(f"importing {rows // 10:,} rows", "small", "-m", "benchlog", "import", _history(folder, rows // 10))
        run("their site", "small", "-m", "benchlog", "site", str(folder / "site"))
        large = run(f"importing {rows:,} rows", "large", "-m", "benchlog", "import", _history(folder, rows))
        exported = run("exporting them", "large", "-c", _EXPORT, "export")
        bare_export = run("a loop that prints them as JSON", "large", "-c", _BARE_EXPORT)
        # Last, since a child's peak memory starts from that of this process.
        bare_import = _bare_seconds(folder / "large", folder / "bare")
    targets.at_most("MB of the import", large.megabytes, 300)
    targets.at_most("× the time of a tenth of the rows", large.seconds / small.seconds, 12)
    targets.at_most(f"the import, × a bare executemany of {bare_import:.1f} s", large.seconds / bare_import, 3)
    targets.at_most("the export, × that loop", exported.seconds / bare_export.seconds, 1)
    targets.finish()


def _history(folder: Path, rows: int) -> str:
    random = Random(0)
    with (folder / "history.csv").open("w") as file:
        file.write("time,commit,benchmark,metric,value,unit\n")
        for row in range(rows):
            started = datetime.fromtimestamp(1.6e9 + row // 100 * 3600, UTC).isoformat()
            file.write(f"{started},{row // 100:040x},model-{row % 100},step_wall,{random.gauss(200, 5):.2f},ms\n")
    return file.name


def _bare_seconds(store: Path, copy: Path) -> float:
    """The same rows into the same tables and indexes, in one transaction."""
    with closing(sqlite3.connect(store / "store.sqlite")) as source, closing(sqlite3.connect(copy)) as target:
        for (statement,) in source.execute("SELECT sql FROM sqlite_schema WHERE name NOT LIKE 'sqlite%'"):
            target.execute(statement)
        target.execute("PRAGMA cache_size = -100000")
        seconds = 0.0
        for table in ("runs", "metrics"):
            reading = source.execute(f"SELECT * FROM {table}")
            while some := reading.fetchmany(20_000):
                started = time.perf_counter()
                target.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(some[0]))})", some)
                seconds += time.perf_counter() - started
        started = time.perf_counter()
        target.commit()
        return seconds + time.perf_counter() - started


if __name__ == "__main__":
    main()
