"""Why two sets of runs differ: the phase, and its causes."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, Literal

from benchlog.model.profiles import Function
from benchlog.model.runs import PackageChange
from benchlog.model.text import amount, signed


@dataclass(frozen=True)
class Diff:
    """The lines that a commit removed and added.

    Lines are by file, and files by their path from the repository's root.
    """

    removed: Mapping[str, Collection[int]] = field(default_factory=dict)
    """As they were numbered before."""
    added: Mapping[str, Collection[int]] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    """From the old path to the new."""

    def touches(self, before: Function | None, after: Function | None) -> bool:
        sides = ((before, self.removed), (after, self.added))
        return any(
            function.line <= line <= function.last_line
            for function, lines in sides
            if function and function.is_project
            for line in lines.get(function.file, ())
        )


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
    device: str = ""
    """Empty unless the step ran on several."""
    is_graphed: bool = False
    """Whether it runs inside a graph on either side, so that it has no time of its own."""
    options: tuple[str, str] = ("", "")
    """The optimisations of a recompiled kernel, where they differ."""
    source_diff: tuple[str, ...] = ()
    """The first lines of a unified diff of a recompiled kernel's source, if both sides kept theirs."""

    @property
    def added(self) -> float:
        return self.seconds[1] - self.seconds[0]

    @property
    def place(self) -> str:
        """The words that say where, such as ", at model.py:12", or nothing if the line is unknown."""
        return f", at {self.line}" if self.line else ""


@dataclass(frozen=True)
class FunctionChange:
    """One function behind a difference. Each figure is the change in one step."""

    name: str
    file: str
    line: int
    seconds: float | None
    """With what it causes in the functions that it calls. It is absent for memory and for instructions."""
    calls: int
    share: float
    """Of the phase's difference."""
    touched: bool = False
    """Whether the diff between the two sides changes a line of it."""
    mostly_in: str = ""
    """The function or built-in that it calls and that most of the change is in, if there is one."""
    instructions: float | None = None
    is_estimate: bool = False
    """Whether `instructions` is worked out from its share of a profile's time."""
    bytes: float | None = None
    """For memory, what stands in for `seconds`. `line` is then the line that allocated them."""
    imported_by: str = ""
    """For a module that was not imported before, the one that imports it."""

    @property
    def text(self) -> str:
        place = f"{self.file}:{self.line}" if self.line else self.file
        calls = f"{abs(self.calls):,} {'more' if self.calls > 0 else 'fewer'} call{'s' if abs(self.calls) > 1 else ''}"
        size = signed(self.instructions or 0, "instructions") if self.seconds is None else signed(self.seconds, "s")
        if self.bytes is not None:
            size = signed(self.bytes, "B")
        facts = [
            f"newly imported by `{self.imported_by}`" if self.imported_by else "",
            calls if self.calls else "",
            f"about {size}" if self.is_estimate else size,
            f"{self.share:.0%} of the change",
            f"mostly in `{self.mostly_in}`" if self.mostly_in else "",
        ]
        words = f"`{self.name}`{f' ({place})' if place else ''}: {', '.join(filter(None, facts))}"
        return f"{words}; the diff touches it" if self.touched else words


@dataclass(frozen=True)
class Frame:
    """One box of a flame graph. It lies under the last one before it that has a smaller depth."""

    depth: int
    name: str
    place: str
    before: float
    after: float
    """Both are shares of the whole profile before, with the machine's speed taken out."""
    touched: bool = False


@dataclass(frozen=True)
class Difference:
    kind: Literal["knob", "version", "machine", "device"]
    name: str
    before: str
    after: str


CauseKind = Literal[
    "machine", "device", "knob", "version", "jit", "python", "kernel time", "phase", "function",
    "more kernels", "fewer kernels", "larger", "smaller", "recompiled", "slower", "faster",
    "recompilations", "straggler",
]  # fmt: skip
_SUBJECTS = {"python": "Python overhead", "slower": "the same kernels", "faster": "the same kernels"}


@dataclass(frozen=True)
class Cause:
    kind: CauseKind
    seconds: float | None = None
    share: float | None = None
    """Of the phase's difference."""
    name: str = ""
    """Of the knob, version, phase or function."""
    before: str | float = ""
    after: str | float = ""
    kernels: tuple[KernelChange, ...] = ()
    function: FunctionChange | None = None

    DERIVED: ClassVar[tuple[str, ...]] = ("text",)

    @property
    def text(self) -> str:
        if self.function:
            return self.function.text
        if not self.seconds:
            return self._what()
        share = "" if self.share is None else f", {self.share:.0%}"
        return f"{self._what()} ({signed(self.seconds, 's')}{share})"

    def leading_kernels(self) -> list[KernelChange]:
        """Return the kernels, with those that add most to the cause first."""
        sign = -1 if (self.seconds or 0) >= 0 else 1
        return sorted(self.kernels, key=lambda kernel: (sign * kernel.added, -max(kernel.flops)))

    def _what(self) -> str:
        before, after = self.before, self.after
        if self.kind == "jit":
            return f"the JIT is {after}"
        if self.kind == "straggler":
            return f"{self.name} is a straggler, {amount(float(after), 's')} behind the other ranks"
        if isinstance(before, str) or isinstance(after, str):
            return f"{self.name} changed from {before or 'unset'} to {after or 'unset'}"
        if self.kind in ("more kernels", "fewer kernels"):
            hint = "a broken fusion or added work" if self.kind == "more kernels" else "more fusion or less work"
            return f"{self.kind} in a step, {before:.0f} to {after:.0f}: {hint}"
        if self.kind in ("larger", "smaller"):
            return f"{self.kind} kernels, {amount(before / 1e6, '')} to {amount(after / 1e6, 'MFLOP')}"
        if self.kind == "recompilations":
            return f"{self.name} went from {before:.0f} to {after:.0f}"
        if self.kind == "recompiled":
            return "other code for the same work"
        subject = self.name if self.kind == "phase" else _SUBJECTS.get(self.kind, self.kind)
        return f"{subject} went from {amount(before, 's')} to {amount(after, 's')}"


@dataclass(frozen=True)
class Explanation:
    benchmark: str
    device: str
    phase: str
    seconds: float | None
    """By how much the phase got slower. It is absent for memory and for instructions."""
    kernel_seconds: float | None
    python_seconds: float | None
    causes: tuple[Cause, ...]
    """The likeliest first; none if nothing can be told from noise."""
    unexplained: float
    phases: dict[str, tuple[float, float]]
    """Load, warm-up and one step, before and after."""
    has_graphs: bool = False
    functions: tuple[FunctionChange, ...] = ()
    """The likeliest cause first. A caller and its callee may both be listed for the same part of the change."""
    frames: tuple[Frame, ...] = ()
    """The flame graph of the difference, if both sides have a profile."""
    instructions: float | None = None
    """How many more the phase ran, where they were counted. `unexplained` is then in instructions too."""
    packages: tuple[PackageChange, ...] = ()
    """One that pairs have proven to be the cause comes first, and is the first of the causes too."""
    bytes: float | None = None
    """How much more memory it took, if that is what is explained. `unexplained` is then in bytes too."""
    is_cut: bool = False
    """Whether it rests on a profile that had lost its cheaper calls."""

    DERIVED: ClassVar[tuple[str, ...]] = ("summary",)

    @property
    def unit(self) -> str:
        if self.bytes is not None:
            return "B"
        return "instructions" if self.seconds is None else "s"

    @property
    def size(self) -> float:
        return self.seconds or self.instructions or self.bytes or 0.0

    @property
    def summary(self) -> str:
        """The explanation in one line."""
        if not self.causes:
            return f"{self.phase}: unexplained"
        first = self.causes[0]
        measured = next((cause for cause in self.causes if cause.seconds is not None or cause.function), first)
        words = first.text if measured is first else f"{first.text}, and so {measured.text}"
        if kernels := measured.leading_kernels():
            words += f"; most of all {kernels[0].name}{kernels[0].place}"
        elif self.functions and not measured.function:
            words += f"; most of all {self.functions[0].text}"
        return f"{self.phase}: {words}"
