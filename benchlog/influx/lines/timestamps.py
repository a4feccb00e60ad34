"""Gives each run of a benchmark a timestamp of its own, since InfluxDB keeps one row for a series and a time.

The first run to claim its usual timestamp keeps it, so rows that were pushed before stay where they are.
"""

from itertools import count

from benchlog.influx.lines import layout
from benchlog.store import outbox
from benchlog.store.database import Store, transaction


def separate(store: Store) -> None:
    """Move each run that would overwrite another. The store remembers where to, for every later push."""
    moves: list[tuple[str, int, str]] = []
    for group in outbox.started_together(store):
        taken = {moved: id for id, _, moved in group if moved}
        usual = {id: layout.hashed_time_ns(id, start_ns) for id, start_ns, moved in group if not moved}
        rivals = {id: taken.setdefault(time_ns, id) for id, time_ns in usual.items()}
        for id, rival in rivals.items():
            if rival != id:
                others = (layout.hashed_time_ns(f"{id} {attempt}", usual[id]) for attempt in count(1))
                taken[free := next(time_ns for time_ns in others if time_ns not in taken)] = id
                moves.append((id, free, rival))
    with transaction(store):
        for id, time_ns, rival in moves:
            outbox.note_summary_time(store, id, time_ns)
            # An earlier release may have written either over the other.
            outbox.queue_summaries(store, [id, rival])
