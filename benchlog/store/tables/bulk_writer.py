"""Adds a file's runs without making anyone wait.

They are all read into a temporary file first, so a fault in the file leaves the store as it was. Then they go in by
short transactions. If that is killed, importing the file again adds the rest.
"""

import json
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model import secrets
from benchlog.model.redaction import all_redacted
from benchlog.model.runs import Metric, NewRun
from benchlog.store.database import Store, bulk_write, let_others_in, transaction, tuples
from benchlog.store.tables import rows, variants

_TRANSACTION_SECONDS = 0.4
"""Others wait about this long. A commit rewrites much of the index of ids, so shorter ones would cost a lot."""
_BATCH_COST = 4000
"""In rows. So many take about a twentieth of a second to write."""
_COST_OF_WHOLE_RUN, _SAMPLES_FOR_A_RUN = 12, 100
_ROWS_IN_STATEMENT = 100
_KEY_OF_RUN = "(SELECT key FROM runs WHERE id = column1)"

AddOne = Callable[[NewRun], bool]
"""Adds what the store lacks of any run, and says whether there was any. It is ten times as slow."""


@dataclass(frozen=True)
class Added:
    new: int
    """Runs that the store lacked, wholly or in part."""
    known: int


class _Rows:
    """Rows for one table, many for each statement.

    Binding a value costs about as much as writing it, so a value that all rows share is bound once in a statement.
    """

    def __init__(self, names: Sequence[str], values: list[tuple[Any, ...]]) -> None:
        columns = dict(zip(names, zip(*values, strict=True), strict=False))
        same = [name for name, column in columns.items() if name != names[0] and column == column[:1] * len(column)]
        self._shared = {name: columns.pop(name)[0] for name in same}
        self._names, self._own = list(columns), list(zip(*columns.values(), strict=True))

    def insert(self, store: Store, table: str, first_value: str = "column1") -> None:
        """Insert the rows that the table lacks. `first_value` is SQL for what to store of a row's first value."""
        names = ", ".join(f'"{name}"' for name in (*self._names, *self._shared))
        selected = [first_value, *(f"column{at + 1}" for at in range(1, len(self._names))), *"?" * len(self._shared)]
        start = f"INSERT OR FAIL INTO {table} ({names}) SELECT {', '.join(selected)}"
        row = f"({', '.join('?' * len(self._names))})"
        for at in range(0, len(self._own), _ROWS_IN_STATEMENT):
            some = self._own[at : at + _ROWS_IN_STATEMENT]
            values = [*self._shared.values(), *chain(*some)]
            store.execute(
                f"{start} FROM (VALUES {', '.join([row] * len(some))}) WHERE TRUE ON CONFLICT DO NOTHING", values
            )


_Stretch = tuple[_Rows, _Rows] | list[NewRun]
"""The rows of runs that have only their metrics' summaries, or else whole runs."""


def add_all(store: Store, runs: Iterable[NewRun], add_one: AddOne) -> Added:
    import pickle  # Every command loads this module, and few need these.
    import tempfile

    batches = new = total = 0
    store.execute("PRAGMA cache_size = -40000")  # KiB. Ids are random, so their index is used all over.
    with tempfile.TemporaryFile() as staged:
        for batch in _batches(runs):
            ids = list(dict.fromkeys([run.id for run in batch]))
            total += len(ids)
            if lacking := all_redacted(_lacking(store, batch, ids)):
                pickle.dump([_stretch(list(some), kind) for kind, some in groupby(lacking, _is_summary)], staged)
                batches += 1
        staged.seek(0)
        waiting = (pickle.load(staged) for _ in range(batches))
        with bulk_write(store):
            for number, first in enumerate(waiting):
                if number:
                    let_others_in()
                with transaction(store):
                    until = time.monotonic() + _TRANSACTION_SECONDS
                    for stretches in chain([first], waiting):
                        new += _add(store, stretches, add_one)
                        if time.monotonic() > until:
                            break
    return Added(new, total - new)


def _batches(runs: Iterable[NewRun]) -> Iterator[list[NewRun]]:
    """Yield the runs in batches that each take about as long to write. The parts of one run stay together."""
    batch: list[NewRun] = []
    cost = 0
    for run in runs:
        if cost >= _BATCH_COST and run.id != batch[-1].id:
            yield batch
            batch, cost = [], 0
        batch.append(run)
        cost += _COST_OF_WHOLE_RUN if run.curves or run.profiles else 1
        for metric in run.metrics:
            cost += _COST_OF_WHOLE_RUN + len(metric.samples) // _SAMPLES_FOR_A_RUN if metric.samples else 1
    if batch:
        yield batch


def _lacking(store: Store, batch: list[NewRun], ids: list[str]) -> list[NewRun]:
    """Return the runs that may add to the store, and refuse one whose id belongs to another benchmark."""
    query = f"""SELECT runs.id, {variants.RECORDED_NAME}, name FROM json_each(?) AS asked
        CROSS JOIN runs ON runs.id = asked.value LEFT JOIN metrics ON metrics.run = runs.key"""
    stored = set(tuples(store, query, [json.dumps(ids)]))
    owners = {id: benchmark for id, benchmark, _ in stored}
    lacking = []
    for run in batch:
        is_known = run.id in owners and _is_summary(run)
        if owners.setdefault(run.id, run.benchmark) != run.benchmark:
            check_owner(run, owners[run.id])
        for metric in run.metrics:
            is_known = is_known and (run.id, run.benchmark, metric.name) in stored
        if not is_known:
            lacking.append(run)
    return lacking


def _is_summary(run: NewRun) -> bool:
    for metric in run.metrics:
        if not isinstance(metric, Metric) or metric.samples or metric.proof:
            return False
    return not (run.curves or run.kernel_tables or run.inspections or run.profiles)


def _stretch(runs: list[Any], is_summary: bool) -> _Stretch:
    if not is_summary:
        return runs
    metrics = [(run.id, *rows.metric_values(metric)) for run in runs for metric in run.metrics]
    return _Rows(rows.RUN_COLUMNS, list(map(rows.run_values, runs))), _Rows(("run", *rows.METRIC_COLUMNS), metrics)


def _add(store: Store, stretches: list[_Stretch], add_one: AddOne) -> int:
    """Add a batch, and return how many of its runs brought something new. The runs' keys follow the file's order."""
    last_run, last_metric = (_last_key(store, table) for table in ("runs", "metrics"))
    changed = set()
    for stretch in stretches:
        if isinstance(stretch, list):
            changed |= {run.id for run in stretch if add_one(run)}
        else:
            stretch[0].insert(store, "runs")
            stretch[1].insert(store, "metrics", _KEY_OF_RUN)
    variants.note_change(store, last_run + 1, _last_key(store, "runs"))
    query = """SELECT id FROM runs WHERE key > ?1
        UNION ALL SELECT id FROM runs WHERE key IN (SELECT run FROM metrics WHERE key > ?2 AND +run <= ?1)"""
    return len(changed | {id for (id,) in tuples(store, query, (last_run, last_metric))})


def _last_key(store: Store, table: str) -> int:
    return int(store.execute(f"SELECT coalesce(max(key), 0) FROM {table}").fetchone()[0])


def check_owner(run: NewRun, owner: str) -> None:
    """Refuse a run whose id belongs to the benchmark `owner`, if that is another. Either name may hold a secret."""
    owner, own = map(secrets.of_process().text, (owner, run.recorded_name))
    if owner != own:
        raise BenchlogError(f'the id {run.id} belongs to "{owner}"; give "{own}" another.')
