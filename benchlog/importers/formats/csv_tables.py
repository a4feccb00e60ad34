"""Reads a stretch of a CSV's rows column by column, which is several times as fast as `csv_rows` is.

It gives the same runs. It gives up on anything unusual, and `csv_rows` then reads those rows or names their fault.
"""

import math
from collections.abc import Sequence
from itertools import compress
from typing import Any

from benchlog.importers.formats import csv_cells
from benchlog.importers.formats.csv_cells import Column
from benchlog.importers.formats.csv_layout import MOST_METRICS, Layout
from benchlog.importers.source import Source
from benchlog.model.measurements import directions, units
from benchlog.model.measurements.metrics import Better
from benchlog.model.measurements.run_tables import RunTable, mapped
from benchlog.model.measurements.runs import RUN_TEXTS, UNKNOWN

_Cells = Sequence[Sequence[str]]
"""By column, and then by row."""
_Figure = tuple[str, float, str, Better]
_METRIC_FIELDS = ("name", "value", "unit", "better")


def table_of(rows: list[list[str]], layout: Layout, source: Source) -> tuple[RunTable, int] | None:
    """Return all the rows' runs but the last, and the position of that one's first row."""
    has_one_time = len(layout.roles.keys() & {"time", "date"}) == 1
    if not has_one_time or "id" in layout.roles or layout.parameters or set(map(len, rows)) != {layout.width}:
        return None
    cells = list(zip(*rows, strict=True))
    try:
        about = _about(cells, layout, source)
        figures = [_figures(cells, layout, column) for column in layout.metrics or [layout.roles["value"]]]
    except ValueError:
        return None
    starts, metrics, owners = _wide(figures) if layout.metrics else _long(figures[0], about)
    if len(starts) < 2:
        return None
    if all(None in column for column in figures) and not all(map(any, zip(*figures, strict=True))):
        source.note(csv_cells.NO_FIGURE)
    kept, is_start = owners.index(len(starts) - 1), [False] * len(rows)
    for start in starts[:-1]:
        is_start[start] = True
    runs = {name: list(compress(column, is_start)) for name, column in about.items()}
    return RunTable(
        runs, dict(zip(_METRIC_FIELDS, zip(*metrics[:kept], strict=True), strict=True)), owners[:kept]
    ), starts[-1]


def _about(cells: _Cells, layout: Layout, source: Source) -> dict[str, list[Any]]:
    """Return each row's fields of `Run`."""
    by_role = {role: cells[column.place] for role, column in layout.roles.items()}
    names = by_role.get("benchmark", [""] * len(cells[0]))
    about: dict[str, list[Any]] = {
        "benchmark": mapped(lambda cell: csv_cells.text(layout.benchmark_name(csv_cells.text(cell), source)), names)
    }
    for role in by_role.keys() & RUN_TEXTS:
        about[role] = mapped(_place if role in ("device", "machine") else csv_cells.text, by_role[role])
    times = by_role.get("time") or by_role["date"]
    for name, column in (("time", times), ("commit_time", by_role.get("commit_time", times))):
        about[name] = mapped(lambda cell: csv_cells.moment(cell, layout.spelling.dates), column)
    if "dirty" in by_role:
        about["dirty"] = mapped(lambda cell: csv_cells.word("dirty", cell), by_role["dirty"])
    is_ok = all(csv_cells.word("status", cell) == "ok" for cell in set(by_role.get("status", ())))
    is_named = all(name and name == name.strip() for name in set(about["benchmark"]))
    if not (is_ok and is_named and all(about["time"]) and all(about["commit_time"])):
        raise ValueError("a row needs a closer look")
    return about


def _place(cell: str) -> str:
    return csv_cells.text(cell) or UNKNOWN


def _figures(cells: _Cells, layout: Layout, column: Column) -> list[_Figure | None]:
    """Return each row's figure in a column, if it has one."""

    def number(cell: str) -> tuple[float | None, str | None]:
        return (None, None) if csv_cells.is_missing(cell) else csv_cells.figure(cell, layout.spelling.decimal)

    def kind(written: tuple[Any, ...]) -> tuple[str, units.Unit, Better]:
        own_unit, name, row_unit, direction = written
        better = csv_cells.word("better", direction) if direction else None
        name, unit, better = layout.metric_kind(
            column, csv_cells.text(name), own_unit, csv_cells.text(row_unit), better
        )
        known = units.as_given(unit)
        return name, known, better or directions.of(name, known.name)

    numbers, own_units = zip(*mapped(number, cells[column.place]), strict=True)
    blank = [""] * len(numbers)
    words = (
        cells[layout.roles[role].place] if role in layout.roles else blank for role in ("metric", "unit", "better")
    )
    kinds = mapped(kind, list(zip(own_units, *words, strict=True)))
    figures = [
        None if number is None else (name, unit.of(number), unit.name, better)
        for number, (name, unit, better) in zip(numbers, kinds, strict=True)
    ]
    if not math.isfinite(sum([figure[1] for figure in figures if figure])):
        raise ValueError("a figure is too large")
    return figures


def _wide(columns: list[list[_Figure | None]]) -> tuple[list[int], list[_Figure], list[int]]:
    """Return the first row of each run, all the metrics, and the position of each one's run."""
    starts: list[int] = []
    metrics: list[_Figure] = []
    owners: list[int] = []
    for place, row in enumerate(zip(*columns, strict=True)):
        if figures := list(filter(None, row)):
            metrics += figures
            owners += [len(starts)] * len(figures)
            starts.append(place)
    return starts, metrics, owners


def _long(figures: list[_Figure | None], about: dict[str, list[Any]]) -> tuple[list[int], list[_Figure], list[int]]:
    """Do as `_wide`, for a file with one value in each row.

    Consecutive rows that differ only in their metric are one run.
    """
    starts: list[int] = []
    owners: list[int] = []
    last, names = None, set[str]()
    for place, (figure, run) in enumerate(zip(figures, zip(*about.values(), strict=True), strict=True)):
        if figure:
            if run != last or figure[0] in names or len(names) >= MOST_METRICS:
                starts.append(place)
                last, names = run, set()
            names.add(figure[0])
            owners.append(len(starts) - 1)
    return starts, list(filter(None, figures)), owners
