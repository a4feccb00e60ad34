"""`benchlog run`: the suite in `benchlog.yaml`, or an asv suite."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from dataclasses import asdict

from benchlog.api.commands import suite_runs
from benchlog.cli import github_job, options
from benchlog.cli.commands import check_command, report_command
from benchlog.cli.output import print_json, print_lines, print_table, say
from benchlog.errors import BenchlogError
from benchlog.model.results.suites import SuiteRun
from benchlog.model.text import counted, short
from benchlog.report.services.suite_text import as_markdown
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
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
        default=suite_runs.USUAL_ROUNDS,
        metavar="N",
        help="the most pairs for --against",
    )
    options.add_budget(parser, "the longest that --against takes (no limit), or the pairs of all speed-ups (1min each)")
    check_command.add_strict(parser)
    check_command.add_comment(parser)
    report_command.add_destinations(parser)


def run(arguments: Namespace) -> int:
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
    suite = suite_runs.prepare(workspace, arguments.only, arguments.seed, arguments.resume, arguments.count)
    if arguments.dry_run:
        return _list(workspace, suite, arguments)
    if arguments.against:
        return _against(workspace, arguments)
    slack = report_command.connect(workspace, arguments)
    report, signal = suite_runs.run(workspace, suite, arguments.budget)
    report_command.show(report, arguments)
    github_job.add_to_summary(as_markdown(report))
    return 128 + signal if signal else report_command.conclude(workspace, report, slack)


def _list(workspace: Workspace, suite: SuiteRun, arguments: Namespace) -> int:
    planned = suite_runs.planned(workspace, suite)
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
        check = suite_runs.run_against(
            workspace,
            arguments.against,
            arguments.only,
            arguments.rounds,
            arguments.seed,
            arguments.count,
            arguments.budget,
        )
    check_command.show(check, arguments)
    return check_command.conclude(check, arguments)


def _commits(workspace: Workspace, arguments: Namespace) -> int:
    if not arguments.commits or arguments.every == 0:
        raise BenchlogError('write it like "benchlog run --commits v1.0..main --every 5".')
    filled = suite_runs.run_commits(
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
