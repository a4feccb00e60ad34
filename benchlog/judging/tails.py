"""Points out a tail that has moved while the median has not, where no rule asks for that tail."""

from collections.abc import Sequence

from benchlog.analysis import sample_statistics
from benchlog.judging.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model.notes import Reason
from benchlog.model.runs import Metric, Run
from benchlog.model.verdicts import MIN_HISTORY
from benchlog.store import run_reader
from benchlog.store.tables import sample_chunks

_FEWEST_SAMPLES = 20
_FACTORS = {"p99": 2.0, "p95": 1.5, "mean": 1.2}
"""By how much each must pass the worst of the earlier runs to be pointed out. Choices: tails are noisy."""


def moved(sources: Sources, case: Case) -> Reason | None:
    """Return a reason if the mean or a high percentile of a time is far above those of the last runs."""
    metric = case.metric
    if case.rule.statistics or case.rule.mute or len(case.history) < MIN_HISTORY or not _may_have_tail(metric):
        return None
    tails = [_tail(sources, run.id, own) for run, own in case.measurements[-2:]]
    now = {name: min(tail.get(name, 0) for tail in tails) for name in tails[-1]}
    if not any(figure > _FACTORS[name] * metric.value for name, figure in now.items()):
        return None
    runs = run_reader.with_ids(sources.store, [point.run_id for point in case.history[-MIN_HISTORY:]])
    earlier = [(run, own) for run in runs for own in run.metrics if (own.name, own.unit) == (metric.name, metric.unit)]
    if not (level := max((own.value for _, own in earlier), default=0)):
        return None
    return _grown(now, [_tail(sources, run.id, own) for run, own in earlier], metric.value / level, metric.unit)


def _grown(now: dict[str, float], earlier: Sequence[dict[str, float]], growth: float, unit: str) -> Reason | None:
    """Name the figure that has most clearly grown by more than the median, which grew by the factor `growth`."""
    worst = {name: max(tail[name] for tail in earlier) for name in now if all(name in tail for tail in earlier)}
    if not (grown := [name for name in worst if 0 < worst[name] * max(growth, 1) * _FACTORS[name] < now[name]]):
        return None
    name = max(grown, key=lambda name: now[name] / worst[name])
    return Reason.of("tail moved", unit=unit, statistic=name, before=worst[name], after=now[name])


def samples_of_both(
    sources: Sources, runs: Sequence[Run], name: str, *, only_if_tails_differ: bool
) -> tuple[str, list[Sequence[float]]]:
    """Return a metric's unit, and its samples after the warm-up in two runs. There are none unless both have them."""
    ids = [run.id for run in runs]
    metrics = [metric for run in runs for metric in run.metrics if metric.name == name]
    if len(metrics) != 2 or metrics[0].unit != metrics[1].unit:
        return "", []
    if only_if_tails_differ and (not any(map(_may_have_tail, metrics)) or min(own.value for own in metrics) <= 0):
        return "", []
    sources.explained.update((id, "") for id in ids)
    if only_if_tails_differ:
        old, new = (_tail(sources, id, metric) for id, metric in zip(ids, metrics, strict=True))
        growth = metrics[1].value / metrics[0].value
        if not (_grown(new, [old], growth, "s") or _grown(old, [new], 1 / growth, "s")):
            return "", []
    sides = [sample_chunks.of_metric(sources.store, id, name)[m.warmup :] for id, m in zip(ids, metrics, strict=True)]
    return metrics[0].unit, sides if all(sides) else []


def _may_have_tail(metric: Metric) -> bool:
    is_time = metric.unit == "s" and metric.better == "lower" and metric.n - metric.warmup >= _FEWEST_SAMPLES
    return is_time and metric.spread is not None and metric.spread.max > 1.5 * metric.value > 0


def _tail(sources: Sources, run_id: str, metric: Metric) -> dict[str, float]:
    """Return the figures of a run's tail. A pulled run has no samples, and its largest one bounds each figure."""
    if values := sample_chunks.of_metric(sources.store, run_id, metric.name):
        figures = {name: sample_statistics.of_samples(name, values, metric.warmup) for name in _FACTORS}
        return {name: figure for name, figure in figures.items() if figure is not None}
    return dict.fromkeys(_FACTORS, metric.spread.max) if metric.spread else {}
