"""Finds out what the base can run of a task, if need be with the scripts of the working tree."""

from contextlib import suppress

from benchlog.config import config_loader
from benchlog.errors import BenchlogError
from benchlog.model.naming import asv_names
from benchlog.pairs.methods import Look
from benchlog.pairs.pair import look_at
from benchlog.sides.pool import Sides
from benchlog.sides.side import Side
from benchlog.sides.side_errors import CannotRunError, LeakError
from benchlog.sides.tasks import Task

FAILS = "it fails at the base"


class NotAtBaseError(CannotRunError):
    """The base does not have the benchmark, and cannot run this commit's either."""


def open_base(sides: Sides, commit: str, task: Task, may_borrow: bool, ref: str | None = None) -> tuple[Side, Look]:
    """Return the base after its first execution. One that lacks a script, or cannot run its own, borrows ours."""
    base = sides.open(commit, task, "base", ref=ref, borrowing="absent scripts" if may_borrow else "nothing")
    try:
        return base, look_at(base)
    except CannotRunError as error:
        if isinstance(error, LeakError) or not may_borrow or task.variant.asv or error.state != "failed":
            raise
        if base.borrowed or not _is_in_its_suite(base):
            raise NotAtBaseError(commit, f"the base does not have it, and cannot run it: {error}") from None
        if (borrowing := with_our_scripts(sides, commit, task, ref)) is None:
            raise
        return borrowing


def with_our_scripts(sides: Sides, commit: str, task: Task, ref: str | None = None) -> tuple[Side, Look] | None:
    """Return the base with the working tree's version of the files that the command names, if any differs."""
    base = sides.open(commit, task, "base", ref=ref, borrowing="changed scripts")
    return (base, look_at(base)) if base.borrowed else None


def fails_by_itself(base: tuple[Side, Look], benchmark: str) -> bool:
    """Say whether the base failed to run a benchmark of its own. One that it has borrowed may be too new for it."""
    side, look = base
    failed = {run.benchmark for run in look.runs if run.status != "ok"}
    if side.task.variant.asv:
        return not side.borrowed and not failed.isdisjoint([benchmark, asv_names.IMPORT])
    return benchmark in failed and benchmark.partition("::")[0] not in side.borrowed


def borrowed_note(base: Side) -> str:
    if not base.borrowed:
        return ""
    more = f" and {len(base.borrowed) - 1} more" if base.borrowed[1:] else ""
    return f"the base ran this commit's {base.borrowed[0]}{more} against its own library"


def _is_in_its_suite(base: Side) -> bool:
    """Return False only if the task is of a tracked benchlog.yaml, and the base's own file does not list it."""
    workspace = base.context.workspace
    if base.task.command or not workspace.config_path.is_relative_to(workspace.root):
        return True
    path = base.checkout.root / workspace.config_path.relative_to(workspace.root)
    if not path.exists():
        return False
    with suppress(BenchlogError):
        return base.task.variant.entry in config_loader.load(path.parent, {"BENCHLOG_CONFIG": str(path)}).benchmarks
    return True
