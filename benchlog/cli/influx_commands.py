"""`benchlog push` and `pull`, and `doctor`, which checks the set-up from recording to InfluxDB."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from benchlog.api import push_and_pull
from benchlog.api.doctor import findings
from benchlog.cli import options
from benchlog.cli.options import add_flag, add_text
from benchlog.cli.output import print_json, say
from benchlog.model.text import counted, printable
from benchlog.workspace import Workspace

_TAGS = ("benchmark", "device", "machine", "ref")


def add_push_options(parser: ArgumentParser) -> None:
    add_flag(parser, "--rejected", "also send the lines that the server rejected")
    add_flag(parser, "--all", "send every run again, as to a new server")
    options.add_json(parser)


def run_push(arguments: Namespace) -> int:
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


def add_pull_options(parser: ArgumentParser) -> None:
    for tag in _TAGS:
        add_text(parser, f"--{tag}", f"only runs with exactly this {tag}")
    options.add_since(parser)
    add_flag(parser, "--backfill", "make runs and summaries of the rows of tinygrad's bench_log.py")
    add_flag(parser, "--samples", "with every sample, curve, profile and inspection")
    options.add_json(parser)


def run_pull(arguments: Namespace) -> int:
    server, workspace, problem = push_and_pull.connect(), Workspace.find(), ""
    tags = options.given(arguments, *_TAGS)
    if arguments.backfill:
        pulled, problem = push_and_pull.pull_old_rows(workspace, server, tags, arguments.since)
    else:
        pulled = push_and_pull.pull(workspace, server, tags, arguments.since, arguments.samples)
    if problem:
        say(problem)
    if pulled.skipped:
        say(f"skipped {counted(pulled.skipped, 'row')} of benchlog_summary that benchlog did not write.")
    if arguments.json:
        print_json({"seen": pulled.seen, "added": pulled.added, "skipped": pulled.skipped})
    else:
        print(f"Found {counted(pulled.seen, 'run')} at {server.settings.address}; {pulled.added:,} new here.")
    return int(bool(problem))


def add_doctor_options(parser: ArgumentParser) -> None:
    options.add_json(parser)


def run_doctor(arguments: Namespace) -> int:
    reported = []
    for finding in findings():
        reported.append(finding)
        if not arguments.json:
            print(printable(f"{finding.level:<5} {finding.check:<10} {finding.message}"), flush=True)
    if arguments.json:
        print_json({"checks": [asdict(finding) for finding in reported]})
    return max((finding.exit_status for finding in reported), default=0)
