"""Verdicts as every reader gets them. The keys of `--json` are the fields, and the properties in `DERIVED`."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import ClassVar, Literal, get_args

from benchlog.model.explanations import Difference, Explanation
from benchlog.model.notes import Kind, Reason, in_words
from benchlog.model.runs import Better, PairMethod, Status
from benchlog.model.series import SeriesKey

Verdict = Literal["regressed", "improved", "unchanged", "new", "missing"]
Evidence = Literal["history", "paired", "count", "limit", "output", "identical"]
PassedBy = Literal["history", "pairs", "identical", "new", "rule"]
"""The only reasons for which a series that could be run passes: its history or its pairs rule out the tolerance,
nothing that it runs or reads differs from the base, the base is known to lack it, or a rule excuses it."""
Direction = Literal["worse", "better", "same", "unknown"]
OUTCOMES: dict[str, Direction] = {"regressed": "worse", "improved": "better", "unchanged": "same"}
"""The words of a comparison, for those verdicts that have one."""

MIN_HISTORY = 5
"""The earlier commits that a verdict needs. With fewer, Student's t would let almost any change pass."""
CONFIDENCE = 0.95
"""Of the interval around a comparison's ratio."""
TOLERANCE, TOLERANCE_OF_TAILS = 0.05, 0.2
"""The slowdown that a pass rules out, unless a rule says otherwise. A tail rests on few samples, and varies more."""
LARGE_CHANGE = 0.1
"""A change of this size is never shown to a person as "unchanged"."""
_WORST_FIRST = ("regressed", "missing", "unproven", "changed", "waiting", "improved", "new", "unchanged")


class State(StrEnum):
    """What there is to say of a result beyond its verdict."""

    PLAIN = "plain"
    """The verdict says all."""
    INCONCLUSIVE = "inconclusive"
    """The verdict is `unchanged`, but the value moved too far to leave it at that. A note says what would settle it."""
    ACCEPTED = "accepted"
    """The verdict is `unchanged` because a rule allows the change."""
    MUTED = "muted"
    """The verdict is `unchanged` because a rule mutes the series."""
    CHANGED = "changed"
    """The verdict is `unchanged`, since the value moved and nothing says which way is better. A note gives the cure."""
    UNPROVEN = "unproven"
    """Pairs were to settle it, and could not. The verdict is that of its history, and a note says why."""
    WAITING = "waiting"
    """The verdict is `missing` because another job has not reported it yet, which fails nothing."""


@dataclass(frozen=True)
class OfSeries:
    """The base of whatever is said of one series."""

    benchmark: str
    metric: str
    device: str
    machine: str

    @property
    def key(self) -> SeriesKey:
        return SeriesKey(self.benchmark, self.metric, self.device, self.machine)


@dataclass(frozen=True)
class Result(OfSeries):
    """The verdict on one series."""

    verdict: Verdict
    value: float | None = None
    baseline: float | None = None
    change: float | None = None
    """value / baseline - 1; absent where the baseline is 0."""
    detectable: float | None = None
    """The relative change for the worse that would be caught at least four times in five."""
    more_runs: int = 0
    """How many more runs of the commit would settle a doubtful case."""
    history: int = 0
    """The commits at the baseline's level, or the pairs of runs."""
    unit: str = ""
    better: Better = "lower"
    runs: int = 0
    state: State = State.PLAIN
    why: Explanation | None = None
    suspect: bool = False
    """Whether it is worth measuring again."""
    unclear: bool = False
    """Whether its history is too noisy to rule out a large slowdown, suspect or not."""
    evidence: Evidence = "history"
    against: tuple[str, str] | None = None
    """The ids of the baseline's last run and of this commit's."""
    status: Status = "ok"
    """Of the run that the value is from. Only an `ok` run enters a baseline, or passes a check."""
    method: PairMethod | None = None
    """How the sides ran, if the verdict is from pairs."""
    passed_by: PassedBy | None = None
    """Why it passes. With none, it fails, is unproven, or is only judged by a history that rules out too little."""
    tolerance: float | None = None
    """The slowdown that its history or its pairs have ruled out."""
    bounds: tuple[float, float] | None = None
    """The interval around `change`, if the verdict is from pairs."""
    reasons: tuple[Reason, ...] = ()

    DERIVED: ClassVar[tuple[str, ...]] = ("notes", "high_sd", *(state.value for state in State if state != State.PLAIN))

    def reason(self, kind: Kind) -> Reason | None:
        return next((reason for reason in self.reasons if reason.kind == kind), None)

    @property
    def notes(self) -> tuple[str, ...]:
        return in_words(self.reasons)

    @property
    def high_sd(self) -> bool:
        return self.reason("high sd") is not None and not self.muted

    # Each state is also a key that is true or false, as the manual shows them.
    inconclusive = property(lambda self: self.state is State.INCONCLUSIVE)
    accepted = property(lambda self: self.state is State.ACCEPTED)
    muted = property(lambda self: self.state is State.MUTED)
    changed = property(lambda self: self.state is State.CHANGED)
    unproven = property(lambda self: self.state is State.UNPROVEN)
    waiting = property(lambda self: self.state is State.WAITING)

    @property
    def fails(self) -> bool:
        return self.verdict in ("regressed", "missing") and not self.waiting

    @property
    def needs_action(self) -> bool:
        """Whether it keeps a strict check from passing."""
        return self.fails or self.state in (State.UNPROVEN, State.CHANGED)

    @property
    def label(self) -> str:
        """The word that a person is shown."""
        if self.verdict == "missing" and self.status != "ok":
            return self.status
        return self.verdict if self.fails or self.state is State.PLAIN else self.state.value

    def rank(self) -> tuple[int, bool, float, SeriesKey]:
        """Return a key that sorts the worst first.

        Within a verdict, suspects come first, and then the largest change.
        """
        size = float("inf") if self.change is None or self.verdict == "missing" else abs(self.change)
        has_own_place = self.state in _WORST_FIRST and not self.fails
        word = self.state if has_own_place else self.verdict
        return _WORST_FIRST.index(word), not self.suspect, -size, self.key


@dataclass(frozen=True)
class Base:
    ref: str
    commit: str | None
    """The last commit of the baseline, if git or the CI event names it."""


@dataclass(frozen=True)
class NextSteps:
    """What to paste when a check does not pass. Each rule is one line for the `rules` of benchlog.yaml."""

    commands: tuple[str, ...] = ()
    """They measure it again, from the repository's root."""
    run_first: tuple[str, ...] = ()
    """The benchmarks whose command is not known here, and which must have run before the `commands`."""
    accept: tuple[str, ...] = ()
    retire: tuple[str, ...] = ()
    directions: tuple[str, ...] = ()
    """The rules that say which way is better."""


@dataclass(frozen=True)
class Check:
    """The verdicts on one commit."""

    results: list[Result]
    """Worst first."""
    commit: str
    base: Base
    reasons: tuple[Reason, ...] = ()
    dirty: bool = False
    """Whether the runs are of uncommitted changes."""
    renamed: dict[str, str] = field(default_factory=dict)
    """For each benchmark that is missing and seems to have been renamed, its new name."""
    next_steps: NextSteps = NextSteps()

    DERIVED: ClassVar[tuple[str, ...]] = ("notes",)

    @property
    def notes(self) -> list[str]:
        return list(in_words(self.reasons))

    @property
    def has_baseline(self) -> bool:
        return any(result.verdict != "new" and not result.waiting for result in self.results)

    @property
    def fails(self) -> bool:
        return any(result.fails for result in self.results)

    @property
    def unproven(self) -> int:
        """How many series were not judged."""
        return sum(result.unproven for result in self.results)

    def status(self, strict: bool = False) -> int:
        """Return the exit status: 1 if it fails, and else 2 if no series could be judged or, if `strict`, not each."""
        if self.fails:
            return 1
        if strict and any(result.changed for result in self.results):
            return 2
        is_any_judged = any(not (r.unproven or r.muted or r.waiting or r.verdict == "new") for r in self.results)
        return 2 if self.unproven and (strict or not is_any_judged) else 0


class CheckInterrupted(KeyboardInterrupt):
    """Ctrl-C while measuring. In the check that is `known`, each series that was still open is unproven."""

    def __init__(self, known: Check) -> None:
        super().__init__()
        self.known = known


@dataclass(frozen=True, kw_only=True)
class ComparedSeries(Result):
    """One series on both sides of a comparison. Its verdict is that on the side `after`."""

    before: float
    after: float
    runs_of_sides: tuple[int, int]
    ratio: float | None
    """after / before."""
    interval: tuple[float, float] | None
    """Around the ratio; absent if the noise between runs is unknown."""
    warmup_costs: tuple[float | None, float | None]

    DERIVED: ClassVar[tuple[str, ...]] = (*Result.DERIVED, "outcome")

    @property
    def outcome(self) -> Direction:
        """The verdict, in a comparison's words. Equal values are the same, even where their noise is unknown."""
        if self.verdict == "new" and self.before == self.after and not self.reason("earlier run status"):
            return "same"
        return "unknown" if self.changed else OUTCOMES.get(self.verdict, "unknown")

    @property
    def label(self) -> str:
        label = super().label
        return self.outcome if label == self.verdict else label

    @property
    def cost(self) -> float | None:
        """The ratio, turned so that above 1 is worse. It is absent if nothing says which way that is."""
        if self.better == "unknown":
            return None
        if self.ratio is None or self.better == "lower":
            return self.ratio
        return 1 / self.ratio


@dataclass(frozen=True)
class Comparison:
    before: str
    """The commit of that side."""
    after: str
    results: list[ComparedSeries]
    """Worst first."""
    geometric_mean: float | None
    """Of the costs, with each benchmark counting once."""
    differences: list[Difference]
    why: list[Explanation]
    """Of each timed phase, the largest difference first. Most have no causes."""
    only_before: list[SeriesKey]
    only_after: list[SeriesKey]
    dirty: tuple[bool, bool]
    """Whether each side's runs are of uncommitted changes."""


@dataclass(frozen=True)
class Change(OfSeries):
    """A lasting change of a series' level."""

    commit: str
    """The first at the new level."""
    previous_commit: str
    before: float
    after: float
    change: float | None
    unit: str
    better: Better
    id: str
    """Of the first run at the new level."""
    note: str
    previous_id: str
    time: float
    """When that first run began."""
    commit_time: float
    bisect: str | None = None
    """The command that finds the commit, where commits that were not measured lie before `commit`."""
    commits: tuple[int, int] = (0, 0)
    """How many commits were measured at the old level, and at the new one."""
    nearest_ids: tuple[tuple[str, ...], tuple[str, ...]] = ((), ())
    """A few runs at each level, the nearest to the change last."""

    @property
    def outcome(self) -> Literal["worse", "better", "changed"]:
        if self.better == "unknown":
            return "changed"
        return "worse" if (self.after > self.before) == (self.better == "lower") else "better"

    @property
    def is_worse(self) -> bool:
        return self.outcome == "worse"


@dataclass(frozen=True)
class Bisection:
    commit: str | None
    """The first slow one. It is None if the ends do not differ, or if several candidates are left."""
    change: float | None
    """Of that commit against its parent. With no commit, across the candidates or else the ends."""
    candidates: list[str]
    """The commits that may be the first slow one, oldest first."""
    benchmark: str = ""
    metric: str = ""
    pairs: int = 0
    """Those that the change rests on."""
    executions: int = 0
    """Of the command, in the whole bisection."""
    skipped: list[str] = field(default_factory=list)
    """The commits that could not be measured."""
    notes: list[str] = field(default_factory=list)
    why: Explanation | None = None
    method: PairMethod | None = None
    """How the pairs of the proof ran."""
    merge: str | None = None
    """The merge that brought the candidates in, if they were made on another branch."""


ChangeState = Literal["open", "changed", "accepted", "fixed", "improved"]
STATES: tuple[ChangeState, ...] = get_args(ChangeState)
"""The most pressing first."""


@dataclass(frozen=True, kw_only=True)
class TrackedChange(Change):
    """One series' change of level, and what has become of it."""

    state: ChangeState
    accepted: bool
    """Whether a rule accepts it, also if it was fixed later."""
    fixed_by: str | None
    """The commit that brought the series back, or its run's id where runs have no commit."""
    evidence: Evidence
    is_settled: bool
    """False while too few commits are at the new level to rule out a spike."""
    cause: str | None
    repository: str

    @property
    def label(self) -> str:
        """The word that a comparison of its two levels has."""
        return "accepted" if self.accepted else self.outcome


@dataclass(frozen=True)
class CommitChanges:
    """All that changed at one commit, or in the range of commits that ends with it."""

    commit: str
    previous_commit: str
    """The last commit at which one of the series was still at its old level."""
    commit_time: float
    commits_in_range: int
    """From there up to `commit`, as git counts them. It is 0 if git does not know them."""
    state: ChangeState
    """The most pressing of its changes' states."""
    fixed_by: list[str]
    changes: list[TrackedChange]
    """The worst first."""
    bisect: list[str]
    """A command for each benchmark that got worse."""
    accept: str
    """The rules for `benchlog.yaml` that accept what got worse."""
