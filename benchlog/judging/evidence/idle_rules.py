"""Finds the rules that apply to no series, as after a misspelling."""

import difflib
from collections.abc import Collection, Iterator

from benchlog.config.settings import Rule
from benchlog.judging.sources import Sources
from benchlog.model.measurements.series import SeriesKey
from benchlog.model.results.reasons import Reason
from benchlog.model.text import matches
from benchlog.store import series_history


def find(sources: Sources, judged: Collection[SeriesKey]) -> Iterator[Reason]:
    """Yield a reason for each. A rule may be for another job's series, so those of recent runs count too."""
    for number, rule in enumerate(sources.config.rules, 1):
        if not any(rule.applies_to(*key) for key in judged):
            known = {*judged, *sources.once("recent series", lambda: series_history.recent_keys(sources.store))}
            if not any(rule.applies_to(*key) for key in known):
                yield _why(number, rule, known)


def _why(number: int, rule: Rule, known: Collection[SeriesKey]) -> Reason:
    for key in SeriesKey._fields:
        pattern, names = getattr(rule, key), sorted({getattr(series, key) for series in known})
        if not any(matches(name, pattern) or matches(name.partition("+")[0], pattern) for name in names):
            nearest = difflib.get_close_matches(pattern, names, n=1, cutoff=0.3)
            return Reason.of("idle rule", number=number, key=key, pattern=pattern, nearest=next(iter(nearest), ""))
    return Reason.of("idle rule", number=number, key="", pattern="", nearest="")
