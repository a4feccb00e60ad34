"""`benchlog report`: how the last suite run went."""

import os
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from typing import TYPE_CHECKING

from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.judging import alerts
from benchlog.report import suite as words
from benchlog.suite import reporting
from benchlog.suite.ledger import Ledger
from benchlog.workspace import Workspace

if TYPE_CHECKING:
    from benchlog.report.slack import Slack

_SLACK = "slack"


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", default="", help="an earlier suite run, by the start of its id, such as 20261225"
    )
    add_destinations(parser)


def add_destinations(parser: ArgumentParser) -> None:
    parser.add_argument("--config", default="", metavar="FILE", help="in place of benchlog.yaml")
    parser.add_argument("--slack", action="store_true", help="also send the report to Slack")
    options.add_formats(parser)


def run(arguments: Namespace) -> int:
    workspace = Workspace.find(arguments.config)
    slack, suite = connect(workspace, arguments), Ledger(workspace.folder).load(arguments.id)
    show(report := reporting.gather(workspace, suite), arguments)
    if slack:
        send(workspace, report, slack)
    return int(not report.is_fine)


def connect(workspace: Workspace, arguments: Namespace) -> "Slack | None":
    if not arguments.slack:
        return None
    from benchlog.report.slack import Slack

    return Slack(os.environ, workspace.config.suite.slack_channel)


def show(report: words.Report, arguments: Namespace) -> None:
    if arguments.json:
        print_json(words.as_json(report))
    else:
        print(words.as_markdown(report) if arguments.markdown else words.for_terminal(report), flush=True)


def send(workspace: Workspace, report: words.Report, slack: "Slack") -> None:
    """An alert is new to Slack until Slack has taken it. An earlier suite run's report goes as it was."""
    ledger = Ledger(workspace.folder)
    if ledger.load().id != report.suite.id:
        slack.post(report)
    else:
        slack.post(replace(report, alerts=alerts.news(report.alerts.open, ledger.alerts(_SLACK))))
        ledger.save_alerts(_SLACK, report.alerts.open)
    slack.add_images(report)
    say("sent the report to Slack.")
