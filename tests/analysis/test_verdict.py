import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.analysis.history_judgement import Criteria, judge
from benchlog.analysis.levels import find_steps
from benchlog.analysis.scale import Scale
from benchlog.judging.missing_series import absent
from benchlog.model.series import SeriesKey
from benchmarks.verdicts import rates
from tests.support.commits import noisy


def judged(history, *runs, **options):
    return judge([[value] for value in history], runs, Criteria(**options))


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
    once, often = (judge([[1.02] * count, *history], [1.0], Criteria()) for count in (1, 50))
    assert once.baseline == often.baseline


def test_commits_that_all_ran_often_do_not_make_one_run_look_odd():
    history = [noisy(9, size=0.05, seed=seed) for seed in range(30)]
    assert judge(history, [1.12], Criteria()).verdict == "unchanged"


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


NUMBERS = st.floats(allow_nan=False, allow_infinity=False) | st.sampled_from([0.0, 1.0, 1.0, 2.0])


@given(st.lists(st.lists(NUMBERS, min_size=1, max_size=3), max_size=40), st.lists(NUMBERS, min_size=1, max_size=3))
def test_any_finite_numbers_give_finite_figures(history, runs):
    found = judge(history, runs, Criteria())
    assert all(
        each is None or math.isfinite(each) for each in vars(found).values() if not isinstance(each, str | tuple)
    )
    assert found.at_least <= found.at_most
    steps = find_steps(Scale.of(runs).costs([commit[0] for commit in history]))
    assert steps == sorted(set(steps)) and all(0 < step < len(history) for step in steps)


def test_which_series_are_missing():
    a, b, nightly = (
        SeriesKey(name, "m", "CPU", machine) for name, machine in [("x", "a"), ("x", "b"), ("nightly", "a")]
    )
    assert absent([{a}, {a}, {a, nightly}], set()) == [a]
    assert absent([{a, b}] * 5, {a}) == [b]
    assert absent([{a}, {a}, {b}, {a}, {a}], {b}) == []
    assert absent([{a}, {a}, {nightly}, {nightly}, {nightly}], {nightly}) == []


SPEEDS = st.floats(1e-6, 1e6)
NOISY = st.builds(noisy, st.integers(5, 60), size=st.sampled_from([0.003, 0.03, 0.2]), seed=st.integers(0, 999))


@given(NOISY, st.lists(st.floats(0.5, 2) | SPEEDS, min_size=1, max_size=4), st.none() | st.floats(0.01, 0.5))
def test_a_rate_and_its_reciprocal_get_the_same_verdict(times, runs, min_change):
    times = [abs(time) for time in times]
    as_time = judged(times, *runs, unit="ms", min_change=min_change)
    rates = [[1 / value for value in side] for side in (times, runs)]
    as_rate = judged(rates[0], *rates[1], unit="1/ms", better="higher", min_change=min_change)
    assert (as_rate.verdict, as_rate.suspect, as_rate.more_runs) == (
        as_time.verdict,
        as_time.suspect,
        as_time.more_runs,
    )
    assert as_rate.baseline == pytest.approx(1 / as_time.baseline)


@pytest.mark.parametrize("collapse", [0.001, 0])
def test_a_noisy_rate_that_collapses_has_regressed(collapse):
    gflops = [23.0, 23.9, 23.2, 20.2, 22.7, 20.1, 9.8, 19.5]
    assert judged(gflops, collapse, collapse, unit="GFLOPS", better="higher").verdict == "regressed"


@given(st.integers(12, 60), st.floats(0, 1), st.floats(0, 2) | st.floats(0, 1e300), st.integers(0, 999))
def test_an_old_spike_of_any_size_hides_nothing(length, place, spike, seed):
    history = noisy(length, seed=seed)
    history[int(place * (length - 2))] = spike
    assert judged(history, 1.2, 1.201).verdict == judged(history, 1.2).verdict == "regressed"
    assert judged(history, 1.0, 1.001).verdict == "unchanged"


def test_spikes_that_recur_make_one_slow_run_a_suspect_and_two_a_regression():
    history = noisy(30)
    history[5] = history[17] = 1.3
    once = judged(history, 1.3)
    assert (once.verdict, once.suspect, once.more_runs) == ("unchanged", True, 1)
    assert judged(history, 1.3, 1.3).verdict == "regressed"


@pytest.mark.parametrize("noise", ["normal", "bimodal", "autocorrelated", "log-normal", "spikes"])
def test_false_alarms_and_catches_on_a_small_seeded_sample(noise):
    """The limits are those of `benchmarks/verdicts.py`, plus what 300 trials leave to chance."""
    percent = rates((noise, 0.03, 30), seed=5, trials=300)
    assert percent["one run"] <= (6 if noise in ("log-normal", "spikes") else 1.5)
    assert percent["two runs"] <= 1
    assert min(percent["detectable"], percent["detectable twice"]) >= 75
    assert noise != "normal" or percent["6 sigma"] >= 92


@pytest.mark.parametrize("milliseconds", [(9, 8, 7, 3.1, 3, 2.8), (6.2, 4.3, 4.1, 30, 20, 3.6)])
def test_a_total_of_a_few_milliseconds_that_varies_severalfold_does_not_hide_seconds(milliseconds):
    history, criteria = [[each / 1000] for each in milliseconds], Criteria(is_total=True, series=9)
    assert [judge(history, [seconds], criteria).verdict for seconds in (2.4, 0.04)] == ["regressed", "unchanged"]
