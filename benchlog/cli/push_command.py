"""`benchlog push`: delivers the runs that wait."""

import os
from argparse import ArgumentParser, Namespace

from benchlog.api import remote
from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.influx import settings
from benchlog.influx.push import push, rejection_message
from benchlog.model.text import counted
from benchlog.store import outbox
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--rejected", action="store_true", help="also send the lines that the server rejected")
    parser.add_argument("--all", action="store_true", help="send every run again, as to a new server")
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    server = settings.required(os.environ)
    with Workspace.find().writing() as store:
        if arguments.rejected or arguments.all:
            outbox.queue_again(store, everything=arguments.all)
        outcome = push(store, server, remote.command_deadline())
        # A rejection fails one push and not every later one, which would teach people to ignore it.
        is_news = outbox.rejections(store, untold=True)[0] > 0
        rejected, reason = outbox.rejections(store)
        outbox.mark_rejections_told(store)
    if arguments.json:
        print_json({"delivered": outcome.delivered, "waiting": outcome.waiting, "rejected": rejected})
    elif outcome.delivered:
        print(f"Delivered {counted(outcome.delivered, 'run')} to {server.address}.")
    elif not outcome.waiting and not rejected:
        print("No run is waiting.")
    if outcome.waiting and outcome.problem:
        say(outcome.problem)
    if rejected:
        say(rejection_message(rejected, reason))
    return int(is_news or bool(outcome.waiting and outcome.problem))
