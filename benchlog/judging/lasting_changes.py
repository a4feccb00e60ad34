"""Finds the lasting changes of a ref's series, follows each to its state, and gathers them by commit."""

import math
import shlex
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from benchlog.analysis.change_points import find_changes, find_recent_change
from benchlog.analysis.history_judgement import Criteria
from benchlog.analysis.levels import SHORTEST_LEVEL
from benchlog.analysis.pair_ratios import judge_pairs
from benchlog.analysis.scale import Scale
from benchlog.config.settings import Rule
from benchlog.judging import explainer, lineage
from benchlog.judging.sources import Sources
from benchlog.judging.verdict import is_within
from benchlog.model import notes
from benchlog.model.metric_names import PHASES
from benchlog.model.notes import Reason
from benchlog.model.runs import COMMAND, Better, Run, is_instruction_count, mean_the_same
from benchlog.model.series import SeriesKey, direction, slowdown
from benchlog.model.text import option, short, yaml_text
from benchlog.model.verdicts import STATES, Change, ChangeState, CommitChanges, Evidence, TrackedChange
from benchlog.store import run_reader, series_history
from benchlog.store.run_reader import Selection

FIXED_SHARE = 0.75
"""A regression is fixed once its series has won back this much of it. A choice: levels are estimates, too."""


def of_ref(sources: Sources, ref: str, selection: Selection) -> list[Change]:
    """Return the changes of the selected series, oldest first."""
    span, changes = lineage.whole_ref(sources, ref), []
    for key in series_history.keys(sources.store, selection, span):
        for change in _of_series(sources, ref, key):
            has_gap = change.is_worse and sources.git.count_between(change.previous_commit, change.commit) > 1
            changes.append(replace(change, bisect=_bisect_command(change)) if has_gap else change)
    return span.order.sorted(changes)


def _bisect_command(change: Change) -> str:
    command = shlex.join(["benchlog", "bisect", short(change.previous_commit), short(change.commit)])
    return f"{command} {option('--only', change.benchmark)} {option('--metric', change.metric)}"


def _of_series(sources: Sources, ref: str, key: SeriesKey, *, with_recent: bool = False) -> list[Change]:
    """List a series' changes of level, unless it is muted. `with_recent` adds one of only two or three commits."""
    rule, span = sources.config.rule(*key), lineage.whole_ref(sources, ref)
    if rule.mute or not (points := series_history.points(sources.store, key, span, None)):
        return []
    # A merged branch that lacked the main line's changes would seem to undo them, and its own shows at the merge.
    points = [point for point in points if point.commit not in span.parallel] or points
    latest = points[-1]
    if is_total := key.metric in PHASES:  # Runs with a cold cache are no change of level.
        ((usual, _),) = Counter(point.method for point in points).most_common(1)
        points = [point for point in points if point.method == usual]
    better = direction([point.better for point in points], rule.better)
    criteria = Criteria(better, latest.unit, 1, rule.min_change, latest.event == COMMAND, is_total)
    # The switch to waiting for the device is no change of level, so the values from before it are searched apart.
    others = [point for point in points if not mean_the_same(point.method, latest.method)]
    points = [point for point in points if mean_the_same(point.method, latest.method)]
    changes = find_changes(key, points, criteria)
    last_known = changes[-1].id if changes else ""
    if with_recent and (recent := find_recent_change(key, points, criteria, last_known)):
        changes.append(recent)
    if others:
        changes = [*find_changes(key, others, criteria), *changes]
    return [_with_direction(change, better) for change in changes]


def _with_direction(change: Change, better: Better) -> Change:
    """Give a change its series' direction, which the run that it begins with may not have had."""
    if better != "unknown":
        return replace(change, better=better)
    cure = notes.in_words([Reason.of("unknown direction")])
    return replace(change, better=better, note="; ".join(filter(None, [change.note, *cure])))


def with_states(sources: Sources, ref: str, key: SeriesKey) -> list[TrackedChange]:
    """List a series' changes with their states, oldest first."""
    found = _of_series(sources, ref, key, with_recent=True)
    return [_tracked(sources, change, found[place + 1 :]) for place, change in enumerate(found)]


def _tracked(sources: Sources, change: Change, later: Sequence[Change]) -> TrackedChange:
    first = run_reader.by_id(sources.store, change.id)
    fix = _fix(change, later) if change.is_worse else None
    is_accepted = change.is_worse and _is_accepted(sources, change, first, sources.config.rule(*change.key))
    state: ChangeState = "open" if change.is_worse else "improved"
    if change.outcome == "changed":
        state = "changed"
    elif fix:
        state = "fixed"
    elif is_accepted:
        state = "accepted"
    evidence, why = _evidence(change, first), explainer.explain_change(sources, change)
    is_recent = not later and change.commits[1] < SHORTEST_LEVEL
    return TrackedChange(
        **vars(change),
        state=state,
        accepted=is_accepted,
        fixed_by=(fix.commit or fix.id) if fix else None,
        evidence=evidence,
        is_settled=evidence != "history" or not is_recent,
        cause=why.summary if why and why.causes else None,
        repository=first.repository,
    )


def _fix(change: Change, later: Sequence[Change]) -> Change | None:
    scale = Scale.of([change.before, change.after], change.better)
    before, after = scale.costs([change.before, change.after])
    good_enough = after - FIXED_SHARE * (after - before)
    return next((other for other in later if not other.is_worse and scale.cost(other.after) <= good_enough), None)


def _is_accepted(sources: Sources, change: Change, first: Run, rule: Rule) -> bool:
    """Say whether a rule accepts the change. A rule may name any commit of the range, as a bisection finds it."""
    sign = -1 if change.better == "higher" else 1
    if rule.accept_up_to is not None and sign * change.after <= sign * rule.accept_up_to:
        return True
    once = sources.accepted_once(change.key, change.previous_commit, change.commit)
    if is_within(once, change.change, change.better):
        return True
    commits = [change.commit, first.head]
    if rule.accept and change.commit and change.previous_commit:
        commits += sources.git.commits_in(f"{change.previous_commit}..{change.commit}")
    return any(commit.startswith(rule.accept) for commit in commits)


def _evidence(change: Change, first: Run) -> Evidence:
    if is_instruction_count(change.metric, change.unit, change.better):
        return "count"
    proof = next((metric.proof for metric in first.metrics if metric.name == change.metric), None)
    if proof is None or proof.is_cleared or not proof.pairs or not change.is_worse:
        return "history"
    judgement = judge_pairs(proof.pairs, Criteria(change.better, change.unit), proof.p_value)
    return "paired" if judgement.verdict == "regressed" else "history"


def by_commit(sources: Sources, ref: str, tracked: Iterable[TrackedChange]) -> list[CommitChanges]:
    """Group the changes by commit, oldest first.

    A machine that skipped the commit shows the same change later, and joins the commit's entry.
    """
    order = lineage.whole_ref(sources, ref).order
    groups: dict[str, list[TrackedChange]] = {}
    last_seen: dict[tuple[str, str, str], TrackedChange] = {}
    home: dict[TrackedChange, str] = {}
    for change in order.sorted(tracked):
        likeness = (change.benchmark, change.metric, change.outcome)
        other = last_seen.get(likeness)
        if other and other.key != change.key and _lies_within(sources, other, change):
            home[change] = home[other]
        else:
            home[change] = change.commit or str(change.time)
            last_seen[likeness] = change
        groups.setdefault(home[change], []).append(change)
    return [_entry(sources, group) for group in groups.values()]


def _lies_within(sources: Sources, earlier: Change, later: Change) -> bool:
    """Say whether `later`'s series was last measured before the commit of `earlier`."""
    previous = run_reader.by_id(sources.store, later.previous_id)
    return bool(earlier.commit) and previous.commit != earlier.commit and previous.commit_time < earlier.commit_time


def _entry(sources: Sources, group: list[TrackedChange]) -> CommitChanges:
    first = group[0]
    starts = {change.previous_id for change in group if change.commit == first.commit}
    previous = max(run_reader.with_ids(sources.store, starts), key=lambda run: (run.commit_time, run.time)).commit
    worst_first = sorted(group, key=lambda change: (STATES.index(change.state), -_size(change), change.key))
    worse = {change.benchmark: change for change in reversed(worst_first) if change.is_worse and change.commit}
    to_act_on = [change for change in worst_first if worse.get(change.benchmark) is change]
    state = worst_first[0].state
    return CommitChanges(
        commit=first.commit,
        previous_commit=previous,
        commit_time=first.commit_time,
        commits_in_range=sources.git.count_between(previous, first.commit),
        state=state,
        fixed_by=list(dict.fromkeys(change.fixed_by for change in group if change.fixed_by and state == "fixed")),
        changes=worst_first,
        bisect=[_bisect_command(change) for change in to_act_on if change.previous_commit not in ("", change.commit)],
        accept=_accept_rules([change for change in worst_first if change.is_worse and change.commit]),
    )


def _size(change: Change) -> float:
    """Return a size of the change that is the same for a slowdown and for the speed-up that undoes it."""
    cost = slowdown(change.change, change.better)
    return math.inf if cost is None or cost <= -1 else abs(math.log1p(cost))


def _accept_rules(worse: Sequence[Change]) -> str:
    commits: dict[str, dict[str, None]] = {}
    for change in worse:
        commits.setdefault(change.benchmark, {})[short(change.commit)] = None
    rules = (
        f"  - benchmark: {yaml_text(name)}\n    accept: [{', '.join(map(yaml_text, own))}]\n"
        for name, own in commits.items()
    )
    return "".join(["rules:\n", *rules]) if commits else ""
