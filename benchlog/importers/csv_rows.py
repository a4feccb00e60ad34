"""Reads a CSV with a row for each run: wide, with a column for each metric, or long, with one for the value."""

import functools
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, TypeVar

from benchlog.importers import csv_cells, csv_layout, fields, reader
from benchlog.importers.csv_layout import Column, Layout
from benchlog.importers.definition import Format
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.metrics import Metric
from benchlog.model.runs import RUN_TEXTS, NewRun

T = TypeVar("T")
_TEXT_ROLES = {*RUN_TEXTS, "id"}
_TOTALS = {"total", "grand total", "sum", "mean", "average", "median", "min", "max", "stddev"}
_SYNONYMS: dict[str, dict[str, object]] = {
    "better": {"lower": "lower", "higher": "higher", "-1": "lower", "1": "higher"},
    "dirty": {"true": True, "false": False, "yes": True, "no": False, "1": True, "0": False},
    "status": {
        **dict.fromkeys(("ok", "pass", "passed", "success", "succeeded"), "ok"),
        **dict.fromkeys(("failed", "fail", "failure", "error"), "failed"),
        **dict.fromkeys(("interrupted", "running", "timeout", "cancelled"), "interrupted"),
        **dict.fromkeys(("skipped", "skip"), "skipped"),
    },
}


def recognizes(source: Source) -> bool:
    looks_like_json = re.match(r'[{\[]\s*["{]', source.start())
    return not looks_like_json and csv_layout.find_header(source) is not None


def read(source: Source) -> Iterator[NewRun]:
    layout = csv_layout.layout(source)
    rows = csv_layout.rows(source, layout.delimiter, layout.header_line)
    header, last = next(rows)[1], None
    for number, cells in rows:
        try:
            run = None if cells == header else _run(_Row(cells, layout), source)
        except ValueError as error:
            raise source.error(str(error), number) from None
        if run is None:
            continue
        if last is not None and not layout.metrics and _continues(last, run):
            run = replace(last, metrics=last.metrics + run.metrics)
        elif last is not None:
            yield last
        last = run
    if last is not None:
        yield last


def _continues(last: NewRun, run: NewRun) -> bool:
    """Consecutive rows that differ only in their metric are one run."""
    is_new = bool(run.metrics) and all(metric.name != run.metrics[0].name for metric in last.metrics)
    return is_new and len(last.metrics) < 1000 and last.time == run.time and replace(last, metrics=run.metrics) == run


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
        """Whether this is a summary row. A benchmark that is named "mean" differs in having a time or a commit."""
        if self.cells[0].lower().rstrip(":") not in _TOTALS:
            return False
        places = [column.place for role, column in self.layout.roles.items() if role in ("time", "date", "commit")]
        return bool(places) and not any(self.cells[place] for place in places if place)

    def word(self, role: str) -> Any:
        if role not in self.layout.roles:
            return None

        def read(cell: str) -> object:
            if cell.lower() not in (known := _SYNONYMS[role]):
                raise ValueError(f"write one of {', '.join(known)}")
            return known[cell.lower()]

        return self.get(role, read)


def _run(row: _Row, source: Source) -> NewRun | None:
    roles, spelling = row.layout.roles, row.layout.spelling
    if row.is_total() or (status := row.word("status")) == "skipped":
        return None
    metrics = list(filter(None, (_metric(row, column) for column in row.layout.metrics or [roles["value"]])))
    if not metrics and status in (None, "ok"):
        return None
    about: dict[str, Any] = {role: row.get(role, _text) for role in roles if role in _TEXT_ROLES}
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
    return reader.run(_benchmark_name(row, source), metrics, status=status, dirty=row.word("dirty"), **about)


def _benchmark_name(row: _Row, source: Source) -> str:
    if "benchmark" not in row.layout.roles:
        return source.given.name or source.stem
    name = row.get("benchmark", _text) or ""
    return f"{source.given.name}/{name}" if name and source.given.name else name


def _metric(row: _Row, column: Column) -> Metric | None:
    if csv_cells.is_missing(row.cells[column.place]):
        return None
    number, own_unit = row.cell(column, lambda cell: csv_cells.figure(cell, row.layout.spelling.decimal)) or (0, None)
    is_long = not row.layout.metrics
    name = (row.get("metric", _text) if is_long else column.name) or "value"
    default_unit = "s" if is_long and "unit" not in row.layout.roles and not units.direction_of_name(name) else ""
    unit = own_unit or column.unit or row.get("unit", _text) or default_unit
    better = row.word("better")
    if not better and not units.is_known(unit):
        better = units.direction_of_name(name)
    return reader.value(name, number, unit, better)


@functools.lru_cache(maxsize=4096)
def _text(cell: str) -> str:
    return fields.text(csv_cells.unguarded(cell))


FORMAT = Format("csv", recognizes_file=recognizes, read_file=read, applies_given_name=True, keeps_row_order=True)
