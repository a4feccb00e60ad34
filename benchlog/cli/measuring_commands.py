"""The commands that run benchmarks: `benchlog run` with its `report`, `time`, `ab` and `bisect`."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from dataclasses import asdict
from typing import TYPE_CHECKING

from benchlog.api import measuring
from benchlog.cli import check_command, options
from benchlog.cli.options import add_flag, add_number, add_text
from benchlog.cli.output import print_json, say, show
from benchlog.errors import BenchlogError
from benchlog.model import export
from benchlog.model.notes import COUNT_CAVEAT
from benchlog.model.plain import plain
from benchlog.model.suites import Report, SuiteRun
from benchlog.model.text import storable
from benchlog.report import suite_text
from benchlog.report.explanation_text import of_bisection
from benchlog.report.run_text import describe
from benchlog.report.terminal import Table
from benchlog.workspace import Workspace

if TYPE_CHECKING:
    from benchlog.report.slack import Slack

_LONGEST_NAME = 100


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument("--only", action="extend", nargs="+", default=[], metavar="NAME", help="benchmarks or variants")
    add_number(parser, "--seed", None, "shuffle the order with this seed")
    add_flag(parser, "--dry-run", "list what would run")
    options.add_count(parser)
    ways = parser.add_mutually_exclusive_group()
    add_flag(ways, "--resume", "do what the last suite run left undone or failed at")
    ways.add_argument("--against", metavar="REF", help="run this checkout and REF in turns, and judge the pairs")
    ways.add_argument("--commits", metavar="RANGE", help="fill in history: run at each commit of, say, v1..main")
    add_number(parser, "--every", None, "with --commits, take only every N-th")
    add_number(parser, "--rounds", measuring.USUAL_ROUNDS, "the most pairs for --against")
    options.add_budget(parser, "the longest that --against takes (no limit), or the pairs of all speed-ups (1min each)")
    check_command.add_strict(parser)
    check_command.add_comment(parser)
    _add_destinations(parser)


def run_run(arguments: Namespace) -> int:
    workspace = Workspace.find(arguments.config)
    if arguments.resume and (arguments.only or arguments.seed is not None or arguments.count):
        raise BenchlogError("--resume keeps the last run's benchmarks and order; leave out --only, --seed and --count.")
    if not arguments.against and (arguments.comment or arguments.strict is not None):
        raise BenchlogError("--comment and --strict are for a verdict of --against; leave them out.")
    if arguments.slack and (arguments.against or arguments.commits):
        raise BenchlogError("--slack is for the report of a plain run; leave it out.")
    if arguments.budget and arguments.commits:
        raise BenchlogError("--commits takes no --budget; leave it out.")
    if arguments.commits is not None or arguments.every is not None:
        return _commits(workspace, arguments)
    suite = measuring.prepare(workspace, arguments.only, arguments.seed, arguments.resume, arguments.count)
    if arguments.dry_run:
        return _list(workspace, suite, arguments)
    if arguments.against:
        return _against(workspace, arguments)
    slack = _slack(workspace, arguments)
    report, signal = measuring.run(workspace, suite, arguments.budget)
    _show_report(report, arguments)
    check_command.add_to_job_summary(suite_text.as_markdown(report))
    return 128 + signal if signal else _conclude_report(workspace, report, slack)


def _list(workspace: Workspace, suite: SuiteRun, arguments: Namespace) -> int:
    planned = measuring.planned(workspace, suite)
    if arguments.json:
        print_json({"seed": suite.seed, "benchmarks": list(map(asdict, planned))})
        return 0
    rows = []
    for entry in planned:
        for place, (name, command) in enumerate((entry.stages or {entry.state: ""}).items()):
            times = f" × {entry.repeats}" if name == "run" and entry.repeats > 1 else ""
            rows.append(["" if place else entry.benchmark, name + times, command])
    show([Table(("benchmark", "stage", "command"), rows)], arguments.markdown)
    if suite.seed is not None:
        say(f"the order is that of --seed {suite.seed}.")
    return 0


def _against(workspace: Workspace, arguments: Namespace) -> int:
    with check_command.shown_if_interrupted(arguments):
        asked = options.given(arguments, "only", "rounds", "seed", "count", "budget")
        check = measuring.run_against(workspace, arguments.against, **asked)
    return check_command.conclude(check, arguments)


def _commits(workspace: Workspace, arguments: Namespace) -> int:
    if not arguments.commits or arguments.every == 0:
        raise BenchlogError('write it like "benchlog run --commits v1.0..main --every 5".')
    asked = options.given(arguments, "commits", "only", "seed", "dry_run", "count")
    filled = measuring.run_commits(workspace, every=arguments.every or 1, **asked)
    if arguments.json:
        print_json(asdict(filled))
    else:
        show(suite_text.of_commits(filled), arguments.markdown)
    return int(any(entry.state == "failed" for entry in filled.entries))


def add_report_options(parser: ArgumentParser) -> None:
    parser.add_argument("id", nargs="?", default="", help="an earlier suite run, by the start of its id: 20261225")
    _add_destinations(parser)


def _add_destinations(parser: ArgumentParser) -> None:
    parser.add_argument("--config", default="", metavar="FILE", help="in place of benchlog.yaml")
    add_flag(parser, "--slack", "also send the report to Slack")
    options.add_formats(parser)


def _slack(workspace: Workspace, arguments: Namespace) -> "Slack | None":
    if not arguments.slack:
        return None
    from benchlog.report.slack import Slack

    return Slack(os.environ, workspace.config.suite.slack_channel)


def run_report(arguments: Namespace) -> int:
    workspace = Workspace.find(arguments.config)
    slack, report = _slack(workspace, arguments), measuring.report(workspace, arguments.id)
    _show_report(report, arguments)
    return _conclude_report(workspace, report, slack)


def _show_report(report: Report, arguments: Namespace) -> None:
    if arguments.json:
        print_json(suite_text.as_json(report))
    else:
        print(suite_text.as_markdown(report) if arguments.markdown else suite_text.for_terminal(report), flush=True)


def _conclude_report(workspace: Workspace, report: Report, slack: "Slack | None") -> int:
    """Send the report, and give the exit status. Runs that could not be judged have not passed."""
    if slack:
        measuring.tell_slack(workspace, report, slack.post)
        slack.add_images(report)
        say("sent the report to Slack.")
    if report.problem:
        raise BenchlogError(f"the runs are stored, but could not be judged: {report.problem}")
    return int(report.fails)


def add_time_options(parser: ArgumentParser) -> None:
    add_text(parser, "--name", "the benchmark (BENCHMARK_LOG, else the command)")
    add_number(parser, "--warmup", 0, "executions that do not count")
    add_number(parser, "--repeats", 1, "executions that do (1)")
    options.add_count(parser)
    options.add_json(parser)
    parser.add_argument("words", nargs=REMAINDER, metavar="-- COMMAND")


def run_time(arguments: Namespace) -> int:
    command = arguments.words[1:] if arguments.words[:1] == ["--"] else arguments.words
    if not command or not arguments.repeats:
        raise BenchlogError('there is nothing to time; write it like "benchlog time --repeats 3 -- pytest -q".')
    usual = os.environ.get("BENCHMARK_LOG", "").strip() or " ".join([os.path.basename(command[0]), *command[1:]])
    name, workspace = arguments.name or storable(usual[:_LONGEST_NAME]), Workspace.find()
    output = sys.stderr.fileno() if arguments.json else None
    asked = options.given(arguments, "warmup", "repeats", "count")
    status, timed = measuring.time_command(workspace, name, command, output=output, **asked)
    if timed and arguments.json:
        print_json(list(export.lines(timed)))
    elif timed and timed.metrics:
        print(describe(timed), file=sys.stderr)
        if arguments.count:
            print(COUNT_CAVEAT, file=sys.stderr)
    return status


def add_ab_options(parser: ArgumentParser) -> None:
    parser.add_argument("a", metavar='"COMMAND A"', help="a shell command, which is the base")
    parser.add_argument("b", metavar='"COMMAND B"', help="the one that is judged against it")
    options.add_budget(parser, "the longest that it takes (10min)")
    check_command.add_strict(parser)
    options.add_formats(parser)
    parser.set_defaults(comment=False)


def run_ab(arguments: Namespace) -> int:
    with check_command.shown_if_interrupted(arguments):
        check = measuring.compare_commands(Workspace.find(), arguments.a, arguments.b, arguments.budget)
    return check_command.conclude(check, arguments)


def add_bisect_options(parser: ArgumentParser) -> None:
    parser.usage = "benchlog bisect GOOD BAD [--only NAME] [--metric METRIC] [--budget TIME] [--json] [-- COMMAND]"
    parser.add_argument("good", type=storable, metavar="GOOD", help="a commit that is fast")
    parser.add_argument("bad", type=storable, metavar="BAD", help="a later one that is slow")
    add_text(parser, "--only", "the benchmark to measure", "NAME")
    add_text(parser, "--metric", "the one to follow (the clearest that is slower)")
    options.add_budget(parser, "the longest that it takes (no limit)")
    options.add_json(parser)
    parser.set_defaults(words=[])


def run_bisect(arguments: Namespace) -> int:
    workspace, asked = Workspace.find(), options.given(arguments, "good", "bad", "only", "metric", "budget")
    try:
        answer = measuring.bisect(workspace, command=arguments.words, **asked)
    except KeyboardInterrupt:
        say("interrupted. The same command goes on from here.")
        return 130
    if arguments.json:
        print_json(plain(answer))
    else:
        show(of_bisection(answer, workspace.git().subject))
    return 0
