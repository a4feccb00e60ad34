import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.analysis.warmup import find_warmup, summarize
from benchlog.model.runs import RawMetric


def noisy(count, seed=0, level=1.0):
    generator = random.Random(seed)
    return [level * generator.gauss(1, 0.01) for _ in range(count)]


@pytest.mark.parametrize(
    ("samples", "warmup"),
    [
        ([23151, 1019, 19.3, 18.7], 2),
        ([23151, 1019, 19.3], 2),
        ([5.1, 0.211, 0.213], 1),
        ([5.1, 0.2], 1),
        ([0.2], 0),
        ([1, 1, 1, 1], 0),
        ([0, 0, 0], 0),
        ([1, 1, 9], 0),
        ([90, 1, 40, *noisy(30)], 3),
        ([3, 2, 1.5, 1.25, 1.12, *noisy(60)], 5),
        ([*noisy(10), 9, *noisy(30)], 0),
    ],
)
def test_where_samples_settle(samples, warmup):
    assert find_warmup(samples, "lower") == warmup


def test_a_rate_warms_up_from_below():
    assert find_warmup([0.8, 50, *noisy(20, level=400)], "higher") == 2


def test_the_value_is_the_median_of_the_rest_and_the_warmup_has_a_cost():
    metric = summarize(RawMetric("step", [23.151, 1.019, 0.0193, 0.0187], "s", "lower"))
    assert (metric.value, metric.n, metric.warmup) == (pytest.approx(0.019), 4, 2)
    assert metric.warmup_cost == pytest.approx(23.151 + 1.019 - 2 * 0.019) and metric.caveat == "few samples"


def test_a_fixed_count_is_another_method_and_leaves_a_sample():
    assert summarize(RawMetric("step", [9, 5, 1], "s", "lower", warmup=0)).value == 5
    fixed = summarize(RawMetric("step", [9, 5, 1], "s", "lower", warmup=7))
    assert (fixed.value, fixed.warmup, fixed.method) == (1, 2, "median-after-7")


def test_a_run_that_drifts_or_never_settles_says_so():
    def caveat(trend):
        return summarize(RawMetric("step", [trend(n) * each for n, each in enumerate(noisy(90))], "s", "lower")).caveat

    assert [caveat(lambda n: 1 + n / 300), caveat(lambda n: 0.97**n), caveat(lambda n: 1)] == [
        "drifts",
        "never settled",
        "",
    ]


def test_steady_noise_is_rarely_taken_for_warmup_or_drift():
    metrics = [
        summarize(RawMetric("step", noisy(count, seed), "s", "lower")) for seed in range(200) for count in (6, 20, 100)
    ]
    assert sum(bool(metric.warmup or metric.caveat) for metric in metrics) <= 12


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1), st.sampled_from(["lower", "higher"]))
def test_any_finite_samples_have_a_value_among_them(samples, better):
    metric = summarize(RawMetric("m", samples, "s", better))
    assert 0 <= metric.warmup < len(samples) and min(samples) <= metric.value <= max(samples)
