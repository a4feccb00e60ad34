"""Works out how a CSV is laid out: its delimiter, its header, and what each column holds."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from benchlog.importers import fields
from benchlog.importers.formats import csv_cells
from benchlog.importers.formats.csv_cells import Column
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.runs import RUN_TEXTS
from benchlog.model.text import listed

_ALWAYS = re.compile(
    r"((num?|n) ?)?(threads|procs|processes|cpus|cores|gpus|workers)|(thread|cpu|core|gpu) count|gomaxprocs|concurrency"
    r"|python( version)?|batch( size)?|world size|param(eter)?s?([ :].*)?"
)
_IF_THEY_DIFFER = re.compile(r"(.* )?(size|n|length|len|input|mode|variant|backend|dtype|config|os|compiler|dim|scale)")
_NEVER = re.compile(
    r"(.* )?(iter|iteration|rep|repeat|repetition|round|trial|sample|seed|index|row|no|#"
    r"|stddev|stdev|std|error|min|max|mean|median|alloc|allocation)s?"
)
_TITLE_LINES = 30
_LOOK_AHEAD_ROWS = 10_000
_DELIMITERS = ",;\t|"
_ALIASES = {
    "benchmark": "benchmark_name name test test_name bench",
    "metric": "metric_name measure",
    "value": "result",
    "unit": "units",
    "better": "direction",
    "time": "timestamp datetime date_time start_time started_at",
    "commit": "commit_id commit_hash commit_sha sha git_sha git_commit hash revision rev",
    "commit_time": "commit_date",
    "ref": "branch",
    "machine": "host hostname",
    "run": "run_number build build_number",
    "id": "run_id",
}
_ROLES = {name: name for name in (*_ALIASES, *RUN_TEXTS, "date", "status", "dirty")} | {
    alias: role for role, aliases in _ALIASES.items() for alias in aliases.split()
}
_KEY_ROLES = {"benchmark", "value", "time", "date", "commit", "commit_time", "run"}
_RULED = re.compile(r"[-+=:]{3,}\s*")
_NUMBERING = {"#", "no", "no.", "number", "id"}
_OF_EXPORT = {"n", "warmup", "sample", "position"}
_WITH_UNIT = re.compile(r"(.+?)\s*[(\[（]([^()\[\]]{1,30})[)\]）]")


def _parameters(
    source: Source, rows: list[list[str]], candidates: list[Column], keys: list[Column], metrics: list[Column]
) -> list[Column]:
    """Return the columns that tell variants apart.

    `keys` say which run a row is of, and `metrics` are those of the candidates that would be metrics otherwise.
    """
    if (given := source.given.parameters) is not None:
        by_name = {column.name.lower(): column for column in candidates}
        if unknown := [name for name in given if name.lower() not in by_name]:
            others = listed([column.name for column in candidates]) or "none"
            raise ValueError(f'it has no column "{unknown[0]}" that can be a parameter; those that can are {others}')
        return [by_name[name.lower()] for name in given]
    plain = [column for column in candidates if column.unit is None and any(_cell(row, column) for row in rows)]
    plain = [column for column in plain if column not in metrics or _may_be_setting(column, rows)]
    parameters = [column for column in plain if _ALWAYS.fullmatch(_words(column))]
    runs: dict[tuple[str, ...], list[list[str]]] = {}
    for row in rows:
        runs.setdefault(tuple(_cell(row, column) for column in (*keys, *parameters)), []).append(row)
    clashes = [own for own in runs.values() if len(own) > 1]
    parameters += [column for column in plain if column not in parameters and _tells_apart(column, clashes)]
    if metrics and set(metrics) <= set(parameters):
        parameters = [column for column in parameters if column not in metrics]
    if parameters:
        source.note(f"it takes {listed([column.name for column in parameters])} for parameters; see --parameters")
    return sorted(parameters, key=lambda column: column.name.lower())


def _cell(row: Sequence[str], column: Column) -> str:
    return row[column.place] if column.place < len(row) else ""


def _words(column: Column) -> str:
    return re.sub(r"[\s_-]+", " ", column.name.lower())


def _may_be_setting(column: Column, rows: list[list[str]]) -> bool:
    return _words(column).startswith(("python", "param")) or all(
        (_cell(row, column).removesuffix(".0") or "0").isdecimal() for row in rows
    )


def _tells_apart(column: Column, clashes: list[list[list[str]]]) -> bool:
    """Say whether rows that are otherwise of one run differ in it, and its name or its repeating set says why."""
    values = [frozenset(_cell(row, column) for row in rows) for rows in clashes]
    if not any(len(own) > 1 for own in values) or _NEVER.fullmatch(_words(column)):
        return False
    is_same_set = len(values) > 1 and len(set(values)) == 1
    is_few = len(frozenset().union(*values)) < sum(map(len, clashes)) or len(values) == 1
    is_distinct = all(len(own) == len(rows) for own, rows in zip(values, clashes, strict=True))
    is_named = bool(_IF_THEY_DIFFER.fullmatch(_words(column)))
    return is_same_set or (is_named and is_few and (is_distinct or len(values) > 1))


if TYPE_CHECKING:
    from _csv import Reader


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header_line: int
    width: int
    roles: dict[str, Column]
    metrics: list[Column]
    """The metric columns of a wide file. A long file has none, and has a column with the role `value` instead."""
    spelling: csv_cells.Spelling
    parameters: list[Column]
    """The columns that tell variants apart, such as threads."""
    has_one_variant: bool
    """Whether all rows have the same parameters, so that they may go on from a series that has none."""
    id_columns: list[Column]
    """The columns of figures from which a run's id derives, with the parameters that are numbers."""
    has_row_numbers: bool
    """Whether its ids only count its rows, so that another file has the same ones."""


def find_header(source: Source) -> tuple[str, int] | None:
    """Return the delimiter and the line number of the first row that names a key column, such as time or commit."""
    lines = [
        (number, line.replace("\0", ""))
        for number, line in islice(source.lines(), 10 * _TITLE_LINES)
        if line.strip(f"{_DELIMITERS} \n")
    ]
    for at, (number, _) in enumerate(lines[:_TITLE_LINES]):
        rest = [line for _, line in lines[at:]]
        fits = [(*fit, delimiter) for delimiter in _DELIMITERS if (fit := _fit_as_header(rest, delimiter))]
        if fits:
            return max(fits)[2], number
    return None


def _fit_as_header(lines: list[str], delimiter: str) -> tuple[int, int] | None:
    """Count the first row's known column names and its cells. Return None if it is no header with this delimiter."""
    cells: list[str] = []
    try:
        records = filter(any, _reader(lines, delimiter))  # A quoted cell may span lines.
        cells = next(records, [])
        next_cells = next(records, [])
    except csv.Error as error:
        if not _is_past_limit(error):
            return None
        next_cells = []  # Reading that row then names the limit.
    roles = [role for cell in cells if (role := _role(cell))]
    filled_cells = [cell for cell in cells if cell]
    if not _KEY_ROLES.intersection(roles) or len(filled_cells) < 2 or len(next_cells) == 1:
        return None
    if next_cells and all(_RULED.fullmatch(cell) for cell in next_cells if cell):  # A table that a program printed.
        return None
    # A title above the table, such as "Date, 2026-01-05", can also have one known name.
    if len(roles) == 1 and (any(map(_is_figure, cells)) or any(_role(cell) in _KEY_ROLES for cell in next_cells)):
        return None
    return len(roles), len(cells)


def rows(source: Source, delimiter: str, first_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of each row that is neither empty nor a comment."""
    csv_reader = _reader((line for number, line in source.lines() if number >= first_line), delimiter, strict=True)
    try:
        for row in csv_reader:
            cells = list(map(str.strip, row))
            if any(cells) and not (cells[0].startswith("#") and not any(cells[1:])):
                yield first_line + csv_reader.line_num - 1, cells
    except csv.Error as error:
        problem = f"it is not CSV ({error}); check its quotes"
        if _is_past_limit(error):
            problem = (
                f"a cell is over the limit of {csv.field_size_limit():,} characters; shorten it, or check its quotes"
            )
        raise source.error(problem, first_line + csv_reader.line_num - 1) from None


def _is_past_limit(error: csv.Error) -> bool:
    return "field limit" in str(error)


def layout(source: Source) -> Layout:
    if (header_place := find_header(source)) is None:
        raise source.error("no row is a header; name the columns, such as time, commit and one for each metric")
    delimiter, header_line = header_place
    (line, header), *sample = islice(rows(source, delimiter, header_line), _LOOK_AHEAD_ROWS)
    cells = [row for _, row in sample if row != header]
    roles, others, spare = _columns(source, header, line, cells)
    numeric = [column for column in others.values() if _is_numeric(_filled(cells, column.place))]
    if "value" in roles and numeric and not roles.keys() & {"benchmark", "metric"}:
        numeric.append(roles.pop("value"))  # This is a wide file, and one of its metrics is named "value".
    id_columns = [] if "value" in roles else numeric
    is_export = "id" in roles and others.keys() >= {"n", "warmup"}
    candidates = [column for column in (*others.values(), *spare) if not (is_export and column.name in _OF_EXPORT)]
    keys = [column for role, column in roles.items() if role not in ("value", "unit", "better", "status", "id")]
    parameters = _parameters(source, cells, candidates, keys, id_columns)
    metrics = [column for column in id_columns if column not in parameters]
    if cells and not metrics and "value" not in roles:
        raise source.error('no column holds numbers; name one "value", or give each metric a column', line)
    unused = [column for column in candidates if column not in (*metrics, *parameters) and _filled(cells, column.place)]
    _note_unused(source, unused, cells)
    ids = _filled(cells, roles["id"].place) if "id" in roles else []
    has_row_numbers = bool(ids) and all(map(str.isdecimal, ids)) and not is_export
    number_columns = [roles["value"]] if "value" in roles else metrics
    date_columns = [roles[role] for role in ("time", "date", "commit_time") if role in roles]
    numbers = {cell for column in number_columns for cell in _filled(cells, column.place)}
    dates = {cell for column in date_columns for cell in _filled(cells, column.place)}
    spelling = csv_cells.spelling(source, delimiter, numbers, dates)
    has_one_variant = all(len(set(_filled(cells, column.place))) <= 1 for column in parameters)
    return Layout(
        delimiter,
        header_line,
        len(header),
        roles,
        metrics,
        spelling,
        parameters,
        has_one_variant,
        id_columns,
        has_row_numbers,
    )


def _note_unused(source: Source, unused: list[Column], cells: list[list[str]]) -> None:
    numeric = [column.name for column in unused if _is_numeric(_filled(cells, column.place))]
    if numeric:
        cure = "give each figure a row of its own, or name a parameter with --parameters"
        source.note(f"it leaves out the columns {listed(numeric)}; {cure}")
    if texts := [column.name for column in unused if column.name not in numeric]:
        source.note(f"it leaves out the columns {listed(texts)}, which do not hold numbers; see --parameters")


def _columns(
    source: Source, header: list[str], line: int, cells: list[list[str]]
) -> tuple[dict[str, Column], dict[str, Column], list[Column]]:
    """Return the columns that have a role, by role; those that have none, by name; and those whose role was taken."""
    roles: dict[str, Column] = {}
    others: dict[str, Column] = {}
    spare: list[Column] = []
    for place, title in enumerate(header):
        column, role = column_at(place, title), _role(title)
        if role and _holds_figures(role, column, title, _filled(cells, place)):
            role = None
        repeats_a_name = role is None and column.name in others
        repeats_a_role = role in roles and roles[role].name.lower() == column.name.lower()
        if repeats_a_name or repeats_a_role:
            raise source.error(f'two columns are named "{column.name}"; rename one', line)
        if role and (role not in roles or column.name.lower() == role):
            spare += [roles[role]] if role in roles else []
            roles[role] = column
        elif role:
            spare.append(column)
        elif title:
            others[column.name] = column
        elif place and _filled(cells, place):  # The first is the index that pandas and R write.
            source.note(f"it leaves out column {place + 1}, which has no name")
    return roles, others, spare


def _reader(lines: Iterable[str], delimiter: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=strict)


def column_at(place: int, title: str) -> Column:
    """Describe the column that has this title.

    A column's unit is in brackets, as in `latency (ms)`, or ends its name, as in `latency_ms`.
    """
    title = " ".join(csv_cells.unguarded(title).split())
    if match := _WITH_UNIT.fullmatch(title[:200]):
        return Column(place, match[1], match[2]) if units.is_known(match[2]) else Column(place, title, None)
    ending = re.split(r"[_ ]", title)[-1].lower()
    ends_in_unit = ending != title.lower() and ending in ("ns", "us", "ms", "s", "sec", "seconds")
    return Column(place, title, ending if ends_in_unit else None)


def _role(title: str) -> str | None:
    name = re.sub(r"\s*[(\[（].*", "", title[:200].strip("\ufeff#* ")).lower()
    return _ROLES.get("_".join(re.split(r"[\s_-]+", name.strip())))


def _filled(cells: list[list[str]], place: int) -> list[str]:
    return [row[place] for row in cells if place < len(row) and not csv_cells.is_missing(row[place])]


def _is_figure(cell: str) -> bool:
    return (cell.strip()[:1].isdecimal() and ":" in cell) or cell.strip().replace("-", "").isdecimal()


def _is_numeric(cells: Sequence[str]) -> bool:
    """Say whether at least half are numbers. An empty column counts, since it may be a metric that was added later."""
    return 2 * sum(map(csv_cells.is_numeric, cells)) >= len(cells)


def _holds_figures(role: str, column: Column, title: str, cells: Sequence[str]) -> bool:
    """Say whether a column is a metric, though it is named as a time, a run or a benchmark may be: `build (s)`."""
    if role == "time":
        return _holds_durations(column, cells)
    if role in ("value", "date", "commit_time", "unit") or not _is_numeric(cells):
        return False
    if column.unit is not None:
        return True
    if not cells or role not in ("benchmark", "run"):
        return False
    if bracketed := _WITH_UNIT.fullmatch(title[:200]):
        return bracketed[2].lower() not in _NUMBERING
    if column.name.lower() not in ("build", "test", "run", "bench"):
        return False
    if not all(map(str.isdecimal, cells)):
        return True
    numbers = [int(cell[:18]) for cell in cells]
    is_counting = max(numbers) - min(numbers) < 2 * len(set(numbers)) and min(numbers) <= 1
    if role == "benchmark" and not is_counting:
        raise ValueError(
            f'"{column.name}" holds numbers, which may be names or figures; add a unit, as in "{column.name} (s)", '
            'or call the column "benchmark"'
        )
    return False


def _holds_durations(column: Column, cells: Sequence[str]) -> bool:
    """Say whether a column holds durations and not dates.

    A column named time is a metric if it has a unit, or numbers that are no dates.
    """

    def is_date(cell: str) -> bool:
        try:
            return csv_cells.moment(cell, "dmy") > fields.EARLIEST
        except ValueError:
            return not csv_cells.is_numeric(cell)

    has_dates = any(map(is_date, cells[:20]))
    if column.name.lower() == "time":
        return column.unit is not None or (bool(cells) and not has_dates)
    # A long number under another name is a wrong date, or one whose digits a spreadsheet has cut: 2.02601E+11.
    is_long = any("e+" in cell.lower() or (cell.isdecimal() and len(cell) >= 8) for cell in cells[:20])
    return bool(cells) and not has_dates and not is_long
