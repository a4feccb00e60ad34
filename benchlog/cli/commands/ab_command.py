"""`benchlog ab`: is one command slower or faster than another?"""

from argparse import ArgumentParser, Namespace

from benchlog.api.commands import suite_runs
from benchlog.cli import options
from benchlog.cli.commands import check_command
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar='"COMMAND A"', help="a shell command, which is the base")
    parser.add_argument("b", metavar='"COMMAND B"', help="the one that is judged against it")
    options.add_budget(parser, "the longest that it takes (10min)")
    check_command.add_strict(parser)
    options.add_formats(parser)
    parser.set_defaults(comment=False)


def run(arguments: Namespace) -> int:
    with check_command.shown_if_interrupted(arguments):
        check = suite_runs.compare_commands(Workspace.find(), arguments.a, arguments.b, arguments.budget)
    check_command.show(check, arguments)
    return check_command.conclude(check, arguments)
