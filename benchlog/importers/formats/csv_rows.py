"""Reads a CSV with a row for each run: wide, with a column for each metric, or long, with one for the value."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from benchlog.importers import fields, reader
from benchlog.importers.definition import Format, Found, Reading, with_parameters
from benchlog.importers.formats import csv_cells, csv_layout
from benchlog.importers.formats.csv_layout import Column, Layout
from benchlog.importers.source import Source
from benchlog.model import directions, units
from benchlog.model.runs import RUN_TEXTS, Metric, NewRun

Row = Sequence[str]
_LOOK_AHEAD_ROWS = 10_000
_OF_RUN = (*RUN_TEXTS, "id", "date", "time", "commit_time", "dirty")
_TOTALS = {"total", "grand total", "sum", "mean", "average", "median", "min", "max", "stddev"}
_MOST_METRICS = 1000
"""Of one run in a long file."""


def recognizes(source: Source) -> bool:
    return not source.looks_like_json() and csv_layout.find_header(source) is not None


def read(source: Source) -> Iterator[Found]:
    if (header := csv_layout.find_header(source)) is None:
        raise ValueError("no row is a header; name the columns, such as time, commit and one for each metric")
    rows = csv_layout.rows(source, *header)
    first_rows = list(islice(rows, _LOOK_AHEAD_ROWS))
    layout = csv_layout.layout(source, header[0], first_rows[0][0], [row for _, row in first_rows])
    source.guesses_direction = "better" not in layout.roles
    read_row = _RowReader(layout, source).read
    last: Found | None = None
    for number, row in chain(first_rows[1:], rows):
        try:
            found = read_row(row)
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
    return last._replace(run=before.changed(both), id_source=id_source)


class _RowReader:
    """Reads the rows of one file. They repeat most of their cells, so it remembers what those stood for."""

    def __init__(self, layout: Layout, source: Source) -> None:
        self._layout, self._source = layout, source
        self._name_cell, self._status_cell = self._picker(["benchmark"]), self._picker(["status"])
        self._run_roles = [role for role in _OF_RUN if role in layout.roles or role in ("date", "time")]
        self._run_cells, self._metric_cells = self._picker(self._run_roles), self._picker(["metric", "unit", "better"])
        self._name = lru_cache(maxsize=4096)(self._read_name)
        self._run = lru_cache(maxsize=4096)(self._read_run)
        self._kind = lru_cache(maxsize=4096)(self._read_kind)
        self._has_one_variant = all(len(set(column.filled)) <= 1 for column in layout.parameters)

    def _picker(self, roles: Iterable[str]) -> Callable[[Row], Any]:
        """Return what picks the cells of these roles. For a role that the file lacks, it picks an added, empty one."""
        columns = self._layout.roles
        return itemgetter(*(columns[role].place if role in columns else -1 for role in roles))

    def read(self, row: list[str]) -> Found | None:
        layout = self._layout
        row.append("")
        if row[0].lower().rstrip(":") in _TOTALS and self._is_total(row):
            return None
        status = "ok"
        if cell := self._status_cell(row):
            status = self._word("status", cell)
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
        """Say whether a row that begins with a word such as "mean" is a summary. A benchmark has a time or a commit."""
        places = [column.place for role, column in self._layout.roles.items() if role in ("time", "date", "commit")]
        return bool(places) and not any(row[place] for place in places if place)

    def _variant(self, plain: NewRun, row: Row) -> Reading:
        layout = self._layout
        knobs = {}
        for column in layout.parameters:
            if cell := csv_cells.read(column.name, row[column.place], csv_cells.text):
                knobs[column.name] = reader.parameter(cell)
        name = fields.text(with_parameters(plain.benchmark, knobs))
        run = plain.changed({"benchmark": name, "knobs": knobs, "id": "" if layout.has_row_numbers else plain.id})
        if layout.id_columns != layout.metrics:
            with suppress(ValueError):
                plain = plain.changed({"metrics": self._metrics(row, layout.id_columns)})
        # If all rows have the same parameters, they may go on from a series that has none.
        return Reading(run, other_names=(plain.benchmark,) if self._has_one_variant else (), id_source=plain)

    def _metrics(self, row: Row, columns: list[Column]) -> tuple[Metric, ...]:
        metrics = []
        for column in columns:
            if figure := csv_cells.figure(column.name, row[column.place], self._layout.spelling.decimal):
                blank, unit = self._kind(column, figure[1], self._metric_cells(row))
                metrics.append(blank.changed({"value": reader.in_unit(blank.name, figure[0], unit)}))
        return tuple(metrics)

    def _read_kind(self, column: Column, own_unit: str | None, cells: Row) -> tuple[Metric, units.Unit]:
        """Return a figure's metric, which has yet to get its value, and the unit that the figure is written in."""
        name, row_unit = self._cell("metric", cells[0]), self._cell("unit", cells[1])
        is_long = not self._layout.metrics
        name = fields.text((name if is_long else column.name) or "value")
        is_time = is_long and "unit" not in self._layout.roles and directions.of(name, "") != "higher"
        unit = units.as_given(own_unit or column.unit or row_unit or ("s" if is_time else ""))
        return Metric(name, 0, unit.name, self._word("better", cells[2]) or directions.of(name, unit.name)), unit

    def _read_name(self, cell: str) -> str:
        name, given = self._cell("benchmark", cell), self._source.given.name
        if "benchmark" not in self._layout.roles:
            name = given or self._source.stem
        elif name and given:
            name = f"{given}/{name}"
        return reader.benchmark_name(name)

    def _read_run(self, picked: Row) -> NewRun:
        """Return a row's run, which has yet to get its name, its status and its metrics."""
        cells = dict(zip(self._run_roles, picked, strict=True))
        day, clock, committed, dirty = (cells.pop(role, "") for role in ("date", "time", "commit_time", "dirty"))
        texts = {role: self._cell(role, cell) for role, cell in cells.items()}
        order = self._layout.spelling.dates
        if day and (":" in clock[:3] or not clock):
            time = self._cell("date", day, lambda cell: csv_cells.moment(f"{cell} {clock}".strip(), order))
        else:
            time = self._cell("time", clock, lambda cell: csv_cells.moment(cell, order))
        commit_time = self._cell("commit_time", committed, lambda cell: csv_cells.moment(cell, order)) or time
        if not commit_time and self._layout.roles.keys() & {"time", "date"} and "time" not in self._source.given.fields:
            raise ValueError("it has no time; fill it in, or remove the row")
        return reader.run("unnamed", (), time=time, commit_time=commit_time, dirty=self._word("dirty", dirty), **texts)

    def _word(self, role: str, cell: str) -> Any:
        return self._cell(role, cell, lambda word: csv_cells.word(word, role))

    def _cell(self, role: str, cell: str, read: Callable[[str], Any] = csv_cells.text) -> Any:
        return csv_cells.read(self._layout.roles[role].name, cell, read) if cell else ""


FORMAT = Format("csv", recognizes_file=recognizes, read_file=read, applies_given_name=True, keeps_row_order=True)
