"""When pairs settle a series, on seeded noise."""

import math
from random import Random
from statistics import median

import pytest

from benchlog.analysis import pair_ratios
from benchlog.config.settings import Rule
from benchlog.judging import bisection_steps, blind_spots, pair_evidence, paired_series
from benchlog.judging.paired_series import PairedTest, Round
from benchlog.judging.series_cases import Case
from benchlog.model.runs import Metric, Run
from benchlog.model.series import SeriesKey

KEY = SeriesKey("b", "step_wall", "unknown", "unknown")


def run(value, samples=()):
    return Run("id", "b", 0, 0, metrics=(Metric("step_wall", value, samples=samples),))


def new_test(series=1, most_pairs=40, **rule):
    case = Case(KEY, Rule(**rule), [(run(1), run(1).metrics[0])], [])
    return PairedTest(case, pair_evidence.without_history(case), "base", series, most_pairs)


def settled(random, slowdown, noise, **options):
    test = new_test(**options)
    while test.is_open:
        test.add(Round([run(1)], [run((1 + slowdown) * math.exp(random.gauss(0, noise)))]))
    return test


def is_cleared(test):
    return test.is_judged and not test.is_regression


@pytest.mark.parametrize("error_rate", [0.01, 0.0001])
def test_the_looks_spend_most_of_the_error_rate_and_no_more(error_rate):
    spent = sum(pair_ratios.alarm_risk(pairs, error_rate) for pairs in range(1, 241))
    assert 0.9 * error_rate < spent < error_rate


@pytest.mark.parametrize(("noise", "series"), [(0.01, 1), (0.05, 1), (0.05, 100), (0.15, 100)])
def test_a_series_that_is_slower_by_the_tolerance_is_seldom_cleared(noise, series):
    random = Random(0)
    tests = [settled(random, 0.05, noise, series=series, most_pairs=12) for _ in range(400)]
    assert sum(map(is_cleared, tests)) <= 0.06 * 400
    faster = [settled(random, -0.15, noise, series=series, most_pairs=12) for _ in range(20)]
    assert sum(map(is_cleared, faster)) > 10, "these pairs could clear nothing"


def test_one_percent_more_fails_no_check_however_quiet_the_pairs_are():
    assert all(is_cleared(settled(Random(seed), 0.01, 0.0001)) for seed in range(20))
    assert settled(Random(0), 0.01, 0.0001, min_change=0.005).is_regression


@pytest.mark.parametrize(("rule", "is_slower"), [({}, True), ({"tolerance": 0.2}, False)])
def test_a_rule_sets_the_tolerance(rule, is_slower):
    test = settled(Random(0), 0.1, 0.01, **rule)
    assert (test.is_judged, test.is_regression) == (True, is_slower)


def test_stopping_early_keeps_the_error_rate_even_with_no_smallest_change(monkeypatch):
    """The rate is raised, so that a few hundred series show it."""

    def share_of_false_alarms():
        random = Random(0)
        return sum(settled(random, 0, 0.2, min_change=0, most_pairs=21).is_regression for _ in range(300)) / 300

    monkeypatch.setattr(paired_series, "ERROR_RATE", 0.1)
    assert 0 < share_of_false_alarms() <= 0.1
    monkeypatch.setattr(pair_ratios, "alarm_risk", lambda pairs, error_rate: error_rate)
    assert share_of_false_alarms() > 0.1, "spending the whole rate at every look should exceed it"


def test_with_the_noise_of_turns_five_percent_is_caught_and_no_change_takes_few_pairs():
    random = Random(0)
    assert sum(settled(random, 0.05, 0.03).is_regression for _ in range(100)) >= 90
    assert median(len(settled(random, 0, 0.03).rounds) for _ in range(100)) <= 6


def test_more_series_need_more_pairs_for_a_proof():
    assert [len(settled(Random(0), 1, 0.01, series=series).rounds) for series in (1, 100)] == [8, 15]


def test_pairs_that_cannot_rule_out_the_tolerance_leave_it_unproven():
    random = Random(0)
    assert sum(settled(random, 0, 0.3, most_pairs=10).tested.is_unproven for _ in range(50)) >= 45
    tests = [settled(random, 0, 0.04, most_pairs=10) for _ in range(50)]
    cleared = [test.ruled_out for test in tests if is_cleared(test)]
    unproven = [test.ruled_out for test in tests if test.tested.is_unproven]
    assert len(cleared) + len(unproven) == 50 and max(cleared) < 0.05 <= min(unproven)


def test_any_number_of_samples_in_one_pair_is_one_pair():
    test = new_test()
    test.add(Round([run(1, [1.0] * 1000)], [run(2, [2.0] * 1000)]))
    test.stop("the time ran out")
    assert test.tested.is_unproven and not test.is_regression


def test_what_looks_slower_is_measured_first_and_no_noisy_series_takes_all():
    slower, same, noisy = new_test(), new_test(), new_test()
    for test, values in ((slower, [1.2]), (same, [1.0]), (noisy, [0.5, 4.0] * 8)):
        for value in values:
            test.add(Round([run(1)], [run(value)]))
    assert sorted([noisy, same, slower], key=PairedTest.urgency) == [slower, same, noisy]


def test_a_change_of_the_machines_speed_in_mid_run_cancels_turn_by_turn():
    before, after = [1.0] * 6 + [2.0] * 5, [1.0] * 5 + [2.0] * 6
    assert pair_ratios.steadiest([(median(before), median(after))], [pair_ratios.turn_by_turn(before, after)]) == [
        (1, 1)
    ]


def test_a_median_that_moves_in_every_pair_counts_though_most_steps_did_not():
    before, after = [1.0, 1.0, 2.0, 9.0, 9.0], [1.0, 1.0, 3.0, 9.0, 9.0]
    assert pair_ratios.steadiest([(2, 3)] * 3, [pair_ratios.turn_by_turn(before, after)] * 3) == [(2, 3)] * 3


@pytest.mark.parametrize("wrong_step", [None, 0, 3])
def test_a_wrong_step_of_a_bisection_costs_a_few_pairs(wrong_step):
    costs = []
    for culprit in range(64):
        steps = []
        while max(chances := bisection_steps.of_pairs([0.0] * 64, steps, 0.1, False)) < 0.9:
            place = bisection_steps.best_place(chances, range(63))
            steps.append(
                bisection_steps.Comparison(-1, place, [0.1 * ((place >= culprit) != (len(steps) == wrong_step))])
            )
        costs.append(len(steps) if chances.index(max(chances)) == culprit else math.inf)
    assert median(costs) <= (8 if wrong_step is None else 13) and sum(map(math.isinf, costs)) <= 2


@pytest.mark.parametrize(("median_in_pairs", "is_doubted"), [(1, False), (0.1, True)])
def test_a_tail_that_other_programs_lengthened_is_cleared_unless_the_work_differs(median_in_pairs, is_doubted):
    def with_tail(usual, tail):
        return Run("id", "b", 0, 0, metrics=(Metric("step_wall", usual), Metric("step_wall.p99", tail)))

    recorded = with_tail(1, 50)
    case = Case(KEY._replace(metric="step_wall.p99"), Rule(), [(recorded, recorded.metrics[1])], [])
    test = PairedTest(case, pair_evidence.without_history(case), "base", 1)
    test.add(Round([with_tail(median_in_pairs, 2)], [with_tail(median_in_pairs, 2)]))
    assert bool(blind_spots.unlike_its_run(test, False, False)) == is_doubted
