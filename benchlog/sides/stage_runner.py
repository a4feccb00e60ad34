"""Runs the stages of benchmarks in one checkout."""

import glob
import hashlib
import json
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model import progress
from benchlog.model.suites import Outcome, Stage
from benchlog.process import instruction_counts
from benchlog.process.execution import Ending, Interruption, allowed_cpus, execute
from benchlog.process.logs import Log, cause_in, shorten_oldest
from benchlog.record import git_commands
from benchlog.record.journal import process_tree
from benchlog.sides.suite_variants import Variant, slug
from benchlog.store.suite_history import SuiteHistory
from benchlog.workspace import Workspace

_SWITCHES = ("BENCHMARK_LOG", "TINYBOARD", process_tree.VARIABLE, instruction_counts.VARIABLE, "BENCHLOG_TURNS")
_LONGEST_REMARK = 200
_READ_UP_TO = 16 << 20  # A larger input of a set-up is known by its size and time.


def shell(command: str) -> list[str]:
    """Return the words that run a shell command. Any command that fails, inside a pipeline too, fails the whole."""
    return ["bash", "-e", "-o", "pipefail", "-c", command]


def setup_variables(variant: Variant) -> dict[str, str]:
    """Return the matrix's variables that a set-up names. It gets no others, so that other variants can share it."""
    return {name: value for name, value in variant.chosen.items() if re.search(rf"\b{name}\b", variant.about.setup)}


@dataclass
class StageRunner:
    workspace: Workspace
    root: Path
    """The checkout."""
    folder: Path
    """Where its commands run."""
    kept: Path
    """The folder for their logs and output."""
    all_logs: Path
    """The folder of the suite run, whose logs share one limit of size."""
    interruption: Interruption
    records_into: Workspace
    changed_variables: Mapping[str, str] = field(default_factory=dict)
    unset: Sequence[str] = ()
    python_path: Sequence[Path] = ()
    """It goes before PYTHONPATH, as `programs` does before PATH."""
    programs: Path | None = None
    deadline: float = math.inf
    """No command goes on past this time of the monotonic clock."""
    confinement: str = ""
    _set_up_now: set[str] = field(default_factory=set)

    @cached_property
    def env(self) -> dict[str, str]:
        """Our own environment, changed so that a command works in this checkout and records where it should."""
        workspace = self.workspace
        is_other_checkout = self.root != workspace.root
        left_out = {*_SWITCHES, *self.unset}
        if is_other_checkout:
            left_out.update(git_commands.REPOSITORY_VARIABLES)
        if self.records_into.folder != workspace.folder:
            left_out |= {"INFLUXDB_HOST", "BENCHLOG_LIVE"}  # Or a run that is not kept could be delivered.
        env = {name: value for name, value in os.environ.items() if name not in left_out}
        env["BENCHLOG_DIR"] = str(self.records_into.folder)
        env["BENCHLOG_CONFIG"] = str(workspace.config_path) if workspace.config_path.exists() else ""
        env["PYTHONUNBUFFERED"] = "1"  # Or what a program printed before its timeout would die with it.
        if is_other_checkout and "GITHUB_WORKSPACE" in os.environ:
            env["GITHUB_WORKSPACE"] = str(self.root)
        return {**env, **workspace.config.suite.env, **self.changed_variables}

    def command(
        self,
        name: str,
        command: Sequence[str],
        log: str,
        env: Mapping[str, str],
        timeout: float | None,
        interruption: Interruption | None = None,
        *,
        cpus: Sequence[int] = (),
        on_lines: Callable[[str], None] | None = None,
        on_start: Callable[[int], None] | None = None,
        watches_memory: bool = False,
    ) -> tuple[Stage, Ending, str]:
        """Run a command, and return its stage, how it ended, and the end of its output.

        An `interruption` takes the place of the runner's own.
        """
        output = Log(self.kept / log, env, on_lines)
        timeout = timeout or self.workspace.config.suite.timeout
        if (left := max(self.deadline - time.monotonic(), 0)) < timeout:
            timeout = math.ceil(10 * left) / 10  # Upwards, so that the deadline has passed when it ends a command.
        ending = execute(
            command,
            env,
            self.interruption if interruption is None else interruption,
            folder=self.folder,
            timeout=timeout,
            cpus=cpus,
            output=output,
            on_start=on_start,
            watches_memory=watches_memory,
            confinement=self.confinement,
        )
        printed = output.close()
        if output.is_large:
            shorten_oldest(self.all_logs)
        notes = [ending.note]
        if printed and ending.state == "failed":
            notes.append(cause_in(printed)[:_LONGEST_REMARK])
        return Stage(name, ending.state, ending.seconds, ": ".join(filter(None, notes)), log), ending, printed

    def stage(self, variant: Variant, name: str, outcome: Outcome, env: Mapping[str, str] | None = None) -> str | None:
        """Run a stage that is not measured, and give its output, or None if it did not end well."""
        chosen = setup_variables(variant) if name == "setup" else variant.chosen
        command, log = shell(getattr(variant.about, name)), f"{variant.slug}/{name}.log"
        env = {**self.env_of(variant, chosen), **(env or {})}
        stage, _, printed = self.command(name, command, log, env, variant.about.timeout)
        outcome.stages.append(stage)
        return printed if stage.state == "ok" else None

    def prepare(self, variant: Variant, outcome: Outcome) -> bool:
        """Run the precheck and the set-up, and return whether both went well."""
        allowed = allowed_cpus()
        if absent := [cpu for cpu in variant.cpus if cpu not in allowed]:
            note = f"it cannot be pinned to CPU {absent[0]} here; change its cpus"
            outcome.stages.append(Stage("precheck", "failed", note=note))
            return False
        if variant.about.precheck and self.stage(variant, "precheck", outcome) is None:
            return False
        return not variant.about.setup or self._set_up(variant, outcome)

    def _set_up(self, variant: Variant, outcome: Outcome) -> bool:
        """Run the set-up, unless its stamp shows that the last one is still good.

        Each benchmark has one stamp, since another variant's set-up may have overwritten the same files.
        """
        stamps = self.workspace.folder
        if self.root != self.workspace.root:  # It may install into the side's environment, and lasts only as long.
            stamps = self.programs or self.root.parent
        stamp = stamps / "setups" / slug(variant.entry)
        with suppress(OSError):
            may_be_kept = variant.entry in self._set_up_now or not variant.about.rerun_setup
            if may_be_kept and stamp.read_text() == self._digest_of_setup(variant, stamp):
                outcome.stages.append(Stage("setup", "kept"))
                return True
            stamp.unlink()
        self._set_up_now.add(variant.entry)
        if self.stage(variant, "setup", outcome) is None:
            return False
        with suppress(OSError):
            stamp.parent.mkdir(parents=True, exist_ok=True)
            stamp.write_text(self._digest_of_setup(variant, stamp))
        return True

    def _digest_of_setup(self, variant: Variant, stamp: Path) -> str:
        about = variant.about
        # A store that a CI cache has restored is on another machine, where nothing is set up.
        if not (marker := stamp.with_name(".here")).exists():
            marker.touch()
        env = {**self.workspace.config.suite.env, **about.env, **setup_variables(variant)}
        # Files that the command names count too, so that one it made is made again once it has gone.
        paths = {self.folder / word for word in re.findall(r"[\w./+-]+", about.setup)}
        for pattern in about.setup_inputs:
            for name in glob.glob(pattern, root_dir=self.folder, recursive=True):
                paths |= {self.folder / name, *(self.folder / name).rglob("*")}
        files = sorted(path for path in paths if os.path.isfile(path) and "__pycache__" not in path.parts)
        settings = [marker.stat().st_ctime_ns, str(self.folder), about.setup, env]
        inputs = [(str(path), _content(path)) for path in files]
        return hashlib.sha256(json.dumps([settings, inputs], sort_keys=True).encode()).hexdigest()

    def output_of(self, variant: Variant) -> Path:
        (folder := self.kept / variant.slug / "output").mkdir(parents=True, exist_ok=True)
        return folder

    def env_of(self, variant: Variant, chosen: Mapping[str, str]) -> dict[str, str]:
        env = {**self.env, **variant.about.env, **chosen, "BENCHLOG_OUTPUT": str(self.output_of(variant))}
        if self.programs:
            env["PATH"] = f"{self.programs}{os.pathsep}{env.get('PATH', os.defpath)}"
        if self.python_path:
            own = relocated(env.get("PYTHONPATH", ""), self.workspace.root, self.root)
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, self.python_path), own]))
        return env


def _content(path: Path) -> str:
    facts = path.stat()
    if facts.st_size > _READ_UP_TO:
        return f"{facts.st_size} {facts.st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """Hold the store's lock for running benchmarks. It fails now, and not after the first, if they cannot be kept."""
    if not shutil.which("bash"):
        raise BenchlogError("the suite's commands need bash, which is not on PATH; install it.")
    with workspace.writing():
        pass
    with SuiteHistory(workspace.folder).alone():
        try:
            yield
        finally:
            progress.clear()


def relocated(text: str, user_root: Path, root: Path) -> str:
    """Return the text with its paths into the working tree leading into a checkout.

    A virtual environment inside the working tree stays where it is.
    """

    def move(match: re.Match[str]) -> str:
        path = Path(match[0])
        is_shared = any(is_environment(folder) for folder in (path, *path.parents) if folder.is_relative_to(user_root))
        return match[0] if is_shared else f"{root}{match[1] or ''}"

    return re.sub(rf"(?<![\w./-]){re.escape(str(user_root))}(/[^\s:\"']*)?(?![\w.-])", move, text)


def is_environment(folder: Path) -> bool:
    """Return whether the folder holds installed packages, which are not copied into a checkout."""
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").exists()
