"""The words of benchlog (run, metric, curve) as frozen values."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from benchlog.model.kernels import Inspection, KernelTable

Better = Literal["lower", "higher"]
# "running" is seen only between a live program's write_events() and its end.
Status = Literal["ok", "failed", "interrupted", "running"]
Caveat = Literal["", "few samples", "drifts", "never settled"]

EXPORT_FORMAT = 1
MAIN_REFS = ("main", "master")
GIVEN = "given"
"""The method of a value that came ready-made."""
COMMAND = "command"
"""The event of a whole command that benchlog ran."""
MACHINE = "Machine: "
"""Begins the title of each curve of telemetry, whose steps are seconds since the run began."""
UNKNOWN = "unknown"
"""The device or machine of a run that came without one."""


@dataclass(frozen=True, slots=True)
class Spread:
    """The range and quartiles of a metric's samples after warm-up."""

    min: float
    p25: float
    p75: float
    max: float


@dataclass(frozen=True, slots=True)
class Metric:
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

    @classmethod
    def of_samples(
        cls, name: str, samples: Sequence[float], unit: str = "s", better: Better = "lower", warmup: int | None = None
    ) -> "Metric":
        """A metric with no value and no method yet. The store works them out, and the warm-up unless it is given."""
        count = -1 if warmup is None else warmup
        return cls(name, math.nan, unit, better, n=len(samples), warmup=count, method="", samples=samples)


@dataclass(frozen=True, slots=True)
class Curve:
    """One line of a chart from `log_graph`. Unlike a metric, it keeps NaN and infinity."""

    title: str
    series: str
    steps: Sequence[float]
    values: Sequence[float]


@dataclass(frozen=True, slots=True)
class Run:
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
    knobs: Mapping[str, str] = field(default_factory=dict)
    versions: Mapping[str, str] = field(default_factory=dict)
    metrics: tuple[Metric, ...] = ()
    curves: tuple[Curve, ...] = ()
    kernel_tables: tuple[KernelTable, ...] = ()
    inspections: tuple[Inspection, ...] = ()

    @property
    def time_ns(self) -> int:
        return round(self.time * 1e6) * 1000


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
)
"""The optional plain-text fields of a run, which every format carries under these names."""
