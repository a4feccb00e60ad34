"""What the views share. A view gives a page's data as JSON, and both the server and the static site call it."""

import json
from collections.abc import Iterable
from typing import Any

from benchlog.model import secrets
from benchlog.model.runs import Run

Json = dict[str, Any]
_compact = json.JSONEncoder(separators=(",", ":")).encode


def as_text(data: Json) -> str:
    """Return a view's answer as JSON, without the secrets that an earlier release may have stored."""
    return secrets.of_process().as_json(data, _compact)


def picked(value: object, names: Iterable[str]) -> Json:
    return {name: getattr(value, name) for name in names}


def brief(run: Run) -> Json:
    """Return the fields that identify a run."""
    names = ("id", "benchmark", "status", "time", "device", "machine", "commit", "ref", "run", "dirty", "repository")
    return picked(run, names)
