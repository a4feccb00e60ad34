"""Makes sides, and owns the checkouts that they share."""

from collections.abc import Hashable
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from benchlog.model.text import short
from benchlog.sides import stage_runner
from benchlog.sides.commit_checkout import Checkout, checked_out, copy_from_working_tree
from benchlog.sides.environment.dependency_changes import WORKING_TREE
from benchlog.sides.environment.environments import Environment
from benchlog.sides.side import Side, SideContext
from benchlog.sides.tasks import Task

Borrowing = Literal["no benchmarks", "nothing", "absent scripts", "changed scripts"]
"""What a side takes from the working tree, so that a benchmark can run against a library that is older than itself.

An asv suite is taken in any case, unless it is "no benchmarks".
"""


class Sides(ExitStack):
    def __init__(self, context: SideContext, *, builds: bool | None = None) -> None:
        """Tasks with different set-ups get checkouts of their own, since they may write the same files.

        A caller that finishes one task before it begins the next can have them share, by saying whether any `builds`.
        """
        super().__init__()
        self._context, self._builds = context, builds
        self._checkouts: dict[Hashable, Checkout] = {}
        self._environments: dict[Hashable, Environment] = {}

    def open(
        self,
        commit: str,
        task: Task,
        name: str = "",
        *,
        ref: str | None = None,
        with_edits: bool = False,
        borrowing: Borrowing = "nothing",
    ) -> Side:
        """Return the task at the commit, with its packages and its build. `name` is the folder of its logs."""
        name = name or short(commit)
        checkout = self._checkout(commit, task, name, with_edits, ())
        if borrowed := self._scripts(checkout, task, borrowing):
            checkout = self._checkout(commit, task, name, with_edits, borrowed)
        side = Side(self._context, checkout, task, name, ref, borrowed)
        # The variants of a benchmark share an environment, as they share its set-up.
        if (key := (checkout.root, task.variant.entry, *task.command, task.folder)) not in self._environments:
            self._environments[key] = side.make_environment(WORKING_TREE if with_edits else commit)
        side.environment = self._environments[key]
        return side

    def _checkout(self, commit: str, task: Task, name: str, with_edits: bool, borrowed: tuple[str, ...]) -> Checkout:
        about, context = task.variant.about, self._context
        setup = ""
        if self._builds is None and about.setup:
            setup = repr((about.setup, about.env, stage_runner.setup_variables(task.variant)))
        if task.variant.asv:
            setup = task.variant.name  # Each environment has a build of its own.
        builds = bool(self._builds or setup or context.environments.to_build(task))
        if (key := (commit, name, with_edits, setup, builds, borrowed)) not in self._checkouts:
            opened = checked_out(context.workspace, commit, context.folder, with_edits=with_edits, builds=builds)
            self._checkouts[key] = self.enter_context(opened)
            copy_from_working_tree(context.workspace.root, self._checkouts[key].root, borrowed)
        return self._checkouts[key]

    def _scripts(self, checkout: Checkout, task: Task, borrowing: Borrowing) -> tuple[str, ...]:
        """List the files to borrow: those that the command names, and the new ones beside them."""
        if borrowing == "no benchmarks":
            return ()
        if task.variant.asv:
            return tuple(sorted(filter(task.variant.asv.is_its_file, checkout.differing)))
        if borrowing == "nothing":
            return ()
        workspace = self._context.workspace
        absent = {name for name in checkout.differing if not (checkout.root / name).exists()}
        wanted = absent if borrowing == "absent scripts" else checkout.differing
        named = wanted & set(task.named_files(workspace.root, workspace.config_path.parent))
        folders = {Path(name).parent for name in named} - {Path()}
        return tuple(sorted(named | {name for name in absent if Path(name).parent in folders}))
