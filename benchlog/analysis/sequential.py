"""Tells, from as few pairs as it takes, which end of a bisection a commit is like.

Each pair votes "slow" if its difference is over half of that between the ends. The votes are counted until one side
leads by enough. That is Wald's sequential probability ratio test, with the chance of a right vote taken from the
pairs of the ends themselves.
"""

import math
from collections.abc import Sequence
from statistics import median

from benchlog.analysis.scale import Scale
from benchlog.model.metrics import Better

STEP_ERROR = 0.005
"""How often one step may go the wrong way. The answer is proven afterwards, so a wrong step only costs time."""
MOST_PAIRS = 60
"""A commit that is still undecided by then lies halfway between the ends, and either answer will do."""
_LEAST_ACCURACY = 0.6  # Below this the lead would be out of reach within MOST_PAIRS.
Pairs = Sequence[tuple[float, float]]


def is_slow(pairs: Pairs, ends: Pairs, better: Better, attempt: int = 1) -> bool | None:
    """Each pair is (the good end, the commit). None while it takes more pairs. A later `attempt` asks for more."""
    scale = Scale.of([good for good, _ in ends], better)
    of_ends, of_commit = ([scale.cost(after) - scale.cost(before) for before, after in side] for side in (ends, pairs))
    half = median(of_ends) / 2
    # Laplace's rule of succession keeps a few unanimous pairs from passing for certainty.
    accuracy = max((sum(difference > half for difference in of_ends) + 1) / (len(ends) + 2), _LEAST_ACCURACY)
    needed = attempt * math.log((1 - STEP_ERROR) / STEP_ERROR) / math.log(accuracy / (1 - accuracy))
    lead = sum(1 if difference > half else -1 for difference in of_commit)
    return lead > 0 if abs(lead) >= needed or len(pairs) >= attempt * MOST_PAIRS else None


def clarity(pairs: Pairs, better: Better) -> float:
    """The share of the pairs that show at least half of their median difference. Near 1, a bisection is quick."""
    scale = Scale.of([before for before, _ in pairs], better)
    differences = [scale.cost(after) - scale.cost(before) for before, after in pairs]
    half = median(differences) / 2
    return sum(difference > half for difference in differences) / len(pairs)
