"""Goes through the suite. What has happened is saved after every stage, so that it can be reported or resumed."""

import os
import time
from collections.abc import Sequence

from benchlog.config.config_loader import FILE_NAME
from benchlog.config.text_files import text_of
from benchlog.errors import BenchlogError
from benchlog.model import progress, secrets
from benchlog.model.suites import Outcome, Stage, SuiteRun
from benchlog.model.text import counted, listed, short
from benchlog.process.execution import Interruption
from benchlog.record.run_identity import identify
from benchlog.sides import suite_variants
from benchlog.sides.measurement import measure
from benchlog.sides.pool import Sides
from benchlog.sides.side import open_context
from benchlog.sides.stage_runner import StageRunner
from benchlog.sides.suite_variants import Variant
from benchlog.sides.tasks import CannotRunError, Task
from benchlog.store import run_reader
from benchlog.store.suite_history import SuiteHistory, new_id
from benchlog.suite import after_steps, speed_ups
from benchlog.workspace import Workspace

TERMINAL = "terminal"


def seed_of(workspace: Workspace, given: int | None) -> int | None:
    is_drawn = given is None and workspace.config.suite.order == "shuffled"
    return suite_variants.new_seed() if is_drawn else given


def begin(workspace: Workspace, only: Sequence[str], seed: int | None) -> SuiteRun:
    checkout = identify(str(workspace.root))
    variants = suite_variants.variants(workspace, only, seed)
    outcomes = [Outcome(variant.name, "not run" if variant.is_active else "inactive") for variant in variants]
    of_asv = list(variants[0].asv.only) if variants[0].asv else []
    alerts = SuiteHistory(workspace.folder).alerts(TERMINAL)
    return SuiteRun(
        new_id(), time.time(), checkout["commit"], checkout["edits"], seed, outcomes, earlier_alerts=alerts, only=of_asv
    )


def resume(workspace: Workspace) -> SuiteRun:
    """Return the last suite run, with whatever did not end well still to do."""
    suite, checkout = SuiteHistory(workspace.folder).load(), identify(str(workspace.root))
    if suite.commit != checkout["commit"]:
        raise BenchlogError(f"the last suite run was of {short(suite.commit)}; check that out, or leave out --resume.")
    known = {variant.name for variant in suite_variants.variants(workspace)}
    suite.outcomes = [outcome for outcome in suite.outcomes if outcome.state == "ok" or outcome.benchmark in known]
    for outcome in suite.outcomes:
        if outcome.state not in ("ok", "inactive"):
            outcome.state = "not run"
    suite.steps, suite.is_finished = [], False
    return suite


def run(workspace: Workspace, suite: SuiteRun, interruption: Interruption, budget: float | None) -> None:
    """Run what is still to do. `budget` is the seconds for the pairs of all speed-ups."""
    history = SuiteHistory(workspace.folder)
    kept = history.folder_of(suite.id)
    runner = StageRunner(workspace, workspace.root, workspace.config_path.parent, kept, kept, interruption, workspace)
    variants = {
        variant.name: variant.counted(suite.is_counted) for variant in suite_variants.variants(workspace, suite.only)
    }
    history.save(suite)
    if workspace.config_path.exists():
        (runner.kept / FILE_NAME).write_text(_config_without_secrets(workspace), "utf-8")
    waiting = [outcome for outcome in suite.outcomes if outcome.state == "not run"]
    for number, outcome in enumerate(waiting, 1):
        if interruption:
            break
        variant, place = variants[outcome.benchmark], f"[{number}/{len(waiting)}] {outcome.benchmark}"
        outcome.state = "interrupted"  # As it will be found if the runner is killed.
        history.save(suite)
        progress.step(f"{place} ...")
        if variant.asv:
            outcome.runs = []  # A resumed suite runs all of them again.
            is_good = _run_asv(runner, variant, outcome)
        else:
            is_good = runner.prepare(variant, outcome)
        while is_good and outcome.repeats < variant.about.repeats:
            is_good = measure(runner, variant, outcome)
            history.save(suite)
        outcome.state = "ok" if is_good else outcome.stages[-1].state
        history.save(suite)
        progress.say(f"{place}: {outcome.state}, {outcome.seconds:.1f} s")
        speed_ups.measure_ready(runner, suite, variants, budget)
    speed_ups.measure_ready(runner, suite, variants, budget)  # Those that an interruption has left.
    # Only now, so that nothing but benchmarks has the machine while any is left.
    for outcome in suite.outcomes:
        known = variants.get(outcome.benchmark)
        if outcome.state == "ok" and known and not known.asv and not interruption:
            after_steps.present(runner, known, outcome)
    history.save(suite)
    if not interruption:
        after_steps.run_steps(runner, suite)
    suite.is_finished = not interruption
    history.save(suite)
    history.keep_last(workspace.config.suite.keep)


def _run_asv(runner: StageRunner, variant: Variant, outcome: Outcome) -> bool:
    """Build a copy of the working tree as the asv suite says, and run the suite there. Return whether all went well."""
    workspace, checkout = runner.workspace, runner.workspace.checkout()
    if not (commit := workspace.git().commit("HEAD")):
        raise BenchlogError("an asv suite runs on a commit, and git has none here; commit the project first.")
    task = Task(variant, env={"GITHUB_REF_NAME": checkout["ref"]})
    try:
        with open_context(workspace, runner.kept, runner.interruption, [commit]) as context, Sides(context) as sides:
            if not sides.open(commit, task, ".", with_edits=True).measure_into(outcome):
                return False
    except CannotRunError as error:
        outcome.stages.append(Stage("setup", error.state, note=str(error)))
        return False
    except KeyboardInterrupt:
        outcome.stages.append(Stage("setup", "interrupted"))
        return False
    with workspace.reading() as store:
        failed = [run.benchmark for run in run_reader.with_ids(store, outcome.runs) if run.status != "ok"]
    if failed:
        stage, outcome.repeats = outcome.stages[-1], 0
        stage.state, stage.note = "failed", f"{counted(len(failed), 'benchmark')} failed: {listed(sorted(failed), 5)}"
    return not failed


def _config_without_secrets(workspace: Workspace) -> str:
    """Return the text of benchlog.yaml for the suite run's folder, which goes into archives."""
    text = text_of(workspace.config_path.read_bytes())
    config = workspace.config
    for env in (os.environ, config.suite.env, *(benchmark.env for benchmark in config.benchmarks.values())):
        text = secrets.hide(text, env)
    return text
