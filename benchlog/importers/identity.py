"""Gives an imported run an id that depends on its content alone, so that importing it again adds nothing."""

import hashlib
import json
import uuid
from dataclasses import replace

from benchlog.model.metrics import values_of
from benchlog.model.runs import NewRun


def with_derived_id(run: NewRun, *, is_dated: bool = True) -> NewRun:
    """From what was understood and not from its spelling. The recipe is frozen, or old imports would double."""
    content = [
        [run.benchmark, run.status, run.device, run.machine, run.commit, run.ref, run.run, run.attempt],
        [run.time, run.commit_time] if is_dated else [],
        sorted(run.knobs.items()),
        [[each.name, each.unit, list(each.samples) or values_of(each)[0]] for each in run.metrics],
        [[each.title, each.series, list(each.values)] for each in run.curves],
    ]
    return replace(run, id=str(uuid.UUID(bytes=hashlib.sha256(json.dumps(content).encode()).digest()[:16])))
