"""Hides the secrets in runs, as they enter the store from a file or a server and as they leave it."""

from operator import attrgetter
from typing import Any, TypeVar

from benchlog.model import secrets
from benchlog.model.measurements.run_tables import Columns, RunTable, mapped
from benchlog.model.measurements.runs import RUN_TEXTS, Run

R = TypeVar("R", bound=Run[Any] | RunTable)
_METRIC_TEXTS = ("name", "unit", "method", "caveat", "event", "kind")
_texts_of = attrgetter("benchmark", *RUN_TEXTS)


def redacted(found: R) -> R:
    """Return a run, or a table of runs, with stars for its secrets."""
    redactor = secrets.of_process()
    result: Any = found
    if isinstance(found, RunTable):
        runs = _columns(found.runs, ("benchmark", *RUN_TEXTS))
        for name in runs.keys() & {"knobs", "versions"}:
            runs[name] = [settings and redactor.value(settings) for settings in runs[name]]
        result = RunTable(runs, _columns(found.metrics, _METRIC_TEXTS), found.owners)
    elif isinstance(found, Run) and _may_hold_one(found):
        result = redactor.value(found)
    same_type: R = result
    return same_type


def _may_hold_one(run: Run[Any]) -> bool:
    """Look quickly, since an import has up to a million runs and they repeat their texts."""
    if run.curves or run.kernel_tables or run.inspections or run.profiles:
        return True
    texts = [*_texts_of(run), *run.knobs, *run.knobs.values(), *run.versions, *run.versions.values()]
    texts += [getattr(metric, name, "") for metric in run.metrics for name in _METRIC_TEXTS]
    redact = secrets.of_process().text
    return any(redact(text) != text for text in set(texts) if isinstance(text, str))


def _columns(columns: Columns, texts: tuple[str, ...]) -> dict[str, Any]:
    redactor = secrets.of_process()

    def column(name: str) -> list[str]:
        return mapped(lambda text: redactor.value({name: text})[name], columns[name])

    def has_secret(name: str) -> bool:
        joined = "\n".join(set(columns[name]))
        return redactor.text(joined) != joined

    return {**columns, **{name: column(name) for name in texts if name in columns and has_secret(name)}}
