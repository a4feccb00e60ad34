"""Keeps how each run that was recorded here was started. Only a journal can add one, and none leaves the store."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields

from benchlog.store.database import AMONG, Store, cell, column

_WITH_RUNS = "FROM launches JOIN runs ON launches.run = runs.key"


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
        put(target, cell(target, "SELECT key FROM runs WHERE id = ?", id), asdict(launch))


def of_run(store: Store, id: str) -> Launch | None:
    return _last(store, "id", id)


def latest(store: Store, benchmark: str) -> Launch | None:
    return _last(store, "benchmark", benchmark)


def recorded_here(store: Store, ids: Sequence[str]) -> set[str]:
    """Return the ids of those runs that this store recorded itself, and did not import or pull."""
    return set(column(store, f"SELECT id {_WITH_RUNS} WHERE id {AMONG}", json.dumps(list(ids))))


def _last(store: Store, name: str, value: str) -> Launch | None:
    if not (data := cell(store, f"SELECT data {_WITH_RUNS} WHERE {name} = ? ORDER BY time DESC LIMIT 1", value)):
        return None
    noted = json.loads(data)
    return Launch(**{known.name: noted[known.name] for known in fields(Launch) if known.name in noted})
