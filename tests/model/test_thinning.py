import math

from hypothesis import given
from hypothesis import strategies as st

from benchlog.model.outlines import thin


@given(st.lists(st.floats(), min_size=1, max_size=300), st.integers(2, 40))
def test_thinning_keeps_the_ends_the_extremes_and_each_kind_of_gap(values, most):
    positions = thin(values, most).positions
    kept = [values[at] for at in positions]
    assert positions == sorted(set(positions)) and (positions[0], positions[-1]) == (0, len(values) - 1)
    assert len(positions) <= 2.5 * most + 2
    assert {str(each) for each in kept if not math.isfinite(each)} == {str(v) for v in values if not math.isfinite(v)}
    for extreme in (min, max):
        assert extreme(filter(math.isfinite, kept), default=0) == extreme(filter(math.isfinite, values), default=0)
