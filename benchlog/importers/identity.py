"""Gives an imported run an id that depends on its content alone, so that importing it again adds nothing."""

import hashlib
import json
import uuid
from dataclasses import replace

from benchlog.model.metrics import values_of
from benchlog.model.runs import NewRun


def with_derived_id(run: NewRun, *, is_dated: bool = True) -> NewRun:
    """Hash the parsed run, so that the file's encoding and spacing do not matter.

    Never change this recipe: a file that was imported by an earlier release would then be added a second time.
    """
    content = [
        [run.benchmark, run.status, run.device, run.machine, run.commit, run.ref, run.run, run.attempt],
        [run.time, run.commit_time] if is_dated else [],
        sorted(run.knobs.items()),
        [[metric.name, metric.unit, list(metric.samples) or values_of(metric)[0]] for metric in run.metrics],
        [[curve.title, curve.series, list(curve.values)] for curve in run.curves],
    ]
    return replace(run, id=str(uuid.UUID(bytes=hashlib.sha256(json.dumps(content).encode()).digest()[:16])))
