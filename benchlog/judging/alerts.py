"""Turns verdicts into alerts, each raised once and closed once."""

from collections.abc import Sequence
from dataclasses import replace

from benchlog.config.settings import Config, Rule
from benchlog.model.benchmark_names import present_name
from benchlog.model.series import SeriesKey
from benchlog.model.suites import Alert, Alerts
from benchlog.model.verdicts import Result


def follow(earlier: Sequence[Alert], results: Sequence[Result], commit: str, config: Config) -> Alerts:
    """Open and close alerts by one commit's results.

    The commits after a slowdown are `unchanged`, so that verdict closes nothing: the value has to come back.
    """
    renamed = (replace(alert, benchmark=present_name(alert.benchmark, config.renamed)) for alert in earlier)
    unseen = {_key(alert): alert for alert in renamed}
    alerts = Alerts([], [], [])
    for result in results:
        if result.value is None:
            continue
        old = unseen.pop(result.key, None)
        is_alarming = result.verdict == "regressed" or result.high_sd
        if is_alarming and (old is None or _is_further(result, result.value, old)):
            alerts.new.append(_alert(result, result.value, commit))
        elif old is not None:
            is_over = not is_alarming and _is_over(old, result.value, config.rule(*result.key))
            (alerts.resolved if is_over else alerts.still).append(old)
    for key, old in unseen.items():
        (alerts.resolved if config.rule(*key).mute else alerts.still).append(old)
    return alerts


def news(open_now: Sequence[Alert], told: Sequence[Alert]) -> Alerts:
    """Return what is new to a reader who may have missed some reports."""
    open_keys = set(map(_key, open_now))
    return Alerts(
        new=[alert for alert in open_now if alert not in told],
        still=[alert for alert in open_now if alert in told],
        resolved=[alert for alert in told if _key(alert) not in open_keys],
    )


def _alert(result: Result, value: float, commit: str) -> Alert:
    causes = [result.why.summary] if result.why and result.why.causes else []
    baseline = value if result.baseline is None else result.baseline
    why = "; ".join([*causes, *result.notes])
    return Alert(*result.key, "High SD" if result.high_sd else "regressed", commit, baseline, value, result.unit, why)


def _key(alert: Alert) -> SeriesKey:
    return SeriesKey(alert.benchmark, alert.metric, alert.device, alert.machine)


def _is_further(result: Result, value: float, old: Alert) -> bool:
    """Say whether it is worse again, by more than its noise and by half as much as the first time."""
    worse_by = value - old.value if result.better == "lower" else old.value - value
    noise = (result.detectable or 0) * abs(old.value)
    return result.verdict == "regressed" and worse_by > max(noise, abs(old.value - old.baseline) / 2)


def _is_over(old: Alert, value: float, rule: Rule) -> bool:
    """Say whether the value is at least halfway back, or a rule now allows it."""
    direction = 1 if old.value > old.baseline else -1
    is_accepted = rule.accept_up_to is not None and (rule.accept_up_to - value) * direction >= 0
    is_back = (value - (old.baseline + old.value) / 2) * direction <= 0
    return old.kind == "High SD" or is_back or is_accepted or bool(rule.mute) or old.commit.startswith(rule.accept)
