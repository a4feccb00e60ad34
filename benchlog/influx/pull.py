"""Fills the store from InfluxDB's summaries, a page at a time."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.influx import documents, fetch, layout, line_names, time_windows
from benchlog.influx.client import Server
from benchlog.influx.documents import Record
from benchlog.model.runs import Run
from benchlog.store import outbox
from benchlog.store.database import Store, transaction
from benchlog.store.tables import run_writer, variants

PAGE = 2000
_CLOCK_SKEW_SECONDS = 7 * 86400
_FURTHEST_BACK = 400 * time_windows.DAY
_BENCHMARKS_IN_QUERY, _COMMITS_IN_QUERY = 10, 200
_SERIES_TAGS = ("metric", "device", "machine", "ref")


@dataclass(frozen=True)
class Pulled:
    seen: int
    """Runs on the server."""
    added: int
    """Runs that were new to the store, or that gained something."""
    skipped: int
    """Rows that benchlog did not write."""
    ids: Collection[str] = field(default=(), compare=False)
    """Of the runs that were seen."""


def pull(
    store: Store,
    server: Server,
    tags: Mapping[str, str],
    since: float = 0,
    page: int = PAGE,
    ancestors: Sequence[str] = (),
) -> Pulled:
    """Add the runs that began `since` a time and have these values of the summaries' tags, with their records.

    A run of one of the `ancestors` may have any ref.
    """
    where = "".join(f" AND {line_names.equals(key, text)}" for key, text in tags.items() if text and key != "ref")
    conditions = [f"{where} AND {line_names.equals('ref', ref)}" if (ref := tags.get("ref")) else where]
    conditions += [f"{where} AND {_differs('ref', ref or '')} AND {among}" for among in _among(ancestors)]
    start, commits = int(since * 1e9), set(ancestors)
    summaries = chain.from_iterable(pages(server, line_names.SUMMARY, each, start, page) for each in conditions)

    def is_wanted(run: Run) -> bool:
        differing = {key for key, text in tags.items() if text and getattr(run, key) != text}
        return not differing or (differing == {"ref"} and run.commit in commits)

    of_benchmark = f" AND {line_names.equals('benchmark', name)}" if (name := tags.get("benchmark")) else ""
    own = ([record for record in found if is_wanted(record.run)] for found in _records(server, of_benchmark, start))
    return _add(store, summaries, own)


def pull_between(store: Store, server: Server, first: int, last: int = time_windows.LAST_TIME - 1) -> Pulled:
    """Add the runs whose timestamps lie in this range, with their records."""
    return _add(
        store, pages(server, line_names.SUMMARY, "", first, PAGE, last + 1), _records(server, "", first, last + 1)
    )


def _records(server: Server, where: str, start: int, end: int = time_windows.LAST_TIME) -> Iterator[list[Record]]:
    """Yield pages of records. One that was sent live counts only once its runner has gone silent."""
    where += f" AND {documents.named(documents.RECORD, documents.LIVE_RECORD)}"
    for rows in pages(server, line_names.DOCUMENTS, where, start, PAGE, end):
        found = list(documents.latest(documents.from_rows(rows)))
        silent = [own for own in found if own.is_live and own.sent < time.time() - documents.SILENT_SECONDS]
        yield [own for own in found if not own.is_live] + [own.as_interrupted() for own in silent]


def pull_commits(
    store: Store, server: Server, commits: Sequence[str], since: float, but_for: Collection[str]
) -> Pulled:
    """Add the commits' runs, but for those on some refs. They are hashes, and `since` is the oldest one's time."""
    start, elsewhere = _before(since), "".join(f" AND {_differs('ref', ref)}" for ref in sorted(but_for))
    asked = (pages(server, line_names.SUMMARY, f"{elsewhere} AND {among}", start, PAGE) for among in _among(commits))
    return _add(store, chain.from_iterable(asked))


def _before(commit_time: float) -> int:
    """Return a timestamp before that of any run of a commit."""
    return int((commit_time - _CLOCK_SKEW_SECONDS) * 1e9)


def _among(hashes: Sequence[str]) -> Iterator[str]:
    """Yield conditions that together match the hashes, each short enough for an address."""
    for at in range(0, len(hashes), _COMMITS_IN_QUERY):
        yield f'"commit" =~ /^({"|".join(commit[:12] for commit in hashes[at : at + _COMMITS_IN_QUERY])})/'


def pull_commit(store: Store, server: Server, commit: str, since: float) -> Pulled:
    """Add the runs of a commit, given by its hash or a prefix. `since` is its time, so older rows are not searched."""
    is_hash = commit.isascii() and commit.isalnum()
    where = f' AND "commit" =~ /^{commit}/' if is_hash else f" AND {line_names.equals('commit', commit)}"
    return _add(store, pages(server, line_names.SUMMARY, where, _before(since), PAGE) if commit else [])


def pull_latest(store: Store, server: Server, refs: Collection[str], until: float | None, most: int) -> Pulled:
    """Add the latest `most` runs of each series on the refs, of commits up to `until`.

    It goes back at most 400 days from the newest such run.
    """
    on_refs = f"({' OR '.join(line_names.equals('ref', ref) for ref in sorted(refs))})"
    wanted = f'{on_refs} AND "commit_time" <= {until + 1:.0f}' if until else on_refs
    now, newest = time.time_ns(), 0
    counts: dict[str, Counter[tuple[object, ...]]] = defaultdict(Counter)

    def benchmarks_in(start: int, end: int) -> tuple[str, list[str]]:
        where = f'FROM "{line_names.SUMMARY}" WHERE {time_windows.between(start, end)} AND {wanted}'
        return where, [row["benchmark"] for row in server.query(f'SELECT "value" {where} GROUP BY "benchmark" LIMIT 1')]

    def earliest(was_refused: bool) -> int:
        return max((newest or now * was_refused) - _FURTHEST_BACK, 0)

    def row_pages() -> Iterator[list[dict[str, Any]]]:
        nonlocal newest
        for where, present in time_windows.backwards(benchmarks_in, now, earliest):
            lacking = [name for name in present if min(counts[name].values(), default=0) < most]
            for at in range(0, len(lacking), _BENCHMARKS_IN_QUERY):
                chosen = (
                    f'"benchmark" = {line_names.query_string(name)}' for name in lacking[at : at + _BENCHMARKS_IN_QUERY]
                )
                rows = []
                for row in server.query(
                    f"SELECT * {where} AND ({' OR '.join(chosen)}) GROUP BY * ORDER BY time DESC LIMIT {most}"
                ):
                    of_benchmark, series = counts[row["benchmark"]], tuple(map(row.get, _SERIES_TAGS))
                    if of_benchmark[series] < most:
                        of_benchmark[series] += 1
                        newest = max(newest, min(row["time"], now))
                        rows.append(row)
                yield rows

    return _add(store, row_pages())


def _differs(key: str, text: str) -> str:
    return f'"{key}" != {line_names.query_string(line_names.stored_tag(text))}'


def _add(store: Store, row_pages: Iterable[list[dict[str, Any]]], record_pages: Iterable[list[Record]] = ()) -> Pulled:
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
                    if run_writer.add(store, run, delivered=True):
                        added.add(run.id)
                    if row["time"] != layout.summary_time_ns(run):
                        outbox.note_summary_time(store, run.id, row["time"])
                except BenchlogError:
                    skipped += 1  # In this store, a run of another benchmark has the same id.
    for found in record_pages:
        with transaction(store):
            for record in found:
                seen.add(record.run.id)
                with suppress(BenchlogError):  # As above.
                    if fetch.add_record(store, record):
                        added.add(record.run.id)
    variants.bring_up_to_date(store)
    return Pulled(len(seen), len(added), skipped, seen)


def pages(
    server: Server, measurement: str, where: str, start: int, size: int, until: int = time_windows.LAST_TIME
) -> Iterator[list[dict[str, Any]]]:
    """Yield a measurement's rows, a page at a time.

    Pages by time, since OFFSET rereads every earlier row and rows of one time come in no fixed order.
    """
    select = f"SELECT * FROM {line_names.query_name(measurement)} WHERE"
    start, present = max(start, 0), min(time.time_ns() + time_windows.DAY, until)

    def page(start: int, end: int) -> list[dict[str, Any]]:
        return server.query(f"{select} {time_windows.between(start, end)}{where} ORDER BY time LIMIT {size}")

    while start < until:
        rows, end = time_windows.forwards(page, start, present if start < present else until)
        if not rows:
            start = end
            continue
        # The page may end among the rows of one run, by our limit or by the server's own.
        last = rows[-1]["time"]
        yield [row for row in rows if row["time"] < last] + server.query(
            f"{select} {time_windows.between(last, last + 1)}{where}"
        )
        start = last + 1
