"""A run: one execution of one benchmark, with all that it recorded."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from benchlog.model.measurements.kernels import Inspection, KernelTable
from benchlog.model.measurements.metrics import Metric, RawMetric
from benchlog.model.measurements.profiles import Profile

if TYPE_CHECKING:  # A type variable's default needs Python 3.13, and matters only to the type checker.
    import typing_extensions

    MetricT = typing_extensions.TypeVar("MetricT", bound=Metric | RawMetric, default=Metric, covariant=True)
else:
    MetricT = TypeVar("MetricT")

# A stored run is "running" between its program's write_events() and its end, here or where it was pulled from.
Status = Literal["ok", "failed", "interrupted", "running"]

EXPORT_FORMAT = 1
MAIN_REFS = ("main", "master")
MACHINE = "Machine: "
"""Begins the title of each curve of telemetry, whose steps are seconds since the run began."""
PARTIAL = "BENCHLOG_PARTIAL"
"""The knob by which a job says that it runs only some of the benchmarks."""
NOT_FINITE = "not_finite."
"""Begins the knob of each metric that was given NaN or infinity."""
_AT_THE_END, _FINITE_AGAIN = " at the end", ", and finite again"
CHARTS = ("line", "area", "scatter", "bar", "categories", "pie")
"""The last two draw only the last value of each curve, as a bar or a slice with the curve's name."""
UNKNOWN = "unknown"
"""The device or machine of a run that came without one."""


def is_setting(knob: str) -> bool:
    """Say whether a knob is a choice of how to run. One with a dot in its name is what benchlog noted of the run."""
    return "." not in knob and knob != PARTIAL


@dataclass(frozen=True)
class NotFinite:
    """That a metric was given NaN or infinity. A run keeps this in a knob, such as not_finite.loss = nan at the end."""

    value: str
    """Such as nan or -inf."""
    is_last: bool
    """Whether no finite sample came after it."""

    def __str__(self) -> str:
        return self.value + (_AT_THE_END if self.is_last else _FINITE_AGAIN)


@dataclass(frozen=True, slots=True)
class Curve:
    """One line of a chart from `log_graph`. Unlike a metric, it keeps NaN and infinity."""

    title: str
    series: str
    steps: Sequence[float]
    values: Sequence[float]
    times_ns: Sequence[int] = ()
    """When each point was logged. It is empty for a curve that came without times."""
    chart: str = "line"
    """How it is drawn: one of CHARTS."""


@dataclass(frozen=True)
class Run(Generic[MetricT]):
    """One execution of one benchmark. Times are seconds since 1970, to the microsecond."""

    id: str
    benchmark: str
    time: float
    commit_time: float
    status: Status = "ok"
    device: str = UNKNOWN
    machine: str = UNKNOWN
    commit: str = ""
    ref: str = ""
    run: str = ""
    attempt: str = ""
    dirty: bool = False
    edits: str = ""
    """A digest of the uncommitted changes, which tells a re-run from a run of the next edit."""
    head: str = ""
    base: str = ""
    base_ref: str = ""
    repository: str = ""
    conditions: str = ""
    """Such as "busy" or "throttled", if the runner found the machine so."""
    suite_run: str = ""
    """The id of the `benchlog run` that made it, if one did."""
    variant: str = ""
    """The end of `benchmark`, such as "[BS=1]", if the store added that to tell runs with different knobs apart."""
    knobs: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    metrics: tuple[MetricT, ...] = ()
    curves: tuple[Curve, ...] = ()
    kernel_tables: tuple[KernelTable, ...] = ()
    inspections: tuple[Inspection, ...] = ()
    profiles: tuple[Profile, ...] = ()

    @property
    def time_ns(self) -> int:
        return round(self.time * 1e6) * 1000

    @property
    def recorded_name(self) -> str:
        """The benchmark's name as its program gave it."""
        return self.benchmark.removesuffix(self.variant)

    @property
    def not_finite(self) -> dict[str, NotFinite]:
        """By metric."""
        found = {}
        for knob, text in self.knobs.items():
            if knob.startswith(NOT_FINITE):
                value = text.removesuffix(_AT_THE_END).removesuffix(_FINITE_AGAIN)
                found[knob.removeprefix(NOT_FINITE)] = NotFinite(value, is_last=text.endswith(_AT_THE_END))
        return found

    def as_recorded(self) -> "Run[MetricT]":
        """Return the run under the name by which its program and InfluxDB know it."""
        return self.changed({"benchmark": self.recorded_name, "variant": ""}) if self.variant else self

    def changed(self, changes: Mapping[str, Any]) -> "Run[MetricT]":
        """Do as `dataclasses.replace`, in a tenth of the time, for an import of a million runs."""
        copy, values = object.__new__(Run), self.__dict__.copy()
        values.update(changes)
        object.__setattr__(copy, "__dict__", values)
        return copy


NewRun = Run[Metric | RawMetric]
"""A run on its way into the store, whose metrics may have samples and no value yet."""

RUN_TEXTS = (
    "device",
    "machine",
    "commit",
    "ref",
    "run",
    "attempt",
    "edits",
    "head",
    "base",
    "base_ref",
    "repository",
    "conditions",
    "suite_run",
)
"""The optional plain-text fields of a run, which every format carries under these names."""
