"""Judges two versions that ran in turns on one machine."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from benchlog.judging import pipeline, selecting, testing
from benchlog.judging.selecting import Case, Measurement
from benchlog.judging.sources import Sources
from benchlog.model.metrics import Metric
from benchlog.model.runs import Run
from benchlog.model.series import SeriesKey
from benchlog.model.verdicts import Result
from benchlog.store.history import HistoryRange

COMPARISON_P_VALUE = 0.02
"""How often noise alone may fail one comparison, over all its series and all its looks. A choice."""


class Round(NamedTuple):
    """The runs that one execution of each version made."""

    before: list[Run]
    after: list[Run]


def metrics_in_pairs(rounds: Sequence[Round], key: SeriesKey) -> list[tuple[Metric, Metric]]:
    """The series' metric before and after, from each round in which both sides reported it."""
    sides = ((selecting.by_series(before), selecting.by_series(after)) for before, after in rounds)
    return [(old[key][0][1], new[key][0][1]) for old, new in sides if key in old and key in new]


def judge_rounds(
    sources: Sources,
    rounds: Sequence[Round],
    span: HistoryRange | None,
    p_value: float,
    is_wanted: Callable[[SeriesKey], bool] = bool,
) -> list[Result]:
    """`p_value` is for all the wanted series together. `span` is the base's history, for the rules that look at it."""
    sides = [(selecting.by_series(before), selecting.by_series(after)) for before, after in rounds]
    own_ids = {run.id for round_ in rounds for runs in round_ for run in runs}
    cases: list[Case] = []
    results = []
    for key in filter(is_wanted, dict.fromkeys(key for pair in sides for side in pair for key in side)):
        olds, news = _paired(key, sides)
        if not news:
            rule = sources.config.rule(*key)
            results.append(pipeline.missing(key, selecting.points_of(olds), rule, "only the base reports it"))
        else:
            earlier = selecting.history_of(sources, key, span, own_ids) if span else []
            cases += selecting.cases_of(sources, key, news, earlier, olds)
    return results + [pipeline.judge(sources, case, testing.in_pairs(case, len(cases), p_value)) for case in cases]


def _paired(
    key: SeriesKey, sides: Sequence[tuple[dict[SeriesKey, list[Measurement]], ...]]
) -> tuple[list[Measurement], list[Measurement]]:
    """Both sides of the rounds in which both reported the series. If there is none, the one side that did."""
    complete = [(old, new) for old, new in sides if key in old and key in new]
    if complete:
        return [old[key][0] for old, _ in complete], [new[key][0] for _, new in complete]
    news = [new[key][0] for _, new in sides if key in new]
    return ([], news) if news else ([old[key][0] for old, _ in sides if key in old], [])
