"""Rebuilds runs from the rows that tinygrad's own `bench_log.py` wrote. It only reads those rows."""

import functools
import math
import uuid
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from benchlog.config.settings import Config
from benchlog.influx import line_names
from benchlog.influx.client import Row, Server
from benchlog.influx.pull import Pulled
from benchlog.model import directions, progress
from benchlog.model.runs import UNKNOWN, NewRun, RawMetric, Run, usual_unit
from benchlog.store import outbox
from benchlog.store.database import Store, transaction
from benchlog.store.tables import run_writer

_PAGE_ROWS = 50_000
_RUN_COLUMNS = ("time", "commit", "device", "x", "attempt", "ref")
_NOT_METRICS = {*_RUN_COLUMNS, "id", "index"}


def backfill(
    store: Store,
    server: Server,
    config: Config,
    wanted: Mapping[str, str],
    since: float,
    commit_time: Callable[[str], float | None],
) -> Pulled:
    """Store the rebuilt runs. Their summaries then wait for a push; their samples are on the server already.

    `wanted` may choose a benchmark, device and ref, and names the machine, which the rows do not.
    """
    where = """ AND "index" != ''""" + "".join(
        f' AND "{tag}" = {line_names.query_string(wanted[tag])}' for tag in ("device", "ref") if wanted.get(tag)
    )
    seen = added = 0
    commit_time = functools.cache(commit_time)
    for benchmark in (row["name"] for row in server.query("SHOW MEASUREMENTS")):
        if benchmark.startswith(line_names.SUMMARY) or wanted.get("benchmark") not in (None, "", benchmark):
            continue
        select = f"SELECT * FROM {line_names.query_name(benchmark)}"
        for rows in server.pages(select, where, _PAGE_ROWS, int(since * 1e9)):
            runs = list(_runs(benchmark, rows, wanted.get("machine") or UNKNOWN, commit_time))
            with transaction(store):
                for run in runs:
                    if run_writer.add(store, run, config=config):
                        outbox.mark_all_samples(store, run.id)
                        added += 1
            seen += len(runs)
            progress.step(f"{seen:,} runs so far, up to {benchmark}")
    progress.clear()
    return Pulled(seen, added, 0)


def _runs(
    benchmark: str, rows: list[Row], machine: str, commit_time: Callable[[str], float | None]
) -> Iterator[NewRun]:
    """Group rows into runs by their timestamp, since tinygrad gives each kind of event a different `id`."""
    runs_by_key: dict[tuple[Any, ...], dict[str, list[tuple[int, float]]]] = {}
    for row in rows:
        if row.get("position") is None and str(row.get("index")).isdecimal():  # Only benchlog's rows have a position.
            metrics = runs_by_key.setdefault(tuple(row.get(key) or "" for key in _RUN_COLUMNS), {})
            for name, value in row.items():
                if name not in _NOT_METRICS and type(value) in (int, float) and math.isfinite(value):
                    metrics.setdefault(name, []).append((int(row["index"]), float(value)))
    for key, metrics in runs_by_key.items():
        written, commit, device, number, attempt, ref = key
        time = round(int(written or 0) / 1e9, 6)
        yield Run(
            id=str(uuid.uuid5(uuid.NAMESPACE_OID, repr((benchmark, *key)))),
            benchmark=benchmark,
            time=time,
            commit_time=commit_time(commit) or time,
            device=device or UNKNOWN,
            machine=machine,
            commit=commit,
            ref=ref,
            run=str(number),
            attempt=attempt,
            metrics=tuple(_metric(name, [value for _, value in sorted(samples)]) for name, samples in metrics.items()),
        )


def _metric(name: str, samples: list[float]) -> RawMetric:
    unit = "GFLOPS" if name == "gflops" else usual_unit(name)
    return RawMetric(name, samples, unit, directions.of(name, unit))
