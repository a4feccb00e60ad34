"""`run --commits`: runs the suite at earlier commits, so that a team has history on its first day."""

from collections import Counter
from collections.abc import Sequence
from random import Random

from benchlog.errors import BenchlogError
from benchlog.model import asv_names, progress
from benchlog.model.runs import MAIN_REFS, Run
from benchlog.model.suites import Backfill, Filled
from benchlog.model.text import listed, short
from benchlog.process import instruction_counts
from benchlog.process.execution import Interruption
from benchlog.record.call_timer import TEST_TIME
from benchlog.sides.pool import Sides
from benchlog.sides.side import open_context
from benchlog.sides.suite_variants import Variant
from benchlog.sides.tasks import CannotRunError, Task
from benchlog.store import series_history
from benchlog.store.suite_history import SuiteHistory, new_id
from benchlog.workspace import Workspace

MOST_COMMITS = 10_000


def plan(workspace: Workspace, variants: Sequence[Variant], commits: str, every: int, seed: int) -> Backfill:
    """Return each commit and variant, as "stored" or "not run".

    The commits are shuffled. In their own order, a machine that slows down over the hours would look like a change
    in the code. This way it only adds noise, and a run that is cut short has still covered the whole range.
    """
    chosen = workspace.git().commits_in(commits, first_parents=True, most=MOST_COMMITS * every + 1)[::every]
    if not chosen:
        raise BenchlogError(f'git finds no commits in "{commits}"; write a range such as v1.0..main or HEAD~20..HEAD.')
    if len(chosen) > MOST_COMMITS:
        raise BenchlogError(f'"{commits}" is over the limit of {MOST_COMMITS:,} commits; narrow it, or give --every.')
    Random(seed).shuffle(chosen)
    ref, machine = _ref(workspace, commits), workspace.config.machine(workspace.checkout()["machine"])
    entries = []
    with workspace.reading() as store:
        for commit in chosen:
            runs = [run for run in series_history.runs_of(store, commit) if run.status == "ok" and not run.dirty]
            stored = Counter(run.recorded_name for run in runs if _is_here(run, machine, variants[0]))
            for variant in variants:
                if suite := variant.asv:
                    place = (suite.device, workspace.config.machine(suite.machine))
                    stored[variant.name] = sum(
                        (run.device, run.machine) == place
                        and asv_names.VERSION in run.versions
                        and suite.selects(run.recorded_name)
                        for run in runs
                    )
                missing = max(variant.about.repeats - stored[variant.name], 0)
                entries.append(Filled(commit, variant.name, "not run" if missing else "stored", missing))
    return Backfill(ref, seed, entries)


def _is_here(run: Run, machine: str, variant: Variant) -> bool:
    """Say whether a run was made on this machine.

    A counted run's machine goes on with its counter, of which only the tool is known before anything has run.
    """
    if variant.is_counted:
        return run.machine.startswith(f"{machine}+{instruction_counts.tool()}-")
    return run.machine == machine


def _ref(workspace: Workspace, commits: str) -> str:
    """Return the branch that the range ends on: the one that it names, else the first of ours that holds its end."""
    git, end = workspace.git(), commits.rpartition("..")[2] or "HEAD"
    if branch := git.branch_name(end):
        return branch
    main, current = workspace.config.base or git.default_branch() or MAIN_REFS[0], workspace.checkout()["ref"]
    is_on_main = not git.fork_from_default(git.commit(end))
    return main if is_on_main or not current else current


def fill(workspace: Workspace, variants: Sequence[Variant], planned: Backfill, interruption: Interruption) -> None:
    """Run the entries that the store lacks, and set the state of each. A commit that does not run stops nothing."""
    by_name, history = {variant.name: variant for variant in variants}, SuiteHistory(workspace.folder)
    waiting: dict[str, list[Filled]] = {}
    for entry in planned.entries:
        if entry.state == "not run":
            waiting.setdefault(entry.commit, []).append(entry)
    builds = any(variant.about.setup for variant in variants)
    with open_context(workspace, history.folder_of(new_id()), interruption, list(waiting)) as context:
        for number, (commit, entries) in enumerate(waiting.items(), 1):
            progress.step(f"[{number}/{len(waiting)}] {short(commit)} ...")
            with Sides(context, builds=builds) as sides:
                for entry in entries:
                    _fill_entry(sides, entry, Task(by_name[entry.benchmark]), planned.ref)
                    if entry.state == "failed":
                        progress.say(f"{entry.benchmark}: {entry.note}")
    history.keep_last(workspace.config.suite.keep)


def _fill_entry(sides: Sides, entry: Filled, task: Task, ref: str) -> None:
    try:
        side = sides.open(entry.commit, task, ref=ref, borrowing="absent scripts")
        side.prepare(lambda env: side.measure({**env, TEST_TIME: "0"}, is_counted=False))
        for _ in range(entry.runs):
            if failed := [run.benchmark for run in side.measure({}, is_kept=True) if run.status != "ok"]:
                entry.note = f"{listed(failed, 3)} failed"
        entry.state = "failed" if entry.note else "ok"
    except CannotRunError as error:
        entry.state, entry.note = "failed", str(error)
