"""Turns runs and metrics into rows of the store, and back."""

import functools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from operator import attrgetter, itemgetter
from sqlite3 import Row
from typing import Any

from benchlog.model import secrets
from benchlog.model.outputs import Output
from benchlog.model.runs import RUN_TEXTS, Metric, NewRun, Proof, Run, Spread
from benchlog.model.validation import typed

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
_run_in, _metric_in = itemgetter(*RUN_COLUMNS), itemgetter(*METRIC_COLUMNS[:-1])
RUN_SELECT, METRIC_SELECT = (", ".join(f'"{name}"' for name in names) for names in (RUN_COLUMNS, METRIC_COLUMNS[:-1]))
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
    return (*_of_metric(metric), *spread, output, *(proof_row(metric.proof).values() if metric.proof else (None, 0)))


def run_row(run: NewRun) -> dict[str, object]:
    return dict(zip(RUN_COLUMNS, run_values(run), strict=True))


def metric_row(metric: Metric) -> dict[str, object]:
    return dict(zip(METRIC_COLUMNS, metric_values(metric), strict=True))


def proof_row(proof: Proof | None) -> dict[str, object]:
    return {"proof": json.dumps(asdict(proof)) if proof else None, "is_cleared": bool(proof and proof.is_cleared)}


def run_from(row: Row, metrics: tuple[Metric, ...] = (), **parts: Any) -> Run:
    return run_from_values(_run_in(row), metrics, **parts)


def run_from_values(values: Sequence[Any], metrics: tuple[Metric, ...], **parts: Any) -> Run:
    """Make a run from the values of RUN_SELECT. They are quicker to fetch and to take apart than a row with names."""
    dirty, knobs, versions = values[-3:]
    parts.update(zip(_PLAIN_RUN_COLUMNS, values, strict=False), dirty=bool(dirty), metrics=metrics)
    parts.update(knobs=dict(_parsed(knobs)), versions=dict(_parsed(versions)))
    return _BLANK_RUN.changed(parts)


def metric_from(row: Row, **parts: Any) -> Metric:
    return metric_from_values(_metric_in(row), **parts)


def metric_from_values(values: Sequence[Any], **parts: Any) -> Metric:
    """Make a metric from the values of METRIC_SELECT."""
    name, value, unit, better, n, warmup, method, warmup_cost, caveat, event, kind, *spread, output, proof = values
    if proof:
        parts["proof"] = typed(Proof, json.loads(proof))
    if output:
        parts["output"] = typed(Output, json.loads(output))
    return Metric(
        name, value, unit, better, n, warmup, method, None if spread[0] is None else Spread(*spread), warmup_cost,
        caveat, event=event, kind=kind, **parts,
    )  # fmt: skip


def _as_text(settings: Mapping[str, str]) -> str:
    return json.dumps(dict(settings), sort_keys=True) if settings else "{}"
