"""Runs one task at one version of the code, once it has made sure that it is that version's code that runs."""

import math
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model.metrics import COMMAND
from benchlog.model.profiles import Profile
from benchlog.model.runs import Run
from benchlog.model.suites import Outcome
from benchlog.model.text import short
from benchlog.store import reading
from benchlog.suite.bench import Bench
from benchlog.suite.plan import Variant
from benchlog.suite.process.execution import Interruption
from benchlog.suite.sides import import_audit
from benchlog.suite.sides.checkout import Checkout, copy_from_working_tree, has_built_files, restore
from benchlog.suite.sides.tasks import Task
from benchlog.workspace import Workspace

_ISOLATED_PYTHON = re.compile(r"python[\d.]*'? +(-\w+ +)*-[a-zA-Z]*[IE]")
_PULL_REQUEST = ("GITHUB_EVENT_PATH", "GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")


class CannotRunError(BenchlogError):
    """A stage failed at this version. The message names the stage and its log."""

    def __init__(self, commit: str, message: str) -> None:
        super().__init__(message)
        self.commit = commit


class LeakError(CannotRunError):
    """It ran, but not this version's code."""


@dataclass(frozen=True)
class Rig:
    """What all the versions of one experiment share."""

    workspace: Workspace
    """The user's."""
    records_into: Workspace
    logs: Path
    interruption: Interruption
    deadline: float = math.inf
    """On the monotonic clock."""


class Side:
    def __init__(self, rig: Rig, checkout: Checkout, task: Task, side: str = "", ref: str | None = None) -> None:
        """`side` names the folder of its logs. With a `ref`, its runs are of the checkout's commit on that ref."""
        self.checkout = checkout
        self.executions = 0
        self.borrowed: list[str] = []
        """The files that it took from the working tree."""
        self._rig, self._logs = rig, rig.logs / (side or short(checkout.commit))
        self._original, self._task = task, task.at(rig.workspace.root, checkout.root)
        self._outcome = Outcome(task.variant.name)
        self._import_roots = ["src", "."] if (checkout.root / "src").is_dir() else ["."]
        self._identity: dict[str, str] = {}
        if ref is not None:
            self._identity = {"GITHUB_SHA": checkout.commit, "GITHUB_REF_NAME": ref} | dict.fromkeys(_PULL_REQUEST, "")
        self._is_witnessed = False  # Only Python tells which files it loaded.

    def narrow_to(self, benchmark: str) -> None:
        self._task = self._task.only([benchmark])

    def borrow_scripts(self, only_absent: bool) -> bool:
        """Take the files that the command names from the working tree, and the new ones beside them.

        So a benchmark can run against a library that is older than itself. False if there was nothing to take.
        """
        workspace, root = self._rig.workspace, self.checkout.root
        named = self._original.named_files(workspace.root, workspace.config_path.parent)
        named = [
            name for name in named if name in self.checkout.differing and not (only_absent and (root / name).exists())
        ]
        folders = {Path(name).parent for name in named} - {Path()}
        beside = (
            name for name in self.checkout.differing if Path(name).parent in folders and not (root / name).exists()
        )
        self.borrowed = sorted({*named, *beside})
        copy_from_working_tree(workspace, root, self.borrowed)
        return bool(self.borrowed)

    def return_scripts(self) -> None:
        """Leave the checkout as its commit has it, for the next task."""
        restore(self.checkout.root, self.borrowed)
        self.borrowed = []

    def may_be_prebuilt(self) -> bool:
        """Whether it may be a compiled program from elsewhere, which no change to this checkout's sources reaches."""
        if self._is_witnessed or self._task.variant.about.setup or not self.checkout.compiled_sources:
            return False
        return not has_built_files(self.checkout)

    def prepare(self) -> list[Run]:
        """Set up, and run once with no timing, which also fills its caches. Gives the runs of that execution."""
        bench = self._bench(self._rig.records_into)
        self._require(bench, bench.prepare(self._task.variant, self._outcome))
        with scratch(self._rig.workspace) as unused:
            log = unused.folder / "loaded"
            while True:
                log.unlink(missing_ok=True)
                runs = self._run(self._bench(unused, {"BENCHLOG_WITNESS": str(log)}, import_audit.WITNESS_FOLDER))
                loaded = import_audit.loaded_files(log)
                self._is_witnessed = bool(loaded)
                if not loaded and self.checkout.differing and _ISOLATED_PYTHON.search(self._task.variant.about.run):
                    raise LeakError(
                        self.checkout.commit,
                        "Python ignores PYTHONPATH with -I or -E, so there is no telling whose code it runs",
                    )
                leaked = list(import_audit.find(self.checkout, self._rig.workspace.root, loaded))
                if not leaked:
                    return runs
                roots = {leak.import_root for leak in leaked if leak.import_root} - set(self._import_roots)
                if not roots:
                    raise LeakError(
                        self.checkout.commit,
                        f"it cannot run the code of {short(self.checkout.commit)}: {leaked[0].problem}",
                    )
                self._import_roots = [*sorted(roots), *self._import_roots]

    def measure(self) -> list[Run]:
        return self._run(self._bench(self._rig.records_into))

    def profile(self, event: str) -> dict[str, Profile]:
        """Run once with every block of the event profiled, and nothing counted. Gives each benchmark's profile."""
        with scratch(self._rig.workspace) as unused:
            first = [import_audit.WITNESS_FOLDER] if event == COMMAND else []
            bench = self._bench(unused, {"BENCHLOG_PROFILE": event, "BENCHLOG_MEMORY": ""}, *first)
            runs = self._run(bench, self._task.variant.counted(False))
            with unused.reading() as store:
                return {run.benchmark: profile for run in runs for profile in reading.profiles_of(store, run.id)}

    def _run(self, bench: Bench, variant: Variant | None = None) -> list[Run]:
        known = len(self._outcome.runs)
        self.executions += 1
        self._require(bench, bench.measure(variant or self._task.variant, self._outcome))
        with bench.records_into.reading() as store:
            return list(reading.with_ids(store, self._outcome.runs[known:]))

    def _require(self, bench: Bench, is_good: bool) -> None:
        if self._rig.interruption:
            raise KeyboardInterrupt
        if not is_good and (fault := self._outcome.fault):
            log = f"; see {bench.kept / fault.log}" if fault.log else ""
            raise CannotRunError(
                self.checkout.commit, f"{fault.name} {fault.state} at {short(self.checkout.commit)}: {fault.note}{log}"
            )

    def _bench(self, records_into: Workspace, env: Mapping[str, str] | None = None, *first: Path) -> Bench:
        rig, root = self._rig, self.checkout.root
        return Bench(
            rig.workspace,
            root,
            self._logs,
            rig.interruption,
            {**self._task.env, **self._identity, **(env or {})},
            suite_run=rig.logs.name,
            records_into=records_into,
            folder=self._task.folder,
            unset=self._task.unset,
            # Otherwise a package that is installed as editable would be the working tree's at every commit.
            python_path=[*first, *(root / folder for folder in self._import_roots)],
            deadline=rig.deadline,
            all_logs=rig.logs,
        )


@contextmanager
def scratch(workspace: Workspace) -> Iterator[Workspace]:
    """The workspace with a temporary store, for runs that are not to enter any history."""
    with tempfile.TemporaryDirectory(prefix="benchlog-runs-", ignore_cleanup_errors=True) as folder:
        yield replace(workspace, folder=Path(folder))
