"""Works out how a CSV is laid out: its delimiter, its header, and what each column holds."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING

from benchlog.importers import fields
from benchlog.importers.formats import csv_cells
from benchlog.importers.source import Source
from benchlog.model import units
from benchlog.model.runs import RUN_TEXTS
from benchlog.model.text import listed

if TYPE_CHECKING:
    from _csv import Reader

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


@dataclass(eq=False)
class Column:
    place: int
    name: str
    unit: str | None
    cells: Sequence[str]
    """Those of the first rows, from which the layout is worked out."""

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not csv_cells.is_missing(cell)]

    @cached_property
    def is_numeric(self) -> bool:
        """Whether at least half are numbers. An empty column counts, since it may be a metric that was added later."""
        numbers = sum(count for cell, count in Counter(self.filled).items() if csv_cells.is_numeric(cell))
        return 2 * numbers >= len(self.filled)

    @property
    def words(self) -> str:
        return re.sub(r"[\s_-]+", " ", self.name.lower())


@dataclass(frozen=True)
class Layout:
    roles: dict[str, Column]
    metrics: list[Column]
    """The metric columns of a wide file. A long file has none, and has a column with the role `value` instead."""
    spelling: csv_cells.Spelling
    parameters: list[Column]
    """The columns that tell variants apart, such as threads."""
    id_columns: list[Column]
    """The columns of figures from which a run's id derives, with the parameters that are numbers."""
    has_row_numbers: bool
    """Whether its ids only count its rows, so that another file has the same ones."""


def find_header(source: Source) -> tuple[str, int] | None:
    """Return the delimiter and the line number of the first row that names a key column, such as time or commit."""
    lines = [
        (number, line.replace("\0", ""))
        for number, line in enumerate(islice(source.lines(), 10 * _TITLE_LINES), 1)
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
        filled_rows = filter(any, records(lines, delimiter))  # A quoted cell may span lines.
        cells = next(filled_rows, [])
        next_cells = next(filled_rows, [])
    except csv.Error as error:
        if "field limit" not in str(error):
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


def _is_figure(cell: str) -> bool:
    return (cell.strip()[:1].isdecimal() and ":" in cell) or cell.strip().replace("-", "").isdecimal()


def records(lines: Iterable[str], delimiter: str, strict: bool = False) -> "Reader":
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=delimiter != "\t", strict=strict)


def rows(source: Source, delimiter: str, header_line: int) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and the cells of the header, and then of each row, which gets as many cells.

    Empty rows, comments and repeats of the header are left out.
    """
    parsed = records(islice(source.lines(), header_line - 1, None), delimiter, strict=True)
    header: list[str] = []
    try:
        for row in parsed:
            cells, line = list(map(str.strip, row)), header_line + parsed.line_num - 1
            if not any(cells) or (cells[0].startswith("#") and not any(cells[1:])):
                continue
            if header and len(cells) != len(header):
                if any(cells[len(header) :]):
                    cure = "put quotes around one that holds the delimiter"
                    raise source.error(f"it has more cells than the header; {cure}", line)
                cells = cells[: len(header)] + [""] * (len(header) - len(cells))
            if cells != header:
                header = header or cells.copy()
                yield line, cells
    except csv.Error as error:
        problem = f"it is not CSV ({error}); check its quotes"
        if "field limit" in str(error):
            limit = csv.field_size_limit()
            problem = f"a cell is over the limit of {limit:,} characters; shorten it, or check its quotes"
        raise source.error(problem, header_line + parsed.line_num - 1) from None


def layout(source: Source, delimiter: str, line: int, table: list[list[str]]) -> Layout:
    """Work out the layout from the header, which is on `line`, and the first rows."""
    roles, others, spare = _columns(source, line, table)
    numeric = [column for column in others.values() if column.is_numeric]
    if "value" in roles and numeric and not roles.keys() & {"benchmark", "metric"}:
        numeric.append(roles.pop("value"))  # This is a wide file, and one of its metrics is named "value".
    id_columns = [] if "value" in roles else numeric
    is_export = "id" in roles and others.keys() >= {"n", "warmup"}
    candidates = [column for column in (*others.values(), *spare) if not (is_export and column.name in _OF_EXPORT)]
    keys = [column for role, column in roles.items() if role not in ("value", "unit", "better", "status", "id")]
    parameters = _parameters(source, candidates, keys, id_columns)
    metrics = [column for column in id_columns if column not in parameters]
    if len(table) > 1 and not metrics and "value" not in roles:
        raise source.error('no column holds numbers; name one "value", or give each metric a column', line)
    unused = [column for column in candidates if column not in (*metrics, *parameters) and column.filled]
    if names := [column.name for column in unused if column.is_numeric]:
        cure = "give each figure a row of its own, or name a parameter with --parameters"
        source.note(f"it leaves out the columns {listed(names)}; {cure}")
    if names := [column.name for column in unused if not column.is_numeric]:
        source.note(f"it leaves out the columns {listed(names)}, which do not hold numbers; see --parameters")

    def filled(*wanted: str) -> set[str]:
        return {cell for role in wanted if role in roles for cell in roles[role].filled}

    numbers = filled("value").union(*(column.filled for column in metrics))
    spelling = csv_cells.spelling(source, delimiter, numbers, filled("time", "date", "commit_time"))
    has_row_numbers = bool(filled("id")) and all(map(str.isdecimal, filled("id"))) and not is_export
    return Layout(roles, metrics, spelling, parameters, id_columns, has_row_numbers)


def _columns(
    source: Source, line: int, table: list[list[str]]
) -> tuple[dict[str, Column], dict[str, Column], list[Column]]:
    """Return the columns that have a role, by role; those that have none, by name; and those whose role was taken."""
    roles: dict[str, Column] = {}
    others: dict[str, Column] = {}
    spare: list[Column] = []
    for place, (title, *cells) in enumerate(zip(*table, strict=True)):
        column, role = Column(place, *name_and_unit(title), cells), _role(title)
        if role and _holds_figures(role, column, title):
            role = None
        repeats_a_name = role is None and column.name in others
        repeats_a_role = role in roles and roles[role].name.lower() == column.name.lower()
        if repeats_a_name or repeats_a_role:
            raise source.error(f'two columns are named "{column.name}"; rename one', line)
        if role in roles and column.name.lower() != role:
            spare.append(column)
        elif role:
            if role in roles:
                spare.append(roles[role])
            roles[role] = column
        elif title:
            others[column.name] = column
        elif place and column.filled:  # The first is the index that pandas and R write.
            source.note(f"it leaves out column {place + 1}, which has no name")
    return roles, others, spare


def name_and_unit(title: str) -> tuple[str, str | None]:
    """Read a column's title. Its unit is in brackets, as in `latency (ms)`, or ends its name, as in `latency_ms`."""
    title = " ".join(csv_cells.unguarded(title).split())
    if match := _WITH_UNIT.fullmatch(title[:200]):
        return (match[1], match[2]) if units.is_known(match[2]) else (title, None)
    ending = re.split(r"[_ ]", title)[-1].lower()
    if ending != title.lower() and ending in ("ns", "us", "ms", "s", "sec", "seconds"):
        return title, ending
    return title, None


def _role(title: str) -> str | None:
    name = re.sub(r"\s*[(\[（].*", "", title[:200].strip("\ufeff#* ")).lower()
    return _ROLES.get("_".join(re.split(r"[\s_-]+", name.strip())))


def _holds_figures(role: str, column: Column, title: str) -> bool:
    """Say whether a column is a metric, though it is named as a time, a run or a benchmark may be: `build (s)`."""
    if role == "time":
        return _holds_durations(column)
    if role in ("value", "date", "commit_time", "unit") or not column.is_numeric:
        return False
    if column.unit is not None:
        return True
    if not column.filled or role not in ("benchmark", "run"):
        return False
    if bracketed := _WITH_UNIT.fullmatch(title[:200]):
        return bracketed[2].lower() not in _NUMBERING
    if column.name.lower() not in ("build", "test", "run", "bench"):
        return False
    if not all(map(str.isdecimal, column.filled)):
        return True
    numbers = [int(cell[:18]) for cell in column.filled]
    is_counting = max(numbers) - min(numbers) < 2 * len(set(numbers)) and min(numbers) <= 1
    if role == "benchmark" and not is_counting:
        raise ValueError(
            f'"{column.name}" holds numbers, which may be names or figures; add a unit, as in "{column.name} (s)", '
            'or call the column "benchmark"'
        )
    return False


def _holds_durations(column: Column) -> bool:
    """Say whether a column that is named as a time holds durations: it has a unit, or numbers that are no dates."""
    cells = column.filled[:20]
    has_no_dates = bool(cells) and not any(map(_is_date, cells))
    if column.name.lower() == "time":
        return column.unit is not None or has_no_dates
    # A long number under another name is a wrong date, or one whose digits a spreadsheet has cut: 2.02601E+11.
    return has_no_dates and not any("e+" in cell.lower() or (cell.isdecimal() and len(cell) >= 8) for cell in cells)


def _is_date(cell: str) -> bool:
    try:
        return csv_cells.moment(cell, "dmy") > fields.EARLIEST
    except ValueError:
        return not csv_cells.is_numeric(cell)


def _parameters(source: Source, candidates: list[Column], keys: list[Column], metrics: list[Column]) -> list[Column]:
    """Return the columns that tell variants apart.

    `keys` say which run a row is of, and `metrics` are those of the candidates that would be metrics otherwise.
    """
    if (given := source.given.parameters) is not None:
        by_name = {column.name.lower(): column for column in candidates}
        if unknown := [name for name in given if name.lower() not in by_name]:
            others = listed([column.name for column in candidates]) or "none"
            raise ValueError(f'it has no column "{unknown[0]}" that can be a parameter; those that can are {others}')
        return [by_name[name.lower()] for name in given]
    plain = [column for column in candidates if column.unit is None and any(column.cells)]
    plain = [column for column in plain if column not in metrics or _may_be_setting(column)]
    if not plain:
        return []
    parameters = [column for column in plain if _ALWAYS.fullmatch(column.words)]
    runs: dict[tuple[str, ...], list[int]] = {}
    for row in range(len(plain[0].cells)):
        runs.setdefault(tuple(column.cells[row] for column in (*keys, *parameters)), []).append(row)
    clashes = [own for own in runs.values() if len(own) > 1]
    parameters += [column for column in plain if column not in parameters and _tells_apart(column, clashes)]
    if metrics and set(metrics) <= set(parameters):
        parameters = [column for column in parameters if column not in metrics]
    if parameters:
        source.note(f"it takes {listed([column.name for column in parameters])} for parameters; see --parameters")
    return sorted(parameters, key=lambda column: column.name.lower())


def _may_be_setting(column: Column) -> bool:
    is_whole = all((cell.removesuffix(".0") or "0").isdecimal() for cell in column.cells)
    return is_whole or column.words.startswith(("python", "param"))


def _tells_apart(column: Column, clashes: list[list[int]]) -> bool:
    """Say whether rows that are otherwise of one run differ in it, and its name or its repeating set says why."""
    values = [frozenset(column.cells[row] for row in rows) for rows in clashes]
    if not any(len(own) > 1 for own in values) or _NEVER.fullmatch(column.words):
        return False
    is_same_set = len(values) > 1 and len(set(values)) == 1
    is_few = len(frozenset().union(*values)) < sum(map(len, clashes)) or len(values) == 1
    is_distinct = all(len(own) == len(rows) for own, rows in zip(values, clashes, strict=True))
    is_named = bool(_IF_THEY_DIFFER.fullmatch(column.words))
    return is_same_set or (is_named and is_few and (is_distinct or len(values) > 1))
