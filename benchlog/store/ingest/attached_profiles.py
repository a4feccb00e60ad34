"""Makes a run's profiles from what its processes attached to their journals."""

from collections.abc import Collection, Iterator, Sequence

from benchlog.model.measurements.metrics import Metric
from benchlog.model.measurements.profiles import Profile, typical
from benchlog.model.plain import typed
from benchlog.store.ingest.journal_reader import Note
from benchlog.store.ingest.kernel_tables import latest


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
