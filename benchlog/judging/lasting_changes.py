"""Finds the lasting changes of a ref's series."""

import shlex
from collections import Counter
from dataclasses import replace

from benchlog.analysis.change_points import find_changes, find_recent_change
from benchlog.analysis.history_judgement import Criteria
from benchlog.judging import lineage
from benchlog.judging.sources import Sources
from benchlog.model import notes
from benchlog.model.measurements.metrics import COMMAND, Better, mean_the_same
from benchlog.model.measurements.series import SeriesKey, direction
from benchlog.model.metric_names import PHASES
from benchlog.model.notes import Reason
from benchlog.model.text import option, short
from benchlog.model.verdicts import Change
from benchlog.store import series_history
from benchlog.store.run_reader import Selection


def of_ref(sources: Sources, ref: str, selection: Selection) -> list[Change]:
    """Return the changes of the selected series, oldest first."""
    span = lineage.whole_ref(sources, ref)
    changes = [
        change for key in series_history.keys(sources.store, selection, span) for change in of_series(sources, ref, key)
    ]
    return [
        replace(change, bisect=bisect_command(change))
        if change.is_worse and sources.git.count_between(change.previous_commit, change.commit) > 1
        else change
        for change in span.order.sorted(changes)
    ]


def bisect_command(change: Change) -> str:
    command = shlex.join(["benchlog", "bisect", short(change.previous_commit), short(change.commit)])
    return f"{command} {option('--only', change.benchmark)} {option('--metric', change.metric)}"


def of_series(sources: Sources, ref: str, key: SeriesKey, *, with_recent: bool = False) -> list[Change]:
    """List a series' changes of level.

    A muted series has none. `with_recent` adds one that has lasted for only two or three commits.
    """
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
