"""What several views say of a run."""

import json
from typing import Any

from benchlog.model.measurements.runs import Run

Json = dict[str, Any]
as_text = json.JSONEncoder(separators=(",", ":")).encode


def brief(run: Run) -> Json:
    """Return the fields that identify a run."""
    names = ("id", "benchmark", "status", "time", "device", "machine", "commit", "ref", "run", "dirty", "repository")
    return {name: getattr(run, name) for name in names}
