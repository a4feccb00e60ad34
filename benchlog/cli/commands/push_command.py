"""`benchlog push`: delivers the runs that wait."""

from argparse import ArgumentParser, Namespace

from benchlog.api.commands import push_and_pull
from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.model.text import counted
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rejected", action="store_true", help="also send the lines that the server rejected")
    parser.add_argument("--all", action="store_true", help="send every run again, as to a new server")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    pushed = push_and_pull.push(Workspace.find(), rejected=arguments.rejected, everything=arguments.all)
    if arguments.json:
        print_json({"delivered": pushed.delivered, "waiting": pushed.waiting, "rejected": pushed.rejected})
    elif pushed.delivered:
        print(f"Delivered {counted(pushed.delivered, 'run')} to {pushed.address}.")
    elif not pushed.waiting and not pushed.rejected:
        print("No run is waiting.")
    for problem in pushed.problems:
        say(problem)
    return int(pushed.fails)
