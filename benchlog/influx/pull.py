"""Fills the store from InfluxDB's summaries, a page at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.influx import layout, names
from benchlog.influx.server import Server
from benchlog.store import writing
from benchlog.store.database import Store, transaction

PAGE = 2000


@dataclass(frozen=True)
class Pulled:
    seen: int
    """Runs on the server."""
    added: int
    """Runs that were new to the store, or had more to them."""
    skipped: int
    """Rows that benchlog did not write."""


def pull(store: Store, server: Server, tags: Mapping[str, str], since: float = 0, page: int = PAGE) -> Pulled:
    """Add the runs that began `since` a time and have these values of the summaries' tags."""
    seen: set[str] = set()
    added: set[str] = set()
    skipped = 0
    where = "".join(
        f' AND "{key}" = {names.query_string(names.stored_tag(text))}' for key, text in tags.items() if text
    )
    for rows in pages(server, names.SUMMARY, where, since, page):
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
                    skipped += 1  # Its id is another benchmark's here.
    return Pulled(len(seen), len(added), skipped)


def pages(server: Server, measurement: str, where: str, since: float, size: int) -> Iterator[list[dict[str, Any]]]:
    """Pages by time, since OFFSET rereads every earlier row and rows of one time come in no fixed order."""
    select = f'SELECT * FROM "{measurement}" WHERE'
    after = max(int(since * 1e9), 0) - 1
    while rows := server.query(f"{select} time > {after}{where} ORDER BY time LIMIT {size}"):
        # The page may end among the rows of one run, by our limit or by the server's own.
        after = rows[-1]["time"]
        yield [row for row in rows if row["time"] < after] + server.query(f"{select} time = {after}{where}")
