"""`benchlog doctor`: checks the set-up from recording to InfluxDB."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from benchlog.api.commands.doctor import findings
from benchlog.cli import options
from benchlog.cli.output import print_json
from benchlog.model.text import printable


def add_arguments(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run(arguments: Namespace) -> int:
    reported = []
    for finding in findings():
        reported.append(finding)
        if not arguments.json:
            print(printable(f"{finding.level:<5} {finding.check:<10} {finding.message}"), flush=True)
    if arguments.json:
        print_json({"checks": [asdict(finding) for finding in reported]})
    return max((finding.exit_status for finding in reported), default=0)
