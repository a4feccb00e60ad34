"""A series' result in a check: the judgement of its noise, and then the team's rules."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median, pstdev

from benchlog.analysis.verdict import LEAST_HISTORY, Judgement, Verdict, effective_min_change, judge, relative
from benchlog.analysis.why import Explanation
from benchlog.config.settings import HighSD, Rule
from benchlog.model.metrics import Better
from benchlog.model.series import Point, SeriesKey, by_commit, values
from benchlog.model.text import counted

MOST_HISTORY = 100
"""Commits of a series that a check looks back on."""
_ORDER: tuple[Verdict, ...] = ("regressed", "missing", "improved", "new", "unchanged")


@dataclass(frozen=True)
class Result:
    key: SeriesKey
    judgement: Judgement
    unit: str = ""
    better: Better = "lower"
    runs: int = 0
    notes: tuple[str, ...] = ()
    high_sd: bool = False
    why: Explanation | None = None
    against: tuple[str, str] | None = None
    """The ids of the baseline's last run and of this commit's."""

    @property
    def fails(self) -> bool:
        return self.judgement.verdict in ("regressed", "missing")

    def rank(self) -> tuple[int, float, SeriesKey]:
        """Worst first, and within a verdict the largest change first."""
        change = self.judgement.change
        return _ORDER.index(self.judgement.verdict), -(float("inf") if change is None else abs(change)), self.key

    def noting(self, note: str, verdict: Verdict | None = None) -> "Result":
        judgement = replace(self.judgement, verdict=verdict, more_runs=0) if verdict else self.judgement
        return replace(self, judgement=judgement, notes=(*self.notes, note))


@dataclass(frozen=True)
class Check:
    commit: str
    base_ref: str
    base_commit: str
    dirty: bool
    results: list[Result]
    """Worst first."""
    notes: list[str]
    is_paired: bool = False
    """Whether the base was run beside the commit, and not read from history."""

    @property
    def has_baseline(self) -> bool:
        return any(each.judgement.verdict != "new" for each in self.results)


def result(
    key: SeriesKey, history: Sequence[Point], runs: Sequence[Point], rule: Rule, series: int, head: str = ""
) -> Result:
    """`head` is the pull request's own commit, which a rule may accept instead of the merge commit."""
    latest = runs[-1]
    history = [point for point in history if point.unit == latest.unit]
    groups, notes = _comparable(history, latest.method)
    judgement = judge(
        values(groups[-MOST_HISTORY:]),
        [point.value for point in runs if point.unit == latest.unit],
        better=latest.better,
        unit=latest.unit,
        series=series,
        min_change=effective_min_change(key.metric, latest.unit, (history or runs)[-1].value, rule.min_change),
    )
    found = Result(key, judgement, latest.unit, latest.better, len(runs), notes)
    if rule.high_sd is not None:
        found = _high_sd(found, history, latest, rule.high_sd)
    return with_rules(found, rule, (latest.commit, head))


def missing(key: SeriesKey, history: Sequence[Point], rule: Rule, why: str) -> Result:
    recent = history[-LEAST_HISTORY:]
    level = median(point.value for point in recent) if recent else None
    found = Result(key, Judgement("missing", None, level), notes=(why,))
    if recent:
        found = replace(found, unit=recent[-1].unit, better=recent[-1].better)
    return found.noting("muted", "unchanged") if rule.mute else found


def _comparable(history: Sequence[Point], method: str) -> tuple[list[list[Point]], tuple[str, ...]]:
    groups, notes = by_commit(history), []
    if others := sorted({point.method for point in history} - {method}):
        alike = by_commit(point for point in history if point.method == method)
        if len(alike) >= LEAST_HISTORY:
            groups = alike
            notes.append(f"history computed as {', '.join(others)} is left out")
        else:
            notes.append(f"the baseline was computed as {', '.join(others)}, and this value as {method}")
    if len(groups) < LEAST_HISTORY <= sum(map(len, groups)):
        notes.append(f"the history is of {counted(len(groups), 'commit')}, so each run stands for one")
        groups = [[point] for group in groups for point in group]
    return groups, tuple(notes)


def _high_sd(found: Result, history: Sequence[Point], latest: Point, rule: HighSD) -> Result:
    since = float("-inf") if rule.days is None else latest.time - rule.days * 86400
    earlier = [point.value for point in history if point.time >= since]
    value = found.judgement.value
    if len(earlier) < 2 or value is None:
        return found
    mean, sigma = fmean(earlier), pstdev(earlier)
    if abs(value - mean) <= rule.k * sigma + abs(mean) * 1e-12:
        return found
    verdict: Verdict = "regressed" if (value > mean) == (found.better == "lower") else "improved"
    note = f"High SD: over {rule.k:g} standard deviations from the mean of {counted(len(earlier), 'run')}"
    if found.judgement.verdict in ("regressed", "improved"):
        return replace(found.noting(note), high_sd=True)
    against_mean = replace(found.judgement, baseline=mean, change=relative(value, mean))
    return replace(found, judgement=against_mean, high_sd=True).noting(note, verdict)


def with_rules(found: Result, rule: Rule, commits: tuple[str, ...]) -> Result:
    def is_worse_than(bound: float) -> bool:
        return ((found.judgement.value or 0) - bound) * (1 if found.better == "lower" else -1) > 0

    if found.judgement.verdict == "regressed":
        is_listed = any(commit.startswith(rule.accept) for commit in commits)
        if is_listed or (rule.accept_up_to is not None and not is_worse_than(rule.accept_up_to)):
            found = found.noting("a regression that benchlog.yaml accepts", "unchanged")
    if rule.limit is not None and is_worse_than(rule.limit):
        found = found.noting(f"past its limit of {rule.limit:g} {found.unit}".strip(), "regressed")
    if rule.mute and found.judgement.verdict in ("regressed", "improved"):
        found = replace(found.noting(f"muted, or it would be {found.judgement.verdict}", "unchanged"), high_sd=False)
    return found
