"""The `benchlog` command: arguments in, a library call, output."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from benchlog import __version__
from benchlog.cli.output import say
from benchlog.errors import BenchlogError

COMMANDS = {
    "show": "show the latest runs",
    "export": "print runs as JSON Lines or CSV",
    "import": "add runs from other tools' results, logs and exports",
    "push": "deliver waiting runs to InfluxDB",
    "pull": "fill the store from InfluxDB's summaries",
    "prune": "remove old runs or their samples",
    "check": "say whether a commit got slower",
    "changes": "find the commits at which a series changed level",
    "compare": "compare two commits, refs or runs",
    "bisect": "find the commit that made a benchmark slower",
    "ab": "compare two commands or settings",
    "time": "time any command",
    "run": "run the suite in benchlog.yaml",
    "report": "say how the last suite run went",
    "serve": "open the board on this machine",
    "site": "write the board as static files",
    "grafana": "write the Compose stack, or install the dashboards on a Grafana",
    "doctor": "check the set-up and say what to fix",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command.

    Return 0 if all is fine; 1 for a regression, a failed benchmark or undelivered runs; 2 if it could not.
    """
    argv = list(sys.argv[1:] if argv is None else argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    parser = build_parser(argv[:1])
    if argv[:1] == ["bisect"] and "--" in argv:  # argparse cannot take options between its commits and its command.
        arguments = parser.parse_args(argv[: argv.index("--")])
        arguments.words = argv[argv.index("--") + 1 :]
    else:
        arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return 2
    try:
        status: int = arguments.handler(arguments)
        sys.stdout.flush()
    except BenchlogError as error:
        say(str(error))
        return 2
    except BrokenPipeError:  # As in `benchlog export | head`.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    except OSError as error:
        say(f"cannot use {error.filename or 'the output'} ({error.strerror}); check its path, space and permissions.")
        return 2
    except KeyboardInterrupt:
        say("interrupted." if arguments.command == "ab" else "interrupted. What was finished is kept.")
        return 130
    return status


def build_parser(loaded: Sequence[str]) -> argparse.ArgumentParser:
    """Make the parser of the command line.

    Only the `loaded` commands get their options, so that none pays for another's imports.
    """
    parser = argparse.ArgumentParser(prog="benchlog", description="Benchmark telemetry for Python.", allow_abbrev=False)
    parser.add_argument("--version", action="version", version=f"benchlog {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in loaded:
            module = import_module(f"benchlog.cli.commands.{name}_command")
            module.add_arguments(command)
            command.set_defaults(handler=module.run)
    return parser
