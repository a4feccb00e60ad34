"""Shares one rate of false alarms among the looks at a growing number of pairs.

A test that is repeated after every pair would pass by chance sooner or later. So the pairs are tested only at certain
counts, and each of those looks spends a part of the rate. The parts add up to it, wherever the measuring stops.
"""

import math

_GROWTH = 1.35  # From the pairs of one look to those of the next.
_SHARE_OF_REST = 0.3
NO_LOOK = 1e-100
"""The p-value between two looks, which no number of pairs here can reach."""


def first_look(error_rate: float) -> int:
    """Return the fewest pairs that prove a change with half of the rate, if they all agree."""
    return math.ceil(math.log2(2 / error_rate))


def p_value(pairs: int, error_rate: float, is_last: bool = False) -> float:
    """Return the part of the rate that a test of so many pairs may spend. The last test gets all that is left."""
    look = first_look(error_rate)
    rest, share = error_rate, 2.0**-look
    while look < pairs:
        rest -= share
        look, share = math.ceil(look * _GROWTH), rest * _SHARE_OF_REST
    if is_last:
        return rest
    return share if look == pairs else NO_LOOK
