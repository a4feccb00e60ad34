"""Names the rank that the others wait for."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from statistics import median

from benchlog.analysis.causes.phase_causes import MIN_SHARE_OF_CHANGE
from benchlog.model.explanations import Cause, Explanation
from benchlog.model.metric_names import BY_RANK, LATENESS
from benchlog.model.runs import Curve


def with_straggler(why: Explanation, event: str, before: Sequence[Curve], after: Sequence[Curve]) -> Explanation:
    """Return the explanation with the rank that the others wait for, if there is one.

    The curves are those by rank of one run of each side. A side that was pulled from InfluxDB has none.
    """
    if not why.seconds or why.seconds < 0:
        return why
    old, new = _behind(event, before), _behind(event, after)
    rank = max(new, key=lambda rank: new[rank] - old.get(rank, 0), default=None)
    if rank is None or new[rank] - max(old.get(rank, 0), 0) < MIN_SHARE_OF_CHANGE * why.seconds:
        return why
    added = min(new[rank] - max(old.get(rank, 0), 0), why.seconds)
    cause = Cause("straggler", added, added / why.seconds, rank, old.get(rank, 0.0), new[rank])
    # The other causes say what became slower on that rank, so they count the same time.
    return replace(why, causes=(cause, *why.causes), unexplained=min(why.unexplained, why.seconds - added, key=abs))


def _behind(event: str, curves: Sequence[Curve]) -> dict[str, float]:
    """Return by how much each rank's step is longer than the others', or it comes later to the step's collectives."""
    steps = [curve for curve in curves if curve.title == f"{BY_RANK}{event}_wall"]
    arrivals = [curve for curve in curves if curve.title == LATENESS]
    longer = _excess(steps, median)
    if not steps or not arrivals:
        return longer
    # A rank may be late for only one of a step's collectives, and then on time for the rest.
    share = min(len(steps[0].values) / len(arrivals[0].values), 1) / 2
    later = _excess(arrivals, lambda values: sorted(values, reverse=True)[int(share * len(values))])
    # A rank that waits for a late one takes longer itself, so lateness decides where there is any.
    return later if max(later.values()) > max(longer.values()) / 2 else longer


def _excess(curves: Sequence[Curve], typical: Callable[[Sequence[float]], float]) -> dict[str, float]:
    settled = {curve.series: typical(curve.values[len(curve.values) // 2 :]) for curve in curves if curve.values}
    return {
        rank: value - median([other for name, other in settled.items() if name != rank] or [value])
        for rank, value in settled.items()
    }
