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
    "show": ("store_commands", "show the latest runs"),
    "export": ("store_commands", "print runs as JSON Lines or CSV"),
    "import": ("import_command", "add runs from other tools' results, logs and exports"),
    "push": ("influx_commands", "deliver waiting runs to InfluxDB"),
    "pull": ("influx_commands", "fill the store from InfluxDB's summaries"),
    "prune": ("store_commands", "remove old runs or their samples"),
    "check": ("check_command", "say whether a commit got slower"),
    "changes": ("history_commands", "find the commits at which a series changed level"),
    "compare": ("history_commands", "compare two commits, refs or runs"),
    "bisect": ("measuring_commands", "find the commit that made a benchmark slower"),
    "ab": ("measuring_commands", "compare two commands or settings"),
    "time": ("measuring_commands", "time any command"),
    "run": ("measuring_commands", "run the suite in benchlog.yaml"),
    "report": ("measuring_commands", "say how the last suite run went"),
    "serve": ("board_commands", "open the board on this machine"),
    "site": ("board_commands", "write the board as static files"),
    "grafana": ("grafana_command", "write the Compose stack, or install the dashboards on a Grafana"),
    "doctor": ("influx_commands", "check the set-up and say what to fix"),
}
"""Each command's module, which has `add_<command>_options` and `run_<command>`, and its line in the help."""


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
    for name, (module_name, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if name in loaded:
            module = import_module(f"benchlog.cli.{module_name}")
            getattr(module, f"add_{name}_options")(command)
            command.set_defaults(handler=getattr(module, f"run_{name}"))
    return parser
