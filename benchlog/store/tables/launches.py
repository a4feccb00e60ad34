"""Keeps how each run that was recorded here was started. Only a journal can add one, and none leaves the store."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields

from benchlog.store.database import Store


@dataclass(frozen=True)
class Launch:
    """What `record/launch.py` noted: a command, or a variant of the suite, or why there is neither."""

    host: str
    command: Sequence[str] = ()
    name: str = ""
    """The benchmark that `benchlog time` recorded the command as."""
    folder: str = ""
    env: Mapping[str, str] = field(default_factory=dict)
    unset: Sequence[str] = ()
    """The knobs that were not set."""
    other_variables: Sequence[str] = ()
    """The names of those that were set, and whose values were not kept."""
    started: float = 0
    """When its process began, if that is known. A run's own time is that of its first event."""
    variant: str = ""
    problem: str = ""


def put(store: Store, run: int, launch: Mapping[str, object]) -> None:
    store.execute("INSERT OR REPLACE INTO launches VALUES (?, ?)", (run, json.dumps(launch)))


def copy(source: Store, target: Store, id: str) -> None:
    """Give a run the launch that it has in a temporary store of this machine."""
    if launch := of_run(source, id):
        put(target, target.execute("SELECT key FROM runs WHERE id = ?", (id,)).fetchone()[0], asdict(launch))


def of_run(store: Store, id: str) -> Launch | None:
    row = store.execute("SELECT data FROM launches JOIN runs ON launches.run = runs.key WHERE id = ?", (id,)).fetchone()
    return _launch(row[0]) if row else None


def recorded_here(store: Store, ids: Sequence[str]) -> set[str]:
    """Return the ids of those runs that this store recorded itself, and did not import or pull."""
    query = """SELECT id FROM runs JOIN launches ON launches.run = runs.key
        WHERE id IN (SELECT value FROM json_each(?))"""
    return {id for (id,) in store.execute(query, (json.dumps(list(ids)),))}


def latest(store: Store, benchmark: str) -> Launch | None:
    query = "SELECT data FROM launches JOIN runs ON launches.run = runs.key WHERE benchmark = ? ORDER BY time DESC"
    row = store.execute(f"{query} LIMIT 1", (benchmark,)).fetchone()
    return _launch(row[0]) if row else None


def _launch(data: str) -> Launch:
    noted = json.loads(data)
    return Launch(**{known.name: noted[known.name] for known in fields(Launch) if known.name in noted})
