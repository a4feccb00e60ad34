"""`benchlog import`: runs from files."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from dataclasses import asdict

from benchlog.api import file_import
from benchlog.api.file_import import Given, Imported, Refused
from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.config.suite_settings import Pattern
from benchlog.model.text import counted, printable, storable
from benchlog.report.import_summary import Understood
from benchlog.workspace import Workspace

_FORMAT_HELP = f"in place of what the content suggests: {', '.join(sorted(file_import.FORMATS))}"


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
    understood = Understood()
    on_run = understood.add if arguments.dry_run else None
    files: list[Imported | Refused] = []
    for path, of_path in file_import.import_paths(Workspace.find(), arguments.paths, given, on_run):
        files += of_path
        _tell("standard input" if path == "-" else path, of_path, arguments)
    if arguments.json:
        print_json(
            {"files": list(map(asdict, files))} | ({"series": understood.as_json()} if arguments.dry_run else {})
        )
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
        if formats := dict.fromkeys(
            file.format for file in imported if file.format not in ("", file_import.OWN_FORMAT)
        ):
            name = f"{name} ({', '.join(formats)})"
        done = "understood, and none stored" if arguments.dry_run else "imported"
        already = f"; {known:,} already here" if known else ""
        print(printable(f"{name}: {counted(added, 'run')} {done}{already}."))
