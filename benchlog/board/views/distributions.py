"""The samples of a series on both sides of a comparison, as histograms, for where its tail has moved."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

from benchlog.api.board_data.store_view import Browser
from benchlog.board.views.briefs import Json
from benchlog.model.measurements import statistics
from benchlog.model.results.verdicts import Result

_BINS, _MOST_SHOWN = 40, 4


def of(browser: Browser, results: Iterable[Result]) -> list[Json]:
    """Return one for each series with a changed statistic, or whose two runs differ in their tails."""
    shown: dict[object, Json] = {}
    for result in results:
        metric, statistic = statistics.split(result.metric)
        key, is_changed = (
            result.key._replace(metric=metric),
            result.label not in ("same", "unchanged", "unknown", "new"),
        )
        is_wanted = bool(result.reason("tail moved") or (statistic and is_changed))
        if not result.against or key in shown or len(shown) == _MOST_SHOWN or (statistic and not is_changed):
            continue
        if not is_wanted and result.unit != "s":
            continue
        unit, sides = browser.samples_of_both(result.against, metric, only_if_tails_differ=not is_wanted)
        if sides and (histograms := _histograms(sides)):
            shown[key] = key._asdict() | {"unit": unit} | histograms
    return list(shown.values())


def _histograms(sides: Sequence[Sequence[float]]) -> Json | None:
    """Return the edges of the bins, which are spaced by ratio where they can be, and each side's count in each."""
    low, high = min(map(min, sides)), max(map(max, sides))
    if low == high or not math.isfinite(high - low):
        return None
    there, back = (math.log, math.exp) if low > 0 else (float, float)
    start, width = there(low), (there(high) - there(low)) / _BINS
    if not width:
        return None
    counts = [Counter(min(int((there(value) - start) / width), _BINS - 1) for value in side) for side in sides]
    return {
        "is_logarithmic": low > 0,
        "edges": [low, *(back(start + width * edge) for edge in range(1, _BINS)), high],
        "counts": [[own[number] for number in range(_BINS)] for own in counts],
    }
