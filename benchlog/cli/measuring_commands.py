"""The commands that run benchmarks: `benchlog run` with its `report`, `time`, `ab` and `bisect`."""

import os
import sys
from argparse import REMAINDER, ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

from benchlog.api import measuring
from benchlog.api.measuring import bisect
from benchlog.cli import check_command, options
from benchlog.cli.output import print_json, print_lines, print_table, say
from benchlog.errors import BenchlogError
from benchlog.model import export
from benchlog.model.notes import COUNT_CAVEAT
from benchlog.model.plain import plain
from benchlog.model.suites import Report, SuiteRun
from benchlog.model.text import counted, short, storable
from benchlog.report import suite_text
from benchlog.report.explanation_text import in_words
from benchlog.report.run_text import describe
from benchlog.workspace import Workspace

if TYPE_CHECKING:
    from benchlog.report.slack import Slack

_LONGEST_NAME = 100


def add_run_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--only", action="extend", nargs="+", default=[], metavar="NAME", help="these benchmarks or variants"
    )
    parser.add_argument("--seed", type=options.whole_number, metavar="N", help="shuffle the order with this seed")
    parser.add_argument("--dry-run", action="store_true", help="list what would run")
    options.add_count(parser)
    ways = parser.add_mutually_exclusive_group()
    ways.add_argument("--resume", action="store_true", help="do what the last suite run left undone or failed at")
    ways.add_argument("--against", metavar="REF", help="run this checkout and REF in turns, and judge the pairs")
    ways.add_argument(
        "--commits", metavar="RANGE", help="fill in history: run at each commit of a range such as v1..main"
    )
    parser.add_argument("--every", type=options.whole_number, metavar="N", help="with --commits, take only every N-th")
    parser.add_argument(
        "--rounds",
        type=options.whole_number,
        default=measuring.USUAL_ROUNDS,
        metavar="N",
        help="the most pairs for --against",
    )
    options.add_budget(parser, "the longest that --against takes (no limit), or the pairs of all speed-ups (1min each)")
    check_command.add_strict(parser)
    check_command.add_comment(parser)
    _add_destinations(parser)


def run_run(arguments: Namespace) -> int:
    workspace = Workspace.find(arguments.config)
    if arguments.resume and (arguments.only or arguments.seed is not None or arguments.count):
        raise BenchlogError("--resume keeps the last run's benchmarks and order; leave out --only, --seed and --count.")
    if (arguments.slack and (arguments.against or arguments.commits)) or (arguments.comment and not arguments.against):
        raise BenchlogError(
            "--comment is for a verdict of --against, and --slack for the report of a plain run; leave it out."
        )
    if (arguments.strict is not None and not arguments.against) or (arguments.budget and arguments.commits):
        raise BenchlogError("--strict is for a verdict of --against, and --commits takes no --budget; leave it out.")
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
    print_table(("benchmark", "stage", "command"), rows, (0, 2), arguments.markdown)
    if suite.seed is not None:
        say(f"the order is that of --seed {suite.seed}.")
    return 0


def _against(workspace: Workspace, arguments: Namespace) -> int:
    with check_command.shown_if_interrupted(arguments):
        check = measuring.run_against(
            workspace,
            arguments.against,
            arguments.only,
            arguments.rounds,
            arguments.seed,
            arguments.count,
            arguments.budget,
        )
    return check_command.conclude(check, arguments)


def _commits(workspace: Workspace, arguments: Namespace) -> int:
    if not arguments.commits or arguments.every == 0:
        raise BenchlogError('write it like "benchlog run --commits v1.0..main --every 5".')
    filled = measuring.run_commits(
        workspace,
        arguments.commits,
        arguments.every or 1,
        arguments.only,
        arguments.seed,
        arguments.dry_run,
        arguments.count,
    )
    if arguments.json:
        print_json(asdict(filled))
    else:
        listed = [entry for entry in filled.entries if entry.state in ("not run", "failed")]
        rows = [[short(entry.commit), entry.benchmark, entry.state, entry.note] for entry in listed]
        if rows:
            print_table(("commit", "benchmark", "state", "note"), rows, (0, 1), arguments.markdown)
        states = ", ".join(
            f"{count:,} {state}" for state, count in Counter(entry.state for entry in filled.entries).items()
        )
        commits = counted(len({entry.commit for entry in filled.entries}), "commit")
        print_lines([f"{commits} of {filled.ref}, in the order of --seed {filled.seed}: {states}."], arguments.markdown)
    return int(any(entry.state == "failed" for entry in filled.entries))


def add_report_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "id", nargs="?", default="", help="an earlier suite run, by the start of its id, such as 20261225"
    )
    _add_destinations(parser)


def _add_destinations(parser: ArgumentParser) -> None:
    parser.add_argument("--config", default="", metavar="FILE", help="in place of benchlog.yaml")
    parser.add_argument("--slack", action="store_true", help="also send the report to Slack")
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
    parser.add_argument("--name", type=storable, default="", help="the benchmark (BENCHMARK_LOG, else the command)")
    parser.add_argument(
        "--warmup", type=options.whole_number, default=0, metavar="N", help="executions that do not count"
    )
    parser.add_argument("--repeats", type=options.whole_number, default=1, metavar="N", help="executions that do (1)")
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
    status, timed = measuring.time_command(
        workspace, name, command, arguments.warmup, arguments.repeats, output, arguments.count
    )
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
    parser.add_argument("--only", type=storable, default="", metavar="NAME", help="the benchmark to measure")
    parser.add_argument("--metric", type=storable, default="", help="the one to follow (the clearest that is slower)")
    options.add_budget(parser, "the longest that it takes (no limit)")
    options.add_json(parser)
    parser.set_defaults(words=[])


def run_bisect(arguments: Namespace) -> int:
    workspace = Workspace.find()
    try:
        answer = bisect(
            workspace,
            arguments.good,
            arguments.bad,
            arguments.only,
            arguments.metric,
            arguments.words,
            arguments.budget,
        )
    except KeyboardInterrupt:
        say("interrupted. The same command goes on from here.")
        return 130
    if arguments.json:
        print_json(plain(answer))
    else:
        subjects = {commit: workspace.git().subject(commit) for commit in answer.candidates[:20]}
        print_lines(
            in_words(answer, subjects, workspace.git().subject(answer.merge) if answer.merge else ""), as_markdown=False
        )
    return 0
