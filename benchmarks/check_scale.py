"""`benchlog check` over 1,000 series, with 200 and with 2,000 runs stored for each."""

import json
from collections.abc import Iterator
from random import Random
from statistics import median

from benchlog.model.metrics import Metric
from benchlog.model.runs import Run
from benchlog.store import writing
from benchlog.store.database import open_store
from benchmarks.harness import Targets, python, scratch

BENCHMARKS, METRICS = 250, 4


def history(length: int) -> Iterator[Run]:
    random = Random(0)
    for number in range(-length, 1):
        for benchmark in range(BENCHMARKS):
            metrics = tuple(Metric(f"metric{n}", random.gauss(1, 0.02)) for n in range(METRICS))
            began, id = 1.7e9 + 3600 * number, f"{benchmark}/{number}"
            yield Run(id, f"bench{benchmark}", began, began, commit=f"c{-number:06}", ref="main", metrics=metrics)


def main() -> None:
    targets = Targets(f"Checking {BENCHMARKS * METRICS:,} series")
    seconds: dict[int, list[float]] = {200: [], 2000: []}
    with scratch() as folder:
        for length in seconds:
            (folder / str(length)).mkdir()
            with open_store(folder / str(length)) as store:
                writing.add_all(store, history(length))
        for _ in range(5):
            for length, times in seconds.items():
                command = ["-m", "benchlog", "check", "--commit", "c000000", "--json"]
                usage = python(command, {"BENCHLOG_DIR": str(folder / str(length))})
                judged = [each for each in json.loads(usage.printed)["results"] if each["verdict"] != "new"]
                assert len(judged) == BENCHMARKS * METRICS
                times.append(usage.seconds)
    for length, times in seconds.items():
        print(f"  {length:,} runs of each: {median(times):.2f} s")
    targets.at_most("× the time for 10× the runs", median(seconds[2000]) / median(seconds[200]), 2)
    targets.finish()


if __name__ == "__main__":
    main()
