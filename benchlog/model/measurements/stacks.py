"""Unfolds a profile into call stacks, for a flame graph.

A sampled profile has real stacks. Any other knows who called each function, and not the whole stack. So there a
function's cost is split among its callees in the same proportions wherever it was called from.
"""

from collections import defaultdict
from collections.abc import Iterator

from benchlog.model.measurements.profiles import ROOT, Call, Profile

Stack = tuple[int, ...]
"""Indexes of functions, the outermost first."""
SMALLEST_BOX = 0.004
"""The share of a flame graph's width that is worth drawing: a few pixels."""
_DEEPEST = 80


def stacks(profile: Profile, smallest_share: float) -> dict[Stack, float]:
    """Return the total cost of each stack, every caller before its callees.

    Smaller and recursive calls stay in the caller.
    """
    if profile.stacks:
        return _of_samples(profile, smallest_share * profile.total)
    made_by: dict[int, list[Call]] = defaultdict(list)
    for call in sorted(profile.calls, key=lambda call: -call.total):
        if call.callee != ROOT:
            made_by[call.caller].append(call)
    smallest = smallest_share * profile.total

    def unfold(stack: Stack, call: Call, cost: float) -> Iterator[tuple[Stack, float]]:
        yield stack, cost
        inner = [inner for inner in made_by[call.callee] if inner.callee not in stack and inner.total]
        if not inner or len(stack) >= _DEEPEST:
            return
        in_callees = cost * max(1 - call.own / call.total, 0)
        # Callees that a short profile has left out must not be handed to the others.
        scale = min(in_callees / sum(callee.total for callee in inner), 1)
        for callee in inner:
            if callee.total * scale > smallest:
                yield from unfold((*stack, callee.callee), callee, callee.total * scale)

    roots = [call for call in profile.calls if call.callee == ROOT and call.total]
    return dict(unfold((ROOT,), roots[0], roots[0].total)) if roots else {}


def _of_samples(profile: Profile, smallest: float) -> dict[Stack, float]:
    totals: dict[Stack, float] = defaultdict(float)
    for sampled in profile.stacks:
        for depth in range(1, min(len(sampled.functions), _DEEPEST) + 1):
            totals[sampled.functions[:depth]] += sampled.cost

    def place(stack: Stack) -> list[tuple[float, int]]:
        return [(-totals[stack[:depth]], stack[depth - 1]) for depth in range(1, len(stack) + 1)]

    return {stack: totals[stack] for stack in sorted((s for s in totals if totals[s] > smallest), key=place)}
