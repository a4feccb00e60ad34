"""Tells how much of a slowdown is only the compiling that a cold cache caused."""

from benchlog.judging.evidence.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model.measurements.runs import Run
from benchlog.model.phases import CACHED_ON_DISK
from benchlog.store import run_reader

_FEW_SAMPLES = 3  # With more, the compiling is in the warm-up and not in the value.


def added_seconds(sources: Sources, case: Case) -> float | None:
    """Return the time by which the run compiled longer than the one before, if it compiled more kernels."""
    holds_compiling = case.is_warmup_cost or (case.metric.n <= _FEW_SAMPLES and case.metric.kind in ("wall", "cpu"))
    if not holds_compiling or not (case.before or case.history) or not _compiling(case.run)[0]:
        return None
    earlier = case.before[-1][0] if case.before else run_reader.by_id(sources.store, case.history[-1].run_id)
    (old_samples, old_seconds), (new_samples, new_seconds) = _compiling(earlier), _compiling(case.run)
    return new_seconds - old_seconds if new_samples > old_samples else None


def _compiling(run: Run) -> tuple[int, float]:
    cached = [metric for metric in run.metrics if metric.name in CACHED_ON_DISK]
    return sum(metric.n for metric in cached), sum(metric.value for metric in cached)
