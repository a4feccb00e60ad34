"""What every reader of a foreign format shares: what the user said, and how to make a run."""

import functools
import hashlib
import json
import math
import re
from array import array
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from benchlog.config.suite_settings import Pattern
from benchlog.importers import fields
from benchlog.importers.fields import DateOrder
from benchlog.model import directions, units
from benchlog.model.runs import RUN_TEXTS, UNKNOWN, Better, Metric, NewRun, RawMetric, Run, Status

UNDATED = -1.0
"""The time of a run whose file gives none."""
WALL = "wall_time"
_THROWAWAY_HOST = re.compile(r"fv-az|runner|pkrvm|ip-\d|[0-9a-f]{12}$|localhost|mac-\d{6}", re.I)


def derived_id(run: NewRun, *, is_dated: bool = True) -> str:
    """Give an imported run an id that depends on its content alone, so that importing it again adds nothing.

    Never change this recipe: a file that is in a store already would then be added a second time. What is hashed is a
    JSON list, written piece by piece since that takes half the time. For finite numbers, JSON is the same as `repr`.
    """
    about = _items(run.status, run.device, run.machine, run.commit, run.ref, run.run, run.attempt)
    times = _items(run.time, run.commit_time) if is_dated else ""
    knobs = json.dumps(sorted(run.knobs.items())) if run.knobs else "[]"
    metrics = []
    for metric in run.metrics:
        figures = metric.value if isinstance(metric, Metric) and not metric.samples else list(metric.samples)
        metrics.append(f"[{_items(metric.name, metric.unit)}, {figures!r}]")
    curves = "[]"
    if run.curves:
        curves = json.dumps([[curve.title, curve.series, list(curve.values)] for curve in run.curves])
    content = f"[[{_items(run.benchmark)}, {about}], [{times}], {knobs}, [{', '.join(metrics)}], {curves}]"
    digits = hashlib.sha256(content.encode()).hexdigest()
    return f"{digits[:8]}-{digits[8:12]}-{digits[12:16]}-{digits[16:20]}-{digits[20:32]}"


@functools.lru_cache(maxsize=4096, typed=True)
def _items(*values: str | float) -> str:
    return json.dumps(values)[1:-1]


@dataclass(frozen=True)
class Given:
    """What the user says about a file. These options supply what the file lacks, and override what it has."""

    format: str = ""
    name: str = ""
    """The benchmark of a log or a CSV that names none, and a prefix for any other file's."""
    patterns: Mapping[str, Pattern] = field(default_factory=dict)
    fields: Mapping[str, Any] = field(default_factory=dict)
    """Fields to set on every run, such as its commit."""
    better: Better | None = None
    dates: DateOrder | None = None
    decimal: Literal[".", ","] | None = None
    parameters: tuple[str, ...] | None = None
    """The columns of a CSV that tell variants apart. With None they are worked out."""
    machine_alias: Callable[[str], str] = str
    """Gives the name that `benchlog.yaml` has for a machine."""
    usual_ref: str = ""
    """The ref for runs that have none."""


def run(benchmark: object, metrics: Iterable[Metric | RawMetric | None], **about: Any) -> NewRun:
    """Make a run; one with no metric has failed. `about` has other fields of `Run`, and empty ones are ignored."""
    name = benchmark_name(benchmark)
    present = tuple(filter(None, metrics))
    stated = {key: given for key, given in about.items() if given}
    stated |= {key: fields.text(stated[key]) for key in RUN_TEXTS if key in stated}
    status: Status = "ok" if present else "failed"
    return Run("", name, stated.get("commit_time", UNDATED), UNDATED, status, metrics=present).changed(stated)


def benchmark_name(written: object) -> str:
    try:
        name = "" if written is None else fields.text(written).strip()
    except ValueError as error:
        raise ValueError(f"a name is {str(written)[:40]!r}; {error}") from None
    if not name:
        raise ValueError("a benchmark has no name; give it one")
    return name


def value(name: str, number: object, unit: object, better: Better | None = None) -> Metric:
    """Make a metric from a value that the tool has already summarised."""
    known = units.as_given(fields.text(unit))
    better = better or directions.of(fields.text(name), known.name)
    return Metric(fields.text(name), in_unit(name, number, known), known.name, better)


def samples(name: str, numbers: Iterable[object], unit: object, better: Better | None = None) -> RawMetric | None:
    """Make a metric from samples. Each tool warms up by itself, so none is dropped and the medians agree."""
    if isinstance(numbers, str | dict):
        raise ValueError(f"the samples of {name} are not a list; import the file as the tool wrote it")
    known = units.as_given(fields.text(unit))
    values = array("d", (in_unit(name, number, known) for number in numbers))
    better = better or directions.of(fields.text(name), known.name)
    return RawMetric(fields.text(name), values, known.name, better, 0) if values else None


def in_unit(name: str, number: object, unit: units.Unit) -> float:
    try:
        return fields.number(unit.of(fields.number(number)))
    except ValueError as error:
        raise ValueError(f"{name} is {str(number)[:40]!r}; {error}") from None


def is_number(raw: object) -> bool:
    return isinstance(raw, int | float) and not isinstance(raw, bool) and math.isfinite(raw)


def as_list(raw: Any) -> list[Any]:
    return raw if isinstance(raw, list) else [raw]


def moment(raw: object) -> float | None:
    return fields.moment(raw) if raw else None


def host(name: object) -> str:
    """Name the machine after its host, for a file that says nothing of its hardware.

    A CI host's name is new each time, and would split the series.
    """
    return UNKNOWN if not name or _THROWAWAY_HOST.match(fields.text(name)) else fields.text(name)


def summary(name: str, number: object, unit: object, numbers: Iterable[object] = (), n: object = 1) -> Metric:
    """Make a metric whose value is the tool's own figure, such as a mean, with its samples or else their count."""
    metric, raw = value(name, number, unit), samples(name, numbers, unit)
    return replace(metric, samples=raw.samples, n=len(raw.samples)) if raw else replace(metric, n=fields.count(n))


def parameter(given: object) -> str:
    """Return a parameter's value as text. A spreadsheet or pandas may have saved 8 as 8.0."""
    return re.sub(r"^(\d+)\.0$", r"\1", fields.text(str(given)))


def texts(parameters: Any) -> dict[str, str]:
    """Return a tool's parameters as text, in the order of their names."""
    return {fields.text(name): parameter(given) for name, given in sorted((parameters or {}).items())}
