"""Hides the secrets in runs, as they enter the store from a file or a server and as they leave it."""

from itertools import chain
from operator import attrgetter
from typing import Any, TypeVar

from benchlog.model import secrets
from benchlog.model.runs import RUN_TEXTS, Run

R = TypeVar("R", bound=Run[Any])
_texts_of = attrgetter(*RUN_TEXTS)
_attachments_of = attrgetter("curves", "kernel_tables", "inspections", "profiles")


def redacted(run: R) -> R:
    """Return the run with stars for its secrets."""
    return all_redacted([run])[0]


def all_redacted(runs: list[R]) -> list[R]:
    """Return the runs with stars for their secrets. They repeat their texts, which are searched once for them all."""
    groups: set[tuple[str, ...]] = set(map(_texts_of, runs))
    for run in runs:
        if run.knobs or run.versions:
            groups.update(run.knobs.items(), run.versions.items())
        for metric in run.metrics:
            groups.add((metric.name, metric.unit, metric.event, getattr(metric, "method", "")))
    texts = "\n".join({run.benchmark for run in runs}.union(map(str, chain(*groups))))
    redactor = secrets.of_process()
    if redactor.text(texts) != texts:
        return list(map(redactor.value, runs))
    return [redactor.value(run) if any(_attachments_of(run)) else run for run in runs]
