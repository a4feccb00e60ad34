"""What can be measured at any commit: a benchmark of the suite, or a command. These are all that benchlog runs.

The errors here are the ways in which a task can fail at a commit.
"""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

from benchlog.config.suite_settings import Benchmark
from benchlog.errors import BenchlogError
from benchlog.model.pytest_names import is_test
from benchlog.model.suites import State
from benchlog.record import launch as launching
from benchlog.sides.edits import Edits
from benchlog.sides.stage_runner import is_environment, relocated
from benchlog.sides.suite_variants import Variant
from benchlog.store.tables.launches import Launch

PROGRAM_PATH = re.compile(r"(?<![\w./~+$}-])[\w./~+-]*/bin/[\w.+-]+(?![\w./+-])")
"""Such as .venv/bin/pytest, in a shell command."""
_WITHOUT_SITE = re.compile(r"\bpython[\d.]*'?(?=(?: +-[bBdEiIOPqsSuv]+)* +-[bBdEiIOPqsuv]*S)(?: +-[bBdEiIOPqsSuv]+\b)+")
_PYTHON = re.compile(r"(python|pypy)[\d.]*t?")
_LONGEST_VARIABLE = 100_000
_COUNTED_KNOBS = ("DEVICES", "WORLD_SIZE")  # benchlog counts these; the user does not set them.
# A shell, a CI step or benchlog itself sets these anew each time, and no benchmark means anything by them.
_INCIDENTAL = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|INPUT|INFLUXDB|BENCHLOG|SSH|TERM|LC|XDG|PYTEST|MAKE|MFLAGS|UV|VIRTUAL_ENV).*|_.*|(OLD)?PWD|SHLVL"
)


class CannotRunError(BenchlogError):
    """A stage failed at this commit. The message names the stage and its log."""

    def __init__(self, commit: str, message: str, state: State = "failed", side: object = None) -> None:
        super().__init__(message)
        self.commit, self.state, self.side = commit, state, side


class LeakError(CannotRunError):
    """Raised when a side ran, but not this commit's code."""


class CannotBuildError(CannotRunError):
    """Its packages could not be installed, or its extensions not built."""


class NoCommandError(BenchlogError):
    """No command that may be run here repeats a benchmark."""


@dataclass(frozen=True)
class Task:
    variant: Variant
    command: Sequence[str] = ()
    """Its words, if it is not a benchmark of the suite."""
    folder: Path | None = None
    """Where that command runs."""
    env: Mapping[str, str] = field(default_factory=dict)
    unset: Sequence[str] = ()
    lost_variables: Sequence[str] = ()
    """Those that were set when it was recorded, and are not now."""
    loaded_packages: Collection[str] = field(default=(), compare=False)
    """Those that it loaded when it was recorded, if that is known."""
    edits: Edits | None = field(default=None, compare=False)
    """How the sides' Python files differ, if each side is to report which of that it runs."""

    @property
    def is_python(self) -> bool:
        """Whether its command is Python itself, as that of a program which recorded itself is."""
        return bool(self.command) and os.path.basename(self.command[0]).startswith(("python", "pypy"))

    def with_programs(self, users_folder: Path, replacement: Callable[[Path], Path]) -> "Task":
        """Return it with a replacement for each program of an environment that it names by its path.

        A checkout has no copy of the user's environments, so a relative path into one is made absolute.
        """

        def replaced(word: str) -> str:
            path = Path(os.path.abspath(users_folder / os.path.expanduser(word)))
            if path.parent.name == "bin" and (is_environment(path.parents[1]) or replacement(path) != path):
                return str(replacement(path))
            return word

        def quoted(path: re.Match[str]) -> str:
            new = replaced(path[0])
            return new if new == path[0] else shlex.quote(new)

        in_text = partial(PROGRAM_PATH.sub, quoted)
        about = self.variant.about
        run = shlex.join(map(replaced, self.command)) if self.command else in_text(about.run)
        service = about.service and replace(about.service, run=in_text(about.service.run))
        return self._with(run=run, setup=in_text(about.setup), analysis=in_text(about.analysis), service=service)

    def _with(self, **settings: Any) -> "Task":
        return replace(self, variant=replace(self.variant, about=replace(self.variant.about, **settings)))

    def with_startup(self, script: Path) -> "Task":
        """Return it with that script run first by each `python -S`, which loads no sitecustomize."""
        run = _WITHOUT_SITE.sub(lambda start: f"{start[0]} {shlex.quote(str(script))}", self.variant.about.run)
        return self._with(run=run)

    def counted(self, is_counted: bool) -> "Task":
        return replace(self, variant=self.variant.counted(is_counted))

    def with_knobs(self, knobs: Mapping[str, str]) -> "Task":
        """Return a benchmark of the suite with these knobs set, or unset if empty. A command remembers its own."""
        variables = {name: value for name, value in knobs.items() if name not in _COUNTED_KNOBS}
        if self.command or not variables:
            return self
        env = {name: value for name, value in variables.items() if value}
        recorded = " ".join([os.environ.get("BENCHLOG_KNOBS", ""), *variables])
        unset = [name for name in variables if name not in env]
        return replace(self, env={**self.env, **env, "BENCHLOG_KNOBS": recorded}, unset=[*self.unset, *unset])

    def only(self, benchmarks: Collection[str]) -> "Task":
        """Return it narrowed to these tests or benchmarks of asv. A variable can hold about a thousand names."""
        names = json.dumps(sorted(benchmarks))
        if not benchmarks or not (self.variant.asv or all(map(is_test, benchmarks))) or len(names) > _LONGEST_VARIABLE:
            return self
        return replace(self, env={**self.env, "BENCHLOG_ONLY": names})

    def at(self, user_root: Path, root: Path) -> "Task":
        """Return it with each path into the user's working tree leading into another checkout."""
        if not self.command:
            return self
        words = [relocated(word, user_root, root) for word in self.command]
        folder = self.folder and Path(relocated(str(self.folder), user_root, root))
        env = {name: relocated(value, user_root, root) for name, value in self.env.items()}
        return replace(self._with(run=shlex.join(words)), command=words, folder=folder, env=env)

    def named_files(self, user_root: Path, suite_folder: Path) -> list[str]:
        """List the files of the working tree that its command names, as paths or `-m` modules: mostly its scripts."""
        words = re.findall(r"[\w./+-]+", self.variant.about.run)
        modules = [module.replace(".", "/") for flag, module in pairwise(words) if flag == "-m"]
        names = [*words, *(f"{module}{end}" for module in modules for end in (".py", "/__main__.py"))]
        paths = (Path(os.path.abspath((self.folder or suite_folder) / name)) for name in names)
        files = filter(os.path.isfile, paths)
        return [str(path.relative_to(user_root)) for path in files if path.is_relative_to(user_root)]


def program_of(task: Task, folder: Path, env: Mapping[str, str]) -> str | None:
    """Return the Python that the task's command names, else that beside a program that it names, else PATH's."""
    if task.variant.asv:
        return task.variant.asv.python
    if task.command and _PYTHON.fullmatch(os.path.basename(task.command[0])) and os.sep in task.command[0]:
        return os.path.abspath(folder / task.command[0])
    text = task.variant.about.commands
    places = [folder / os.path.expanduser(path) for path in PROGRAM_PATH.findall(text)]
    if re.search(r"\buv run\b", text):
        places += [parent / ".venv/bin/python" for parent in (folder, *folder.parents)]
    for place in places:
        python: Path = place if _PYTHON.fullmatch(place.name) else place.with_name("python")
        if python.exists():
            return os.path.abspath(str(python))
    named = [word for word in re.findall(r"[\w.-]+", text) if _PYTHON.fullmatch(word)]
    for name in (*named, "python", "python3"):
        if found := shutil.which(str(name), path=env.get("PATH")):
            return found
    return None


def of_command(name: str, command: Sequence[str], folder: Path) -> Task:
    return Task(Variant(name, name, Benchmark(run=shlex.join(command)), {}, True), command, folder)


def of_launch(launch: Launch | None, benchmark: str, variants: Callable[[], Sequence[Variant]]) -> Task:
    """Return how to run a benchmark again. Raises BenchlogError, with the reason, if that is not known or not allowed.

    A command counts only if it was recorded on this very machine. Nothing that was imported or pulled has one.
    """
    is_ours = launch is not None and launch.host == launching.this_host()
    if launch and is_ours and launch.command:
        return _remembered(launch, benchmark)
    for variant in variants():
        if variant.name == (launch.variant if launch and launch.variant else benchmark):
            return Task(variant)
    if launch and is_ours:
        raise NoCommandError(launch.problem or f"benchlog.yaml no longer has {launch.variant}")
    raise NoCommandError("it was not recorded on this machine, and benchlog.yaml has no command for it")


def _remembered(launch: Launch, benchmark: str) -> Task:
    try:
        command = [launching.with_secrets(word, os.environ) for word in launch.command]
        env = {name: launching.with_secrets(value, os.environ) for name, value in launch.env.items()}
    except KeyError as error:
        raise BenchlogError(f"its command needs the variable {error.args[0]}, which is not set now") from None
    name = launch.name or env.get("BENCHMARK_LOG", "").strip() or ("pytest" if is_test(benchmark) else benchmark)
    lost = [name for name in launch.other_variables if name not in os.environ and not _INCIDENTAL.fullmatch(name)]
    return replace(of_command(name, command, Path(launch.folder)), env=env, unset=launch.unset, lost_variables=lost)
