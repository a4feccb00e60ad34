"""The Overview dashboard's queries, beside the same cards computed from the samples, on a real influxd."""

import json
import random
import time
from collections.abc import Iterator
from http.client import HTTPConnection
from statistics import median
from urllib.parse import urlencode

from benchlog.influx import server_settings
from benchlog.influx.push import push
from benchlog.model.http import Deadline
from benchlog.model.runs import NewRun, RawMetric, Run
from benchlog.store.database import open_store
from benchlog.store.tables import run_writer
from benchmarks.harness import Targets, scratch
from tests.support import dashboards, influxd

RUNS, BENCHMARKS, STEPS, SHOWN = 200, 30, 100, 90


def history() -> Iterator[NewRun]:
    generator = random.Random(0)
    for number in range(RUNS):
        began = round(time.time()) - (RUNS - number) * 3600
        for benchmark in range(BENCHMARKS):
            samples = [generator.gauss(0.2, 0.002) for _ in range(STEPS)]
            yield Run(
                f"{number}-{benchmark}",
                f"bench{benchmark}",
                began,
                began,
                device="CPU",
                commit=f"{number:040x}",
                ref="main",
                run=str(number),
                metrics=(RawMetric("step_wall", samples, warmup=0),),
            )


class Connection:
    """One kept-alive connection straight to influxd, as Grafana's data source holds."""

    def __init__(self, database: influxd.Database) -> None:
        self._name = database.name
        self._http = HTTPConnection(database.url.removeprefix("http://"))

    def series(self, influxql: str) -> list[dashboards.Json]:
        self._http.request("GET", "/query?" + urlencode({"db": self._name, "epoch": "ms", "q": influxql}))
        return list(json.load(self._http.getresponse())["results"][0].get("series", []))


def from_summaries(database: Connection) -> dict[str, list[float]]:
    """Every query of the dashboard, its variables' too."""
    dashboard = dashboards.load("overview")
    values = dashboards.resolve(dashboard, lambda query: dashboards.choices_in(database.series(query)), {})
    cards = {}
    for title, panel, scoped in dashboards.shown_panels(dashboard, values):
        query = dashboards.expand(panel["targets"][0]["query"], scoped)
        found = database.series(dashboards.with_time(query, dashboards.seconds_shown(dashboard)))
        if "repeat" in panel:
            (series,) = found
            cards[title] = [row[1] for row in reversed(series["values"])]
    return cards


def from_samples(database: Connection) -> dict[str, list[float]]:
    """InfluxQL cannot ask for the last N groups, so this takes each run's median and keeps the last."""
    cards = {}
    for name in (f"bench{benchmark}" for benchmark in range(BENCHMARKS)):
        query = f'SELECT median("step_wall") FROM "{name}" WHERE "ref" = \'main\' GROUP BY "run", "commit", "device"'
        ordered = sorted(database.series(query), key=lambda series: int(series["tags"]["run"]))
        cards[name] = [series["values"][0][1] for series in ordered[-SHOWN:]]
    return cards


def main() -> None:
    targets = Targets(f"The overview of {RUNS} runs × {BENCHMARKS} benchmarks × {STEPS} steps")
    seconds: dict[str, list[float]] = {"summaries": [], "samples": []}
    with scratch() as folder, influxd.running(folder) as server, open_store(None) as store:
        database = server.fresh()
        run_writer.add_all(store, history())
        assert not push(store, server_settings.required(database.env), Deadline(600)).problem
        connection = Connection(database)
        for _ in range(15):
            answers = []
            for times, cards in zip(seconds.values(), (from_summaries, from_samples), strict=True):
                start = time.perf_counter()
                answers.append(cards(connection))
                times.append(time.perf_counter() - start)
    ours, theirs = ({name: [round(value, 12) for value in card] for name, card in each.items()} for each in answers)
    assert ours == theirs, "the cards differ"
    for name, times in seconds.items():
        print(f"  from the {name}: {median(times) * 1000:.0f} ms")
    targets.at_least("× faster", median(seconds["samples"]) / median(seconds["summaries"]), 20)
    targets.finish()


if __name__ == "__main__":
    main()
