"""Lists, counts and removes stored runs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from benchlog.api.arguments import When, moment
from benchlog.errors import BenchlogError
from benchlog.model import export
from benchlog.model.redaction import all_redacted
from benchlog.model.runs import Run
from benchlog.store import outbox, removal, run_reader
from benchlog.store.removal import Pruned as Pruned
from benchlog.store.run_reader import Selection as Selection
from benchlog.workspace import Workspace

_EMPTY_FRAME_COLUMNS = ("id", "benchmark", "metric", "unit", "better", "value", "commit", "ref", "time", "commit_time")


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
    """Yield the selected runs, oldest first and a few at a time, so that a large store need not fit in memory."""
    with workspace.reading() as store:
        runs = run_reader.find(store, selection, since=moment(since), last=last, with_samples=samples)
        while some := list(islice(runs, 1 if samples else 200)):
            yield from all_redacted(some)


def exported(workspace: Workspace, selection: Selection, since: When, samples: bool) -> Iterator[str]:
    """Yield the export's text, in pieces."""
    texts = map(export.text, stream(workspace, selection, since, samples=samples))
    while piece := "".join(islice(texts, 1 if samples else 200)):
        yield piece


def latest(workspace: Workspace, selection: Selection, last: int, samples: bool) -> Listing:
    with workspace.reading() as store:
        runs = all_redacted(list(run_reader.find(store, selection, last=last, with_samples=samples)))
        return Listing(runs, run_reader.count(store, selection), run_reader.count(store, Selection()), workspace.folder)


def frame(runs: Iterable[Run]) -> Any:
    """Return a pandas DataFrame with a row for each line of the export, and its times as datetimes."""
    try:
        import pandas
    except ImportError:
        raise BenchlogError("frame() needs pandas; install it, or benchlog's extra of that name.") from None
    lines = [line for run in runs for line in export.lines(run)]
    table = pandas.DataFrame(lines, columns=None if lines else _EMPTY_FRAME_COLUMNS)
    for column in ("time", "commit_time"):
        table[column] = pandas.to_datetime(table[column], format="ISO8601", utc=True)
    return table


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
    """Remove old runs, or only their samples. Runs that InfluxDB has yet to take stay, unless `force`."""
    from benchlog.api import push_and_pull

    with workspace.writing() as store:
        has_server = outbox.has_server(store) or push_and_pull.is_configured()
        return removal.prune(
            store,
            selection,
            before=older_than,
            keep=keep,
            samples_only=samples_only,
            spare_undelivered=has_server and not force,
            dry_run=dry_run,
        )


def prune_cache(workspace: Workspace, older_than: float | None, dry_run: bool) -> int:
    """Remove the cached packages and builds, or those last used before that time. Return their bytes."""
    from benchlog.store.cache import Cache
    from benchlog.store.suite_history import SuiteHistory

    cache, used_before = Cache(workspace.folder), float("inf") if older_than is None else older_than
    if not (size := cache.remove(used_before, dry_run=True)) or dry_run:
        return size
    with SuiteHistory(workspace.folder).alone():  # A side may be running from it.
        return cache.remove(used_before)
