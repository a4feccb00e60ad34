"""What can be measured at any commit: a benchmark of the suite, or a command. These are all that benchlog runs."""

import json
import os
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path

from benchlog.config.settings import Config
from benchlog.config.suite import Benchmark
from benchlog.errors import BenchlogError
from benchlog.model.pythons import is_test
from benchlog.record import launch as launching
from benchlog.store.launches import Launch
from benchlog.suite import plan
from benchlog.suite.plan import Variant
from benchlog.suite.sides.checkout import is_environment

_LONGEST_VARIABLE = 100_000
# A shell, a CI step or benchlog itself sets these anew each time, and no benchmark means anything by them.
_INCIDENTAL = re.compile(
    r"(GITHUB|RUNNER|ACTIONS|INPUT|INFLUXDB|BENCHLOG|SSH|TERM|LC|XDG|PYTEST|MAKE|MFLAGS|UV|VIRTUAL_ENV).*|_.*|(OLD)?PWD|SHLVL"
)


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

    def counted(self, is_counted: bool) -> "Task":
        return replace(self, variant=self.variant.counted(is_counted))

    def only(self, benchmarks: Collection[str]) -> "Task":
        """If they are all tests, pytest runs no others. An environment variable can hold about a thousand names."""
        names = json.dumps(sorted(benchmarks))
        if not benchmarks or not all(map(is_test, benchmarks)) or len(names) > _LONGEST_VARIABLE:
            return self
        return replace(self, env={**self.env, "BENCHLOG_ONLY": names})

    def at(self, user_root: Path, root: Path) -> "Task":
        """With each path into the user's working tree leading into another checkout."""
        if not self.command:
            return self
        words = [relocated(word, user_root, root) for word in self.command]
        about = replace(self.variant.about, run=shlex.join(words))
        return replace(
            self,
            variant=replace(self.variant, about=about),
            folder=self.folder and Path(relocated(str(self.folder), user_root, root)),
            env={name: relocated(value, user_root, root) for name, value in self.env.items()},
        )

    def named_files(self, user_root: Path, suite_folder: Path) -> list[str]:
        """The files of the working tree that its command names, as paths or as `-m` modules: its scripts, mostly."""
        words = re.findall(r"[\w./+-]+", self.variant.about.run)
        modules = [module.replace(".", "/") for flag, module in pairwise(words) if flag == "-m"]
        names = [*words, *(f"{module}{end}" for module in modules for end in (".py", "/__main__.py"))]
        paths = (Path(os.path.abspath((self.folder or suite_folder) / name)) for name in names)
        return [
            str(path.relative_to(user_root))
            for path in paths
            if path.is_relative_to(user_root) and os.path.isfile(path)
        ]


def relocated(text: str, user_root: Path, root: Path) -> str:
    """A virtual environment inside the working tree stays where it is."""

    def move(match: re.Match[str]) -> str:
        path = Path(match[0])
        is_shared = any(is_environment(folder) for folder in (path, *path.parents) if folder.is_relative_to(user_root))
        return match[0] if is_shared else f"{root}{match[1] or ''}"

    return re.sub(rf"(?<![\w./-]){re.escape(str(user_root))}(/[^\s:\"']*)?(?![\w.-])", move, text)


def of_command(name: str, command: Sequence[str], folder: Path) -> Task:
    return Task(Variant(name, name, Benchmark(run=shlex.join(command)), {}, True), command, folder)


def of_launch(launch: Launch | None, benchmark: str, config: Config) -> Task:
    """How to run a benchmark again. Raises BenchlogError, with the reason, if that is not known or not allowed.

    A command counts only if it was recorded on this very machine. Nothing that was imported or pulled has one.
    """
    is_ours = launch is not None and launch.host == launching.this_host()
    if launch and is_ours and launch.command:
        return _remembered(launch, benchmark)
    for variant in plan.variants(config) if config.has_suite else ():
        if variant.name == (launch.variant if launch and launch.variant else benchmark):
            return Task(variant)
    if launch and is_ours:
        raise BenchlogError(launch.problem or f"benchlog.yaml no longer has {launch.variant}")
    raise BenchlogError("it was not recorded on this machine, and benchlog.yaml has no command for it")


def _remembered(launch: Launch, benchmark: str) -> Task:
    try:
        command = [launching.with_secrets(word, os.environ) for word in launch.command]
        env = {name: launching.with_secrets(value, os.environ) for name, value in launch.env.items()}
    except KeyError as error:
        raise BenchlogError(f"its command needs the variable {error.args[0]}, which is not set now") from None
    name = launch.name or env.get("BENCHMARK_LOG", "").strip() or ("pytest" if is_test(benchmark) else benchmark)
    lost = [name for name in launch.other_variables if name not in os.environ and not _INCIDENTAL.fullmatch(name)]
    return replace(of_command(name, command, Path(launch.folder)), env=env, unset=launch.unset, lost_variables=lost)
