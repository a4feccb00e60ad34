"""Goes through the suite. What has happened is saved after every stage, so that it can be reported or resumed."""

import shutil
import time
from collections.abc import Callable, Sequence

from benchlog.config.loading import FILE_NAME
from benchlog.errors import BenchlogError
from benchlog.model.suites import Outcome, SuiteRun
from benchlog.model.text import short
from benchlog.record.identity import identify
from benchlog.suite import after, plan, presenting
from benchlog.suite.bench import Bench
from benchlog.suite.ledger import Ledger, new_id
from benchlog.suite.measurement import measure
from benchlog.suite.process.execution import Interruption
from benchlog.workspace import Workspace

Progress = Callable[[str], None]
TERMINAL = "terminal"


def seed_of(workspace: Workspace, given: int | None) -> int | None:
    is_drawn = given is None and workspace.config.suite.order == "shuffled"
    return plan.new_seed() if is_drawn else given


def begin(workspace: Workspace, only: Sequence[str], seed: int | None) -> SuiteRun:
    checkout = identify(str(workspace.root))
    outcomes = [
        Outcome(variant.name, "not run" if variant.is_active else "inactive")
        for variant in plan.variants(workspace.config, only, seed)
    ]
    alerts = Ledger(workspace.folder).alerts(TERMINAL)
    return SuiteRun(new_id(), time.time(), checkout["commit"], checkout["edits"], seed, outcomes, earlier_alerts=alerts)


def resume(workspace: Workspace) -> SuiteRun:
    """The last suite run, with whatever did not end well still to do."""
    suite, checkout = Ledger(workspace.folder).load(), identify(str(workspace.root))
    if suite.commit != checkout["commit"]:
        raise BenchlogError(f"the last suite run was of {short(suite.commit)}; check that out, or leave out --resume.")
    known = {variant.name for variant in plan.variants(workspace.config)}
    suite.outcomes = [outcome for outcome in suite.outcomes if outcome.state == "ok" or outcome.benchmark in known]
    for outcome in suite.outcomes:
        if outcome.state not in ("ok", "inactive"):
            outcome.state = "not run"
    suite.steps, suite.is_finished = [], False
    return suite


def run(workspace: Workspace, suite: SuiteRun, interruption: Interruption, progress: Progress) -> None:
    ledger = Ledger(workspace.folder)
    bench = Bench(workspace, workspace.root, ledger.folder_of(suite.id), interruption, {}, suite.id)
    variants = {variant.name: variant.counted(suite.is_counted) for variant in plan.variants(workspace.config)}
    ledger.save(suite)
    shutil.copyfile(workspace.config_path, bench.kept / FILE_NAME)
    waiting = [outcome for outcome in suite.outcomes if outcome.state == "not run"]
    for number, outcome in enumerate(waiting, 1):
        if interruption:
            break
        variant, place = variants[outcome.benchmark], f"[{number}/{len(waiting)}] {outcome.benchmark}"
        outcome.state = "interrupted"  # As it will be found if the runner is killed.
        ledger.save(suite)
        progress(f"{place} ...")
        is_good = bench.prepare(variant, outcome)
        while is_good and outcome.repeats < variant.about.repeats:
            is_good = measure(bench, variant, outcome)
            ledger.save(suite)
        outcome.state = "ok" if is_good else outcome.stages[-1].state
        ledger.save(suite)
        progress(f"{place}: {outcome.state}, {outcome.seconds:.1f} s")
    # Only now, so that nothing but benchmarks has the machine while any is left.
    for outcome in suite.outcomes:
        if outcome.state == "ok" and outcome.benchmark in variants and not interruption:
            presenting.present(bench, variants[outcome.benchmark], outcome)
    ledger.save(suite)
    if not interruption:
        after.run_steps(bench, suite, progress)
    suite.is_finished = not interruption
    ledger.save(suite)
    ledger.keep_last(workspace.config.suite.keep)
