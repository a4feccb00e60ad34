"""What every reader of a foreign format shares: what the user said, and how to make a run."""

import math
import re
from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

from benchlog.config.suite import Pattern
from benchlog.importers import fields
from benchlog.model import units
from benchlog.model.metrics import Better, Metric, RawMetric
from benchlog.model.runs import RUN_TEXTS, UNKNOWN, NewRun, Run

T = TypeVar("T")
UNDATED = -1.0
"""The time of a run whose file gives none."""
WALL = "wall_time"
_THROWAWAY_HOST = re.compile(r"fv-az|runner|pkrvm|ip-\d|[0-9a-f]{12}$|localhost|mac-\d{6}", re.I)


@dataclass(frozen=True)
class Given:
    """What the user says about a file. It supplies what the file lacks, and overrides what it has."""

    format: str = ""
    name: str = ""
    """The benchmark of a log or a CSV that names none, and a prefix for any other file's."""
    patterns: Mapping[str, Pattern] = field(default_factory=dict)
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Of a run, such as its commit."""
    better: Better | None = None
    dates: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    usual_ref: str = ""
    """For runs that have none."""


def run(benchmark: object, metrics: Iterable[Metric | RawMetric | None], **about: Any) -> NewRun:
    """One with no metric failed. Whatever of `about` is empty is left out."""
    if benchmark is None or not (name := _checked("a name", fields.text, benchmark).strip()):
        raise ValueError("a benchmark has no name; give it one")
    found = tuple(filter(None, metrics))
    about = {key: fields.text(each) if key in RUN_TEXTS else each for key, each in about.items() if each}
    times = {"time": about.get("commit_time", UNDATED), "commit_time": UNDATED}
    return Run(**{"id": "", "benchmark": name, "status": "ok" if found else "failed", "metrics": found} | times | about)  # type: ignore[arg-type]


def value(name: str, number: object, unit: object, better: Better | None = None) -> Metric:
    """A figure that came ready-made."""
    known = units.as_given(fields.text(unit))
    return Metric(fields.text(name), _in_unit(name, number, known), known.name, better or known.better)


def samples(name: str, numbers: Iterable[object], unit: object, better: Better | None = None) -> RawMetric | None:
    """None of them is warm-up, since each tool warms up by itself. So the value is the tool's own median."""
    if isinstance(numbers, str | dict):
        raise ValueError(f"the samples of {name} are not a list; import the file as the tool wrote it")
    known = units.as_given(fields.text(unit))
    found = array("d", (_in_unit(name, each, known) for each in numbers))
    return RawMetric(fields.text(name), found, known.name, better or known.better, 0) if found else None


def _in_unit(name: str, number: object, unit: units.Unit) -> float:
    return _checked(name, lambda each: fields.number(unit.of(fields.number(each))), number)


def _checked(name: str, read: Callable[[object], T], found: object) -> T:
    try:
        return read(found)
    except ValueError as error:
        raise ValueError(f"{name} is {str(found)[:40]!r}; {error}") from None


def is_number(found: object) -> bool:
    return isinstance(found, int | float) and not isinstance(found, bool) and math.isfinite(found)


def moment(found: object) -> float | None:
    return fields.moment(found) if found else None


def host(name: object) -> str:
    """For a file that says nothing of its hardware. A CI host's name is new each time, and would split the series."""
    return UNKNOWN if not name or _THROWAWAY_HOST.match(fields.text(name)) else fields.text(name)
