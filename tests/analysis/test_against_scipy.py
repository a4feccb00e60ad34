"""benchlog's own t and Wilcoxon routines, which spare it a dependency on SciPy, give SciPy's answers."""

import math
from random import Random

import pytest
from scipy import stats

from benchlog.analysis.history_judgement import Criteria
from benchlog.analysis.pair_ratios import critical_rank_sum, judge_pairs
from benchlog.analysis.student_t import upper_quantile


@pytest.mark.parametrize("tail", [0.4, 0.05, 0.001, 1e-5, 1e-7])
def test_students_quantiles(tail):
    for freedom in (*range(1, 40), 99, 200):
        assert upper_quantile(tail, freedom) == pytest.approx(stats.t.isf(tail, freedom), rel=1e-5)
    assert 1 <= upper_quantile(tail, 5000) / stats.t.isf(tail, 5000) < 1.04


@pytest.mark.parametrize("p_value", [0.05, 0.01, 0.0005])
def test_the_verdicts_of_the_signed_rank_and_sign_tests(p_value):
    random, regressed = Random(0), []
    for _ in range(150):
        pairs = [(random.gauss(1, 0.05), random.gauss(1.06, 0.05)) for _ in range(random.randint(4, 45))]
        differences = [math.log(new / old) for old, new in pairs]
        by_ranks = stats.wilcoxon(differences, alternative="greater", method="exact").pvalue
        by_signs = stats.binomtest(sum(d > 0 for d in differences), len(pairs), alternative="greater").pvalue
        has_both = stats.binom.cdf(1, len(pairs), 0.5) <= p_value / 2
        regressed.append(judge_pairs(pairs, Criteria(min_change=0), p_value).verdict == "regressed")
        assert regressed[-1] == (min(by_ranks, by_signs) <= p_value / 2 if has_both else by_ranks <= p_value)
    assert 20 < sum(regressed) < 140


def test_too_few_pairs_have_no_critical_value():
    assert [critical_rank_sum(pairs, 0.01) for pairs in (6, 7, 10)] == [None, 0, 5]
