"""Paired verdicts and scores."""

from random import Random

import pytest

from benchlog.analysis.history_judgement import Criteria
from benchlog.analysis.pair_ratios import judge_pairs
from benchlog.judging.suite_scores import scores
from benchlog.model.series import CommitOrder, Point


def verdicts(factor, better="lower"):
    """The machine is up to twice as slow for whole rounds, and now and then for one side."""
    random = Random(0)

    def pair():
        load = random.choice((1, 2))
        return tuple(each * load * random.gauss(1, 0.03) * (2 if random.random() < 0.1 else 1) for each in (1, factor))

    return [judge_pairs([pair() for _ in range(60)], Criteria(better), 0.01).verdict for _ in range(200)]


def test_pairs_see_through_a_load_that_comes_and_goes():
    assert verdicts(1).count("unchanged") >= 196
    assert verdicts(1.1).count("regressed") >= 190
    assert verdicts(1.1, "higher").count("improved") >= 190


def test_too_few_pairs_give_no_verdict_and_zero_gives_no_ratio():
    too_few = judge_pairs([(1, 2)] * 6, Criteria(), 0.01)
    assert too_few.verdict != "regressed" and too_few.at_most == pytest.approx(1)
    found = judge_pairs([(0, 2)] * 7, Criteria(unit=""), 0.01)
    assert (found.verdict, found.change) == ("regressed", None)


def score(*all_values, better="lower"):
    series = [
        [Point(f"{n}", f"c{n}", n, n, False, v, "s", better, "") for n, v in enumerate(each) if v]
        for each in all_values
    ]
    return [each.score for each in scores(series, CommitOrder())]


def test_the_score_is_a_geometric_mean_that_does_not_jump_when_a_benchmark_joins_or_fails():
    assert score([4, 1], [1, 1]) == pytest.approx([100, 200]) == score([1, 2], better="higher")
    assert score([1, 1, 1, 1], [None, 900, None, 900], [5, 5, None, None]) == pytest.approx([100] * 4)
    assert score([1, 4, 1], [7, None, 7]) == pytest.approx([100, 50, 100])
