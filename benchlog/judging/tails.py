"""Points out a tail that has moved with no rule for it, and says why a statistic that a rule asks for is absent."""

from collections.abc import Iterator, Sequence

from benchlog.analysis import sample_statistics
from benchlog.judging.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model.metric_names import SUMMED
from benchlog.model.notes import Reason
from benchlog.model.pytest_names import CALL_TIME, is_side_figure, is_test
from benchlog.model.runs import COMMAND, Metric, Run
from benchlog.model.series import SeriesKey
from benchlog.model.statistics import OF_SINGLE_CALLS, TIME_TO_TARGET, samples_needed
from benchlog.model.verdicts import MIN_HISTORY
from benchlog.store import run_reader
from benchlog.store.tables import sample_chunks

_FEWEST_SAMPLES = 20


def moved(sources: Sources, case: Case) -> Reason | None:
    """Return a reason if the mean or a high percentile of a time is far above those of the last runs."""
    metric = case.metric
    if case.rule.statistics or case.rule.mute or len(case.history) < MIN_HISTORY or not _may_have_tail(metric):
        return None
    tails = [_tail(sources, run.id, own) for run, own in case.measurements[-2:]]
    now = {name: min(tail.get(name, 0) for tail in tails) for name in tails[-1]}
    if not any(figure > sample_statistics.TAIL_FACTORS[name] * metric.value for name, figure in now.items()):
        return None
    runs = run_reader.with_ids(sources.store, [point.run_id for point in case.history[-MIN_HISTORY:]])
    earlier = [(run, own) for run in runs for own in run.metrics if (own.name, own.unit) == (metric.name, metric.unit)]
    level = max((own.value for _, own in earlier), default=0)
    tail = level and sample_statistics.moved_tail(
        now, [_tail(sources, run.id, own) for run, own in earlier], metric.value / level
    )
    return Reason.of("tail moved", unit=metric.unit, **vars(tail)) if tail else None


def samples_of_both(
    sources: Sources, ids: Sequence[str], name: str, *, only_if_tails_differ: bool
) -> tuple[str, list[Sequence[float]]]:
    """Return a metric's unit, and its samples after the warm-up in two runs. There are none unless both have them."""
    metrics = [
        metric for run in run_reader.with_ids(sources.store, ids) for metric in run.metrics if metric.name == name
    ]
    if len(metrics) != 2 or metrics[0].unit != metrics[1].unit:
        return "", []
    if only_if_tails_differ and (not any(map(_may_have_tail, metrics)) or min(own.value for own in metrics) <= 0):
        return "", []
    sources.explained.update((id, "") for id in ids)
    if only_if_tails_differ:
        old, new = (_tail(sources, id, metric) for id, metric in zip(ids, metrics, strict=True))
        growth = metrics[1].value / metrics[0].value
        if not (
            sample_statistics.moved_tail(new, [old], growth) or sample_statistics.moved_tail(old, [new], 1 / growth)
        ):
            return "", []
    sides = [sample_chunks.of_metric(sources.store, id, name)[m.warmup :] for id, m in zip(ids, metrics, strict=True)]
    return metrics[0].unit, sides if all(sides) else []


def _may_have_tail(metric: Metric) -> bool:
    is_time = metric.unit == "s" and metric.better == "lower" and metric.n - metric.warmup >= _FEWEST_SAMPLES
    return is_time and metric.spread is not None and metric.spread.max > 1.5 * metric.value > 0


def _tail(sources: Sources, run_id: str, metric: Metric) -> dict[str, float]:
    """Return the figures of a run's tail. A pulled run has no samples, and its largest one bounds each figure."""
    if values := sample_chunks.of_metric(sources.store, run_id, metric.name):
        return sample_statistics.tail_of(values, metric.warmup)
    return dict.fromkeys(sample_statistics.TAIL_FACTORS, metric.spread.max) if metric.spread else {}


def absent_statistics(sources: Sources, runs: Sequence[Run]) -> dict[SeriesKey, Reason]:
    """Return the reason for each statistic that the rules ask for, and that none of the runs has."""
    if not sources.config.asks_for_statistics:
        return {}
    runs = [run for run in runs if run.status == "ok"]
    present = {(run.benchmark, metric.name, run.device, run.machine) for run in runs for metric in run.metrics}
    absent = (
        (SeriesKey(run.benchmark, name, run.device, run.machine), why)
        for run in runs
        for name, why in _asked(sources, run)
    )
    return {key: why for key, why in absent if key not in present}


def _asked(sources: Sources, run: Run) -> Iterator[tuple[str, Reason]]:
    """Yield each statistic that the rules ask of the run, with what would explain its absence."""
    for metric in run.metrics:
        rule = sources.config.rule(run.benchmark, metric.name, run.device, run.machine)
        # A rule for all metrics is not meant for those that only ever have one figure.
        is_single = metric.event == COMMAND or metric.name in SUMMED or (metric.spread is None and metric.n == 1)
        if (is_single or is_side_figure(run.benchmark, metric.name)) and rule.metric != metric.name:
            continue
        for statistic in rule.statistics_for(metric.better):
            why, needed = Reason.of("no samples"), samples_needed(statistic)
            is_of_calls = statistic in OF_SINGLE_CALLS and metric.name == CALL_TIME and is_test(run.benchmark)
            if statistic == "last" and (what := run.not_finite.get(metric.name)) and what.is_last:
                why = Reason.of("not finite", metric=metric.name, what=str(what))
            elif metric.n - metric.warmup < needed and not is_of_calls:
                why = Reason.of("too few samples", samples=metric.n - metric.warmup, needed=needed)
            yield f"{metric.name}.{statistic}", why
        if rule.target is not None:
            yield f"{metric.name}.{TIME_TO_TARGET}", Reason.of("target not reached", target=rule.target)
