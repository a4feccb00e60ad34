"""Fills the store from InfluxDB's summaries, a page at a time."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.influx import layout, names
from benchlog.influx.server import Server
from benchlog.store import writing
from benchlog.store.database import Store, transaction

PAGE = 2000
_CLOCK_SKEW_SECONDS = 7 * 86400


@dataclass(frozen=True)
class Pulled:
    seen: int
    """Runs on the server."""
    added: int
    """Runs that were new to the store, or that gained something."""
    skipped: int
    """Rows that benchlog did not write."""


def pull(store: Store, server: Server, tags: Mapping[str, str], since: float = 0, page: int = PAGE) -> Pulled:
    """Add the runs that began `since` a time and have these values of the summaries' tags."""
    where = "".join(f" AND {_equals(key, text)}" for key, text in tags.items() if text)
    return _add(store, pages(server, names.SUMMARY, where, since, page))


def pull_commit(store: Store, server: Server, commit: str, since: float) -> Pulled:
    """Add the runs of a commit, given by its hash or a prefix. `since` is its time, so older rows are not searched."""
    is_hash = commit.isascii() and commit.isalnum()
    where = f' AND "commit" =~ /^{commit}/' if is_hash else f" AND {_equals('commit', commit)}"
    return _add(store, pages(server, names.SUMMARY, where, since - _CLOCK_SKEW_SECONDS, PAGE) if commit else [])


def pull_latest(store: Store, server: Server, refs: Collection[str], until: float | None, most: int) -> Pulled:
    """Add the latest `most` runs of each series on the refs, of commits up to `until`, one benchmark at a time."""
    on_refs = f"({' OR '.join(_equals('ref', ref) for ref in sorted(refs))})"
    listed = server.query(f'SHOW TAG VALUES FROM "{names.SUMMARY}" WITH KEY = "benchmark" WHERE time > 0 AND {on_refs}')
    select = f'SELECT * FROM "{names.SUMMARY}" WHERE {on_refs}'
    if until:
        select += f' AND "commit_time" <= {until + 1:.0f}'
    latest = f"GROUP BY * ORDER BY time DESC LIMIT {most}"
    benchmarks = (names.query_string(row["value"]) for row in listed)
    return _add(store, (server.query(f'{select} AND "benchmark" = {name} {latest}') for name in benchmarks))


def _equals(key: str, text: str) -> str:
    return f'"{key}" = {names.query_string(names.stored_tag(text))}'


def _add(store: Store, row_pages: Iterable[list[dict[str, Any]]]) -> Pulled:
    seen: set[str] = set()
    added: set[str] = set()
    skipped = 0
    for rows in row_pages:
        with transaction(store):
            for row in rows:
                try:
                    run = layout.run_from_summary(row)
                except (LookupError, TypeError, ValueError):
                    skipped += 1
                    continue
                seen.add(run.id)
                try:
                    if writing.add(store, run, delivered=True):
                        added.add(run.id)
                except BenchlogError:
                    skipped += 1  # In this store, a run of another benchmark has the same id.
    return Pulled(len(seen), len(added), skipped)


def pages(server: Server, measurement: str, where: str, since: float, size: int) -> Iterator[list[dict[str, Any]]]:
    """Pages by time, since OFFSET rereads every earlier row and rows of one time come in no fixed order."""
    select = f"SELECT * FROM {names.query_name(measurement)} WHERE"
    after = max(int(since * 1e9), 0) - 1
    while rows := server.query(f"{select} time > {after}{where} ORDER BY time LIMIT {size}"):
        # The page may end among the rows of one run, by our limit or by the server's own.
        after = rows[-1]["time"]
        yield [row for row in rows if row["time"] < after] + server.query(f"{select} time = {after}{where}")
