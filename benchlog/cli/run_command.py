"""`benchlog run`: the suite in `benchlog.yaml`."""

import os
from argparse import ArgumentParser, Namespace

from benchlog.api import remote
from benchlog.cli import check_command, github_job, options, report_command
from benchlog.cli.output import print_json, print_table, say
from benchlog.config.suite import STAGES, Benchmark
from benchlog.errors import BenchlogError
from benchlog.model.suites import SuiteRun
from benchlog.report import suite as report
from benchlog.suite import against, bench, plan, reporting, runner
from benchlog.suite.ledger import Ledger
from benchlog.suite.process import interruptible
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--only", action="extend", nargs="+", default=[], metavar="NAME", help="these benchmarks or variants"
    )
    parser.add_argument("--seed", type=options.whole_number, metavar="N", help="shuffle the order with this seed")
    parser.add_argument("--dry-run", action="store_true", help="list what would run")
    ways = parser.add_mutually_exclusive_group()
    ways.add_argument("--resume", action="store_true", help="do what the last suite run left undone or failed at")
    ways.add_argument("--against", metavar="REF", help="run this checkout and REF in turns, and judge the pairs")
    parser.add_argument(
        "--rounds", type=options.whole_number, default=against.ROUNDS, metavar="N", help="the most pairs for --against"
    )
    check_command.add_comment(parser)
    report_command.add_destinations(parser)


def run(arguments: Namespace) -> int:
    workspace = Workspace.find(arguments.config)
    if arguments.resume and (arguments.only or arguments.seed is not None):
        raise BenchlogError("--resume keeps the last run's benchmarks and order; leave out --only and --seed.")
    if (arguments.slack and arguments.against) or (arguments.comment and not arguments.against):
        raise BenchlogError(
            "--comment is for a verdict of --against, and --slack for a report without it; leave it out."
        )
    seed = runner.seed_of(workspace, arguments.seed)
    suite = runner.resume(workspace) if arguments.resume else runner.begin(workspace, arguments.only, seed)
    if arguments.dry_run:
        return _list(workspace, suite, arguments)
    bench.require_shell()
    slack = report_command.connect(workspace, arguments)
    with workspace.writing():
        pass  # Fails now, and not after the first benchmark, if the store cannot be written.
    with Ledger(workspace.folder).alone():
        if arguments.against:
            return _against(workspace, arguments)
        _pull_history(workspace, suite)
        with interruptible() as interruption:
            runner.run(workspace, suite, interruption, say)
        found = reporting.gather(workspace, suite)
        Ledger(workspace.folder).save_alerts(runner.TERMINAL, found.alerts.open)
    report_command.show(found, arguments)
    github_job.add_to_summary(report.as_markdown(found))
    if interruption:
        return 128 + interruption.signal
    if slack:
        report_command.send(workspace, found, slack)
    return int(not found.is_fine)


def _pull_history(workspace: Workspace, suite: SuiteRun) -> None:
    """A throwaway runner has no baseline of its own. The suite is worth running without one."""
    if os.environ.get("INFLUXDB_HOST", "").strip():
        try:
            with workspace.writing() as store:
                remote.pull_baseline(store, workspace, "", suite.commit)
        except BenchlogError as error:
            say(f"verdicts will use the local history alone: {error}")


def _list(workspace: Workspace, suite: SuiteRun, arguments: Namespace) -> int:
    variants = {each.name: each.about for each in plan.variants(workspace.config)}
    listed, rows = [], []
    for each in suite.outcomes:
        about = variants[each.benchmark] if each.state == "not run" else Benchmark()
        stages = {name: command.strip() for name in STAGES if (command := getattr(about, name))}
        listed.append({"benchmark": each.benchmark, "state": each.state, "repeats": about.repeats, "stages": stages})
        for place, (name, command) in enumerate((stages or {each.state: ""}).items()):
            times = f" × {about.repeats}" if name == "run" and about.repeats > 1 else ""
            rows.append(["" if place else each.benchmark, name + times, command])
    if arguments.json:
        print_json({"seed": suite.seed, "benchmarks": listed})
        return 0
    print_table(("benchmark", "stage", "command"), rows, (0, 2), arguments.markdown)
    if suite.seed is not None:
        say(f"the order is that of --seed {suite.seed}.")
    return 0


def _against(workspace: Workspace, arguments: Namespace) -> int:
    if not against.FEWEST_ROUNDS <= arguments.rounds <= against.MOST_ROUNDS:
        raise BenchlogError(f"--rounds is {arguments.rounds}; write {against.FEWEST_ROUNDS} to {against.MOST_ROUNDS}.")
    if not (variants := [each for each in plan.variants(workspace.config, arguments.only) if each.is_active]):
        raise BenchlogError("every benchmark is inactive; name one with --only.")
    seed = plan.new_seed() if arguments.seed is None else arguments.seed
    with interruptible() as interruption:
        check = against.compare(workspace, variants, arguments.against, arguments.rounds, seed, interruption, say)
    check_command.show(check, arguments)
    if any(result.fails for result in check.results):
        return 1
    if not check.has_baseline:
        raise BenchlogError("nothing could be judged; see the notes above, or give more --rounds.")
    return 0
