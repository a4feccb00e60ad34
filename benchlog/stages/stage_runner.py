"""Runs the stages of benchmarks in one checkout."""

import contextlib
import glob
import hashlib
import json
import math
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model import progress
from benchlog.model.suites import Outcome, Stage
from benchlog.process.confinement import Confinement
from benchlog.process.execution import Ending, Interruption, allowed_cpus, execute
from benchlog.process.logs import Log, cause_in, shorten_oldest
from benchlog.record import git_commands
from benchlog.record.journal import process_tree
from benchlog.stages import instruction_counts
from benchlog.stages.suite_history import SuiteHistory
from benchlog.stages.suite_variants import Variant, slug
from benchlog.workspace import Workspace

_READ_UP_TO = 16 << 20  # A larger file is known by its size and time.


def setup_variables(variant: Variant) -> dict[str, str]:
    """Return the variables for a variant's set-up.

    A set-up gets only the matrix's variables that its command names, so the other variants can share it.
    """
    return {name: value for name, value in variant.chosen.items() if re.search(rf"\b{name}\b", variant.about.setup)}


class Setups:
    """Each benchmark has one stamp, of its last set-up, since another variant's may have overwritten the same files."""

    def __init__(self, stamps: Path, folder: Path, env: dict[str, str]) -> None:
        self._stamps, self._folder, self._env = stamps, folder, env
        self._done_now: set[str] = set()

    def is_kept(self, variant: Variant) -> bool:
        if variant.about.rerun_setup and variant.entry not in self._done_now:
            return False
        try:
            return (self._stamps / slug(variant.entry)).read_text() == self._digest(variant)
        except OSError:
            return False

    def note(self, variant: Variant, *, is_good: bool) -> None:
        self._done_now.add(variant.entry)
        with contextlib.suppress(OSError):
            self._stamps.mkdir(parents=True, exist_ok=True)
            (self._stamps / slug(variant.entry)).write_text(self._digest(variant) if is_good else "")

    def _digest(self, variant: Variant) -> str:
        # A store that a CI cache has restored is on another machine, where nothing is set up.
        if not (marker := self._stamps / ".here").exists():
            marker.touch()
        settings = [
            marker.stat().st_ctime_ns,
            str(self._folder),
            variant.about.setup,
            self._env | dict(variant.about.env) | setup_variables(variant),
        ]
        inputs = [(str(path), _content(path)) for path in sorted(set(self._inputs(variant)))]
        return hashlib.sha256(json.dumps([settings, inputs], sort_keys=True).encode()).hexdigest()

    def _inputs(self, variant: Variant) -> Iterator[Path]:
        """Yield the files that a set-up depends on.

        Files that the command names count too, so that one it made is made again once it has gone.
        """
        words = re.findall(r"[\w./+-]+", variant.about.setup)
        yield from (self._folder / word for word in words if os.path.isfile(self._folder / word))
        for pattern in variant.about.setup_inputs:
            for name in glob.glob(pattern, root_dir=self._folder, recursive=True):
                paths = [self._folder / name, *(self._folder / name).rglob("*")]
                yield from (path for path in paths if path.is_file() and "__pycache__" not in path.parts)


def _content(path: Path) -> str:
    facts = path.stat()
    if facts.st_size > _READ_UP_TO:
        return f"{facts.st_size} {facts.st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()


_SWITCHES = ("BENCHMARK_LOG", "TINYBOARD", process_tree.VARIABLE, instruction_counts.VARIABLE, "BENCHLOG_TURNS")
_LONGEST_REMARK = 200


def shell(command: str) -> list[str]:
    """Return the words that run a shell command. Any command that fails, inside a pipeline too, fails the whole."""
    return ["bash", "-e", "-o", "pipefail", "-c", command]


class StageRunner:
    """Runs commands in one checkout.

    `root` is the checkout, `kept` the folder for logs and output, and `env` what the checkout changes in ours.
    """

    def __init__(
        self,
        workspace: Workspace,
        root: Path,
        kept: Path,
        interruption: Interruption,
        env: Mapping[str, str],
        suite_run: str,
        *,
        records_into: Workspace | None = None,
        folder: Path | None = None,
        unset: Sequence[str] = (),
        python_path: Sequence[Path] = (),
        programs: Path | None = None,
        deadline: float = math.inf,
        all_logs: Path | None = None,
        confinement: Confinement | None = None,
    ) -> None:
        """Prepare to run commands in a checkout.

        Commands run in `folder`, by default the config's, and none goes on past the monotonic `deadline`.

        `all_logs` is the folder whose logs share one limit of size. By default it is `kept`.
        `python_path` goes before PYTHONPATH, and `programs` before PATH.
        """
        self._all_logs, self._programs, self._confinement = all_logs or kept, programs, confinement
        self.workspace, self.root, self.kept, self.interruption = workspace, root, kept, interruption
        self.records_into = records_into or workspace
        self.folder = folder or Path(relocated(str(workspace.config_path.parent), workspace.root, root))
        self.suite_run, self._python_path, self._deadline = suite_run, python_path, deadline
        self.env = self._common_variables(unset) | dict(env)
        # A set-up may install into the side's own environment, so its stamp lasts only as long as that does.
        stamps = workspace.folder if root == workspace.root else programs or root.parent
        self._setups = Setups(stamps / "setups", self.folder, dict(workspace.config.suite.env))

    def _common_variables(self, unset: Sequence[str]) -> dict[str, str]:
        """Return our own environment, changed so that a command works in this checkout and records where it should."""
        workspace = self.workspace
        is_other_checkout = self.root != workspace.root
        left_out = {*_SWITCHES, *unset}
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
        return env | dict(workspace.config.suite.env)

    def command(
        self,
        name: str,
        command: Sequence[str],
        log: str,
        env: Mapping[str, str],
        timeout: float | None,
        *,
        cpus: Sequence[int] = (),
        on_lines: Callable[[str], None] | None = None,
        on_start: Callable[[int], None] | None = None,
        watches_memory: bool = False,
        interruption: Interruption | None = None,
    ) -> tuple[Stage, Ending, str]:
        """Run a command, and return its stage, how it ended, and the end of its output.

        An `interruption` takes the place of the runner's own.
        """
        output = Log(self.kept / log, env, on_lines)
        timeout = timeout or self.workspace.config.suite.timeout
        if (left := max(self._deadline - time.monotonic(), 0)) < timeout:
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
            confinement=self._confinement,
        )
        printed = output.close()
        if output.is_large:
            shorten_oldest(self._all_logs)
        notes = [ending.note]
        if printed and ending.state == "failed":
            notes.append(cause_in(printed)[:_LONGEST_REMARK])
        return Stage(name, ending.state, ending.seconds, ": ".join(filter(None, notes)), log), ending, printed

    def stage(self, variant: Variant, name: str, outcome: Outcome, env: Mapping[str, str] | None = None) -> str | None:
        """Run a stage that is not measured, and give its output, or None if it did not end well."""
        chosen = setup_variables(variant) if name == "setup" else variant.chosen
        command, log = shell(getattr(variant.about, name)), f"{variant.slug}/{name}.log"
        stage, _, printed = self.command(
            name, command, log, self.env_of(variant, chosen) | dict(env or {}), variant.about.timeout
        )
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
        if not variant.about.setup:
            return True
        if self._setups.is_kept(variant):
            outcome.stages.append(Stage("setup", "kept"))
            return True
        self._setups.note(variant, is_good=False)
        is_good = self.stage(variant, "setup", outcome) is not None
        self._setups.note(variant, is_good=is_good)
        return is_good

    def output_of(self, variant: Variant) -> Path:
        (folder := self.kept / variant.slug / "output").mkdir(parents=True, exist_ok=True)
        return folder

    def env_of(self, variant: Variant, chosen: Mapping[str, str]) -> dict[str, str]:
        env = {**self.env, **variant.about.env, **chosen, "BENCHLOG_OUTPUT": str(self.output_of(variant))}
        if self._programs:
            env["PATH"] = f"{self._programs}{os.pathsep}{env.get('PATH', os.defpath)}"
        if self._python_path:
            own = relocated(env.get("PYTHONPATH", ""), self.workspace.root, self.root)
            env["PYTHONPATH"] = os.pathsep.join(filter(None, [*map(str, self._python_path), own]))
        return env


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
