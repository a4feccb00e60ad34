"""`benchlog report`: how the last suite run went."""

import os
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from benchlog.api.commands import suite_runs
from benchlog.cli import options
from benchlog.cli.output import print_json, say
from benchlog.errors import BenchlogError
from benchlog.model.results.reports import Report
from benchlog.report.services import suite_text
from benchlog.workspace import Workspace

if TYPE_CHECKING:
    from benchlog.report.services.slack import Slack


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", default="", help="an earlier suite run, by the start of its id, such as 20261225"
    )
    add_destinations(parser)


def add_destinations(parser: ArgumentParser) -> None:
    parser.add_argument("--config", default="", metavar="FILE", help="in place of benchlog.yaml")
    parser.add_argument("--slack", action="store_true", help="also send the report to Slack")
    options.add_formats(parser)


def connect(workspace: Workspace, arguments: Namespace) -> "Slack | None":
    if not arguments.slack:
        return None
    from benchlog.report.services.slack import Slack

    return Slack(os.environ, workspace.config.suite.slack_channel)


def run(arguments: Namespace) -> int:
    workspace = Workspace.find(arguments.config)
    slack, report = connect(workspace, arguments), suite_runs.report(workspace, arguments.id)
    show(report, arguments)
    return conclude(workspace, report, slack)


def show(report: Report, arguments: Namespace) -> None:
    if arguments.json:
        print_json(suite_text.as_json(report))
    else:
        print(suite_text.as_markdown(report) if arguments.markdown else suite_text.for_terminal(report), flush=True)


def conclude(workspace: Workspace, report: Report, slack: "Slack | None") -> int:
    """Send the report, and give the exit status. Runs that could not be judged have not passed."""
    if slack:
        suite_runs.tell_slack(workspace, report, slack.post)
        slack.add_images(report)
        say("sent the report to Slack.")
    if report.problem:
        raise BenchlogError(f"the runs are stored, but could not be judged: {report.problem}")
    return int(report.fails)
