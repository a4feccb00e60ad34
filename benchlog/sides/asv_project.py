"""Finds a repository's asv suite, and those of its environments that this machine can make."""

import functools
import json
import os
import platform
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.utils import canonicalize_name

from benchlog.config import asv_conf
from benchlog.config.asv_conf import FILE_NAMES, AsvConfig, MatrixEntry
from benchlog.errors import BenchlogError
from benchlog.model import asv_names
from benchlog.model.text import listed, matches
from benchlog.process import interpreter
from benchlog.process.interpreter import Interpreter
from benchlog.record import machine
from benchlog.record.journal import folders
from benchlog.record.problems import tell
from benchlog.store import listings
from benchlog.workspace import Workspace

PREFIX = "asv-"
_OLDEST_PYTHON = (3, 11)
_ALWAYS_THERE = ("pip+build", "pip+asv_runner", "pip+pympler")  # asv leaves these out of an environment's name.


@dataclass(frozen=True)
class AsvSuite:
    """The suite in one environment of its matrix."""

    config: AsvConfig
    file: PurePosixPath
    """The path of asv.conf.json from the repository's root."""
    entry: MatrixEntry
    python: str
    """The executable."""
    device: str
    machine: str
    only: Sequence[str] = ()
    """Names or patterns of the benchmarks to run."""

    @property
    def is_on_other_python(self) -> bool:
        """Whether the matrix was written for other Pythons than this one, so that a pin of it may not install."""
        return not {self.entry.python, "same"} & set(self.config.pythons or ["same"])

    @property
    def name(self) -> str:
        return PREFIX + self.device

    @property
    def benchmark_folder(self) -> PurePosixPath:
        return PurePosixPath(os.path.normpath(self.file.parent / self.config.benchmark_dir))

    @property
    def project_folder(self) -> PurePosixPath:
        return PurePosixPath(os.path.normpath(self.config.repo_subdir or "."))

    @property
    def command(self) -> str:
        options = ["--timeout", str(self.config.default_benchmark_timeout)]
        if self.config.launch_method == "spawn":
            options.append("--spawn")
        arguments = [*options, "--", self.config.benchmark_dir, *self.only]
        return f"python -P -m benchlog.compat.asv_suite {shlex.join(arguments)}"

    @property
    def run_variables(self) -> dict[str, str]:
        return {**self.entry.variables, "BENCHLOG_DEVICE": self.device, "BENCHLOG_MACHINE": self.machine}

    def variables_of_side(self, root: Path, commit: str) -> dict[str, str]:
        """Return the variables that both the build and the benchmarks get."""
        return {
            **self.entry.build_variables,
            "ASV": "true",
            "ASV_PROJECT": self.config.project,
            "ASV_COMMIT": commit,
            "ASV_CONF_DIR": str(root / self.file.parent),
            "ASV_BUILD_DIR": str(root / self.project_folder),
            "ASV_ENV_NAME": f"virtualenv-{self.device}",
            "ASV_ENV_TYPE": "virtualenv",
        }

    def is_its_file(self, name: str) -> bool:
        """Say whether a file belongs to the suite, which every commit takes from the working tree, as under asv.

        A suite whose folder is the project or its package cannot be told from the code that it measures.
        """
        folder = self.benchmark_folder
        is_the_package = canonicalize_name(folder.name) == canonicalize_name(self.config.project)
        is_the_code = is_the_package or self.project_folder.is_relative_to(folder)
        return name == str(self.file) or (not is_the_code and PurePosixPath(name).is_relative_to(folder))

    def selects(self, benchmark: str) -> bool:
        names = (benchmark, benchmark.partition("(")[0])
        return not self.only or any(matches(name, pattern) for name in names for pattern in self.only)


def config_file(workspace: Workspace) -> Path | None:
    """Return the asv.conf.json at or above the working directory, or else the repository's topmost one."""
    root, here = workspace.root, Path(folders.working_directory())
    places = [folder for folder in (here, *here.parents) if folder.is_relative_to(root)] + [root]
    if nearest := next((place / name for place in places for name in FILE_NAMES if (place / name).is_file()), None):
        return nearest
    git = workspace.git()
    files = (PurePosixPath(name) for name in (*git.tracked_files(), *git.unignored_files()))
    found = sorted((path for path in files if path.name in FILE_NAMES), key=lambda path: len(path.parts))
    if found[1:] and len(found[0].parts) == len(found[1].parts):
        cure = "run this in one's folder"
        raise BenchlogError(f"there are several asv suites, such as {found[0]} and {found[1]}; {cure}.")
    return root / found[0] if found else None


def suites(workspace: Workspace, path: Path, only: Sequence[str]) -> list[AsvSuite]:
    """List the suite's environments, and say what of the file is left out. `only` may name environments too."""
    config, file = asv_conf.load(path), PurePosixPath(path.relative_to(workspace.root))
    _refuse_other_repository(workspace, config, path)
    for key in ("conda_environment_file", "plugins"):
        if getattr(config, key):
            _say(f"benchlog leaves out {key} of {file}; install what the suite needs of it into your own environment.")
    with workspace.reading() as store:
        devices, machines = (listings.names(store, column) for column in ("device", "machine"))
    here = _machine(workspace, path.parent / config.results_dir, machines)
    environments = [pattern for pattern in only if pattern.startswith(PREFIX)]
    benchmarks = tuple(pattern for pattern in only if pattern not in environments)
    found = {}
    for entry, python in _available(config, workspace.root):
        named = {name: version for name, version in entry.requirements.items() if name not in _ALWAYS_THERE}
        device = asv_names.device_name(entry.python, named, entry.variables)
        if device not in devices:
            device = next((name for name in _devices_by_path(python, entry) if name in devices), device)
        suite = AsvSuite(config, file, entry, python.executable, device, here, benchmarks)
        found[suite.name] = suite
    chosen = list(found.values())
    if environments:
        chosen = [suite for suite in chosen if any(matches(suite.name, pattern) for pattern in environments)]
    if not chosen:
        raise BenchlogError(f"no environment of {file} fits; those that can run here are {', '.join(found) or 'none'}.")
    if len(chosen) == 1 and (given := os.environ.get("BENCHLOG_DEVICE", "").strip()):
        return [replace(chosen[0], device=given)]
    return chosen


def _devices_by_path(python: Interpreter, entry: MatrixEntry) -> list[str]:
    """List the names that `asv run --python=same` may give this Python, which it names by the path of a program."""
    programs = ("python", "python3", f"python{python.markers['python_version']}")
    paths = [python.executable, *(str(Path(python.executable).with_name(program)) for program in programs)]
    return [asv_names.device_name(path, {}, entry.variables) for path in paths]


def _say(message: str) -> None:
    tell(message, once=message)


def _refuse_other_repository(workspace: Workspace, config: AsvConfig, path: Path) -> None:
    """Refuse a suite that measures another repository than the one that it lies in."""
    root = workspace.root.resolve()
    if not (path.parent / config.benchmark_dir).resolve().is_relative_to(root):
        raise BenchlogError(f"{path} has its benchmarks outside this repository; move them into it.")
    if (path.parent / config.repo).resolve().is_relative_to(root) and (path.parent / config.repo).is_dir():
        return
    own_names = {root.name, workspace.checkout()["repository"].rpartition("/")[2]}
    if config.repo.rstrip("/").removesuffix(".git").rpartition("/")[2] not in own_names:
        cure = 'copy the suite into a clone of that one, and set "repo" to its root'
        raise BenchlogError(
            f"{path} measures {config.repo}, and benchlog measures only the repository that it runs in; {cure}."
        )


def _available(config: AsvConfig, root: Path) -> Iterator[tuple[MatrixEntry, Interpreter]]:
    """Yield each environment whose Python is installed. If none is, yield the matrix on the user's Python."""
    users = next(filter(None, (_python(name, root) for name in ("python", "python3", sys.executable))))
    own_version = users.markers["python_version"]
    if (config.environment_type or "").startswith("existing"):
        yield MatrixEntry(own_version, {}, {}, {}), users
        return
    wanted = [own_version if name == "same" else name for name in config.pythons or ["same"]]
    entries = list(config.choices(wanted, with_included=True))
    pythons: dict[str, Interpreter | None] = {}
    for name in {entry.python for entry in entries}:
        program = f"python{name}" if name[:1].isdigit() else name
        pythons[name] = users if users.is_asked_for_by(name) else _python(program, root)
    absent = listed(sorted(name for name, python in pythons.items() if python is None), 10)
    if any(pythons.values()):
        if not all(pythons.values()):
            _say(f"asv's environments of Python {absent} are left out: each must be on PATH, and 3.11 or later.")
        yield from ((entry, python) for entry in entries if (python := pythons[entry.python]))
        return
    _say(f"asv's Python {absent} is not on PATH, or is before 3.11. The suite runs on {own_version}.")
    yield from ((entry, users) for entry in config.choices([own_version], with_included=False))


@functools.cache
def _python(name: str, root: Path) -> Interpreter | None:
    """Return the Python of that name, if there is one and benchlog can record in it."""
    env = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}
    python = interpreter.ask(program, root, env) if (program := shutil.which(name)) else None
    return python if python and tuple(map(int, python.version.split(".")[:2])) >= _OLDEST_PYTHON else None


def _machine(workspace: Workspace, results: Path, stored: Sequence[str]) -> str:
    """Return the name that asv has for this machine, and else benchlog's own."""
    if given := os.environ.get("BENCHLOG_MACHINE", "").strip():
        return given
    host, known = platform.node(), _read_json(Path.home() / ".asv-machine.json")
    names = [name for name, about in known.items() if isinstance(about, dict)]
    if host in names or len(names) == 1:
        name = host if host in names else names[0]
        return str(known[name].get("machine", name))
    files = map(_read_json, results.glob("*/machine.json"))
    described = {str(about["machine"]): about for about in files if "machine" in about}
    if host in (*described, *stored):
        return host
    own = (machine.cpu_model()[0].split(), str(os.cpu_count()))
    cpus = {name: (str(about.get("cpu")).split(), str(about.get("num_cpu"))) for name, about in described.items()}
    alike = [name for name, cpu in cpus.items() if cpu == own]
    return alike[0] if len(alike) == 1 else str(workspace.checkout()["machine"])


def _read_json(path: Path) -> Mapping[str, Any]:
    with suppress(OSError, ValueError, TypeError, RecursionError):
        return dict(json.loads(path.read_bytes()))
    return {}
