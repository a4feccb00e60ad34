"""Why two sets of runs differ: the phase, and its causes."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from benchlog.model.figures import amount, signed_time

How = Literal["new", "gone", "called more", "called less", "larger", "smaller", "recompiled", "same"]


@dataclass(frozen=True)
class KernelChange:
    """One kernel on both sides. Each pair of figures is before and after, for one step."""

    name: str
    name_before: str
    how: How
    calls: tuple[float, float]
    seconds: tuple[float, float]
    flops: tuple[float, float]
    line: str
    share: float | None = None
    """Of the phase's difference."""

    @property
    def added(self) -> float:
        return self.seconds[1] - self.seconds[0]

    @property
    def place(self) -> str:
        """Such as ", at model.py:12", or nothing if the line is unknown."""
        return f", at {self.line}" if self.line else ""


@dataclass(frozen=True)
class Difference:
    kind: Literal["knob", "version", "machine", "device"]
    name: str
    before: str
    after: str


CauseKind = Literal[
    "machine", "device", "knob", "version", "jit", "python", "kernel time", "phase",
    "more kernels", "fewer kernels", "larger", "smaller", "recompiled", "slower", "faster",
]  # fmt: skip
_SUBJECTS = {"python": "Python overhead", "slower": "the same kernels", "faster": "the same kernels"}


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    seconds: float | None = None
    share: float | None = None
    """Of the phase's difference."""
    name: str = ""
    """Of the knob, version or phase."""
    before: str | float = ""
    after: str | float = ""
    kernels: tuple[KernelChange, ...] = ()

    DERIVED: ClassVar[tuple[str, ...]] = ("text",)

    @property
    def text(self) -> str:
        if self.seconds is None:
            return self._what()
        share = "" if self.share is None else f", {self.share:.0%}"
        return f"{self._what()} ({signed_time(self.seconds)}{share})"

    def leading_kernels(self) -> list[KernelChange]:
        """Those that add most to the cause first."""
        return sorted(self.kernels, key=lambda kernel: -kernel.added if (self.seconds or 0) >= 0 else kernel.added)

    def _what(self) -> str:
        before, after = self.before, self.after
        if self.kind == "jit":
            return f"the JIT is {after}"
        if isinstance(before, str) or isinstance(after, str):
            return f"{self.name} changed from {before or 'unset'} to {after or 'unset'}"
        if self.kind in ("more kernels", "fewer kernels"):
            hint = "a broken fusion or added work" if self.kind == "more kernels" else "more fusion or less work"
            return f"{self.kind} in a step, {before:.0f} to {after:.0f}: {hint}"
        if self.kind in ("larger", "smaller"):
            return f"{self.kind} kernels, {amount(before / 1e6, '')} to {amount(after / 1e6, 'MFLOP')}"
        if self.kind == "recompiled":
            return "other code for the same work"
        subject = self.name if self.kind == "phase" else _SUBJECTS.get(self.kind, self.kind)
        return f"{subject} went from {amount(before, 's')} to {amount(after, 's')}"


@dataclass(frozen=True)
class Explanation:
    benchmark: str
    device: str
    phase: str
    seconds: float
    """By how much the phase got slower."""
    kernel_seconds: float | None
    python_seconds: float | None
    causes: tuple[Cause, ...]
    """The likeliest first; none if nothing can be told from noise."""
    unexplained: float
    phases: dict[str, tuple[float, float]]
    """Load, warm-up and one step, before and after."""
    has_graphs: bool = False

    DERIVED: ClassVar[tuple[str, ...]] = ("summary",)

    @property
    def summary(self) -> str:
        """In one line."""
        if not self.causes:
            return f"{self.phase}: unexplained"
        first = self.causes[0]
        measured = next((cause for cause in self.causes if cause.seconds is not None), first)
        words = first.text if measured is first else f"{first.text}, and so {measured.text}"
        for kernel in measured.leading_kernels()[:1]:
            words += f"; most of all {kernel.name}{kernel.place}"
        return f"{self.phase}: {words}"
