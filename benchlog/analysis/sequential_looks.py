"""Shares the risks of a wrong alarm and of a wrong pass among the looks at a growing number of pairs.

A test that is repeated after every pair would succeed by chance sooner or later. So each look spends only a part of
the risk, which depends on nothing but the number of pairs. The bounds then hold wherever the measuring stops.
"""

import math

_GROWTH = 1.35  # From the pairs of one look to those of the next.
_SHARE_OF_REST = 0.3
NO_LOOK = 1e-100
"""The risk between two looks, which no number of pairs here can reach."""
_RANK_LOOKS = (11, 15, 20, 27, 36, 49, 66, 89, 120, 162, 240)


def first_look(error_rate: float) -> int:
    """Return the fewest pairs that prove a change with half of the rate, if they all agree."""
    return math.ceil(math.log2(2 / error_rate))


def alarm_risk(pairs: int, error_rate: float) -> float:
    """Return the part of the rate of false alarms that a test of so many pairs may spend. The parts add up to it."""
    look = first_look(error_rate)
    rest, share = error_rate, 2.0**-look
    while look < pairs:
        rest -= share
        look, share = math.ceil(look * _GROWTH), rest * _SHARE_OF_REST
    return share if look == pairs else NO_LOOK


def clearing_risks(pairs: int) -> tuple[float, float]:
    """Return how often the upper bounds of so many pairs may be too low: Student's, and that of the ranks.

    Looks at nearly the same pairs fail together, so these add up to far more than their joint risk, which is under 5%.
    `benchmarks/sequential_test.py` measures that. The first looks get more, since most series end there.
    A pass needs no correction for the number of series, since every one of them must be cleared.
    """
    return 0.007 if pairs <= 6 else 0.0025, 0.001 if pairs in _RANK_LOOKS else NO_LOOK
