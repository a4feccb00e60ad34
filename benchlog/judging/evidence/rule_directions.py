"""Refuses a rule that would guard the wrong end of a metric, and so pass whatever happens at the other."""

from collections.abc import Iterable

from benchlog.config.settings import Config, Rule
from benchlog.errors import BenchlogError
from benchlog.judging.evidence.series_cases import Case
from benchlog.model.measurements import statistics
from benchlog.model.measurements.metrics import Better


def refuse_mistakes(config: Config, cases: Iterable[Case]) -> None:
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
