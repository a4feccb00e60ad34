"""Importing a long CSV: its memory, and how its time grows."""

import json
from datetime import UTC, datetime
from pathlib import Path
from random import Random

from benchmarks.harness import Targets, Usage, python, scratch


def imported(rows: int) -> Usage:
    random = Random(0)
    with scratch() as folder:
        with Path(folder, "history.csv").open("w") as file:
            file.write("time,commit,benchmark,metric,value,unit\n")
            for row in range(rows):
                time = datetime.fromtimestamp(1.6e9 + row // 100 * 3600, UTC).isoformat()
                file.write(f"{time},{row // 100:040x},model-{row % 100},step_wall,{random.gauss(200, 5):.2f},ms\n")
        usage = python(["-m", "benchlog", "import", "--json", file.name], {"BENCHLOG_DIR": str(folder / "store")})
    assert json.loads(usage.printed)["files"][0]["added"] == rows
    print(f"  {rows:,} rows: {usage.seconds:.1f} s, {usage.megabytes:.0f} MB")
    return usage


def main() -> None:
    targets = Targets("Importing a CSV with a run in each row")
    before, large, after = imported(100_000), imported(1_000_000), imported(100_000)
    targets.at_most("MB for 1,000,000 rows", large.megabytes, 300)
    targets.at_most("× the time of 100,000", 2 * large.seconds / (before.seconds + after.seconds), 12)
    targets.finish()


if __name__ == "__main__":
    main()
