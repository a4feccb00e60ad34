"""Judges the levels of a series against each other, for a static site, which cannot judge a pair on demand."""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import pairwise

from benchlog.analysis.scale import middle
from benchlog.judging import verdict
from benchlog.judging.baselines import lineage
from benchlog.judging.evidence import job_controls, series_cases, significance
from benchlog.judging.evidence.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.judging.verdict import Measured
from benchlog.model.measurements.series import Point, SeriesKey, by_commit, relative
from benchlog.model.results.verdicts import OUTCOMES, Change, LevelTable
from benchlog.store.queries import run_reader, series_history

_MOST_LEVELS, _MOST_RUNS = 6, 2000


def of_series(
    sources: Sources, key: SeriesKey, changes: Sequence[Change], commits: Container[str], series: int
) -> LevelTable | None:
    """Return the table of the main ref's series, at these commits. `series` is how many a comparison has.

    It has a word only where `compare` can be expected to give the same. It is None if there is none to give.
    """
    span, rule = lineage.whole_ref(sources, lineage.main_ref(sources)), sources.config.rule(*key)
    points = series_history.points(sources.store, key, span, _MOST_RUNS)
    points = [
        point for point in points if point.commit in commits and not point.dirty and point.unit == points[-1].unit
    ]
    if not points or rule.high_sd is not None:
        return None
    if rule.mute:
        return LevelTable(*key, starts=[points[0].commit], labels=[["muted"]], exceptions=[])
    firsts = {change.id for change in changes}
    bounds = [0, *(at for at, point in enumerate(points) if at and point.run_id in firsts), len(points)]
    levels = [points[start:end] for start, end in pairwise(bounds)][-_MOST_LEVELS:]
    typical = [_typical_run(sources, key, level) for level in levels]
    labels, exceptions = [], []
    for place, level in enumerate(levels):
        tests = [_tested(replace(case, history=level), series) for case in typical]
        noise = tests[place].history.judgement.threshold
        labels.append([_label(evidence, is_own=evidence is tests[place], noise=noise) for evidence in tests])
        for runs in by_commit(level):
            value = middle([point.value for point in runs])
            if not _is_typical(runs[0].commit, value, typical[place], noise) or runs[0].commit in span.parallel:
                exceptions.append(runs[0].commit)
    # A commit whose runs lie at two levels belongs to neither.
    exceptions += [later[0].commit for earlier, later in pairwise(levels) if earlier[-1].commit == later[0].commit]
    return LevelTable(*key, starts=[level[0].commit for level in levels], labels=labels, exceptions=exceptions)


def _typical_run(sources: Sources, key: SeriesKey, level: Sequence[Point]) -> Case:
    """Return a case of one run that has the level's value, and that no rule names."""
    run = replace(run_reader.by_id(sources.store, level[-1].run_id), commit="", head="")
    metric = next(metric for metric in run.metrics if metric.name == key.metric)
    metric = replace(metric, value=middle([point.value for point in level]), unit=level[-1].unit, proof=None)
    return next(series_cases.cases_of(sources, key, [(run, metric)], []))


def _tested(case: Case, series: int) -> Measured:
    return Measured(case, significance.against_history(case, series, job_controls.Controls([])))


def _label(evidence: Measured, is_own: bool, noise: float) -> str | None:
    """Return the word for one level against another, unless a run within the noise of its level could get another."""
    result = verdict.decide(evidence, evidence.case.rule)
    if result.verdict == "new" or not (is_own or abs(result.change or 0) > 2 * noise):
        return None
    return OUTCOMES.get(result.label, result.label)


def _is_typical(commit: str, value: float, typical: Case, noise: float) -> bool:
    rule, level = typical.rule, typical.metric.value
    bounds = [bound for bound in (rule.limit, rule.accept_up_to) if bound is not None]
    change = relative(value, level)
    is_near = change is not None and abs(change) <= noise / (1 + noise)
    return is_near and not commit.startswith(rule.accept) and all((value > b) == (level > b) for b in bounds)
