"""Fills the store from InfluxDB's summaries, a page at a time."""

import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from benchlog.errors import BenchlogError
from benchlog.influx import documents, fetch, layout, line_names
from benchlog.influx.client import DAY, LAST_TIME, NARROWEST_WINDOW, Row, Server, TooWideError, between
from benchlog.influx.documents import Record
from benchlog.influx.line_names import differs, equals
from benchlog.model.runs import Run
from benchlog.store import outbox
from benchlog.store.database import Store, transaction
from benchlog.store.tables import run_writer, variants

PAGE = 2000
_SUMMARIES = f'SELECT * FROM "{line_names.SUMMARY}"'
_CLOCK_SKEW_SECONDS = 7 * 86400  # A commit's runs began no longer than this before it.
_FURTHEST_BACK = 400 * DAY
_FIRST_WINDOW = 2 * DAY  # Fewer than the 432 files that InfluxDB 3 Core will read, however busy it is.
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
    store: Store, server: Server, tags: Mapping[str, str], since: float = 0, ancestors: Sequence[str] = ()
) -> Pulled:
    """Add the runs that began `since` a time and have these values of the summaries' tags, with their records.

    A run of one of the `ancestors` may have any ref.
    """
    asked = {key: f" AND {equals(key, text)}" for key, text in tags.items() if text}
    on_any_ref = "".join(condition for key, condition in asked.items() if key != "ref")
    conditions = ["".join(asked.values())]
    conditions += [f"{on_any_ref} AND {differs('ref', tags.get('ref', ''))} AND {among}" for among in _among(ancestors)]
    start, commits = int(since * 1e9), set(ancestors)

    def is_wanted(run: Run) -> bool:
        differing = {key for key in asked if getattr(run, key) != tags[key]}
        return not differing or (differing == {"ref"} and run.commit in commits)

    records = _finished(server, asked.get("benchmark", ""), start)
    wanted = ([record for record in page if is_wanted(record.run)] for page in records)
    return _add(store, _summaries(server, conditions, start), wanted)


def pull_between(store: Store, server: Server, first: int, last: int = LAST_TIME - 1) -> Pulled:
    """Add the runs whose timestamps lie in this range, with their records."""
    return _add(store, server.pages(_SUMMARIES, "", PAGE, first, last + 1), _finished(server, "", first, last + 1))


def pull_commits(store: Store, server: Server, commits: Sequence[str], since: float, but_for: Collection[str]) -> None:
    """Add the commits' runs, but for those on some refs. They are hashes, and `since` is the oldest one's time."""
    elsewhere = "".join(f" AND {differs('ref', ref)}" for ref in sorted(but_for))
    conditions = [f"{elsewhere} AND {among}" for among in _among(commits)]
    _add(store, _summaries(server, conditions, int((since - _CLOCK_SKEW_SECONDS) * 1e9)))


def pull_commit(store: Store, server: Server, commit: str, since: float) -> None:
    """Add the runs of a commit, given by its hash or a prefix. `since` is its time, so older rows are not searched."""
    is_hash = commit.isascii() and commit.isalnum()
    where = f' AND "commit" =~ /^{commit}/' if is_hash else f" AND {equals('commit', commit)}"
    _add(store, _summaries(server, [where], int((since - _CLOCK_SKEW_SECONDS) * 1e9)))


def pull_latest(store: Store, server: Server, refs: Collection[str], until: float | None, most: int) -> None:
    """Add the latest `most` runs of each series on the refs, of commits up to `until`."""
    wanted = equals("ref", *sorted(refs))
    if until:
        wanted += f' AND "commit_time" <= {until + 1:.0f}'
    _add(store, _latest_rows(server, wanted, most))


def records(server: Server, where: str, start: int, end: int) -> Iterator[list[Record]]:
    """Yield pages of the runs' records."""
    where += f" AND {equals('document', documents.RECORD, documents.LIVE_RECORD)}"
    for rows in server.pages(f'SELECT * FROM "{line_names.DOCUMENTS}"', where, PAGE, start, end):
        yield list(documents.latest(documents.from_rows(rows)))


def _finished(server: Server, where: str, start: int, end: int = LAST_TIME) -> Iterator[list[Record]]:
    """Yield pages of records. One that was sent live counts only once its runner has gone silent."""
    for found in records(server, where, start, end):
        silent = [own for own in found if own.is_live and own.sent < time.time() - documents.SILENT_SECONDS]
        yield [own for own in found if not own.is_live] + [own.as_interrupted() for own in silent]


def _summaries(server: Server, conditions: Iterable[str], start: int) -> Iterator[list[Row]]:
    for condition in conditions:
        yield from server.pages(_SUMMARIES, condition, PAGE, start)


def _among(hashes: Sequence[str]) -> Iterator[str]:
    """Yield conditions that together match the hashes, each short enough for an address."""
    for at in range(0, len(hashes), _COMMITS_IN_QUERY):
        yield f'"commit" =~ /^({"|".join(commit[:12] for commit in hashes[at : at + _COMMITS_IN_QUERY])})/'


def _latest_rows(server: Server, wanted: str, most: int) -> Iterator[list[Row]]:
    """Yield the latest `most` summaries of each series, from windows of time that widen while the server takes them.

    It goes back at most 400 days from the newest, or from now if the server has refused a window before there is one.
    """
    now, newest, was_refused = time.time_ns(), 0, False
    counts: dict[str, Counter[tuple[object, ...]]] = defaultdict(Counter)
    end, width = LAST_TIME, _FIRST_WINDOW  # A runner's clock may be ahead.
    while end > (earliest := max((newest or now * was_refused) - _FURTHEST_BACK, 0)):
        start = max(min(end, now + DAY) - width, earliest)
        where = f'FROM "{line_names.SUMMARY}" WHERE {between(start, end)} AND {wanted}'
        try:
            present = [row["benchmark"] for row in server.query(f'SELECT "value" {where} GROUP BY "benchmark" LIMIT 1')]
        except TooWideError:
            if width <= NARROWEST_WINDOW:
                raise
            width, was_refused = (min(end, now + DAY) - start) // 2, True
            continue
        lacking = [name for name in present if min(counts[name].values(), default=0) < most]
        for at in range(0, len(lacking), _BENCHMARKS_IN_QUERY):
            chosen = equals("benchmark", *map(line_names.original, lacking[at : at + _BENCHMARKS_IN_QUERY]))
            rows = []
            for row in server.query(f"SELECT * {where} AND {chosen} GROUP BY * ORDER BY time DESC LIMIT {most}"):
                of_benchmark, series = counts[row["benchmark"]], tuple(map(row.get, _SERIES_TAGS))
                if of_benchmark[series] < most:
                    of_benchmark[series] += 1
                    newest = max(newest, min(row["time"], now))
                    rows.append(row)
            yield rows
        end = start
        width = width * 5 // 4 if was_refused else width * 4


def _add(store: Store, row_pages: Iterable[list[Row]], record_pages: Iterable[list[Record]] = ()) -> Pulled:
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
