"""What several views say of a run."""

from typing import Any

from benchlog.model.runs import Run

Json = dict[str, Any]


def brief(run: Run) -> Json:
    """Who a run is."""
    names = ("id", "benchmark", "status", "time", "device", "machine", "commit", "ref", "run", "dirty", "repository")
    return {name: getattr(run, name) for name in names}
