"""Many runs, column by column. For a million runs that is several times as fast as an object for each."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from typing import Any, TypeVar

from benchlog.model.measurements.metrics import Metric, RawMetric
from benchlog.model.measurements.runs import Run

K = TypeVar("K", bound=Hashable)
M = TypeVar("M", bound=Metric | RawMetric)
T = TypeVar("T")
Columns = Mapping[str, Sequence[Any]]
_DEFAULTS = {field.name: field.default for field in fields(Run) if field.default is not MISSING}


@dataclass(frozen=True)
class RunTable:
    """Runs that each have one or more metrics, and of those only the summaries.

    The columns are named as the fields of `Run` and `Metric`. One that is left out has that field's default.
    """

    runs: Columns
    metrics: Columns
    owners: Sequence[int]
    """For each metric, the position of its run. They never fall."""

    def __len__(self) -> int:
        return len(self.runs["benchmark"])

    def __iter__(self) -> Iterator[Run]:
        metrics = self.by_run([Metric(**row) for row in _rows(self.metrics)])
        return (Run(**row, metrics=tuple(own)) for row, own in zip(_rows(self.runs), metrics, strict=True))

    def column(self, name: str) -> Sequence[Any]:
        """Return one field of all the runs."""
        return self.runs[name] if name in self.runs else [_DEFAULTS[name]] * len(self)

    def by_run(self, of_metrics: Sequence[T]) -> list[list[T]]:
        """Group a column of the metrics."""
        groups: list[list[T]] = [[] for _ in range(len(self))]
        for owner, entry in zip(self.owners, of_metrics, strict=True):
            groups[owner].append(entry)
        return groups


def runs_in(found: Iterable[Run[M] | RunTable]) -> Iterator[Run[M] | Run]:
    for entry in found:
        yield from entry if isinstance(entry, RunTable) else [entry]


def mapped(convert: Callable[[K], T], column: Sequence[K]) -> list[T]:
    """Convert a column, and each distinct entry of it only once."""
    converted = {entry: convert(entry) for entry in set(column)}
    if len(converted) == 1:
        return list(converted.values()) * len(column)
    return list(map(converted.__getitem__, column))


def _rows(columns: Columns) -> Iterator[dict[str, Any]]:
    return (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
