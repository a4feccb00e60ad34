"""Copies the runs of a pair from the temporary store into one that lasts."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from benchlog.judging.paired_series import Round
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import Run
from benchlog.sides.side_context import SideContext
from benchlog.store import run_reader
from benchlog.store.database import transaction
from benchlog.store.tables import launches, run_writer
from benchlog.workspace import Workspace


def keep(context: SideContext, round_: Round, into: Workspace, head_identity: Mapping[str, Any] | None = None) -> Round:
    """Store the runs with the metrics that they have here. `head_identity` replaces fields of the later side's."""
    round_ = Round(round_.before, [replace(run, **head_identity or {}) for run in round_.after])
    has_tests = any(is_test(run.benchmark) for run in round_.after)
    with context.scratch.reading() as scratch, into.writing() as store, transaction(store):
        for run in (run for runs in round_ for run in runs if run.metrics):
            if has_tests and not is_test(run.benchmark):
                continue  # A pair's pytest session is shortened, so its own time is not that of its history.
            run_writer.add(store, _with_samples(run, run_reader.by_id(scratch, run.id, with_samples=True)))
            launches.copy(scratch, store, run.id)
    return round_


def _with_samples(run: Run, whole: Run) -> Run:
    names = {metric.name for metric in run.metrics}
    metrics = tuple(metric for metric in whole.metrics if metric.name in names)
    return replace(run, metrics=metrics, curves=whole.curves, inspections=whole.inspections)
