"""Turns runs and metrics into rows of the store, and back."""

import json
from dataclasses import asdict
from sqlite3 import Row
from typing import Any

from benchlog.model.metrics import Metric, Proof, Spread
from benchlog.model.runs import RUN_TEXTS, NewRun, Run

_RUN_COLUMNS = ("id", "benchmark", "time", "commit_time", "status", *RUN_TEXTS)
_METRIC_COLUMNS = ("name", "value", "unit", "better", "n", "warmup", "method", "warmup_cost", "caveat", "event", "kind")
_SPREAD_COLUMNS = ("min", "p25", "p75", "max")


def run_row(run: NewRun) -> dict[str, object]:
    row = {name: getattr(run, name) for name in _RUN_COLUMNS}
    texts = {name: json.dumps(dict(getattr(run, name)), sort_keys=True) for name in ("knobs", "versions")}
    return row | texts | {"dirty": run.dirty}


def metric_row(metric: Metric) -> dict[str, object]:
    row = {name: getattr(metric, name) for name in _METRIC_COLUMNS}
    return row | {name: getattr(metric.spread, name, None) for name in _SPREAD_COLUMNS} | proof_row(metric.proof)


def proof_row(proof: Proof | None) -> dict[str, object]:
    return {"proof": json.dumps(asdict(proof)) if proof else None, "is_cleared": bool(proof and proof.is_cleared)}


def run_from(row: Row, **parts: Any) -> Run:
    return Run(
        **{name: row[name] for name in _RUN_COLUMNS},
        dirty=bool(row["dirty"]),
        knobs=json.loads(row["knobs"]),
        versions=json.loads(row["versions"]),
        **parts,
    )


def metric_from(row: Row, **parts: Any) -> Metric:
    spread = None if row["min"] is None else Spread(*(row[name] for name in _SPREAD_COLUMNS))
    proof = Proof.from_plain(json.loads(row["proof"])) if row["proof"] else None
    return Metric(**{name: row[name] for name in _METRIC_COLUMNS}, spread=spread, proof=proof, **parts)
