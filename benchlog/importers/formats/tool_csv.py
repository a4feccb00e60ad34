"""Reads the CSV of JMH, Google Benchmark, pytest-benchmark, hyperfine and BenchmarkDotNet.

Each is put into the shape of its tool's JSON and given to that reader, so both kinds of file make the same series.
"""

import csv
import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from benchlog.importers import reader
from benchlog.importers.definition import Format, Reading, as_value, with_parameters
from benchlog.importers.formats import (
    benchmark_dotnet,
    csv_cells,
    csv_layout,
    google_benchmark,
    hyperfine,
    jmh,
    pytest_benchmark,
)
from benchlog.importers.source import MAX_DOCUMENT, Source
from benchlog.model import units
from benchlog.model.runs import Metric

_HEADER_WITHIN = 100  # Lines. Google Benchmark describes the machine first.
_PYTEST_STATS = {"min", "max", "mean", "stddev", "median", "iqr", "outliers", "ops", "rounds", "iterations"}
_ADDED_BY_USERS = ("commit", "time", "date", "ref", "machine", "device")
_CPUS = re.compile(r"Run on \((\d{1,6}) X ")
_NAMES = ("benchmark", "name", "command", "method")
_DOTNET_LAST_SETTING = "warmupcount"


class _Row(dict[str, str]):
    """A row's cells, by their titles in lower case."""

    decimal: str | None = "."

    def figure(self, title: str) -> tuple[float, str | None] | None:
        return csv_cells.figure(title, self.get(title, ""), self.decimal)

    def numbers(self, titles: Any) -> dict[str, float]:
        return {title: figure[0] for title in titles if (figure := self.figure(title.lower()))}

    def parameters(self, titles: list[str], prefix: str) -> dict[str, str]:
        own = (title for title in titles if title.lower().startswith(prefix) and self[title.lower()])
        return {title[len(prefix) :].strip(): self[title.lower()] for title in own}


_Read = Callable[[list[_Row], list[str], Source], Iterator[Reading]]


def _jmh(rows: list[_Row], titles: list[str], source: Source) -> Iterator[Reading]:
    """Read JMH's rows. A secondary metric has a row of its own, after its benchmark's."""
    entries: list[dict[str, Any]] = []
    for row in rows:
        name, _, secondary = row["benchmark"].partition(":")
        result = {"score": row.numbers(["score"]).get("score", "NaN"), "scoreUnit": row["unit"]}
        if secondary and entries and entries[-1]["benchmark"] == name:
            entries[-1]["secondaryMetrics"][secondary.removeprefix(name.rpartition(".")[2] + "·")] = result
        else:
            about = {"benchmark": row["benchmark"], "mode": row["mode"], "threads": row.get("threads") or 1}
            parameters = row.parameters(titles, "param:")
            entries.append(about | {"params": parameters, "primaryMetric": result, "secondaryMetrics": {}})
    return jmh.read(entries, source)


def _google(rows: list[_Row], titles: list[str], source: Source) -> Iterator[Reading]:
    texts = ("name", "time_unit", "label", "error_occurred", "error_message")
    numeric = [title for title in titles if title.lower() not in texts]
    numeric = [title.lower() if title.lower().endswith("_time") else title for title in numeric]
    entries: list[dict[str, Any]] = []
    for row in rows:
        has_failed = row.get("error_occurred", "").lower() == "true"
        entries.append({"name": row["name"], "time_unit": row["time_unit"], "error_occurred": has_failed})
        entries[-1].update(row.numbers(numeric))
    cpus = _CPUS.search(source.start()[:5000])
    return google_benchmark.read({"context": {"num_cpus": cpus and cpus[1]}, "benchmarks": entries}, source)


def _pytest(rows: list[_Row], titles: list[str], source: Source) -> Iterator[Reading]:
    entries = [{"name": row["name"], "stats": row.numbers(("median", "mean", "rounds"))} for row in rows]
    if len({row["name"] for row in rows}) < len(rows):
        raise ValueError(
            "it compares several runs of pytest-benchmark, and does not say which row is of which; import their JSON"
        )
    return pytest_benchmark.read({"benchmarks": entries}, source)


def _hyperfine(rows: list[_Row], titles: list[str], source: Source) -> Iterator[Reading]:
    entries = [
        {"command": row["command"], "parameters": row.parameters(titles, "parameter_")}
        | row.numbers(("mean", "median", "user", "system"))
        for row in rows
    ]
    return hyperfine.read({"results": entries}, source)


def _dotnet(rows: list[_Row], titles: list[str], source: Source) -> Iterator[Reading]:
    """Read BenchmarkDotNet's rows.

    The columns are the method, the job's settings, the parameters and the results. The file's name is the class.
    """
    lowered = [title.lower() for title in titles]
    before = titles[lowered.index("method") + 1 : lowered.index("mean")]
    plain = [title.lower().replace(" ", "") for title in before]
    count = plain[:1].count("job")
    if _DOTNET_LAST_SETTING in plain:
        count = plain.index(_DOTNET_LAST_SETTING) + 1
    varied = [title for title in before[:count] if len({row[title.lower()] for row in rows}) > 1]
    settings = [title for title in varied if not benchmark_dotnet.OF_MEASURING.fullmatch(title)]
    seen: set[tuple[str, str | None]] = set()
    class_name = source.stem.rpartition("-report")[0] if source.path else ""
    for row in rows:
        owner = [row.get("namespace"), row.get("type")] if "type" in row else [class_name]
        name = ".".join(filter(None, [*owner, row["method"].strip("'")]))
        given = [title for title in before[count:] if title != "Categories" and row[title.lower()] not in ("?", "")]
        if given:
            name += f"({', '.join(f'{title}: {row[title.lower()]}' for title in given)})"
        knobs = {title: row[title.lower()] for title in settings}
        run = reader.run(with_parameters(name, knobs), _dotnet_metrics(row), knobs=knobs, device="CPU")
        if (run.benchmark, job := row.get("job")) in seen:
            raise ValueError(f"it has {run.benchmark} twice; keep the parameters' columns between Method and Mean")
        seen.add((run.benchmark, job))
        yield Reading(run, in_history=as_value(run, name))


def _dotnet_metrics(row: _Row) -> Iterator[Metric]:
    if not (mean := row.figure("mean")):
        return
    if not (unit := mean[1] or row.get("mean unit")):
        raise ValueError("Mean has no unit; export it with units, or import BenchmarkDotNet's JSON")
    yield reader.value(reader.WALL, mean[0], unit)
    if "allocated" in row and row["allocated"] != "NA":
        size, size_unit = row.figure("allocated") or (0, "B")
        size_unit = size_unit or row.get("allocated unit") or "B"
        in_bytes = units.unit(size_unit if len(size_unit) == 1 else f"{size_unit[0]}iB")  # Its KB is 1,024 bytes.
        yield reader.value("memory", in_bytes.of(size), "B")
        for generation in range(3):
            counted = row.figure(f"gen{generation}") or row.figure(f"gen {generation}")
            yield benchmark_dotnet.collections(generation, counted[0] if counted else 0)


def _dotnet_measurements(rows: list[_Row], titles: list[str], source: Source) -> Iterator[Reading]:
    raise ValueError("it lists BenchmarkDotNet's single iterations; import the report beside it, as JSON or CSV")


def _reader_for(titles: set[str]) -> _Read | None:
    others = {title for title in titles - _PYTEST_STATS if not title.startswith("param:")} - set(_ADDED_BY_USERS)
    is_pytest = others == {"name"} and titles & {"iqr", "outliers", "rounds"} and titles & {"mean", "median"}
    tests: list[tuple[object, _Read]] = [
        (titles >= {"benchmark", "mode", "score", "unit"}, _jmh),
        (titles >= {"name", "iterations", "real_time", "cpu_time", "time_unit"}, _google),
        (is_pytest, _pytest),
        (titles >= {"command", "mean", "stddev", "user", "system"}, _hyperfine),
        (titles >= {"method", "job", "mean"} or titles >= {"method", "mean", "error", "stddev"}, _dotnet),
        (titles >= {"target_method", "measurement_value"}, _dotnet_measurements),
    ]
    return next((read for fits, read in tests if fits), None)


def _header(source: Source) -> tuple[_Read, str, int] | None:
    for number, line in enumerate(islice(source.lines(), _HEADER_WITHIN), 1):
        if len(line) >= csv.field_size_limit():
            continue
        for delimiter in ",;\t":
            titles = next(csv_layout.records([line.replace("\0", "")], delimiter), [])
            if read := _reader_for({csv_layout.name_and_unit(title)[0].lower() for title in titles}):
                return read, delimiter, number
    return None


def recognizes(source: Source) -> bool:
    return not source.looks_like_json() and _header(source) is not None


def read(source: Source) -> Iterator[Reading]:
    """Yield the runs of a tool's CSV.

    Columns that a user has added, such as commit and date, divide the rows into separate runs of the tool.
    """
    if (header := _header(source)) is None:
        raise ValueError("no row is the header of a tool that benchlog knows; try --format csv")
    if source.is_large:
        raise ValueError(f"it is over the limit of {MAX_DOCUMENT >> 20} MiB for a tool's own CSV; split it")
    read_tool, delimiter, first_line = header
    written, *table = (cells for _, cells in csv_layout.rows(source, delimiter, first_line))
    columns = list(map(csv_layout.name_and_unit, written))
    keys = [name.lower() for name, _ in columns]
    stated_units = {f"{name.lower()} unit": unit for name, unit in columns if unit}
    rows = []
    for cells in table:
        is_total = cells[0].rstrip(":") in ("Total", "TOTAL", "Grand Total") and "" in cells
        if any(cells[1:]) and (cells[0] or keys[0] not in _NAMES) and not is_total:
            rows.append(_Row(dict(zip(keys, cells, strict=True)) | stated_units))
    figures = (row.get(title, "") for row in rows for title in ("score", "real_time", "mean", "median", "allocated"))
    spelling = csv_cells.spelling(source, delimiter, figures, (row.get("date", "") for row in rows))
    groups: dict[tuple[str, ...], list[_Row]] = {}
    for row in rows:
        row.decimal = spelling.decimal or ("." if read_tool is _dotnet else None)
        groups.setdefault(tuple(row.get(title, "") for title in _ADDED_BY_USERS), []).append(row)
    titles = [name for name, _ in columns if name and name.lower() not in _ADDED_BY_USERS]
    for cells_added, group in groups.items():
        added: dict[str, Any] = {title: cell for title, cell in zip(_ADDED_BY_USERS, cells_added, strict=True) if cell}
        if moment := f"{added.pop('date', '')} {added.pop('time', '')}".strip():
            added["time"] = csv_cells.moment(moment, spelling.dates)
        for reading in read_tool(group, titles, source):
            yield reading._replace(run=reading.run.changed(added), id_source=None)


FORMAT = Format("tool-csv", recognizes_file=recognizes, read_file=read, guesses_direction=True)
