"""Makes one run of what the ranks of a launch recorded: a step takes as long as its slowest rank."""

from array import array
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import zip_longest

from benchlog.model.measurements.metrics import TIMED_KINDS
from benchlog.model.metric_names import BY_RANK, LATENESS
from benchlog.model.phases import SUMMED
from benchlog.store.ingest.journal_reader import Note, Track, direction_of

_Samples = list[tuple[float, float]]
"""Each with its time, on the clock of the first track, and its value."""


def are_several(tracks: Iterable[Track]) -> bool:
    return len({track.note["rank"] for track in tracks if "rank" in track.note}) > 1


def merged(metrics: list[Track], curves: list[Track], all_tracks: Sequence[Track]) -> tuple[list[Track], list[Track]]:
    """Return the metrics, with the worst of the ranks for each sample, and the curves, with one for each rank."""
    by_name: dict[str, list[Track]] = defaultdict(list)
    for track in metrics:
        by_name[track.note["name"]].append(track)
    joined, made = [], list(_apart(curves))
    for name, tracks in by_name.items():
        if name in SUMMED or not are_several(tracks):
            joined += tracks
            continue
        note, by_rank = tracks[0].note, _by_rank(tracks)
        combine: Callable[[Iterable[float]], float] = min if direction_of(note) == "higher" else max
        if note.get("measures") == "throughput":  # Each rank has counted its own share of the data.
            combine = sum
        rows = [list(filter(None, row)) for row in zip_longest(*by_rank.values())]
        times, values = (max(row)[0] for row in rows), (combine(value for _, value in row) for row in rows)
        joined.append(Track(note, array("d", times), array("d", values)))
        if note.get("measures") in TIMED_KINDS:
            made += [_curve(note, BY_RANK + name, rank, samples) for rank, samples in by_rank.items()]
    return joined, [*made, *_lateness([track for track in all_tracks if track.note["kind"] == "arrivals"])]


def _by_rank(tracks: Sequence[Track]) -> dict[int, _Samples]:
    by_rank: dict[int, _Samples] = defaultdict(list)
    for track in tracks:
        offset = (track.note["clock_ns"] - tracks[0].note["clock_ns"]) / 1e9
        by_rank[int(track.note.get("rank", 0))] += zip(
            (time + offset for time in track.times), track.values, strict=True
        )
    return {rank: sorted(samples) for rank, samples in sorted(by_rank.items())}


def _apart(curves: Sequence[Track]) -> Iterator[Track]:
    """Keep the ranks' curves apart. A curve that several ranks drew gets the rank into its name."""
    by_curve: dict[tuple[str, str], list[Track]] = defaultdict(list)
    for track in curves:
        by_curve[track.note["name"], track.note["series"]].append(track)
    for (_, series), tracks in by_curve.items():
        for track in tracks:
            named = track.note | {"series": f"{series}, rank {track.note.get('rank', 0)}"}
            yield replace(track, note=named) if are_several(tracks) else track


def _lateness(arrivals: Sequence[Track]) -> list[Track]:
    """Return how late each rank came to each collective.

    Ranks that wait for each other all take equally long, and the slow one shows only by coming last.
    """
    by_rank = _by_rank(arrivals)
    if len(by_rank) < 2 or len(set(map(len, by_rank.values()))) > 1:  # Then they did not make the same calls.
        return []
    firsts = [min(row)[0] for row in zip(*by_rank.values(), strict=True)]
    return [
        _curve(
            arrivals[0].note,
            LATENESS,
            rank,
            [(time, time - first) for (time, _), first in zip(own, firsts, strict=True)],
        )
        for rank, own in by_rank.items()
    ]


def _curve(like: Note, title: str, rank: int, samples: _Samples) -> Track:
    note = like | {"kind": "curve", "name": title, "series": f"rank {rank}"}
    times, values = zip(*samples, strict=True)
    return Track(note, array("d", times), array("d", values), array("d", range(len(samples))))
