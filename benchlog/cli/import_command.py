"""`benchlog import`: runs from files."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict, dataclass
from statistics import median
from typing import Any

from benchlog.api import file_import
from benchlog.api.file_import import Given, Imported, Refused
from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.config.suite_settings import Pattern
from benchlog.model.runs import Metric, NewRun
from benchlog.model.text import amount, counted, place, printable, short, storable, when
from benchlog.report.terminal import table
from benchlog.workspace import Workspace

_FORMAT_HELP = f"in place of what the content suggests: {', '.join(sorted(file_import.FORMATS))}"
_MOST_SERIES, _SHOWN = 10_000, 30
_HEADER = ("benchmark", "metric", ">runs", ">samples", ">last value", "better", "last commit", "its time", "on")


@dataclass
class _Series:
    benchmark: str
    metric: str
    device: str
    machine: str
    unit: str = ""
    better: str = ""
    runs: int = 0
    samples: int = 0
    value: float = 0.0
    commit: str = ""
    commit_time: float = 0.0


class _Understood:
    """Sums up what `--dry-run` read, in little memory however long the files are."""

    def __init__(self) -> None:
        self._series: dict[tuple[str, ...], _Series] = {}

    def add(self, run: NewRun) -> None:
        """Take in one run. The last value is the plain median, before any warm-up is found."""
        for metric in run.metrics:
            key = (run.benchmark, metric.name, run.device, run.machine)
            if key in self._series or len(self._series) < _MOST_SERIES:
                series = self._series.setdefault(key, _Series(*key))
                series.runs += 1
                series.samples += len(metric.samples)
                if run.commit_time >= series.commit_time:
                    series.value = metric.value if isinstance(metric, Metric) else median(metric.samples)
                    series.unit, series.better = metric.unit, metric.better
                    series.commit, series.commit_time = run.commit, run.commit_time

    def as_json(self) -> list[dict[str, Any]]:
        return list(map(asdict, self._series.values()))

    def for_terminal(self) -> str:
        rows = [_cells(series) for series in list(self._series.values())[:_SHOWN]]
        text = table(_HEADER, rows, "  ") if rows else ""
        if len(self._series) > _SHOWN:
            text += f"\n  and {counted(len(self._series) - _SHOWN, 'more series')}"
        return text


def _cells(series: _Series) -> list[str]:
    counts = [f"{series.runs:,}", f"{series.samples:,}" if series.samples else ""]
    last = [amount(series.value, series.unit), series.better, short(series.commit), when(series.commit_time)]
    return [series.benchmark, series.metric, *counts, *last, place(series.device, series.machine)]


def add_import_options(parser: ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", metavar="PATH", help="files or folders; - is standard input")
    parser.add_argument("--format", choices=file_import.FORMATS, default="", metavar="NAME", help=_FORMAT_HELP)
    for name in ("commit", "ref", "machine", "device"):
        parser.add_argument(f"--{name}", type=storable, default="", help=f"the runs' {name}, whatever the file says")
    parser.add_argument("--time", type=options.date, help="the runs' time, whatever the file says")
    parser.add_argument("--name", type=storable, default="", help="a log's or a wide CSV's benchmark; else a prefix")
    parser.add_argument(
        "--pattern", type=_pattern, action="append", default=[], metavar="METRIC=TEXT", help='such as "step=took {} ms"'
    )
    parser.add_argument("--better", choices=("lower", "higher"), help="in place of what the units suggest")
    parser.add_argument("--dates", choices=("dmy", "mdy"), help="how a CSV writes 01/02/2026")
    parser.add_argument("--decimal", choices=(".", ","), metavar="MARK", help="a CSV's decimal mark, . or ,")
    parser.add_argument(
        "--parameters", type=_names, metavar="COLUMNS", help='those of a CSV that tell variants apart, as "size,mode"'
    )
    parser.add_argument("--dry-run", action="store_true", help="show what was understood, and store nothing")
    options.add_json(parser)


def _names(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(str.strip, text.split(","))))


def _pattern(text: str) -> tuple[str, Pattern]:
    metric, _, rest = storable(text).partition("=")
    try:
        if not metric.strip() or not rest or "{}" in metric:
            raise ValueError('begin it with the name of a metric, as in "step_wall=step in {} ms"')
        return metric.strip(), Pattern(text=rest) if "{}" in rest else Pattern(regex=rest)
    except ValueError as error:
        raise ArgumentTypeError(f'"{text}": {error}') from None


def run_import(arguments: Namespace) -> int:
    fields = {name: getattr(arguments, name) for name in ("commit", "ref", "machine", "device", "time")}
    given = Given(
        **{name: getattr(arguments, name) for name in ("format", "name", "better", "dates", "decimal", "parameters")},
        patterns=dict(arguments.pattern),
        fields={name: value for name, value in fields.items() if value},
    )
    understood = _Understood()
    on_run = understood.add if arguments.dry_run else None
    files: list[Imported | Refused] = []
    for path, of_path in file_import.import_paths(Workspace.find(), arguments.paths, given, on_run):
        files += of_path
        _tell("standard input" if path == "-" else path, of_path, arguments)
    if arguments.json:
        document = {"files": list(map(asdict, files))}
        if arguments.dry_run:
            document["series"] = understood.as_json()
        print_json(document)
    elif arguments.dry_run:
        print(understood.for_terminal())
    return 2 if any(isinstance(file, Refused) for file in files) else 0


def _tell(name: str, files: list[Imported | Refused], arguments: Namespace) -> None:
    """Print each refusal, and then one line for a whole folder."""
    for file in files:
        if isinstance(file, Refused):
            say(file.error)
    imported = [file for file in files if isinstance(file, Imported)]
    for note in dict.fromkeys(note for file in imported for note in file.notes):
        say(f"{name}: {note}.")
    if imported and not arguments.json:
        added, known = sum(file.added for file in imported), sum(file.known for file in imported)
        formats = dict.fromkeys(file.format for file in imported if file.format not in ("", file_import.OWN_FORMAT))
        if formats:
            name = f"{name} ({', '.join(formats)})"
        done = "understood, and none stored" if arguments.dry_run else "imported"
        already = f"; {known:,} already here" if known else ""
        print(printable(f"{name}: {counted(added, 'run')} {done}{already}."))
