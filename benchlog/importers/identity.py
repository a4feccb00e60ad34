"""Gives an imported run an id that depends on its content alone, so that importing it again adds nothing."""

import hashlib
import json
from dataclasses import replace
from typing import Any

from benchlog.model.metrics import values_of
from benchlog.model.runs import NewRun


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
    digits = hashlib.sha256(json.dumps(content).encode()).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"
