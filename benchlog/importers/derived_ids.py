"""Gives an imported run an id that depends on its content alone, so that importing it again adds nothing."""

import hashlib
import json

from benchlog.model.measurements.metrics import values_of
from benchlog.model.measurements.runs import NewRun

_as_json = json.JSONEncoder(check_circular=False).encode


def derived_id(run: NewRun, *, is_dated: bool = True) -> str:
    """Give an imported run an id that depends on its content alone, so that importing it again adds nothing.

    Never change this recipe: a file that is in a store already would then be added a second time.
    """
    content = [
        [run.benchmark, run.status, run.device, run.machine, run.commit, run.ref, run.run, run.attempt],
        [run.time, run.commit_time] if is_dated else [],
        sorted(run.knobs.items()),
        [[metric.name, metric.unit, list(metric.samples) or values_of(metric)[0]] for metric in run.metrics],
        [[curve.title, curve.series, list(curve.values)] for curve in run.curves],
    ]
    digits = hashlib.sha256(_as_json(content).encode()).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"
