"""Lists, counts and removes stored runs."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from benchlog.api import remote
from benchlog.api.arguments import When, moment
from benchlog.model.runs import Run
from benchlog.store import outbox, pruning, reading
from benchlog.store.pruning import Pruned
from benchlog.store.reading import Selection as Selection
from benchlog.workspace import Workspace


@dataclass(frozen=True)
class Listing:
    runs: list[Run]
    matching: int
    """How many runs the selection has, listed or not."""
    stored: int
    folder: Path


def stream(
    workspace: Workspace, selection: Selection, since: When = 0, last: int | None = None, samples: bool = False
) -> Iterator[Run]:
    """Oldest first, and one at a time, so that a large store need not fit in memory."""
    with workspace.reading() as store:
        yield from reading.find(store, selection, since=moment(since), last=last, with_samples=samples)


def latest(workspace: Workspace, selection: Selection, last: int, samples: bool) -> Listing:
    with workspace.reading() as store:
        runs = list(reading.find(store, selection, last=last, with_samples=samples))
        return Listing(runs, reading.count(store, selection), reading.count(store, Selection()), workspace.folder)


def prune(
    workspace: Workspace,
    selection: Selection,
    *,
    older_than: float | None,
    keep: int,
    samples_only: bool,
    force: bool,
    dry_run: bool,
) -> Pruned:
    """Runs that InfluxDB has yet to take stay, unless `force`."""
    with workspace.writing() as store:
        has_server = outbox.has_server(store) or remote.is_configured()
        return pruning.prune(
            store,
            selection,
            before=older_than,
            keep=keep,
            samples_only=samples_only,
            spare_undelivered=has_server and not force,
            dry_run=dry_run,
        )
