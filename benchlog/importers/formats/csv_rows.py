"""Reads a CSV with a row for each run: wide, with a column for each metric, or long, with one for the value."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Any, TypeVar

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Reading, with_parameters
from benchlog.importers.formats import csv_cells, csv_layout, csv_tables
from benchlog.importers.formats.csv_cells import Column
from benchlog.importers.formats.csv_layout import Layout
from benchlog.importers.source import Source
from benchlog.model.measurements.metrics import Metric
from benchlog.model.measurements.run_tables import RunTable
from benchlog.model.measurements.runs import RUN_TEXTS, NewRun

T = TypeVar("T")
_TEXT_ROLES = {*RUN_TEXTS, "id"}
_TOTALS = {"total", "grand total", "sum", "mean", "average", "median", "min", "max", "stddev"}
CHUNK_ROWS = 2500
NumberedRow = tuple[int, list[str]]


def recognizes(source: Source) -> bool:
    return not source.looks_like_json() and csv_layout.find_header(source) is not None


def read(source: Source) -> Iterator[Reading | RunTable]:
    layout = csv_layout.layout(source)
    source.guesses_direction = "better" not in layout.roles
    rows = csv_layout.rows(source, layout.delimiter, layout.header_line)
    header = next(rows)[1]
    rows = (row for row in rows if row[1] != header)
    unfinished: list[NumberedRow] = []  # From the last run's first row on, since the next rows may add to that run.
    while chunk := list(islice(rows, max(CHUNK_ROWS, len(unfinished)))):
        chunk = unfinished + chunk
        if as_table := csv_tables.table_of([cells for _, cells in chunk], layout, source):
            table, last_start = as_table
            yield table
        else:
            runs = _runs(chunk, layout, source)
            last_start = runs.pop()[0] if runs else len(chunk)
            yield from (run for _, run in runs)
        unfinished = chunk[last_start:]
    yield from (run for _, run in _runs(unfinished, layout, source))


def _runs(rows: list[NumberedRow], layout: Layout, source: Source) -> list[tuple[int, Reading]]:
    """Return each run, with the position of its first row."""
    runs: list[tuple[int, Reading]] = []
    for place, (number, cells) in enumerate(rows):
        try:
            reading = _reading(_Row(cells, layout), source)
        except ValueError as error:
            raise source.error(str(error), number) from None
        if reading and runs and not layout.metrics and _continues(runs[-1][1].run, reading.run):
            start, last = runs.pop()
            run = replace(last.run, metrics=last.run.metrics + reading.run.metrics)
            first_form = last.first_form
            if first_form and not first_form.id:
                first_form = replace(first_form, metrics=run.metrics)
            runs.append((start, replace(last, run=run, first_form=first_form)))
        elif reading:
            runs.append((place, reading))
    return runs


def _continues(last: NewRun, run: NewRun) -> bool:
    """Say whether a row belongs to the run before it. Consecutive rows that differ only in their metric are one run."""
    is_new = bool(run.metrics) and all(metric.name != run.metrics[0].name for metric in last.metrics)
    has_room = len(last.metrics) < csv_layout.MOST_METRICS
    return is_new and has_room and last.time == run.time and replace(last, metrics=run.metrics) == run


class _Row:
    def __init__(self, cells: list[str], layout: Layout) -> None:
        if any(cells[layout.width :]):
            raise ValueError("it has more cells than the header; put quotes around one that holds the delimiter")
        self.cells, self.layout = cells + [""] * (layout.width - len(cells)), layout

    def get(self, role: str, read: Callable[[str], T]) -> T | None:
        return self.cell(column, read) if (column := self.layout.roles.get(role)) else None

    def cell(self, column: Column, read: Callable[[str], T]) -> T | None:
        try:
            return read(cell) if (cell := self.cells[column.place]) else None
        except ValueError as error:
            raise ValueError(f'{column.name} is "{self.cells[column.place][:40]}"; {error}') from None

    def is_total(self) -> bool:
        """Say whether this is a summary row. A benchmark that is named "mean" differs in having a time or a commit."""
        if self.cells[0].lower().rstrip(":") not in _TOTALS:
            return False
        places = [column.place for role, column in self.layout.roles.items() if role in ("time", "date", "commit")]
        return bool(places) and not any(self.cells[place] for place in places if place)

    def word(self, role: str) -> Any:
        return self.get(role, lambda cell: csv_cells.word(role, cell))


def _reading(row: _Row, source: Source) -> Reading | None:
    layout = row.layout
    if (plain := _run(row, source)) is None or not (layout.parameters or layout.has_row_numbers):
        return Reading(plain) if plain else None
    cells = {column.name: row.cell(column, csv_cells.text) for column in layout.parameters}
    knobs = {name: reader.parameter(cell) for name, cell in cells.items() if cell}
    name = fields.text(with_parameters(plain.benchmark, knobs))
    run = replace(plain, benchmark=name, knobs=knobs, id="" if layout.has_row_numbers else plain.id)
    if layout.first_metrics != layout.metrics:
        with suppress(ValueError):  # The first release refused such a row.
            metrics = (_metric(row, column) for column in layout.first_metrics)
            plain = replace(plain, metrics=tuple(filter(None, metrics)))
    return Reading(run, other_names=(plain.benchmark,) if layout.has_one_variant else (), first_form=plain)


def _run(row: _Row, source: Source) -> NewRun | None:
    roles, spelling = row.layout.roles, row.layout.spelling
    if row.is_total() or (status := row.word("status")) == "skipped":
        return None
    metrics = list(filter(None, (_metric(row, column) for column in row.layout.metrics or [roles["value"]])))
    if not metrics and status in (None, "ok"):
        source.note(csv_cells.NO_FIGURE)
        return None
    about: dict[str, Any] = {role: row.get(role, csv_cells.text) for role in roles if role in _TEXT_ROLES}
    day, clock = row.get("date", str), row.get("time", str) or ""
    if day and (":" in clock[:3] or not clock):
        about["time"] = row.get("date", lambda cell: csv_cells.moment(f"{cell} {clock}".strip(), spelling.dates))
    else:
        about["time"] = row.get("time", lambda cell: csv_cells.moment(cell, spelling.dates))
    about["commit_time"] = row.get("commit_time", lambda cell: csv_cells.moment(cell, spelling.dates))
    if (
        not about["time"]
        and not about["commit_time"]
        and roles.keys() & {"time", "date"}
        and "time" not in source.given.fields
    ):
        raise ValueError("it has no time; fill it in, or remove the row")
    name = row.layout.benchmark_name(row.get("benchmark", csv_cells.text) or "", source)
    return reader.run(name, metrics, status=status, dirty=row.word("dirty"), **about)


def _metric(row: _Row, column: Column) -> Metric | None:
    if csv_cells.is_missing(row.cells[column.place]):
        return None
    number, own_unit = row.cell(column, lambda cell: csv_cells.figure(cell, row.layout.spelling.decimal)) or (0, None)
    named = (row.get("metric", csv_cells.text), own_unit, row.get("unit", csv_cells.text), row.word("better"))
    name, unit, better = row.layout.metric_kind(column, *named)
    return reader.value(name, number, unit, better)


FORMAT = Format(
    "csv",
    recognizes_file=recognizes,
    read_file=read,
    applies_given_name=True,
    keeps_row_order=True,
    guesses_direction=True,
)
