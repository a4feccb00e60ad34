"""Puts together the runs that a process tree recorded, from its journals' contents: samples, curves and attachments."""

import heapq
import math
from array import array
from collections import defaultdict
from collections.abc import Callable, Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat, zip_longest
from statistics import median

from benchlog.model import asv_names
from benchlog.model.kernels import Inspection, Kernel, KernelTable, with_lines
from benchlog.model.machine_names import python_name
from benchlog.model.metric_names import BY_RANK, LATENESS, SUMMED
from benchlog.model.outlines import SAMPLES, TrackKey
from benchlog.model.profiles import Profile, typical
from benchlog.model.runs import NOT_FINITE, TIMED_KINDS, Metric, NotFinite, Run, Status
from benchlog.model.validation import typed
from benchlog.store.journal_reader import Contents, Note, Track, direction_of
from benchlog.store.tables.curve_chunks import on_clock, rising

_Samples = list[tuple[float, float]]
"""Each with its time, on the clock of the first track, and its value."""
_DEFAULT_DEVICE = "CPU"


@dataclass(frozen=True)
class RecordedRun:
    """A run without its metrics and curves, and the tracks from which to make them."""

    run: Run
    metrics: list[Track]
    curves: list[Track]
    attachments: list[Note]
    counter: str = ""
    """What counted its instructions, if anything did."""
    python: str = ""
    """Its name, if the run is of a test."""
    single_calls: Sequence[float] = ()
    """The times of single calls of a test's function, if a rule asks for its tail."""

    @property
    def is_empty(self) -> bool:
        return not (self.metrics or self.curves or self.attachments or self.run.not_finite)

    def on_machine(self, alias: Callable[[str], str]) -> Run:
        """Return the run with the machine's name as it is stored.

        Each counter, and each Python of a test, is a series apart.
        """
        return replace(self.run, machine="+".join(filter(None, [alias(self.run.machine), self.counter or self.python])))


def recordings(journals: Sequence[Contents], status: Status) -> Iterator[RecordedRun]:
    notes: dict[str, list[Note]] = defaultdict(list)
    tracks: dict[str, list[Track]] = defaultdict(list)
    for journal in journals:
        for note in journal.notes:
            if note["kind"] in ("run", "state", "attachment", "counter", "test"):
                notes[note["id"]].append(note)
        for track in journal.tracks.values():
            tracks[track.note["run"]].append(track)
    end: Note = next((note for journal in journals for note in journal.of_kind("end")), {})
    for id in {**notes, **tracks}:
        if recorded := _recording(id, notes[id], tracks[id], status, end):
            yield recorded


def joined_conditions(texts: Iterable[str]) -> str:
    """Join texts such as "busy" and "busy and throttled", with each condition once."""
    return " and ".join(sorted({condition for text in texts if text for condition in text.split(" and ")}))


def _recording(id: str, notes: list[Note], tracks: list[Track], status: Status, end: Note) -> RecordedRun | None:
    """Put one run together. Return None if it was discarded, or if nothing tells when it began."""
    # A test ends by itself, whatever becomes of the others. Its first note says "interrupted".
    of_test = {key: value for note in _of_kind(notes, "test") for key, value in note.items()}
    if "since" in of_test:
        since_ns = of_test["since"] * 1e9
        tracks = [track.since(sum(time < since_ns for time in _clock_times(track))) for track in tracks]
    filled = [track for track in tracks if track.times]
    starts = _of_kind(notes, "run")
    if not starts and filled:  # The note was damaged, but each track names its run.
        began = round(min(next(_clock_times(track)) for track in filled) / 1e9, 6)
        starts = [{"benchmark": filled[0].note["benchmark"], "time": began, "identity": {}}]
    if not starts or of_test.get("status") == "discarded":
        return None
    if status != "running":
        status = of_test.get("status", status)
    start, states = min(starts, key=lambda note: note["time"]), _of_kind(notes, "state")
    knobs = {name: value for state in states for name, value in state["knobs"].items()}
    run: Run = Run(
        **start["identity"] | {"commit_time": start["identity"].get("commit_time") or start["time"]},
        id=id,
        benchmark=start["benchmark"],
        time=start["time"],
        status=status,
        device=next((state["device"] for state in reversed(states) if state["device"]), _DEFAULT_DEVICE),
        conditions=joined_conditions(note.get("conditions", "") for note in [end, *states]),
        suite_run=end.get("suite_run", ""),
        knobs=knobs | of_test.get("knobs", {}) | _not_finite(tracks),
        versions={name: value for state in states for name, value in state["versions"].items()},
    )
    metrics = [track for track in filled if track.note["kind"] == "metric"]
    curves = [track for track in filled if track.note["kind"] == "curve"]
    attachments = _of_kind(notes, "attachment")
    # A run begins with the tool's name alone. The full name, with the Python build, is the longer.
    counter = max((note["name"] for note in _of_kind(notes, "counter")), key=len, default="")
    if counter:  # Counting slows a program, and any figure that it logs or prints may come from a clock.
        metrics = [track for track in metrics if track.note.get("measures") == "instructions"]
        attachments = [note for note in attachments if note["what"] in ("profile", "native")]
    if _has_several_ranks(filled):
        metrics, curves = _merged_ranks(metrics, curves, filled)
    python = python_name(run.versions) if of_test and asv_names.VERSION not in run.versions else ""
    calls = [value for track in filled if track.note["kind"] == "calls" for value in track.values]
    return RecordedRun(run, metrics, curves, attachments, counter, python, calls)


def _not_finite(tracks: Sequence[Track]) -> dict[str, str]:
    """Return a knob for each metric that was given NaN or infinity, which says whether that was its last sample."""
    knobs = {}
    for name in {track.note["name"] for track in tracks if track.note["kind"] == "not finite"}:
        own = [track for track in tracks if track.note["name"] == name and track.times]
        own.sort(key=lambda track: track.times[-1] * 1e9 + track.note["clock_ns"])
        own = [track for track in own if track.note["kind"] in ("metric", "not finite")]
        signs = [track.values[-1] for track in own if track.note["kind"] == "not finite"]
        word = {1.0: "inf", -1.0: "-inf"}.get(signs[-1], "nan") if signs else "not finite"
        if own:
            knobs[NOT_FINITE + name] = str(NotFinite(word, is_last=own[-1].note["kind"] == "not finite"))
    return knobs


def _of_kind(notes: list[Note], kind: str) -> list[Note]:
    return [note for note in notes if note["kind"] == kind]


def _has_several_ranks(tracks: Iterable[Track]) -> bool:
    return len({track.note["rank"] for track in tracks if "rank" in track.note}) > 1


def _merged_ranks(
    metrics: list[Track], curves: list[Track], all_tracks: Sequence[Track]
) -> tuple[list[Track], list[Track]]:
    """Return the metrics, with the worst of the ranks for each sample, and the curves, with one for each rank.

    A step takes as long as its slowest rank.
    """
    by_name: dict[str, list[Track]] = defaultdict(list)
    for track in metrics:
        by_name[track.note["name"]].append(track)
    joined, made = [], list(_apart(curves))
    for name, tracks in by_name.items():
        if name in SUMMED or not _has_several_ranks(tracks):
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
        times = (time + offset for time in track.times)
        by_rank[int(track.note.get("rank", 0))] += zip(times, track.values, strict=True)
    return {rank: sorted(samples) for rank, samples in sorted(by_rank.items())}


def _apart(curves: Sequence[Track]) -> Iterator[Track]:
    """Keep the ranks' curves apart. A curve that several ranks drew gets the rank into its name."""
    by_curve: dict[tuple[str, str], list[Track]] = defaultdict(list)
    for track in curves:
        by_curve[track.note["name"], track.note["series"]].append(track)
    for (_, series), tracks in by_curve.items():
        for track in tracks:
            named = track.note | {"series": f"{series}, rank {track.note.get('rank', 0)}"}
            yield replace(track, note=named) if _has_several_ranks(tracks) else track


def _lateness(arrivals: Sequence[Track]) -> Iterator[Track]:
    """Yield how late each rank came to each collective.

    Ranks that wait for each other all take equally long, and the slow one shows only by coming last.
    """
    by_rank = _by_rank(arrivals)
    if len(by_rank) < 2 or len(set(map(len, by_rank.values()))) > 1:  # Then they did not make the same calls.
        return
    firsts = [min(row)[0] for row in zip(*by_rank.values(), strict=True)]
    for rank, own in by_rank.items():
        delays = [(time, time - first) for (time, _), first in zip(own, firsts, strict=True)]
        yield _curve(arrivals[0].note, LATENESS, rank, delays)


def _curve(like: Note, title: str, rank: int, samples: _Samples) -> Track:
    note = like | {"kind": "curve", "name": title, "series": f"rank {rank}"}
    times, values = zip(*samples, strict=True)
    return Track(note, array("d", times), array("d", values), array("d", range(len(samples))))


def timed_samples(tracks: list[Track], used: Container[int]) -> dict[str, tuple["array[int]", "array[float]"]]:
    """Return each metric's times and values in order of time. No two times are equal, or equal to one in `used`."""
    by_metric = {track.note["name"]: (array("q"), array("d")) for track in tracks}
    streams = [zip(_clock_times(track), track.values, repeat(track.note["name"])) for track in tracks]
    last = 0
    for time, value, name in heapq.merge(*streams):
        last = time if time > last else last + 1
        while last in used:
            last += 1
        times, values = by_metric[name]
        times.append(last)
        values.append(value)
    return by_metric


def key_of(track: Track) -> TrackKey:
    note = track.note
    if note["kind"] == "metric":
        return note["name"], "", SAMPLES
    return note["name"], note["series"], note.get("chart", "line")


def merged_points(tracks: Sequence[Track]) -> tuple[list[int], "array[float]", "array[float]"]:
    """Return the times, values and logged steps of one curve or metric from all its processes, in order of time."""
    times = [time for track in tracks for time in rising(_clock_times(track))]
    values, logged = array("d"), array("d")
    for track in tracks:
        values += track.values
        logged += track.steps
    if len(tracks) > 1:
        order = sorted(range(len(times)), key=times.__getitem__)
        times = list(rising(times[at] for at in order))
        values = array("d", (values[at] for at in order))
        logged = array("d", (logged[at] for at in order if logged))
    return times, values, logged


def steps_after(last: float | None, logged: "array[float]") -> Sequence[float]:
    """Return the steps of points that follow the step `last`. One logged without a step (NaN) is one step later."""
    if math.isfinite(sum(logged[:1])) and math.isfinite(sum(logged)):
        return logged
    step = -1.0 if last is None else last
    has_none = not math.isfinite(logged[0]) and logged.tobytes() == logged[:1].tobytes() * len(logged)
    if has_none and step.is_integer() and abs(step) < 2**52:
        return range(int(step) + 1, int(step) + 1 + len(logged))
    steps = array("d")
    for own in logged:
        step = own if math.isfinite(own) else step + 1
        steps.append(step)
    return steps


def _clock_times(track: Track) -> Iterator[int]:
    return on_clock(track.times, track.note["clock_ns"])


def _latest(notes: Iterable[Note], what: str) -> dict[str, Note]:
    """Return, for each name, the snapshot with the most steps.

    If several processes timed one event, only that one is kept.
    """
    ordered = sorted((note for note in notes if note["what"] == what), key=lambda note: note["data"]["steps"])
    return {note["name"]: note["data"] for note in ordered if note["data"]["steps"]}


def inspections(notes: Iterable[Note]) -> list[Inspection]:
    return [typed(Inspection, data["inspection"]) for data in _latest(notes, "inspection").values()]


def tables(
    notes: Sequence[Note], metrics: Collection[Metric], inspected: Sequence[Inspection]
) -> Iterator[KernelTable]:
    """Make each event's table. Its warm-up is the longer of the wall time's and the kernel time's."""
    timed = _latest(notes, "kernels")
    for event, data in (_latest(notes, "watched kernels") | timed).items():
        warmups = [metric.warmup for metric in metrics if metric.event == event and metric.kind in TIMED_KINDS]
        early: list[Note] = []
        settled = list(data["spans"])
        while len(settled) > 1 and settled[0].get("position", _steps(early)) < max(warmups, default=0):
            early.append(settled.pop(0))
        kernels = _kernels(data["programs"], settled, "rows")
        table = KernelTable(
            event=event,
            steps=_steps(settled),
            kernels=kernels,
            jit_share=sum(span["replayed"] for span in settled) / sum(kernel.calls for kernel in kernels),
            warmup_steps=_steps(early),
            warmup_kernels=_kernels(data["programs"], early, "rows"),
            graphed=_kernels(data["programs"], settled, "graphed"),
            overlap=median(span.get("overlap", 0.0) / span["steps"] for span in settled),
            code=data.get("code", {}),
            is_sampled=event not in timed,
        )
        yield with_lines(table, inspected)


def _steps(spans: list[Note]) -> int:
    return sum(span["steps"] for span in spans)


def _kernels(programs: list[Note], spans: list[Note], part: str) -> tuple[Kernel, ...]:
    kernels = []
    for program in programs:
        about = dict(program)
        key = about.pop("key", about["id"])  # Journals of earlier releases have a row for each id.
        rows = [span.get(part, {}).get(key, [0, 0, 0, 0]) for span in spans]
        if any(row[0] for row in rows):
            calls, seconds, flops, moved = (float(sum(column)) for column in zip(*rows, strict=True))
            typical = median(row[1] / span["steps"] for row, span in zip(rows, spans, strict=True))
            figures = {"calls": calls, "seconds": seconds, "flops": flops, "bytes": moved, "typical": typical}
            about["line"] = about.get("line") or ""
            kernels.append(Kernel(**about | figures))
    return tuple(kernels)


def profiles(notes: Sequence[Note], metrics: Collection[Metric]) -> Iterator[Profile]:
    """Yield a profile of each event.

    Of several processes that profiled an event, the one with the most steps counts, and then the busiest.
    """
    warmups = {metric.event: metric.warmup for metric in metrics if metric.kind in ("wall", "instructions")}
    by_cost = sorted((note for note in notes if note["what"] == "profile"), key=_cost)
    for event, data in _latest(by_cost, "profile").items():
        settled = [step for step in data["last"] if event in warmups and step["position"] >= warmups[event]]
        if not any(step["position"] for step in data["last"]):  # They came first, so the warm-up is among them.
            settled = data["last"][-max(data["steps"] // 2, 1) :]
        yield typical([typed(Profile, step["profile"]) for step in settled or data["last"][-1:]])
    for data in _latest(notes, "native").values():
        yield typed(Profile, data["profile"])


def _cost(note: Note) -> float:
    return float(note["data"]["last"][-1]["profile"]["calls"][0]["total"])
