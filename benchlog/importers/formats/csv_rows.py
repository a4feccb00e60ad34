"""Reads a CSV with a row for each run: wide, with a column for each metric, or long, with one for the value."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from operator import itemgetter
from typing import Any, TypeVar

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Found, Reading, with_parameters
from benchlog.importers.formats import csv_cells, csv_layout
from benchlog.importers.formats.csv_cells import Column
from benchlog.importers.formats.csv_layout import Layout
from benchlog.importers.source import Source
from benchlog.model import directions, units
from benchlog.model.runs import RUN_TEXTS, Better, Metric, NewRun

T = TypeVar("T")
Row = Sequence[str]
_TEXT_ROLES = (*RUN_TEXTS, "id")
_OF_RUN = (*_TEXT_ROLES, "date", "time", "commit_time", "dirty")
_OF_METRIC = ("metric", "unit", "better")
_TOTALS = {"total", "grand total", "sum", "mean", "average", "median", "min", "max", "stddev"}
_MOST_METRICS = 1000
"""Of one run in a long file."""


def recognizes(source: Source) -> bool:
    return not source.looks_like_json() and csv_layout.find_header(source) is not None


def read(source: Source) -> Iterator[Found]:
    layout = csv_layout.layout(source)
    source.guesses_direction = "better" not in layout.roles
    rows = csv_layout.rows(source, layout.delimiter, layout.header_line)
    header = next(rows)[1]
    row_reader = _RowReader(layout, source)
    last: Found | None = None
    for number, row in rows:
        try:
            found = None if row == header else row_reader.read(row)
        except ValueError as error:
            raise source.error(str(error), number) from None
        if last and found and not layout.metrics and (joined := _joined(last, found)):
            last = joined
        elif found:
            if last:
                yield last
            last = found
    if last:
        yield last


def _joined(last: Found, found: Found) -> Found | None:
    """Return one run for consecutive rows of a long file that differ only in their metric, and else None."""
    before = last.run if isinstance(last, Reading) else last
    run = found.run if isinstance(found, Reading) else found
    if before.benchmark != run.benchmark or before.time != run.time or len(before.metrics) >= _MOST_METRICS:
        return None
    is_new = run.metrics and all(metric.name != run.metrics[0].name for metric in before.metrics)
    if not is_new or before.changed({"metrics": run.metrics}) != run:
        return None
    both = {"metrics": before.metrics + run.metrics}
    if not isinstance(last, Reading):
        return last.changed(both)
    id_source = last.id_source
    if id_source and not id_source.id:
        id_source = id_source.changed(both)
    return replace(last, run=before.changed(both), id_source=id_source)


class _RowReader:
    """Reads the rows of one file. They repeat most of their cells, so it remembers what those stood for."""

    def __init__(self, layout: Layout, source: Source) -> None:
        self._layout, self._source = layout, source
        self._name_cell, self._status_cell = self._picker(["benchmark"]), self._picker(["status"])
        self._run_cells, self._metric_cells = self._picker(_OF_RUN), self._picker(_OF_METRIC)
        self._name = lru_cache(maxsize=4096)(self._read_name)
        self._run = lru_cache(maxsize=4096)(self._read_run)
        self._kind = lru_cache(maxsize=4096)(self._read_kind)

    def _picker(self, roles: Iterable[str]) -> Callable[[Row], Any]:
        """Return what picks the cells of these roles. For a role that the file lacks, it picks an added, empty one."""
        columns = self._layout.roles
        return itemgetter(*(columns[role].place if role in columns else -1 for role in roles))

    def read(self, row: list[str]) -> Found | None:
        layout = self._layout
        if any(row[layout.width :]):
            raise ValueError("it has more cells than the header; put quotes around one that holds the delimiter")
        row += [""] * (layout.width + 1 - len(row))
        if self._is_total(row):
            return None
        status = self._word("status", cell) if (cell := self._status_cell(row)) else "ok"
        if status == "skipped":
            return None
        metrics = self._metrics(row, layout.metrics or [layout.roles["value"]])
        if not metrics and status == "ok":
            self._source.note("it leaves out rows that have no figure")
            return None
        unnamed = self._run(self._run_cells(row))
        run = unnamed.changed({"benchmark": self._name(self._name_cell(row)), "status": status, "metrics": metrics})
        return self._variant(run, row) if layout.parameters or layout.has_row_numbers else run

    def _is_total(self, row: Row) -> bool:
        """Say whether this is a summary row. A benchmark that is named "mean" differs in having a time or a commit."""
        if row[0].lower().rstrip(":") not in _TOTALS:
            return False
        places = [column.place for role, column in self._layout.roles.items() if role in ("time", "date", "commit")]
        return bool(places) and not any(row[place] for place in places if place)

    def _variant(self, plain: NewRun, row: Row) -> Reading:
        layout = self._layout
        cells = {column.name: _read(column, row[column.place], csv_cells.text) for column in layout.parameters}
        knobs = {name: reader.parameter(cell) for name, cell in cells.items() if cell}
        name = fields.text(with_parameters(plain.benchmark, knobs))
        run = plain.changed({"benchmark": name, "knobs": knobs, "id": "" if layout.has_row_numbers else plain.id})
        if layout.id_columns != layout.metrics:
            with suppress(ValueError):
                plain = plain.changed({"metrics": self._metrics(row, layout.id_columns)})
        return Reading(run, other_names=(plain.benchmark,) if layout.has_one_variant else (), id_source=plain)

    def _metrics(self, row: Row, columns: list[Column]) -> tuple[Metric, ...]:
        metrics = []
        for column in columns:
            if not csv_cells.is_missing(cell := row[column.place]):
                number, own_unit = _read(column, cell, csv_cells.figure, self._layout.spelling.decimal)
                name, unit, better = self._kind(column, own_unit, self._metric_cells(row))
                metrics.append(Metric(name, reader.in_unit(name, number, unit), unit.name, better))
        return tuple(metrics)

    def _read_kind(self, column: Column, own_unit: str | None, cells: Row) -> tuple[str, units.Unit, Better]:
        """Return a figure's metric, unit and direction, from its column and from whatever its cell and its row say."""
        name, row_unit = self._cell("metric", cells[0], csv_cells.text), self._cell("unit", cells[1], csv_cells.text)
        is_long = not self._layout.metrics
        name = fields.text((name if is_long else column.name) or "value")
        is_time = is_long and "unit" not in self._layout.roles and directions.of(name, "") != "higher"
        unit = units.as_given(own_unit or column.unit or row_unit or ("s" if is_time else ""))
        return name, unit, self._word("better", cells[2]) or directions.of(name, unit.name)

    def _read_name(self, cell: str) -> str:
        name, given = self._cell("benchmark", cell, csv_cells.text) or "", self._source.given.name
        if "benchmark" not in self._layout.roles:
            name = given or self._source.stem
        elif name and given:
            name = f"{given}/{name}"
        return reader.benchmark_name(name)

    def _read_run(self, cells: Row) -> NewRun:
        """Return a row's run, which has yet to get its name, its status and its metrics."""
        *texts, day, clock, commit_time, dirty = cells
        about: dict[str, Any] = {
            role: self._cell(role, cell, csv_cells.text) for role, cell in zip(_TEXT_ROLES, texts, strict=True) if cell
        }
        order = self._layout.spelling.dates
        if day and (":" in clock[:3] or not clock):
            about["time"] = self._cell("date", day, lambda cell: csv_cells.moment(f"{cell} {clock}".strip(), order))
        else:
            about["time"] = self._cell("time", clock, csv_cells.moment, order)
        about["commit_time"] = self._cell("commit_time", commit_time, csv_cells.moment, order)
        needs_time = self._layout.roles.keys() & {"time", "date"} and "time" not in self._source.given.fields
        if needs_time and not about["time"] and not about["commit_time"]:
            raise ValueError("it has no time; fill it in, or remove the row")
        about["commit_time"] = about["commit_time"] or about["time"]
        return reader.run("unnamed", (), dirty=self._word("dirty", dirty), **about)

    def _word(self, role: str, cell: str) -> Any:
        return self._cell(role, cell, csv_cells.word, role)

    def _cell(self, role: str, cell: str, read: Callable[..., T], *options: object) -> T | None:
        return _read(self._layout.roles[role], cell, read, *options) if cell else None


def _read(column: Column, cell: str, read: Callable[..., T], *options: object) -> T:
    try:
        return read(cell, *options)
    except ValueError as error:
        raise ValueError(f'{column.name} is "{cell[:40]}"; {error}') from None


FORMAT = Format(
    "csv",
    recognizes_file=recognizes,
    read_file=read,
    applies_given_name=True,
    keeps_row_order=True,
    guesses_direction=True,
)
