import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.analysis.absence import absent
from benchlog.analysis.levels import find_steps
from benchlog.analysis.student import upper_quantile
from benchlog.analysis.verdict import judge
from benchlog.model.series import SeriesKey
from tests.support.commits import noisy


def judged(history, *runs, **options):
    return judge([[value] for value in history], runs, **options)


@pytest.mark.parametrize(
    ("tail", "freedom", "t"), [(0.025, 1, 12.706), (0.025, 4, 2.776), (0.001, 9, 4.297), (0.005, 30, 2.75)]
)
def test_students_t_matches_the_tables(tail, freedom, t):
    assert upper_quantile(tail, freedom) == pytest.approx(t, abs=1e-3)


@pytest.mark.parametrize(
    ("value", "better", "verdict"),
    [
        (1.3, "lower", "regressed"),
        (0.7, "lower", "improved"),
        (0.7, "higher", "regressed"),
        (1.3, "higher", "improved"),
    ],
)
def test_the_verdict_respects_which_way_is_better(value, better, verdict):
    found = judged(noisy(30), value, better=better)
    assert (found.verdict, found.change) == (verdict, pytest.approx(value - 1, abs=0.01))


def test_noise_decides_and_detectable_says_how_much():
    quiet, rough = judged(noisy(30), 1.1), judged(noisy(30, size=0.1), 1.1)
    assert (quiet.verdict, rough.verdict) == ("regressed", "unchanged")
    assert quiet.detectable < 0.1 < rough.detectable < judged(noisy(30, size=0.1), 1.1, series=1000).detectable
    assert judged(noisy(4), 5).verdict == "new" and judged([], 5).baseline is None


def test_reruns_are_evidence_and_a_spike_among_them_decides_nothing():
    history = noisy(30)
    assert judged(history, 1.5).more_runs == 1 and judged(history, 1.5, 1.5).more_runs == 0
    assert [judged(history, *runs).verdict for runs in ([1.5, 1.0], [1.5, 1.0, 1.5])] == ["unchanged", "regressed"]
    doubtful = judged(history, 1.033)
    assert doubtful.verdict == "unchanged" and doubtful.more_runs > 0
    assert judged(history, *[1.033] * (1 + doubtful.more_runs)).verdict == "regressed"


def test_a_commit_that_ran_often_counts_once():
    history = [[value] for value in noisy(10)]
    once, often = (judge([[1.02] * count, *history], [1.0]) for count in (1, 50))
    assert once.baseline == often.baseline


def test_commits_that_all_ran_often_do_not_make_one_run_look_odd():
    history = [noisy(9, size=0.05, seed=seed) for seed in range(30)]
    assert judge(history, [1.12]).verdict == "unchanged"


@pytest.mark.parametrize(
    ("history", "value", "unit", "verdict"),
    [
        (93, 94, "", "regressed"),
        (1000, 999, "kernels", "improved"),
        (93, 93, "", "unchanged"),
        (0, 0, "s", "unchanged"),
        (0, 3, "", "regressed"),
        (0.212, 0.213, "s", "unchanged"),
        (0.010, 0.011, "s", "unchanged"),
        (0.1 + 0.2, 0.3, "s", "unchanged"),
        (0.001, 0.002, "s", "regressed"),
        (1.0, 1.1, "s", "regressed"),
    ],
)
def test_identical_histories(history, value, unit, verdict):
    found = judged([history] * 20, value, unit=unit)
    assert found.verdict == verdict and (found.change is None) == (history == 0 != value)


@pytest.mark.parametrize("ago", [1, 2, 3, 4, 15])
def test_a_slowdown_that_was_merged_earlier_is_not_this_commits(ago):
    history = noisy(30) + noisy(ago, 1.2, seed=1)
    assert [judged(history, value).verdict for value in (1.2, 1.5)] == ["unchanged", "regressed"]


@pytest.mark.parametrize("place", [0, 14, 29])
def test_a_spike_in_the_history_hides_nothing(place):
    history = noisy(30)
    history[place] = 8
    assert [judged(history, value).verdict for value in (1, 1.1)] == ["unchanged", "regressed"]


def test_steps_are_found_and_spikes_and_modes_are_not():
    assert find_steps(noisy(50) + noisy(12, 1.08, seed=1) + noisy(60, 0.9, seed=2)) == [50, 62]
    assert find_steps([93] * 10 + [94] * 4) == [10]
    assert find_steps([0, 0, 0, 0, 0, -2, -2, -2, -2]) == [5]
    spiky = [value * (9 if n in (0, 40, 41, 70, 99) else 1) for n, value in enumerate(noisy(100))]
    modes = [value * (1.3 if pick > 1.005 else 1) for value, pick in zip(noisy(200), noisy(200, seed=5), strict=True)]
    assert find_steps(spiky) == find_steps(modes) == find_steps([5] * 50) == []


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 1.0, 1.0, 2.0])


@given(st.lists(st.lists(NUMBERS, min_size=1, max_size=3), max_size=40), st.lists(NUMBERS, min_size=1, max_size=3))
def test_any_finite_numbers_give_finite_figures(history, runs):
    found = judge(history, runs)
    assert all(each is None or math.isfinite(each) for each in vars(found).values() if not isinstance(each, str))
    steps = find_steps([commit[0] for commit in history])
    assert steps == sorted(set(steps)) and all(0 < step < len(history) for step in steps)


def test_which_series_are_missing():
    a, b, nightly = (
        SeriesKey(name, "m", "CPU", machine) for name, machine in [("x", "a"), ("x", "b"), ("nightly", "a")]
    )
    assert absent([{a}, {a}, {a, nightly}], set()) == [a]
    assert absent([{a, b}] * 5, {a}) == [b]
    assert absent([{a}, {a}, {b}, {a}, {a}], {b}) == []
    assert absent([{a}, {a}, {nightly}, {nightly}, {nightly}], {nightly}) == []
