"""Finds the lasting changes of a ref's series."""

import functools
import shlex
from collections import Counter
from dataclasses import replace

from benchlog.analysis.changes import find_changes, find_recent_change
from benchlog.analysis.verdict import Criteria
from benchlog.judging import lineage
from benchlog.judging.sources import Sources
from benchlog.model.metrics import COMMAND
from benchlog.model.phases import PHASES
from benchlog.model.series import SeriesKey
from benchlog.model.text import short
from benchlog.model.verdicts import Change
from benchlog.store import history
from benchlog.store.reading import Selection


def of_ref(sources: Sources, ref: str, selection: Selection) -> list[Change]:
    """Oldest first."""
    changes = [change for key in history.keys(sources.store, selection, ref) for change in of_series(sources, ref, key)]
    between = functools.cache(functools.partial(lineage.commits_between, sources.git))
    return [
        replace(change, bisect=bisect_command(change))
        if between(change.previous_commit, change.commit) > 1 and change.is_worse
        else change
        for change in lineage.whole_ref(sources, ref).order.sorted(changes)
    ]


def bisect_command(change: Change) -> str:
    commits = short(change.previous_commit), short(change.commit)
    return shlex.join(["benchlog", "bisect", *commits, "--only", change.benchmark, "--metric", change.metric])


def of_series(sources: Sources, ref: str, key: SeriesKey, *, with_recent: bool = False) -> list[Change]:
    """A muted series has none. `with_recent` adds one that has lasted for only two or three commits."""
    rule = sources.config.rule(*key)
    if rule.mute or not (points := history.points(sources.store, key, lineage.whole_ref(sources, ref), None)):
        return []
    latest = points[-1]
    if is_total := key.metric in PHASES:  # Runs with a cold cache are no change of level.
        ((usual, _),) = Counter(point.method for point in points).most_common(1)
        points = [point for point in points if point.method == usual]
    criteria = Criteria(latest.better, latest.unit, 1, rule.min_change, latest.event == COMMAND, is_total)
    changes = find_changes(key, points, criteria)
    at_level = changes[-1].commits[1] if changes else len(points)
    recent = find_recent_change(key, points, criteria, at_level) if with_recent else None
    return [*changes, recent] if recent else changes
