"""Finds the mistakes in a team's rules: one that applies to no series, and one that guards a metric's good end."""

import difflib
from collections.abc import Collection, Iterable, Iterator

from benchlog.config.settings import Config, Rule
from benchlog.errors import BenchlogError
from benchlog.judging.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model import statistics
from benchlog.model.notes import Reason
from benchlog.model.runs import Better
from benchlog.model.series import SeriesKey
from benchlog.model.text import matches
from benchlog.store import series_history


def refuse_wrong_directions(config: Config, cases: Iterable[Case]) -> None:
    """Raise an error for the first such rule. Only rules that name a metric in full are taken to be meant for it."""
    by_metric: dict[str, list[tuple[int, Rule]]] = {}
    for number, rule in enumerate(config.rules, 1):
        by_metric.setdefault(statistics.split(rule.metric)[0], []).append((number, rule))
    for case in cases:
        for number, rule in by_metric.get(case.key.metric, ()):
            applies = rule.applies_to(*case.key._replace(metric=rule.metric))
            if applies and not case.rule.mute and (mistake := _mistake(rule, case.key.metric, case.direction)):
                raise BenchlogError(f"rule {number} of benchlog.yaml {mistake}")


def _mistake(rule: Rule, metric: str, better: Better) -> str:
    statistic, better = statistics.split(rule.metric)[1], rule.better or better
    has_bound = any(bound is not None for bound in (rule.limit, rule.target, rule.accept_up_to))
    if better == "unknown" and has_bound and statistic != statistics.TIME_TO_TARGET:
        return (
            f"sets a bound for {rule.metric}, but its unit and name do not say which way is better; "
            'add "better: higher" or "better: lower" to the rule.'
        )
    good_end = statistics.GOOD_END[better]
    wrong: list[str] = [asked for asked in rule.statistics or () if asked not in rule.statistics_for(better)]
    if statistic in good_end and rule.limit is not None:
        wrong = [statistic]
    if not wrong:
        return ""
    return (
        f"guards the {wrong[0]} of {metric}, which is its good end, since {better} is better; "
        f"write {good_end[wrong[0]]} to guard its worst samples."
    )


def idle_rules(sources: Sources, judged: Collection[SeriesKey]) -> Iterator[Reason]:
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
