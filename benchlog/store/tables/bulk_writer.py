"""Adds a file's runs without making anyone wait.

They are all read into a temporary file first, so a fault in the file leaves the store as it was. Then they go in by
short transactions. If that is killed, importing the file again adds the rest.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import attrgetter
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model.measurements.metrics import GIVEN, Metric
from benchlog.model.measurements.run_tables import Columns, RunTable
from benchlog.model.measurements.runs import UNKNOWN, NewRun
from benchlog.store.database import Store, bulk_write, let_others_in, transaction
from benchlog.store.tables import rows, variants

_TRANSACTION_SECONDS = 0.4
"""Others wait about this long. A commit rewrites much of the index of ids, so shorter ones would cost a lot."""
_BATCH_COST = 2_500
"""In runs that have only summaries, which take about a twentieth of a second to write."""
_COST_OF_WHOLE_RUN, _SAMPLES_FOR_A_RUN = 12, 100
_IDS_IN_QUERY = 500
_LITERALS: dict[object, str] = {
    None: "NULL",
    0: "0",
    **{text: f"'{text}'" for text in ("", "{}", "ok", UNKNOWN, GIVEN)},
}

_Summary = tuple[tuple[Any, ...], list[tuple[Any, ...]]]
"""The rows of a run that has nothing but its metrics' summaries."""
_Entry = _Summary | list[NewRun]
_Batch = list[_Entry] | RunTable
AddOne = Callable[[NewRun], bool]
"""Adds what the store lacks of any run, and says whether there was any. It is ten times as slow."""


@dataclass(frozen=True)
class Added:
    new: int
    """Runs that the store lacked, wholly or in part."""
    known: int


def add_all(store: Store, runs: Iterable[NewRun | RunTable], add_one: AddOne) -> Added:
    import pickle  # Every command loads this module, and few need these.
    import tempfile

    new = total = 0
    with tempfile.TemporaryFile() as staged:
        batches = 0
        for batch in _batches(runs):
            if not isinstance(batch, RunTable):  # Its ids derive from its content.
                _refuse_others_ids(store, batch)
            pickle.dump(batch, staged)
            batches += 1
        store.execute("PRAGMA cache_size = -40000")  # KiB. Ids are random, so their index is written all over.
        staged.seek(0)
        waiting = (pickle.load(staged) for _ in range(batches))
        with bulk_write(store):
            for first in waiting:
                if total:
                    let_others_in()
                with transaction(store):
                    until = time.monotonic() + _TRANSACTION_SECONDS
                    for batch in chain([first], waiting):
                        new += _add(store, batch, add_one)
                        total += len(batch)
                        if time.monotonic() > until:
                            break
    return Added(new, total - new)


def _batches(found: Iterable[NewRun | RunTable]) -> Iterator[_Batch]:
    alike: Any
    for kind, alike in groupby(found, type):
        if kind is RunTable:
            yield from alike
        else:
            yield from _batches_of_runs(alike)


def _batches_of_runs(runs: Iterable[NewRun]) -> Iterator[list[_Entry]]:
    batch: list[_Entry] = []
    cost = 0
    for _, group in groupby(runs, attrgetter("id")):
        parts = list(group)
        if summary := _as_summary(parts):
            batch.append(summary)
            cost += len(summary[1]) or 1
        else:
            batch.append(parts)
            sizes = (len(metric.samples) // _SAMPLES_FOR_A_RUN for part in parts for metric in part.metrics)
            cost += _COST_OF_WHOLE_RUN * len(parts) + sum(sizes)
        if cost >= _BATCH_COST:
            yield batch
            batch, cost = [], 0
    if batch:
        yield batch


def _as_summary(parts: list[NewRun]) -> _Summary | None:
    metrics = {}
    for part in parts:
        if (
            part.curves
            or part.kernel_tables
            or part.inspections
            or part.profiles
            or part.benchmark != parts[0].benchmark
        ):
            return None
        for metric in part.metrics:
            if type(metric) is not Metric or metric.samples or metric.name in metrics:
                return None
            metrics[metric.name] = rows.metric_values(metric)
    return rows.run_values(parts[0]), list(metrics.values())


def _names(entry: _Entry) -> tuple[str, str]:
    """Return the run's id and its benchmark."""
    return (entry[0].id, entry[0].benchmark) if isinstance(entry, list) else (entry[0][0], entry[0][1])


def _known(store: Store, asked: Iterable[str]) -> dict[str, str]:
    """Return the recorded name of each run that the store has, by its id."""
    ids = sorted(asked)
    known: dict[str, str] = {}
    for at in range(0, len(ids), _IDS_IN_QUERY):
        some = ids[at : at + _IDS_IN_QUERY]
        query = f"SELECT id, {variants.RECORDED_NAME} FROM runs WHERE id IN ({', '.join('?' * len(some))})"
        known.update(store.execute(query, some).fetchall())
    return known


def _refuse_others_ids(store: Store, batch: list[_Entry]) -> None:
    owners = _known(store, (_names(entry)[0] for entry in batch))
    for entry in batch:
        for id, benchmark in (
            [(part.id, part.benchmark) for part in entry] if isinstance(entry, list) else [_names(entry)]
        ):
            if owners.setdefault(id, benchmark) != benchmark:
                raise taken_id_error(id, owners[id], benchmark)


def _add(store: Store, batch: _Batch, add_one: AddOne) -> int:
    return _add_table(store, batch, add_one) if isinstance(batch, RunTable) else _add_batch(store, batch, add_one)


def _add_table(store: Store, table: RunTable, add_one: AddOne) -> int:
    ids = table.runs["id"]
    known = _known(store, ids)
    if len(known) == len(set(ids)):
        return 0
    if known or len(set(ids)) < len(ids):
        fresh = {run.id: run for run in table if run.id not in known}
        return sum(_add_batch(store, batch, add_one) for batch in _batches_of_runs(fresh.values()))
    first = _next_key(store)
    runs, metrics = rows.columns_of(table)
    _insert_columns(store, "runs", {"key": range(first, first + len(table)), **runs})
    _insert_columns(store, "metrics", {"run": [first + owner for owner in table.owners], **metrics})
    variants.note_change(store, first, first + len(table) - 1)
    return len(table)


def _insert_columns(store: Store, table: str, columns: Columns) -> None:
    """Insert rows that are given column by column.

    Binding a value costs about as much as writing it, so a default that all rows share is part of the statement.
    """
    shared = {
        name: _LITERALS[column[0]]
        for name, column in columns.items()
        if column[0] in _LITERALS and column.count(column[0]) == len(column)
    }
    own = {name: column for name, column in columns.items() if name not in shared}
    store.executemany(_statement(table, *own, **shared), zip(*own.values(), strict=True))


def _next_key(store: Store) -> int:
    return int(store.execute("SELECT coalesce(max(key), 0) + 1 FROM runs").fetchone()[0])


def _add_batch(store: Store, batch: list[_Entry], add_one: AddOne) -> int:
    """Add a batch, and return how many of its runs brought something new. The runs' keys follow the file's order."""
    known, new = _known(store, (_names(entry)[0] for entry in batch)), 0
    fresh: list[_Summary] = []
    for entry in batch:
        id, benchmark = _names(entry)
        if isinstance(entry, list) or id in known:
            _insert(store, fresh)
            fresh.clear()
            parts = entry if isinstance(entry, list) else [_as_run(entry)]
            new += bool(sum(map(add_one, parts)))
        else:
            fresh.append(entry)
            new += 1
        known[id] = benchmark
    _insert(store, fresh)
    return new


def _as_run(summary: _Summary) -> NewRun:
    metrics = (rows.metric_from(dict(zip(rows.METRIC_COLUMNS, values, strict=True))) for values in summary[1])
    return replace(rows.run_from(dict(zip(rows.RUN_COLUMNS, summary[0], strict=True))), metrics=tuple(metrics))


def _insert(store: Store, summaries: list[_Summary]) -> None:
    if not summaries:
        return
    keyed = list(enumerate(summaries, _next_key(store)))
    store.executemany(_statement("runs", "key", *rows.RUN_COLUMNS), [(key, *run) for key, (run, _) in keyed])
    metrics = [(key, *metric) for key, (_, own) in keyed for metric in own]
    store.executemany(_statement("metrics", "run", *rows.METRIC_COLUMNS), metrics)
    variants.note_change(store, keyed[0][0], keyed[-1][0])


def _statement(table: str, /, *bound: str, **literals: str) -> str:
    names = ", ".join(f'"{column}"' for column in (*bound, *literals))
    return f"INSERT INTO {table} ({names}) VALUES ({', '.join([*'?' * len(bound), *literals.values()])})"


def taken_id_error(id: str, owner: str, benchmark: str) -> BenchlogError:
    return BenchlogError(f'the id {id} belongs to "{owner}"; give "{benchmark}" another.')
