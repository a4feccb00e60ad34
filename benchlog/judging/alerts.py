"""Turns verdicts into alerts, each raised once and closed once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from benchlog.config.settings import Config, Rule
from benchlog.judging.rules import Result
from benchlog.model.series import SeriesKey
from benchlog.model.suites import Alert


@dataclass(frozen=True)
class Alerts:
    new: list[Alert]
    still: list[Alert]
    resolved: list[Alert]

    @property
    def open(self) -> list[Alert]:
        return self.new + self.still


def follow(
    earlier: Sequence[Alert], results: Sequence[Result], commit: str, config: Config, why: Callable[[Result], str]
) -> Alerts:
    """The commits after a slowdown are `unchanged`, so that verdict closes nothing: the value has to come back."""
    waiting = {_key(each): each for each in earlier}
    found = Alerts([], [], [])
    for result in results:
        judged = result.judgement
        if judged.value is None:
            continue
        old = waiting.pop(result.key, None)
        is_alarming = judged.verdict == "regressed" or result.high_sd
        if is_alarming and (old is None or _is_further(result, old)):
            kind: Literal["regressed", "High SD"] = "High SD" if result.high_sd else "regressed"
            level = judged.value if judged.baseline is None else judged.baseline
            found.new.append(Alert(*result.key, kind, commit, level, judged.value, result.unit, why(result)))
        elif old is not None:
            is_over = not is_alarming and _is_over(old, judged.value, config.rule(*result.key))
            (found.resolved if is_over else found.still).append(old)
    for key, old in waiting.items():
        (found.resolved if config.rule(*key).mute else found.still).append(old)
    return found


def news(open_now: Sequence[Alert], told: Sequence[Alert]) -> Alerts:
    """For a reader who may have missed some reports."""
    keys = set(map(_key, open_now))
    new, still = ([each for each in open_now if (each in told) == is_known] for is_known in (False, True))
    return Alerts(new, still, [each for each in told if _key(each) not in keys])


def _key(alert: Alert) -> SeriesKey:
    return SeriesKey(alert.benchmark, alert.metric, alert.device, alert.machine)


def _is_further(result: Result, old: Alert) -> bool:
    """Whether it is worse again, by more than its noise and by half as much as the first time."""
    worse_by = ((result.judgement.value or 0) - old.value) * (1 if result.better == "lower" else -1)
    noise = (result.judgement.detectable or 0) * abs(old.value)
    return result.judgement.verdict == "regressed" and worse_by > max(noise, abs(old.value - old.baseline) / 2)


def _is_over(old: Alert, value: float, rule: Rule) -> bool:
    toward = 1 if old.value > old.baseline else -1
    is_accepted = rule.accept_up_to is not None and (rule.accept_up_to - value) * toward >= 0
    is_back = (value - (old.baseline + old.value) / 2) * toward <= 0
    return old.kind == "High SD" or is_back or is_accepted or bool(rule.mute) or old.commit.startswith(rule.accept)
