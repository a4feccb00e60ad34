"""A run, which is one execution of one benchmark, and the metrics and curves that it recorded."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any, Generic, Literal, Self, TypeVar, get_args

from benchlog.model.kernels import Inspection, KernelTable
from benchlog.model.outputs import Output
from benchlog.model.plain import Bounds
from benchlog.model.profiles import Profile

Better = Literal["lower", "higher", "unknown"]
"""Which way is better. `directions.py` works it out for a metric that does not say."""
StatedBetter = Literal["lower", "higher"]
"""What a user may say of it."""
Caveat = Literal["", "few samples", "drifts", "never settled", "device not awaited"]
MetricKind = Literal[
    "", "wall", "kernel", "cpu", "kernel_count", "peak_memory", "gflops",
    "instructions", "python_memory", "total_memory", "throughput",
]  # fmt: skip
"""What a metric measures of its event. It is empty for a figure that belongs to no event."""


class PairMethod(StrEnum):
    """How the two sides of a pair ran. The values are stored, and are those of the key `method` of `--json`."""

    TURNS_ON_ONE_CORE = "turns on one core"
    TURNS = "turns"
    CPU_TIME = "CPU time on one core"
    WHOLE_PROCESSES = "whole processes"


TIMED_KINDS: tuple[MetricKind, ...] = ("wall", "kernel")
MOST_PAIRS = 320
GIVEN = "given"
"""The method of a value that came ready-made."""
OUTPUT = "output"
"""The method of the figure that stands for an output."""
WITH_DEVICE = "+device"
"""Ends the method of a time that includes the work which its block queued on a device."""
COMMAND = "command"
"""The event of a whole command that benchlog ran."""
_Finite = Annotated[float, Bounds(allow_inf_nan=False)]
_Pairs = Annotated[tuple[tuple[_Finite, _Finite], ...], Bounds(max_length=MOST_PAIRS)]


@dataclass(frozen=True, slots=True)
class PackageChange:
    """A package, a native library or Python, whose version is not the same on both sides. It is "" where absent."""

    name: str
    before: str
    after: str


@dataclass(frozen=True, slots=True)
class Spread:
    """The range and quartiles of a metric's samples after warm-up."""

    min: float
    p25: float
    p75: float
    max: float


@dataclass(frozen=True, slots=True)
class Proof:
    """What `check` measured of a series: the base and the commit, in turns. It travels with the run."""

    base: str
    """The commit that it was measured against."""
    pairs: _Pairs
    """Each round's value at the base, and at the commit."""
    p_value: Annotated[float, Bounds(gt=0, lt=0.5)]
    """This series' share of the chance of a false alarm."""
    is_cleared: bool = False
    """Whether the run looked slow, and the pairs showed that its commit is not."""
    note: str = ""
    warmup_cost_pairs: _Pairs = ()
    method: PairMethod = PairMethod.WHOLE_PROCESSES
    is_new: bool = False
    """Whether the base does not have the benchmark, so that there was nothing to prove."""
    packages: tuple[PackageChange, ...] = ()
    """Those in which the sides of a regression differed."""
    culprit: str = ""
    """The one of them that is proven to be the cause, if one is."""
    is_identical: bool = False
    """Whether the benchmark runs and reads nothing that differs from the base, so that it needed no pairs."""
    outputs: Annotated[tuple[tuple[Output, Output], ...], Bounds(max_length=MOST_PAIRS)] = ()
    """For an output, what stands in for `pairs`."""


class _Copyable:
    def changed(self, changes: dict[str, Any]) -> Self:
        """Do as `dataclasses.replace`, in a tenth of the time, for a million runs. `__post_init__` does not run."""
        copy = object.__new__(type(self))
        object.__setattr__(copy, "__dict__", self.__dict__ | changes)
        return copy


@dataclass(frozen=True)
class Metric(_Copyable):
    """One measured thing in a run. `samples` is empty where only the summary is at hand."""

    name: str
    value: float
    unit: str = "s"
    better: Better = "lower"
    n: int = 1
    warmup: int = 0
    method: str = GIVEN
    spread: Spread | None = None
    warmup_cost: float | None = None
    """Seconds by which the warm-up exceeded as many settled samples."""
    caveat: Caveat = ""
    samples: Sequence[float] = ()
    times_ns: Sequence[int] = ()
    """When each sample was taken. Nanoseconds since 1970 do not fit a float of seconds."""
    event: str = ""
    """The block that was measured: "step" for the metric step_wall."""
    kind: MetricKind = ""
    proof: Proof | None = None
    output: Output | None = None
    """Its summary, if it is of `log_output`. It is then judged by that, and not by its value."""

    @property
    def shown_caveat(self) -> Caveat:
        """Its caveat, unless that only says of a single sample that there are few."""
        return self.caveat if self.n > 1 or self.caveat == "device not awaited" else ""

    def __post_init__(self) -> None:
        if not self.kind:
            event, kind = infer_event_and_kind(self.name)
            object.__setattr__(self, "event", event)
            object.__setattr__(self, "kind", kind)


@dataclass(frozen=True, slots=True)
class RawMetric:
    """Samples that have no value yet. The store finds their warm-up and makes a `Metric` of them."""

    name: str
    samples: Sequence[float]
    unit: str = "s"
    better: Better = "lower"
    warmup: int | None = None
    """How many of the first samples are warm-up, if the source knows."""
    times_ns: Sequence[int] = ()
    event: str = ""
    kind: MetricKind = ""
    is_awaited: bool = False
    """Whether the samples include the work that was queued on a device."""
    misses_device: bool = False
    """Whether the program had a device that benchlog could not wait for."""


def mean_the_same(method: str, other: str) -> bool:
    """Say whether values of two methods may be compared. The time to queue work is not the time to do it."""
    return method.endswith(WITH_DEVICE) == other.endswith(WITH_DEVICE) and (method == OUTPUT) == (other == OUTPUT)


def values_of(metric: Metric | RawMetric) -> Sequence[float]:
    """Return the metric's samples, or its value where it has no samples."""
    return metric.samples if isinstance(metric, RawMetric) else metric.samples or [metric.value]


@functools.lru_cache(maxsize=4096)
def infer_event_and_kind(name: str) -> tuple[str, MetricKind]:
    """Guess the event and kind of a metric that comes with a name alone, as from a log or another tool."""
    for kind in get_args(MetricKind):
        if kind in ("", "throughput"):  # Only a callback's is known to come from benchlog's own clock.
            continue
        if name.endswith(f"_{kind}") and (event := name.removesuffix(f"_{kind}")):
            return event, kind
    return "", ""


def usual_unit(name: str) -> str:
    """Return the unit of a figure that came without one: seconds if it is named as the time of an event."""
    return "s" if infer_event_and_kind(name)[1] in TIMED_KINDS else ""


def is_instruction_count(name: str, unit: str, better: Better) -> bool:
    """Say whether a series is judged as `--count` makes it. A rate, such as one of instructions a cycle, is not."""
    return infer_event_and_kind(name)[1] == "instructions" and unit in ("instructions", "") and better == "lower"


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
class Run(_Copyable, Generic[MetricT]):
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
