from hypothesis import given
from hypothesis import strategies as st

from benchlog.analysis.levels import find_steps
from benchlog.analysis.scale import Scale
from tests.support.commits import noisy


def steps(values):
    scale = Scale.of(values)
    return find_steps(scale.costs(values), scale.distance(0.01, 0))


def test_steps_are_found_and_spikes_and_modes_are_not():
    assert steps(noisy(50) + noisy(12, 1.08, seed=1) + noisy(60, 0.9, seed=2)) == [50, 62]
    assert steps([93] * 10 + [94] * 4) == [10]
    assert steps([0, 0, 0, 0, 0, -2, -2, -2, -2]) == [5]
    spiky = [value * (9 if n in (0, 40, 41, 70, 99) else 1) for n, value in enumerate(noisy(100))]
    modes = [value * (1.3 if pick > 1.005 else 1) for value, pick in zip(noisy(200), noisy(200, seed=5), strict=True)]
    assert steps(spiky) == steps(modes) == steps([5] * 50) == []


def test_a_fast_run_just_before_a_speed_up_is_not_where_it_happened():
    before = [*noisy(12, 0.05, size=0.05), 0.049, 0.025, 0.048, 0.055]
    assert steps(before + noisy(12, 0.02, size=0.03, seed=1)) == [len(before)]


@given(st.sampled_from([0.3, 0.7, 1.4, 5]), st.sampled_from([-4, -3, 2, 3]), st.floats(0.01, 100), st.integers(0, 999))
def test_a_spike_beside_a_step_does_not_move_it(factor, offset, spike, seed):
    values = noisy(25, seed=seed) + noisy(25, factor, seed=seed + 1)
    values[25 + offset] = spike
    assert 25 in steps(values)
    assert steps([1 / value for value in values]) == steps(values)
