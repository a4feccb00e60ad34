"""Turns runs and metrics into rows of the store, and back."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from itertools import chain, takewhile
from operator import attrgetter, itemgetter
from sqlite3 import Row
from typing import Any

from benchlog.model import secrets
from benchlog.model.measurements.metrics import Metric, Proof, Spread, infer_event_and_kind
from benchlog.model.measurements.outputs import Output
from benchlog.model.measurements.run_tables import Columns, RunTable, mapped
from benchlog.model.measurements.runs import RUN_TEXTS, NewRun, Run

_PLAIN_RUN_COLUMNS = ("id", "benchmark", "time", "commit_time", "status", *RUN_TEXTS, "variant")
_PLAIN_METRIC_COLUMNS = (
    "name",
    "value",
    "unit",
    "better",
    "n",
    "warmup",
    "method",
    "warmup_cost",
    "caveat",
    "event",
    "kind",
)
_SPREAD_COLUMNS = ("min", "p25", "p75", "max")
RUN_COLUMNS = (*_PLAIN_RUN_COLUMNS, "dirty", "knobs", "versions")
METRIC_COLUMNS = (*_PLAIN_METRIC_COLUMNS, *_SPREAD_COLUMNS, "output", "proof", "is_cleared")

# These run for each of a million rows.
_of_run, _of_metric, _of_spread = (
    attrgetter(*names) for names in (_PLAIN_RUN_COLUMNS, _PLAIN_METRIC_COLUMNS, _SPREAD_COLUMNS)
)
_RUN_FIELDS = [*takewhile("metrics".__ne__, (field.name for field in fields(Run)))]
_DIRTY = _RUN_FIELDS.index("dirty")
_METRIC_FIELDS = (*_PLAIN_METRIC_COLUMNS, *_SPREAD_COLUMNS)
RUN_SELECT, METRIC_SELECT = (", ".join(f'"{name}"' for name in names) for names in (_RUN_FIELDS, _METRIC_FIELDS))
_run_in, _metric_in = itemgetter(*_RUN_FIELDS), itemgetter(*_METRIC_FIELDS)


@functools.lru_cache(maxsize=256)
def _parsed(settings: str) -> Any:
    """Read knobs or versions. Those that were stored with a secret then equal those that were stored without it."""
    return secrets.of_process().value(json.loads(settings))


def run_values(run: NewRun) -> tuple[Any, ...]:
    """Return a run's row, in the order of RUN_COLUMNS."""
    return (*_of_run(run), int(run.dirty), _as_text(run.knobs), _as_text(run.versions))


def metric_values(metric: Metric) -> tuple[Any, ...]:
    """Return a metric's row, in the order of METRIC_COLUMNS."""
    spread = _of_spread(metric.spread) if metric.spread else (None,) * len(_SPREAD_COLUMNS)
    output = metric.output and json.dumps(asdict(metric.output))
    return (*_of_metric(metric), *spread, output, *(proof_row(metric.proof).values() if metric.proof else (None, 0)))


def run_row(run: NewRun) -> dict[str, object]:
    return dict(zip(RUN_COLUMNS, run_values(run), strict=True))


def metric_row(metric: Metric) -> dict[str, object]:
    return dict(zip(METRIC_COLUMNS, metric_values(metric), strict=True))


def columns_of(table: RunTable) -> tuple[Columns, Columns]:
    """Return the columns of the store's runs and metrics for a reader's table, which has no knobs or versions."""
    names = table.metrics["name"]
    events, kinds = zip(*mapped(infer_event_and_kind, names), strict=True)
    defaults = (run_row(Run("", "", 0, 0)), metric_row(Metric("", 0)))
    runs, metrics = (
        {name: [value] * count for name, value in row.items()}
        for row, count in zip(defaults, (len(table), len(names)), strict=True)
    )
    return {**runs, **table.runs}, {**metrics, "event": events, "kind": kinds, **table.metrics}


def proof_row(proof: Proof | None) -> dict[str, object]:
    return {"proof": json.dumps(asdict(proof)) if proof else None, "is_cleared": bool(proof and proof.is_cleared)}


def run_from(row: Row | Mapping[str, Any], metrics: tuple[Metric, ...] = (), **parts: Any) -> Run:
    *own, knobs, versions = _run_in(row)
    own[_DIRTY] = bool(own[_DIRTY])
    whole: list[Any] = [*own, dict(_parsed(knobs)), dict(_parsed(versions)), metrics]
    return Run(*whole, **parts)


def metric_from(row: Row | Mapping[str, Any], **parts: Any) -> Metric:
    name, value, unit, better, n, warmup, method, warmup_cost, caveat, event, kind, *spread = _metric_in(row)
    if row["proof"]:
        parts["proof"] = Proof.from_plain(json.loads(row["proof"]))
    if row["output"]:
        parts["output"] = Output.from_plain(json.loads(row["output"]))
    return Metric(
        name, value, unit, better, n, warmup, method, _spread(*spread), warmup_cost,
        caveat=caveat, event=event, kind=kind, **parts,
    )  # fmt: skip


def table_of(runs: Sequence[Sequence[Any]], metrics: Sequence[Sequence[Sequence[Any]]]) -> RunTable:
    """Make a table from each run's key and RUN_SELECT, and the same key and METRIC_SELECT for each of its metrics."""
    of_runs: dict[str, Any] = dict(zip(_RUN_FIELDS, list(zip(*runs, strict=True))[1:], strict=True))
    of_runs["dirty"] = mapped(bool, of_runs["dirty"])
    of_runs |= {name: list(map(dict, mapped(_parsed, of_runs[name]))) for name in ("knobs", "versions")}
    of_metrics: dict[str, Any] = dict(zip(_METRIC_FIELDS, list(zip(*chain(*metrics), strict=True))[1:], strict=True))
    of_metrics["spread"] = list(map(_spread, *map(of_metrics.pop, _SPREAD_COLUMNS)))
    return RunTable(of_runs, of_metrics, [place for place, own in enumerate(metrics) for _ in own])


def _spread(least: float | None, p25: float, p75: float, most: float) -> Spread | None:
    return None if least is None else Spread(least, p25, p75, most)


def _as_text(settings: Mapping[str, str]) -> str:
    return json.dumps(dict(settings), sort_keys=True) if settings else "{}"
