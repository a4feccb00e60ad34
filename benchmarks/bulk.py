"""Import, export and the static site, beside the release 2a54e8f and a bare `executemany`.

Usage: python -m benchmarks.bulk [ROWS]
"""

import sqlite3
import sys
import time
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from benchmarks.harness import RELEASE, Targets, Usage, python, scratch, unpack_release

SITE_ROWS = 100_000
_EXPORT = "import runpy, sys; sys.stdout = open('/dev/null', 'w'); runpy.run_module('benchlog', run_name='__main__')"


def main() -> None:
    rows = int(sys.argv[1]) if sys.argv[1:] else 1_000_000
    targets = Targets(f"Bulk paths, beside {RELEASE}")
    with scratch() as folder:
        release = unpack_release(folder)

        def both(what: str, factor: float, store: str, *arguments: str) -> Usage:
            old, new = (
                python(
                    ["-P", *(argument.replace("SIDE", side) for argument in arguments)],
                    {"PYTHONPATH": str(code), "BENCHLOG_DIR": str(folder / f"{store}-{side}")},
                )
                for side, code in (("old", release), ("new", Path(__file__).parents[1]))
            )
            if factor:
                before, now = (f"{usage.seconds:.1f} s and {usage.megabytes:.0f} MB" for usage in (old, new))
                print(f"  {what}: {before}; now {now}")
                targets.at_least(f"{what}, × as fast", old.seconds / new.seconds, factor)
                targets.at_most(f"{what}, × the memory", new.megabytes / old.megabytes, 1)
            return new

        imported = both(f"importing {rows:,} CSV rows", 4, "large", "-m", "benchlog", "import", _history(folder, rows))
        both("exporting them", 3, "large", "-c", _EXPORT, "export")
        if rows != SITE_ROWS:
            both("", 0, "small", "-m", "benchlog", "import", _history(folder, SITE_ROWS))
        store = "large" if rows == SITE_ROWS else "small"
        both("a site of 100 benchmarks × 1,000 runs", 3, store, "-m", "benchlog", "site", str(folder / "site-SIDE"))
        # Last, since a child's peak memory starts from that of this process.
        bare = _bare_seconds(folder / "large-new", folder / "bare")
        print(f"  the import is {imported.seconds / bare:.1f}× a bare executemany, which takes {bare:.1f} s")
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
