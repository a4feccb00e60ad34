"""Finds the lasting changes of a ref's series."""

from benchlog.analysis.changes import find_changes
from benchlog.analysis.verdict import Criteria
from benchlog.judging import lineage
from benchlog.judging.sources import Sources
from benchlog.model.metrics import COMMAND
from benchlog.model.series import SeriesKey
from benchlog.model.verdicts import Change
from benchlog.store import history
from benchlog.store.reading import Selection


def of_ref(sources: Sources, ref: str, selection: Selection) -> list[Change]:
    """Oldest first."""
    changes = [change for key in history.keys(sources.store, selection, ref) for change in of_series(sources, ref, key)]
    return lineage.whole_ref(sources, ref).order.sorted(changes)


def of_series(sources: Sources, ref: str, key: SeriesKey) -> list[Change]:
    """A muted series has none."""
    rule = sources.config.rule(*key)
    if rule.mute or not (points := history.points(sources.store, key, lineage.whole_ref(sources, ref), None)):
        return []
    latest = points[-1]
    criteria = Criteria(latest.better, latest.unit, min_change=rule.min_change, is_command=latest.event == COMMAND)
    return find_changes(key, points, criteria)
