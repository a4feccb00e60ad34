"""Gives an imported run an id that depends on its content alone, so that importing it again adds nothing."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from benchlog.model.measurements.metrics import values_of
from benchlog.model.measurements.run_tables import RunTable, mapped
from benchlog.model.measurements.runs import NewRun


def with_derived_id(run: NewRun, *, is_dated: bool = True) -> NewRun:
    return replace(run, id=derived_id(run, is_dated=is_dated))


def derived_id(run: NewRun, *, is_dated: bool = True, **changes: Any) -> str:
    """Hash the parsed run, so that encoding and spacing do not matter. `changes` are to its times or its attempt.

    Never change this recipe: a file that was imported by an earlier release would then be added a second time.
    """
    attempt = changes.get("attempt", run.attempt)
    content = [
        [run.benchmark, run.status, run.device, run.machine, run.commit, run.ref, run.run, attempt],
        [changes.get("time", run.time), changes.get("commit_time", run.commit_time)] if is_dated else [],
        sorted(run.knobs.items()),
        [[metric.name, metric.unit, list(metric.samples) or values_of(metric)[0]] for metric in run.metrics],
        [[curve.title, curve.series, list(curve.values)] for curve in run.curves],
    ]
    return _hashed(json.dumps(content))


def derived_ids(table: RunTable) -> list[str]:
    """Derive ids by the same recipe, for runs that are dated and have no knobs."""
    names = ("benchmark", "status", "device", "machine", "commit", "ref", "run", "attempt")
    texts = [mapped(json.dumps, table.column(name)) for name in names]
    times = [mapped(repr, table.column(name)) for name in ("time", "commit_time")]
    kinds = mapped(
        lambda kind: json.dumps(kind)[:-1], list(zip(table.metrics["name"], table.metrics["unit"], strict=True))
    )
    metrics = table.by_run([f"{kind}, {value!r}]" for kind, value in zip(kinds, table.metrics["value"], strict=True)])
    template = f"[[{', '.join(['%s'] * len(names))}], [%s, %s], [], [%s], []]"
    return [_hashed(template % row) for row in zip(*texts, *times, map(", ".join, metrics), strict=True)]


def _hashed(content: str) -> str:
    digits = hashlib.sha256(content.encode()).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"
