"""Turns runs and metrics into rows of the store, and back."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from operator import attrgetter
from sqlite3 import Row
from typing import Any

from benchlog.model import secrets
from benchlog.model.outputs import Output
from benchlog.model.runs import RUN_TEXTS, Metric, NewRun, Proof, Run, Spread
from benchlog.model.validation import typed

_OWN_COLUMNS = ("id", "benchmark", "time", "commit_time")
_PLAIN_RUN_COLUMNS = (*_OWN_COLUMNS, "status", *RUN_TEXTS, "variant")
_KIND_COLUMNS = ("name", "unit", "better", "n", "warmup", "method", "caveat", "event", "kind")
_PLAIN_METRIC_COLUMNS = (*_KIND_COLUMNS, "value", "warmup_cost")
_SPREAD_COLUMNS = ("min", "p25", "p75", "max")
RUN_COLUMNS = (*_PLAIN_RUN_COLUMNS, "dirty", "knobs", "versions")
METRIC_COLUMNS = (*_PLAIN_METRIC_COLUMNS, *_SPREAD_COLUMNS, "output", "proof", "is_cleared")

# Many rows agree in these columns. Fetched as one JSON text, they are turned into a run or a metric once for them all.
# No float is among them, since SQLite's JSON would round it.
_SHARED_BY_RUNS = RUN_COLUMNS[len(_OWN_COLUMNS) :]
_SHARED_BY_METRICS = (*_KIND_COLUMNS, "output", "proof")
RUN_SELECT = f"id, benchmark, time, commit_time, json_array({', '.join(map(json.dumps, _SHARED_BY_RUNS))})"
METRIC_SELECT = f"value, warmup_cost, min, p25, p75, max, json_array({', '.join(_SHARED_BY_METRICS)})"

# These run for each of a million rows.
_of_run, _of_metric, _of_spread = (
    attrgetter(*names) for names in (_PLAIN_RUN_COLUMNS, _PLAIN_METRIC_COLUMNS, _SPREAD_COLUMNS)
)
_BLANK_RUN: Run = Run("", "", 0, 0)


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
    proof = proof_values(metric.proof) if metric.proof else (None, 0)
    return (*_of_metric(metric), *spread, output, *proof)


def proof_values(proof: Proof) -> tuple[str, bool]:
    return json.dumps(asdict(proof)), proof.is_cleared


def run_from(row: Row | Mapping[str, Any], metrics: tuple[Metric, ...] = (), **parts: Any) -> Run:
    parts |= {name: row[name] for name in _PLAIN_RUN_COLUMNS}
    parts.update(knobs=dict(_parsed(row["knobs"])), versions=dict(_parsed(row["versions"])))
    return _BLANK_RUN.changed({**parts, "dirty": bool(row["dirty"]), "metrics": metrics})


def metric_from(row: Row | Mapping[str, Any], **parts: Any) -> Metric:
    if row["min"] is not None:
        parts["spread"] = Spread(*(row[name] for name in _SPREAD_COLUMNS))
    if row["proof"]:
        parts["proof"] = typed(Proof, json.loads(row["proof"]))
    if row["output"]:
        parts["output"] = typed(Output, json.loads(row["output"]))
    return Metric(**{name: row[name] for name in _PLAIN_METRIC_COLUMNS}, **parts)


def run_from_values(values: Sequence[Any], metrics: tuple[Metric, ...]) -> Run:
    """Make a run from the values of RUN_SELECT."""
    id, benchmark, time, commit_time, shared = values
    run = _run_with(shared)
    own = {"id": id, "benchmark": benchmark, "time": time, "commit_time": commit_time, "metrics": metrics}
    own["knobs"], own["versions"] = {**run.knobs}, {**run.versions}
    return run.changed(own)


def metric_from_values(values: Sequence[Any]) -> Metric:
    """Make a metric from the values of METRIC_SELECT."""
    value, warmup_cost, lowest, p25, p75, highest, shared = values
    spread = None if lowest is None else Spread(lowest, p25, p75, highest)
    return _metric_with(shared).changed({"value": value, "warmup_cost": warmup_cost, "spread": spread})


@functools.lru_cache(maxsize=256)
def _run_with(shared: str) -> Run:
    return run_from(dict.fromkeys(RUN_COLUMNS) | dict(zip(_SHARED_BY_RUNS, json.loads(shared), strict=True)))


@functools.lru_cache(maxsize=1024)
def _metric_with(shared: str) -> Metric:
    return metric_from(dict.fromkeys(METRIC_COLUMNS) | dict(zip(_SHARED_BY_METRICS, json.loads(shared), strict=True)))


def _as_text(settings: Mapping[str, str]) -> str:
    return json.dumps(dict(settings), sort_keys=True) if settings else "{}"
