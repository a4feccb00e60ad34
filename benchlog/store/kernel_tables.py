"""Makes a run's kernel tables and inspections from what its processes attached to their journals."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from statistics import median

from benchlog.model.kernels import Inspection, Kernel, KernelTable
from benchlog.model.metrics import TIMED_KINDS, Metric
from benchlog.model.plain import typed
from benchlog.store.journal import Note


def latest(notes: Iterable[Note], what: str) -> dict[str, Note]:
    """For each name, the snapshot with the most steps. If several processes timed one event, only that one is kept."""
    ordered = sorted((note for note in notes if note["what"] == what), key=lambda note: note["data"]["steps"])
    return {note["name"]: note["data"] for note in ordered if note["data"]["steps"]}


def inspections(notes: Iterable[Note]) -> list[Inspection]:
    return [typed(Inspection, data["inspection"]) for data in latest(notes, "inspection").values()]


def tables(
    notes: Iterable[Note], metrics: Collection[Metric], inspected: Sequence[Inspection]
) -> Iterator[KernelTable]:
    """Make each event's table. Its warm-up is the longer of the wall time's and the kernel time's."""
    lines = {kernel.id: kernel.line for inspection in inspected for kernel in inspection.kernels}
    for event, data in latest(notes, "kernels").items():
        warmup = max(
            (metric.warmup for metric in metrics if metric.event == event and metric.kind in TIMED_KINDS), default=0
        )
        warmup_spans: list[Note] = []
        settled_spans = list(data["spans"])
        while len(settled_spans) > 1 and _steps(warmup_spans) < warmup:
            warmup_spans.append(settled_spans.pop(0))
        kernels = _kernels(data["programs"], settled_spans, lines)
        replayed = sum(span["replayed"] for span in settled_spans) / sum(kernel.calls for kernel in kernels)
        yield KernelTable(
            event,
            _steps(settled_spans),
            kernels,
            replayed,
            _steps(warmup_spans),
            _kernels(data["programs"], warmup_spans, lines),
        )


def _steps(spans: list[Note]) -> int:
    return sum(span["steps"] for span in spans)


def _kernels(programs: list[Note], spans: list[Note], lines: Mapping[str, str]) -> tuple[Kernel, ...]:
    kernels = []
    for program in programs:
        rows = [span["rows"].get(program["id"], [0, 0, 0, 0]) for span in spans]
        if any(row[0] for row in rows):
            calls, seconds, flops, moved = (float(sum(column)) for column in zip(*rows, strict=True))
            typical = median(row[1] / span["steps"] for row, span in zip(rows, spans, strict=True))
            figures = {"calls": calls, "seconds": seconds, "flops": flops, "bytes": moved, "typical": typical}
            kernels.append(Kernel(**program, **figures, line=lines.get(program["id"], "")))
    return tuple(kernels)
