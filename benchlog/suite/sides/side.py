"""Runs one task at one commit, once it has made sure that it is that commit's code that runs."""

import math
import re
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model.profiles import Profile
from benchlog.model.runs import Run
from benchlog.model.suites import Outcome, State
from benchlog.model.text import short
from benchlog.store import reading
from benchlog.suite.bench import Bench
from benchlog.suite.measurement import Measurement, measure
from benchlog.suite.process.execution import Ending, Interruption
from benchlog.suite.sides import import_audit
from benchlog.suite.sides.checkout import Checkout, has_built_files
from benchlog.suite.sides.tasks import Task
from benchlog.workspace import Workspace

_ISOLATED_PYTHON = re.compile(r"python[\d.]*'? +(-\w+ +)*-[a-zA-Z]*[IE]")
_PULL_REQUEST = ("GITHUB_EVENT_PATH", "GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_AUDIT, _PROFILE = "BENCHLOG_WITNESS", "BENCHLOG_PROFILE"


class CannotRunError(BenchlogError):
    """A stage failed at this commit. The message names the stage and its log."""

    def __init__(self, commit: str, message: str, state: State = "failed", side: "Side | None" = None) -> None:
        super().__init__(message)
        self.commit, self.state, self.side = commit, state, side


class LeakError(CannotRunError):
    """It ran, but not this commit's code."""


@dataclass(frozen=True)
class Rig:
    """What all the sides of one command share."""

    workspace: Workspace
    """The user's."""
    scratch: Workspace
    """The same with a temporary store, for runs that are not to enter any history."""
    logs: Path
    interruption: Interruption
    deadline: float = math.inf
    """On the monotonic clock."""


@contextmanager
def open_rig(workspace: Workspace, logs: Path, interruption: Interruption, deadline: float = math.inf) -> Iterator[Rig]:
    with tempfile.TemporaryDirectory(prefix="benchlog-runs-", ignore_cleanup_errors=True) as folder:
        yield Rig(workspace, replace(workspace, folder=Path(folder)), logs, interruption, deadline)


class Side:
    def __init__(
        self, rig: Rig, checkout: Checkout, task: Task, name: str, ref: str | None, borrowed: Sequence[str]
    ) -> None:
        """`name` is the folder of its logs. With a `ref`, its runs are of the checkout's commit on that ref."""
        self.rig, self.checkout = rig, checkout
        self.borrowed = borrowed
        """The files that it took from the working tree."""
        self.executions = 0
        self.claimed: set[str] = set()
        """The addresses that Python bound and the files that it overwrote, in the first execution."""
        self._logs = rig.logs / name
        self._whole_task = self.task = task.at(rig.workspace.root, checkout.root)
        self._outcome = Outcome(task.variant.name)
        self._import_roots = ["src", "."] if (checkout.root / "src").is_dir() else ["."]
        self._identity: dict[str, str] = {}
        if ref is not None:
            self._identity = {"GITHUB_SHA": checkout.commit, "GITHUB_REF_NAME": ref} | dict.fromkeys(_PULL_REQUEST, "")
        self._is_audited = False  # Only Python tells which files it loaded.

    def narrow_to(self, benchmarks: Collection[str]) -> None:
        """From now on, run no other tests than these. If one of them is no test, run the whole command."""
        self.task = self._whole_task.only(benchmarks)

    def may_be_prebuilt(self) -> bool:
        """Whether it may be a compiled program from elsewhere, which no change to this checkout's sources reaches."""
        if self._is_audited or self.task.variant.about.setup or not self.checkout.compiled_sources:
            return False
        return not has_built_files(self.checkout)

    def prepare(self, run: Callable[[Mapping[str, str]], list[Run]] | None = None) -> list[Run]:
        """Set up, and run once with no timing, which also fills its caches. Return the runs of that execution.

        `run` executes the side with the variables that it is given.
        """
        bench = self._bench({})
        self._require(bench.prepare(self.task.variant, self._outcome))
        log, commit = self.rig.scratch.folder / "audit", self.checkout.commit
        while True:
            log.unlink(missing_ok=True)
            env = {_AUDIT: str(log)}
            runs = run(env) if run else self.measure(env, is_counted=False)
            audit = import_audit.read(log)
            self._is_audited, self.claimed = bool(audit.loaded), audit.claimed
            if not audit.loaded and self.checkout.differing and _ISOLATED_PYTHON.search(self.task.variant.about.run):
                raise LeakError(
                    commit, "Python ignores PYTHONPATH with -I or -E, so there is no telling whose code it runs"
                )
            if not (leaks := list(import_audit.find(self.checkout, self.rig.workspace.root, audit.loaded))):
                return runs
            roots = {leak.import_root for leak in leaks if leak.import_root} - set(self._import_roots)
            if not roots:
                raise LeakError(commit, f"it cannot run the code of {short(commit)}: {leaks[0].problem}")
            self._import_roots = [*sorted(roots), *self._import_roots]

    def measure(self, env: Mapping[str, str], *, is_counted: bool = True, is_kept: bool = False) -> list[Run]:
        """Run once, and return the runs. They go into the user's store if they are kept, and else a temporary one."""
        bench = self._bench(env, is_kept=is_kept)
        variant = self.task.variant.counted(is_counted and self.task.variant.is_counted)
        self.executions += 1
        return self._runs(measure(bench, variant, self._outcome), bench.records_into)

    def begin(self, env: Mapping[str, str], stop: Interruption) -> Measurement:
        """Make ready for an execution that the caller starts, and that `stop` can end. `runs_of` finishes it."""
        self.executions += 1
        return Measurement(self._bench(env, stop), self.task.variant.counted(False), self._outcome)

    def runs_of(self, measurement: Measurement, ending: Ending) -> list[Run]:
        return self._runs(measurement.finish(ending), self.rig.scratch, with_samples=True)

    def profile(self, event: str) -> dict[str, Profile]:
        """Run once with every block of the event profiled, and nothing counted. Return each benchmark's profile."""
        runs = self.measure({_PROFILE: event, "BENCHLOG_MEMORY": ""}, is_counted=False)
        with self.rig.scratch.reading() as store:
            return {run.benchmark: profile for run in runs for profile in reading.profiles_of(store, run.id)}

    def _runs(self, is_good: bool, stored_in: Workspace, with_samples: bool = False) -> list[Run]:
        ids, self._outcome.runs = self._outcome.runs, []
        self._require(is_good)
        with stored_in.reading() as store:
            return list(reading.with_ids(store, ids, with_samples=with_samples))

    def _require(self, is_good: bool) -> None:
        if self.rig.interruption:
            raise KeyboardInterrupt
        if not is_good and (fault := self._outcome.fault):
            log = f"; see {self._logs / fault.log}" if fault.log else ""
            message = f"{fault.name} {fault.state} at {short(self.checkout.commit)}: {fault.note}{log}"
            raise CannotRunError(self.checkout.commit, message, fault.state, self)

    def _bench(self, env: Mapping[str, str], stop: Interruption | None = None, is_kept: bool = False) -> Bench:
        rig, root = self.rig, self.checkout.root
        startup = [import_audit.STARTUP_FOLDER] if _AUDIT in env or env.get(_PROFILE) == "command" else []
        return Bench(
            rig.workspace,
            root,
            self._logs,
            rig.interruption if stop is None else stop,
            {**self.task.env, **self._identity, **env},
            suite_run=rig.logs.name,
            records_into=rig.workspace if is_kept else rig.scratch,
            folder=self.task.folder,
            unset=self.task.unset,
            # Otherwise a package that is installed as editable would be the working tree's at every commit.
            python_path=[*startup, *(root / folder for folder in self._import_roots)],
            deadline=rig.deadline,
            all_logs=rig.logs,
        )
