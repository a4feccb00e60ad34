"""Runs one task at one commit, once it has made sure that it is that commit's code that runs."""

import json
import math
import os
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from benchlog.model.machine_names import hardware_of, python_name
from benchlog.model.profiles import Profile
from benchlog.model.pytest_names import is_test
from benchlog.model.runs import Run
from benchlog.model.suites import Outcome
from benchlog.model.text import short
from benchlog.process import confinement
from benchlog.process.confinement import Watch, can_watch
from benchlog.process.execution import Ending, Interruption
from benchlog.record import __version__
from benchlog.sides import loaded_files, outside_servers, service
from benchlog.sides.commit_checkout import Checkout
from benchlog.sides.edits import Edits
from benchlog.sides.environment.asv_environment import AsvEnvironment
from benchlog.sides.environment.dependency_changes import Changes
from benchlog.sides.environment.environments import PATH_VARIABLE, Environment, Environments
from benchlog.sides.loaded_files import Audit, Use
from benchlog.sides.measurement import Measurement, measure
from benchlog.sides.stage_runner import StageRunner, relocated
from benchlog.sides.suite_variants import Variant, slug
from benchlog.sides.tasks import CannotRunError, LeakError, Task
from benchlog.store import run_reader
from benchlog.workspace import Workspace

_PACKAGE = Path(__file__).parents[1]
_FOR_ASV = ("asv_runner", "pympler")
_PULL_REQUEST = ("GITHUB_EVENT_PATH", "GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME")
_AUDIT, _TRACE, _PROFILE = "BENCHLOG_WITNESS", "BENCHLOG_TRACE", "BENCHLOG_PROFILE"
# uv would bring the environment that these name into step with the checkout.
_OF_USERS_ENVIRONMENT = ("VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "TOX_WORK_DIR")
_FOR_TOX = "testenv.pass_env+=BENCHLOG_*,BENCHMARK_LOG,PYTHONPATH,PYTHONHASHSEED,GITHUB_*"

Execution = Callable[[Mapping[str, str]], list[Run]]
"""Runs a side once, with the variables that it is given."""


@dataclass(frozen=True)
class SideContext:
    workspace: Workspace
    """The user's."""
    folder: Path
    """Temporary. It holds the checkouts and their environments."""
    scratch: Workspace
    """The user's with a temporary store, for runs that are not to enter any history."""
    environments: Environments
    recorder: Path
    """A folder for PYTHONPATH with benchlog and what runs an asv suite, for an environment that lacks them."""
    logs: Path
    interruption: Interruption
    deadline: float
    """On the monotonic clock."""
    started: float = field(default_factory=time.monotonic)

    @property
    def is_out_of_time(self) -> bool:
        """Whether the deadline has passed, so that a command which was stopped is not to blame."""
        return time.monotonic() >= self.deadline


@contextmanager
def open_context(
    workspace: Workspace,
    logs: Path,
    interruption: Interruption,
    compared: Sequence[str],
    ranges: Sequence[str] = (),
    deadline: float = math.inf,
) -> Iterator[SideContext]:
    """Make the temporary folder and store that a command's sides share.

    `compared` are the commits that its sides will have. Any others lie in the `ranges`, such as good..bad.
    """
    with workspace.temporary_folder() as folder:
        scratch = replace(workspace, folder=folder / "runs")
        scratch.folder.mkdir()
        environments = Environments(workspace, folder, Changes(workspace.root, compared, ranges))
        yield SideContext(workspace, folder, scratch, environments, _recorder_in(folder), logs, interruption, deadline)


def _recorder_in(folder: Path) -> Path:
    recorder = folder / "recorder"
    (metadata := recorder / f"benchlog-{__version__}.dist-info").mkdir(parents=True)
    (recorder / "benchlog").symlink_to(_PACKAGE)
    (recorder / "_benchlog_pytest.py").symlink_to(_PACKAGE / "pytest_plugin/entry.py")
    for name in _FOR_ASV:
        if (spec := find_spec(name)) and spec.origin:
            (recorder / name).symlink_to(Path(spec.origin).parent)
    (metadata / "METADATA").write_text(f"Metadata-Version: 2.1\nName: benchlog\nVersion: {__version__}\n")
    (metadata / "entry_points.txt").write_text("[pytest11]\nbenchlog = _benchlog_pytest\n")
    return recorder


class Side:
    """One commit as it really runs: its checkout, its environment and its build."""

    def __init__(
        self, context: SideContext, checkout: Checkout, task: Task, name: str, ref: str | None, borrowed: Sequence[str]
    ) -> None:
        """`name` is the folder of its logs. With a `ref`, its runs are of the checkout's commit on that ref."""
        self.context, self.checkout = context, checkout
        self.environment = Environment()
        self.label = checkout.commit
        """What its errors call it."""
        self.borrowed = borrowed
        """The files that it took from the working tree."""
        self.executions = 0
        self.audit = Audit()
        """What its first execution touched."""
        self._outside_servers: dict[str, outside_servers.Code] = {}
        self._watch = Watch.WRITES
        self._logs, self._users_task = context.logs / name, task
        self._whole_task = self.task = task.at(context.workspace.root, checkout.root)
        self._outcome = Outcome(task.variant.name)
        self._found_roots: list[str] = []
        self._unapplied_pin = ""
        self._identity: dict[str, str] = {}
        if ref is not None:
            self._identity = {"GITHUB_SHA": checkout.commit, "GITHUB_REF_NAME": ref} | dict.fromkeys(_PULL_REQUEST, "")

    def make_environment(self, declared_by: str) -> Environment:
        """Install and build what that commit declares. Raises CannotBuildError if that cannot be done."""
        environments, runner = self.context.environments, replace(self._runner({}), folder=self.checkout.root)
        if self.task.variant.asv:
            return AsvEnvironment(environments, self.checkout, declared_by, self._users_task, runner).make()
        return environments.make(self.checkout, declared_by, self._users_task, runner)

    def variation(self, label: str, environment: Environment) -> "Side":
        """Return a side of the same checkout in another environment."""
        side = Side(self.context, self.checkout, self._users_task, slug(label), None, self.borrowed)
        side.environment, side.label, side.task, side._found_roots = environment, label, self.task, self._found_roots
        side._watch = self._watch
        return side

    def blind_spot(self, head: "Side") -> str:
        """Say why pairs of this base and that head may not show a slowdown that is there, or return ""."""
        if problem := self._own_blind_spot() or head._own_blind_spot():
            return problem
        servers = self._outside_servers | head._outside_servers
        if not servers or self.context.environments.changes.ranges:
            return ""
        own_service = head.audit.loaded if head.task.variant.about.service else ()
        has_server = outside_servers.has_code_of_server(head.checkout.root, own_service)
        server = outside_servers.suspect(servers, has_server)
        unrun = server and self._change_not_run(head, has_server)
        return unrun and outside_servers.problem_with(server, unrun)

    def _change_not_run(self, head: "Side", has_server: bool) -> str:
        """Return a file with a change that neither side ran, or "".

        If the repository has a server, its settings count too, and each edited function must have run.
        """

        def versions_of(name: str) -> list[bytes | None]:
            paths = (side.checkout.root / name for side in (self, head))
            return [path.read_bytes() if path.is_file() else None for path in paths]

        differing = self.checkout.differing | head.checkout.differing
        files = sorted(filter(outside_servers.is_source, differing))
        if has_server:
            files += outside_servers.settings_among(differing, head.checkout.root)
        edits = Edits(files, versions_of)
        for name in files:
            old, new = versions_of(name)
            if not new or new == old:
                continue
            edit = edits.of(name)
            ran = [self._has_run(name, each) or head._has_run(name, each) for each in edit.functions]
            if edit.at_import:
                ran.append(self._has_loaded(name) or head._has_loaded(name))
            if not all(ran) and (has_server or not any(ran)):
                return name
        return ""

    def _has_run(self, name: str, function: str) -> bool:
        """Say whether it ran an edited function of a file. Where that is not known, loading the file will do."""
        if self.audit.is_traced and self.has_marks:
            return any(Use("ran", f"{name}/{function}") in uses for uses in self.audit.uses.values())
        return self._has_loaded(name)

    def _has_loaded(self, name: str) -> bool:
        """Say whether it opened a file, or built it."""
        setup, own = self.task.variant.about.setup, self.checkout.root / name
        if own.name in setup or (name in self.checkout.compiled_sources and (setup or self.environment.is_built)):
            return True
        return any(path.name == own.name and loaded_files.is_copy(path, own) for path in self.audit.loaded)

    def _own_blind_spot(self) -> str:
        """Say why it may not run all that its commit has changed, or return ""."""
        sources = self.checkout.compiled_sources
        may_be_built = self.audit.ran_python or self.task.variant.about.setup or self.environment.is_its_own
        if sources and not may_be_built and not self.checkout.has_built_files():
            return f"{sources[0]} differs and was not built; give the benchmark a setup"
        if self.checkout.too_large:
            return f"{self.checkout.too_large[0]} is too large to copy, and this system cannot protect a link to it"
        if problem := outside_servers.problem(self._outside_servers):
            return problem
        if "unseen" in self.audit.remarks and self.checkout.differing:
            return "one of its programs cannot be watched, so there is no telling whose files it read"
        return next(iter(self.environment.blind_spots), self._unapplied_pin)

    def narrow_to(self, benchmarks: Collection[str]) -> None:
        """Run no other benchmarks than these from now on. If one of them is no test, run the whole command."""
        self.task = self._whole_task.only(benchmarks)

    def prepare(self, run: Execution | None = None) -> list[Run]:
        """Set up, and run once with no timing, which also fills its caches. Return the runs of that execution."""
        self._watch = Watch.WRITES
        self._require(self._runner({}).prepare(self._variant(), self._outcome))
        while True:
            runs, audit = self._first_execution(run or partial(self.measure, is_counted=False))
            self.audit = audit
            if not audit.loaded and any(name.endswith(".py") for name in self.checkout.differing):
                # A script may start Python with -I, which only an environment of the side's own gets round.
                if self._gets_own_folder():
                    continue
                if loaded_files.recorded_in_python(runs):
                    problem = "it starts Python in a way that benchlog cannot follow; name Python in its command"
                    commit = short(self.checkout.commit)
                    raise LeakError(self.label, f"there is no telling whose code {commit} runs: {problem}")
            if not self._mends_leaks(audit.loaded):
                self._watch = audit.needed_watch
                if self.checkout.differing:
                    root, is_compiled = self.context.workspace.root, bool(self.checkout.compiled_sources)
                    self._outside_servers = outside_servers.find(audit.called, root, is_compiled)
                self._unapplied_pin = self.context.environments.unapplied_pin(
                    self.checkout, self._users_task, audit.loaded
                )
                return runs

    def _first_execution(self, run: Execution) -> tuple[list[Run], Audit]:
        """Run with a trace if one is wanted. A program that fails may have minded that, and runs again without."""
        if self.task.edits and can_watch():
            try:
                return self._traced(run)
            except CannotRunError as error:
                if error.state != "failed":
                    raise
        return self._audited(run, {})

    def trace(self, benchmarks: Collection[str], env: Mapping[str, str]) -> Audit:
        """Run only these benchmarks, and return what they touched. Raises CannotRunError unless all of them ran."""
        self.narrow_to(benchmarks)
        runs, audit = self._traced(lambda own: self.measure({**env, **own}, is_counted=False))
        if absent := set(benchmarks) - {run.benchmark for run in runs}:
            raise CannotRunError(self.label, f"{min(absent)} does not run by itself")
        return audit

    @property
    def has_marks(self) -> bool:
        """Whether its edited functions say when they run. A command that installs the project would keep the marks."""
        return not self.environment.is_its_own

    def _traced(self, run: Execution) -> tuple[list[Run], Audit]:
        edits, root = self.task.edits, self.checkout.root
        with edits.marked_in(root) if edits and self.has_marks else nullcontext():
            runs, audit = self._audited(run, {_TRACE: str(root)})
        if failed := [own.benchmark for own in runs if own.status != "ok"]:
            raise CannotRunError(self.label, f"{failed[0]} fails", "failed")
        return runs, audit

    def _audited(self, run: Execution, env: Mapping[str, str]) -> tuple[list[Run], Audit]:
        log, started = self.checkout.rules.with_suffix(".audit"), time.time()
        log.unlink(missing_ok=True)
        runs = run({**env, _AUDIT: str(log)})
        return runs, loaded_files.read(log, self.checkout.root if _TRACE in env else None, started)

    def _gets_own_folder(self) -> bool:
        """Give the side a virtual environment. Return False if it has one already, or has no Python."""
        if self.environment.folder or self.environment.is_its_own:
            return False
        self.environment = self.context.environments.with_own_folder(self.environment, self._users_task)
        return self.environment.folder is not None

    def _mends_leaks(self, loaded: set[Path]) -> bool:
        """Put on the path the folders whose code was loaded from outside the checkout. Return False if none was."""
        workspace = self.context.workspace
        is_built = self.environment.is_built or self.environment.is_its_own
        loaded = loaded - {workspace.config_path.resolve()}  # Both sides go by the same rules.
        leaks = list(loaded_files.find(self.checkout, workspace.root, loaded, is_built))
        if not leaks:
            return False
        roots = {leak.import_root for leak in leaks if leak.import_root} - set(self._import_roots())
        # Python ignores PYTHONPATH under -I, and then only an environment of the side's own helps.
        if not roots and not (leaks[0].import_root and self._gets_own_folder()):
            raise LeakError(self.label, f"it cannot run the code of {short(self.checkout.commit)}: {leaks[0].problem}")
        self._found_roots = [*sorted(roots), *self._found_roots]
        return True

    def measure(
        self,
        env: Mapping[str, str],
        *,
        is_counted: bool = True,
        is_kept: bool = False,
        under: Sequence[str] = (),
        with_samples: bool = False,
    ) -> list[Run]:
        """Run once, and return the runs. They go into the user's store if they are kept, and else a temporary one."""
        runner = self._runner(env, is_kept=is_kept)
        variant = self._variant(_needs_startup(env)).counted(is_counted and self.task.variant.is_counted)
        self.executions += 1
        return self._runs(measure(runner, variant, self._outcome, under), runner.records_into, with_samples)

    def measure_into(self, outcome: Outcome) -> bool:
        """Run once as a part of a suite run, and return whether the command ended well."""
        return measure(self._runner({}, is_kept=True), self._variant(), outcome)

    def begin(self, env: Mapping[str, str], stop: Interruption) -> Measurement:
        """Make ready for an execution that the caller starts, and that `stop` can end. `runs_of` finishes it."""
        self.executions += 1
        runner = replace(self._runner(env), interruption=stop)
        return Measurement(runner, self._variant(_needs_startup(env)).counted(False), self._outcome)

    def runs_of(self, measurement: Measurement, ending: Ending) -> list[Run]:
        return self._runs(measurement.finish(ending), self.context.scratch, with_samples=True)

    def last_output(self) -> str:
        """Return what the command printed when it last ran."""
        log = next(stage.log for stage in reversed(self._outcome.stages) if stage.name == "run")
        path = self._logs / log
        return path.read_text(errors="replace") if path.is_file() else ""

    def profile(self, event: str, kind: str) -> dict[str, Profile]:
        """Run once with the blocks of the event profiled, and nothing counted. Return each benchmark's profile."""
        runs = self.measure({_PROFILE: event, "BENCHLOG_PROFILE_OF": kind, "BENCHLOG_MEMORY": ""}, is_counted=False)
        with self.context.scratch.reading() as store:
            return {run.benchmark: profile for run in runs for profile in run_reader.profiles_of(store, run.id)}

    def _runs(self, is_good: bool, stored_in: Workspace, with_samples: bool = False) -> list[Run]:
        ids, self._outcome.runs = self._outcome.runs, []
        self._require(is_good)
        with stored_in.reading() as store:
            runs = [run.as_recorded() for run in run_reader.with_ids(store, ids, with_samples=with_samples)]
        users = self.environment.users
        if users is None or self.environment.python is users:
            return runs
        # Each Python is a series of its own for a test, but here the change of Python is what is being measured.
        name = python_name({"python": users.version})
        return [
            replace(run, machine=f"{hardware_of(run.machine)}+{name}") if is_test(run.benchmark) else run
            for run in runs
        ]

    def _require(self, is_good: bool) -> None:
        if self.context.interruption:
            raise KeyboardInterrupt
        if not is_good and (fault := self._outcome.fault):
            log = f"; see {self._logs / fault.log}" if fault.log else ""
            message = f"{fault.name} {fault.state} at {short(self.checkout.commit)}: {fault.note}{log}"
            raise CannotRunError(self.label, message, fault.state, self)

    def _import_roots(self) -> list[str]:
        """List the checkout's folders for PYTHONPATH, without which an editable install would be the user's."""
        usual = ["src", "."] if (self.checkout.root / "src").is_dir() else ["."]
        return [*self._found_roots, *self.environment.import_roots, *(() if self.environment.is_its_own else usual)]

    def _variant(self, with_startup: bool = False) -> Variant:
        """Return what to run, with the programs of the side's own environment in place of the user's."""
        users_folder = self._users_task.folder or self.context.workspace.config_path.parent
        task = self.task.with_programs(users_folder, self.environment.programs_in_place_of)
        return (task.with_startup(loaded_files.WITHOUT_SITE) if with_startup else task).variant

    def _runner(self, env: Mapping[str, str], is_kept: bool = False) -> StageRunner:
        context, root, environment = self.context, self.checkout.root, self.environment
        python_path = [*(root / name for name in self._import_roots()), *environment.python_path, context.recorder]
        if _needs_startup(env):
            python_path.insert(0, loaded_files.STARTUP_FOLDER)
        unset = list(self.task.unset)
        if environment.is_its_own:
            unset += _OF_USERS_ENVIRONMENT
        watch = Watch.EVERYTHING if _AUDIT in env else self._watch
        workspace = context.workspace
        return StageRunner(
            workspace,
            root,
            self.task.folder or Path(relocated(str(workspace.config_path.parent), workspace.root, root)),
            self._logs,
            context.logs,
            context.interruption,
            records_into=workspace if is_kept else context.scratch,
            changed_variables={**self.task.env, **self._identity, **self._own_variables(python_path), **env},
            unset=unset,
            python_path=python_path,
            programs=environment.folder and environment.folder / "bin",
            deadline=context.deadline,
            confinement=confinement.option(self.checkout.rules, env.get(_AUDIT, os.devnull), watch),
        )

    def _own_variables(self, python_path: Sequence[Path]) -> dict[str, str]:
        """Return the variables that give a command the working tree's rules and the side's environment."""
        config, environment = self.context.workspace.config, self.environment
        variables = {}
        if config.renamed:
            variables["BENCHLOG_RENAMED"] = json.dumps(dict(config.renamed))
        if config.asks_for_statistics:
            variables["BENCHLOG_SINGLE_CALLS"] = "1"  # An earlier commit's benchlog.yaml may lack the rule.
        if asv := self.task.variant.asv:
            variables |= asv.variables_of_side(self.checkout.root, self.checkout.commit)
            variables["ASV_ENV_DIR"] = str(environment.folder or "")
        if environment.folder:
            variables["VIRTUAL_ENV"] = variables["UV_PROJECT_ENVIRONMENT"] = str(environment.folder)
            variables[PATH_VARIABLE] = os.pathsep.join(map(str, python_path))
        elif environment.is_its_own:
            variables["TOX_OVERRIDE"] = ";".join(filter(None, [os.environ.get("TOX_OVERRIDE"), _FOR_TOX]))
        return variables


def _needs_startup(env: Mapping[str, str]) -> bool:
    """Return whether `startup/sitecustomize.py` has work to do in an execution with these variables."""
    is_audited_by_python = _AUDIT in env and not can_watch()
    return is_audited_by_python or _TRACE in env or env.get(_PROFILE) == "command" or service.SAMPLES in env
