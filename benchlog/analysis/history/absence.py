"""Tells which series used to report and now do not."""

from collections import Counter
from collections.abc import Collection, Sequence

from benchlog.model.measurements.series import SeriesKey

RECENT_COMMITS = 5
"""A choice: enough for a majority that one failed job does not change."""


def absent(recent: Sequence[Collection[SeriesKey]], present: Collection[SeriesKey]) -> list[SeriesKey]:
    """List the series that used to report and are not present.

    `recent` has the series of each of the base's last commits, oldest first.

    A series is expected if it reported for most of them, so a nightly one is not. Hosted runners change their CPU from
    job to job, so another machine stands in for the usual one, unless that other machine always reports too.
    """
    seen = Counter(key for keys in recent for key in keys)
    anywhere = Counter(name for keys in recent for name in {key[:3] for key in keys})
    last_of = {key[:3]: key for keys in recent for key in sorted(keys)}
    reporting: dict[tuple[str, ...], list[SeriesKey]] = {}
    for key in present:
        reporting.setdefault(key[:3], []).append(key)

    def is_usual(count: int) -> bool:
        return 2 * count > len(recent)

    missing = []
    for key, count in seen.items():
        stand_ins = reporting.get(key[:3])
        if stand_ins is None:
            if is_usual(anywhere[key[:3]]) and (is_usual(count) or key == last_of[key[:3]]):
                missing.append(key)
        elif key not in stand_ins and is_usual(count) and all(seen[other] == len(recent) for other in stand_ins):
            missing.append(key)
    return missing
