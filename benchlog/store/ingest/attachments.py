"""Makes a run's kernel tables, inspections and profiles from what its processes attached to their journals."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from statistics import median

from benchlog.model.kernels import Inspection, Kernel, KernelTable, with_lines
from benchlog.model.profiles import Profile, typical
from benchlog.model.runs import TIMED_KINDS, Metric
from benchlog.model.validation import typed
from benchlog.store.ingest.journal_reader import Note


def latest(notes: Iterable[Note], what: str) -> dict[str, Note]:
    """Return, for each name, the snapshot with the most steps.

    If several processes timed one event, only that one is kept.
    """
    ordered = sorted((note for note in notes if note["what"] == what), key=lambda note: note["data"]["steps"])
    return {note["name"]: note["data"] for note in ordered if note["data"]["steps"]}


def inspections(notes: Iterable[Note]) -> list[Inspection]:
    return [typed(Inspection, data["inspection"]) for data in latest(notes, "inspection").values()]


def tables(
    notes: Sequence[Note], metrics: Collection[Metric], inspected: Sequence[Inspection]
) -> Iterator[KernelTable]:
    """Make each event's table. Its warm-up is the longer of the wall time's and the kernel time's."""
    timed = latest(notes, "kernels")
    for event, data in (latest(notes, "watched kernels") | timed).items():
        warmup = max(
            (metric.warmup for metric in metrics if metric.event == event and metric.kind in TIMED_KINDS), default=0
        )
        early: list[Note] = []
        settled = list(data["spans"])
        while len(settled) > 1 and settled[0].get("position", _steps(early)) < warmup:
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
    for event, data in latest(by_cost, "profile").items():
        settled = [step for step in data["last"] if event in warmups and step["position"] >= warmups[event]]
        if not any(step["position"] for step in data["last"]):  # They came first, so the warm-up is among them.
            settled = data["last"][-max(data["steps"] // 2, 1) :]
        yield typical([typed(Profile, step["profile"]) for step in settled or data["last"][-1:]])
    for data in latest(notes, "native").values():
        yield typed(Profile, data["profile"])


def _cost(note: Note) -> float:
    return float(note["data"]["last"][-1]["profile"]["calls"][0]["total"])
