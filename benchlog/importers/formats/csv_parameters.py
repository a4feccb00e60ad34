"""Finds the columns of a CSV that tell a benchmark's variants apart, such as threads or size."""

import re
from collections.abc import Sequence

from benchlog.importers.formats.csv_cells import Column
from benchlog.importers.source import Source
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


def chosen(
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
