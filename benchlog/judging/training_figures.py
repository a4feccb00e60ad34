"""Gives default rules to the figures that a training callback records beside its steps.

Some are tiny and noisy, and others come once in a job, so pairs could clear them only by running many whole jobs. One
is muted if the base's runs show that it has not plainly grown. With no such run it is measured, to a wide tolerance.
"""

from collections.abc import Sequence
from dataclasses import replace

from benchlog.config.settings import Rule
from benchlog.model import statistics
from benchlog.model.metric_names import CHECKPOINT, DATA_LOADING, DATA_WAIT, EVALUATION, PEAK_MEMORY
from benchlog.model.runs import Run
from benchlog.model.series import Point
from benchlog.model.verdicts import MIN_HISTORY, TOLERANCE
from benchlog.store import run_reader
from benchlog.store.database import Store

_STEP = "step_wall"
# These are choices: by what factor a figure must be above that of each recent run of the base.
_GROWTH_OF_TIME, _GROWTH_OF_MEMORY = 1.5, 1.1


def rule_for(
    store: Store, rule: Rule, name: str, runs: Sequence[Run], before: Sequence[Run], history: Sequence[Point]
) -> Rule:
    """Return the rule for a metric of `runs`. The team's own stands if it sets `mute` or a `limit`."""
    source = statistics.split(name)[0]
    is_pause = source.startswith((EVALUATION, CHECKPOINT))
    if not (is_pause or source in (DATA_WAIT, DATA_LOADING, PEAK_MEMORY)):
        return rule
    if rule.mute is not None or rule.limit is not None or not _value(runs[-1], _STEP):
        return rule
    if source == DATA_LOADING and not any(metric.name == DATA_WAIT for metric in runs[-1].metrics):
        return rule  # A loop of the user's own, whose steps may leave the wait out.
    if source != name or source in (DATA_WAIT, DATA_LOADING):  # The wait is a part of each step, which is judged.
        return replace(rule, mute=True)
    base = before or list(run_reader.with_ids(store, [point.run_id for point in history[-MIN_HISTORY:]]))
    if not is_pause:
        is_excused = bool(base) and not _has_grown(name, runs, base, _GROWTH_OF_MEMORY)
        return replace(rule, mute=is_excused, tolerance=rule.tolerance or _GROWTH_OF_MEMORY - 1)
    is_excused = not _slows_the_job(name, runs, base) if base else _is_brief(name, runs[-1])
    return replace(rule, mute=is_excused, tolerance=rule.tolerance or _GROWTH_OF_TIME - 1)


def _is_brief(name: str, run: Run) -> bool:
    """Say whether all of a time is within the tolerance of the steps, so that no growth of it can be more."""
    seconds = {metric.name: metric.n * metric.value for metric in run.metrics}
    return seconds.get(name, 0) < TOLERANCE * seconds[_STEP]


def _slows_the_job(name: str, runs: Sequence[Run], base: Sequence[Run]) -> bool:
    """Say whether a time has grown beside the steps too, which a slow machine does not do, and by enough to matter."""
    old, new = ([_value(run, name) / step for run in side if (step := _value(run, _STEP))] for side in (base, runs))
    if not old or not _has_grown(name, runs, base, _GROWTH_OF_TIME) or min(new) <= _GROWTH_OF_TIME * max(old):
        return False
    counts = {metric.name: metric.n for metric in runs[-1].metrics}
    return (min(new) - max(old)) * counts[name] > TOLERANCE * counts[_STEP]


def _has_grown(name: str, runs: Sequence[Run], base: Sequence[Run], factor: float) -> bool:
    return min(_value(run, name) for run in runs) > factor * max(_value(run, name) for run in base)


def _value(run: Run, name: str) -> float:
    return next((metric.value for metric in run.metrics if metric.name == name), 0.0)
