"""A pair of a program with workers reads what the steps would have taken with the cores to themselves."""

import pytest

from benchlog.judging.paired_series import Round
from benchlog.model.runs import Metric, Run
from benchlog.pairs.contention import without_other_programs
from benchlog.pairs.player import Behaviour, TurnUsage


def side(name, turns, ended=0.0):
    """Each turn is one step: its seconds, how long its threads ran and were delayed, and how long cores were idle."""
    behaviour, ends = Behaviour(), []
    for number, (seconds, ran, delayed, *idle) in enumerate(turns):
        ends.append(number * 10**10 + round(seconds * 1e9))
        behaviour.turn_usage["job"].append(TurnUsage(number * 10**10, ends[-1], ran, delayed, ran + ended, sum(idle)))
    steps = [seconds for seconds, *_ in turns]
    rates = [8 / seconds for seconds in steps]
    metrics = (
        Metric("step_wall", steps[0], samples=steps, times_ns=ends),
        Metric("rate", rates[0], "/s", "higher", event="step", kind="throughput", samples=rates, times_ns=ends),
    )
    return Run(name, "job", 0, 0, metrics=metrics), behaviour


def read(before, after, cores=2, ended=0.0):
    (old, old_behaviour), (new, new_behaviour) = side("old", before, ended), side("new", after, ended)
    round_ = without_other_programs(Round([old], [new]), [old_behaviour, new_behaviour], cores)
    (old_step, old_rate), (new_step, new_rate) = (runs[0].metrics for runs in round_)
    assert (old_rate.value, new_rate.value) == pytest.approx((8 / old_step.value, 8 / new_step.value))
    return old_step.value, new_step.value


def test_more_work_on_full_cores_shows_although_other_programs_delayed_the_base_more():
    assert read([(0.5, 0.2, 1.3)] * 12, [(0.3, 0.22, 0.68)] * 12) == pytest.approx((0.1, 0.11))


def test_workers_that_no_longer_overlap_show_although_their_cpu_time_is_the_same():
    assert read([(0.3, 0.2, 0.4)] * 12, [(0.6, 0.2, 0.4)] * 12, cores=8) == pytest.approx((0.1, 0.2))


def test_one_long_pause_on_one_side_is_no_slowdown():
    usual = [(0.3, 0.2, 0.4)] * 12
    assert read([*usual, usual[0]], [*usual, (3.0, 1.0, 2.0)]) == pytest.approx((0.1, 0.1))


def test_times_stay_as_measured_if_no_thread_waited_or_the_threads_that_worked_have_ended():
    assert read([(0.3, 0.2, 0.0)] * 12, [(0.4, 0.2, 0.0)] * 12) == (0.3, 0.4)
    assert read([(0.3, 0.01, 0.02)] * 12, [(0.4, 0.01, 0.09)] * 12, ended=0.2) == (0.3, 0.4)


def test_an_added_sleep_shows_although_the_workers_are_more_than_the_cores():
    assert read([(0.1, 0.2, 0.1)] * 12, [(0.11, 0.2, 0.1, 0.02)] * 12) == (0.1, 0.11)
    assert read([(0.15, 0.2, 0.25)] * 12, [(0.16, 0.2, 0.25, 0.02)] * 12) == pytest.approx((0.1, 0.11))
