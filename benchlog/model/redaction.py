"""Hides the secrets in runs, as they enter the store from a file or a server and as they leave it."""

import functools
from operator import attrgetter
from typing import Any, TypeVar

from benchlog.model import secrets
from benchlog.model.runs import RUN_TEXTS, Metric, Run

R = TypeVar("R", bound=Run[Any])
_texts_of_run = attrgetter(*RUN_TEXTS)
_texts_of_metric = attrgetter("name", "unit", "method", "caveat", "event", "kind")


def redacted(run: R) -> R:
    """Return the run with stars for its secrets."""
    redactor = secrets.of_process()
    return redactor.value(run) if _may_hold_one(run, redactor) else run


def _may_hold_one(run: Run[Any], redactor: secrets.Redactor) -> bool:
    """Look quickly, since an import has up to a million runs and they repeat their texts."""
    if run.curves or run.kernel_tables or run.inspections or run.profiles:
        return True
    for metric in run.metrics:
        texts = _texts_of_metric(metric) if isinstance(metric, Metric) else (metric.name, metric.unit, metric.event)
        if _holds_one(texts, redactor):
            return True
    names = (run.benchmark, *run.knobs, *run.knobs.values(), *run.versions, *run.versions.values())
    return _holds_one(names, redactor) or _holds_one(_texts_of_run(run), redactor)


@functools.lru_cache(maxsize=4096)
def _holds_one(texts: tuple[object, ...], redactor: secrets.Redactor) -> bool:
    return any(redactor.text(text) != text for text in texts if isinstance(text, str))
