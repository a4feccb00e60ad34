"""What an importer is (`Format`), and what it yields (`Reading`)."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from benchlog.importers.source import Source
from benchlog.model import benchmark_names
from benchlog.model.runs import Metric, NewRun, RawMetric

HISTORY_METRIC = "value"
"""The metric of most series in a `data.js`."""
SHAPE_ERRORS = (LookupError, TypeError, AttributeError, OverflowError)
"""What a reader raises by accident when the JSON does not have the shape that it expects."""


class InHistory(NamedTuple):
    """How github-action-benchmark would have kept a run in its `data.js`."""

    benchmark: str
    """Without the name of its suite."""
    metrics: Mapping[str, Metric | RawMetric]
    """What stands there in place of the run's metrics of these names."""


class Reading(NamedTuple):
    """A run, with what is needed to find its series and its id."""

    run: NewRun
    setting: str = ""
    """Such as "cpu8" or "py3.11". It joins the machine's name. The run has it among its knobs or versions too."""
    other_names: tuple[str, ...] = ()
    """What another file of the same tool may have called this benchmark."""
    in_history: tuple[InHistory, ...] = ()
    id_source: NewRun | None = None
    """The form of the run from which its id derives, if that is not the run itself.

    It must never change for a file: stores and InfluxDB hold these ids, so the file would be added a second time.
    """


def as_value(run: NewRun, *names: str) -> tuple[InHistory, ...]:
    """Return the run as a `data.js` keeps it: its first metric, under one of these names or else the run's own."""
    metrics = {metric.name: replace(metric, name=HISTORY_METRIC) for metric in run.metrics[:1]}
    return tuple(InHistory(name, metrics) for name in names or [run.benchmark])


def with_parameters(name: str, parameters: Mapping[str, str]) -> str:
    """Name a variant, as in `sort[size=16,threads=4]`."""
    return name + benchmark_names.suffix(parameters)


Found = NewRun | Reading
"""What a reader yields."""


@dataclass(frozen=True)
class Format:
    """One file format. It has either `read_file`, or both `recognizes_json` and `read_json`.

    A reader raises ValueError, with the cause and the cure, for content that it cannot accept.
    """

    name: str
    """The value of `--format`."""
    read_file: Callable[[Source], Iterator[Found]] | None = None
    recognizes_file: Callable[[Source], bool] | None = None
    """Without this test, `read_file` is tried after the JSON formats, and the format fits if it finds a run."""
    marks: tuple[str, ...] = ()
    """For printed text: the file is read only if it holds one of these. Then it may hold other such formats too."""
    read_json: Callable[[Any, Source], Iterator[Found]] | None = None
    """Reads one JSON document. A file may hold several, with other output around them."""
    recognizes_json: Callable[[Any], bool] | None = None
    """It need not check types: raising one of `SHAPE_ERRORS` counts as false."""
    applies_given_name: bool = False
    """Whether the reader applies `--name` itself. Otherwise that name becomes a prefix of each benchmark."""
    keeps_row_order: bool = False
    """Whether runs with no time are a history in the file's order, in which two equal rows are two runs."""
    is_stored_as_it_is: bool = False
    """Whether its runs keep their units and series whatever the store has, and nothing is noted of what they lack."""
    guesses_direction: bool = False
    """Whether it may hold metrics of the user's own, and not say which way is better."""


def passes(test: Callable[[Any], bool], document: Any) -> bool:
    """Apply a test that assumes some shape to a JSON document that may have any shape."""
    try:
        return test(document)
    except SHAPE_ERRORS:
        return False
