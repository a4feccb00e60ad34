"""`Reading`: a run as a reader found it, with what is needed to tell which series in the store it belongs to."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from benchlog.model import benchmark_names
from benchlog.model.measurements.metrics import Metric, RawMetric
from benchlog.model.measurements.runs import NewRun

HISTORY_METRIC = "value"
"""The metric of most series in a `data.js`."""


class InHistory(NamedTuple):
    """How github-action-benchmark would have kept a run in its `data.js`."""

    benchmark: str
    """Without the name of its suite."""
    metrics: Mapping[str, Metric | RawMetric]
    """What stands there in place of the run's metrics of these names."""


@dataclass(frozen=True)
class Reading:
    run: NewRun
    setting: str = ""
    """Such as "cpu8" or "py3.11". It joins the machine's name. The run has it among its knobs or versions too."""
    other_names: tuple[str, ...] = ()
    """What another file of the same tool may have called this benchmark."""
    in_history: tuple[InHistory, ...] = ()
    first_form: NewRun | None = None
    """The run as the first release read it, if that differs. Its id derives from this, so an old file adds nothing."""


def as_value(run: NewRun, *names: str) -> tuple[InHistory, ...]:
    """Return the run as a `data.js` keeps it: its first metric, under one of these names or else the run's own."""
    metrics = {metric.name: replace(metric, name=HISTORY_METRIC) for metric in run.metrics[:1]}
    return tuple(InHistory(name, metrics) for name in names or [run.benchmark])


def with_parameters(name: str, parameters: Mapping[str, str]) -> str:
    """Name a variant, as in `sort[size=16,threads=4]`."""
    return name + benchmark_names.suffix(parameters)
