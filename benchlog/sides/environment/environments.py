"""Gives each side the Python, the packages and the extensions that its commit declares.

Where the commits differ in none of these, a side runs in the user's own environment, and nothing is made.
"""

import os
import re
import shlex
import subprocess
import tempfile
from collections.abc import Collection, Container, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from importlib.metadata import Distribution
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.process import interpreter
from benchlog.process.interpreter import Interpreter, origin_of
from benchlog.sides import tasks
from benchlog.sides.commit_checkout import LIBRARY_SUFFIXES, Checkout
from benchlog.sides.environment import builds, changed_pins
from benchlog.sides.environment.builds import Project
from benchlog.sides.environment.declarations import PYTHON_VERSION
from benchlog.sides.environment.dependency_changes import Changes
from benchlog.sides.environment.package_installer import Installer, Package
from benchlog.sides.environment.uv import Uv
from benchlog.sides.stage_runner import StageRunner
from benchlog.sides.tasks import CannotBuildError, Task
from benchlog.store.cache import Cache
from benchlog.workspace import Workspace

PATH_VARIABLE = "BENCHLOG_SIDE_PATH"
"""The folders that benchlog puts on PYTHONPATH, for a Python that ignores that variable."""
_FIRST_LINE = (
    f"import os, sys; sys.path[:0] = [folder for folder in os.environ.get({PATH_VARIABLE!r}, '').split(os.pathsep)"
    " if folder and folder not in sys.path]"
)
# Both sh and Python can run this. A first line that names Python could hold no space, and only 127 characters.
_SCRIPT = """#!/bin/sh
'''exec' {python} "$0" "$@"
' '''
import runpy
runpy.run_path({script}, run_name="__main__")
"""
PYTHON = "python"
_IGNORES_PYTHONPATH = re.compile(r"python[\d.]*'? +(-\w+ +)*-[a-zA-Z]*[IE]")
_RUNNER = re.compile(r"(^|[;&|(]|/bin/| -m |\buvx |=\S* )\s*(tox|nox|(hatch|pixi) run)(\s|$)", re.M)
_INSTALLS = re.compile(r"\b(pip[\d.]* install|develop|sync)\b")
_UV_RUN = re.compile(r"\buv run\b(?!.*--(no-sync|no-project|active))")


@dataclass(frozen=True)
class Environment:
    users: Interpreter | None = None
    """The user's Python, if it had to be looked at."""
    python: Interpreter | None = None
    packages: dict[str, Package] = field(default_factory=dict)
    """Those that the commits under comparison do not all declare alike, and what they brought."""
    folder: Path | None = None
    """Of its own virtual environment, if it has one."""
    python_path: tuple[Path, ...] = ()
    hidden: frozenset[str] = frozenset()
    """The user's .pth files that would lead imports into the working tree."""
    import_roots: tuple[str, ...] = ()
    """The checkout's folders that its built packages are in."""
    is_built: bool = False
    is_its_own: bool = False
    """Whether the command makes an environment itself, as tox does, or its set-up installs the project."""
    blind_spots: tuple[str, ...] = ()
    """Each way in which it may not be what its commit declares."""

    def programs_in_place_of(self, program: Path) -> Path:
        """Return the side's own version of a program of the user's environment, or else that program."""
        if not (self.folder and self.users):
            return program
        is_users = str(program.parent) in (self.users.scripts, os.path.dirname(self.users.executable))
        own = self.folder / "bin" / ("python" if program.name.startswith("python") else program.name)
        return own if is_users and own.exists() else program

    def own_python(self) -> Interpreter:
        """Return the Python of its own virtual environment, with all the packages that it sees."""
        assert self.python and self.users and self.folder
        path = [*map(str, self.python_path), *self.users.path]
        return replace(self.python, executable=str(self.folder / "bin/python"), path=path)

    def version_of(self, name: str) -> str:
        if name == PYTHON:
            return self.python.version if self.python else ""
        if name in self.packages:
            return self.packages[name].version
        return self.users.packages[name].version if self.users and name in self.users.packages else ""


class Environments:
    def __init__(self, workspace: Workspace, folder: Path, changes: Changes) -> None:
        """Virtual environments are made inside `folder`, which its owner removes."""
        self.workspace, self.folder, self.changes = workspace, folder, changes
        self.cache = Cache(workspace.folder)
        self._interpreters: dict[tuple[str, str], Interpreter | None] = {}
        self._projects: list[Project] | None = None

    def users_python(self, task: Task) -> Interpreter | None:
        folder = self._task_folder(task)
        env = {**os.environ, **self.workspace.config.suite.env, **task.env, **task.variant.about.env}
        if (program := tasks.program_of(task, folder, env)) is None:
            return None
        if (key := (program, env.get("PYTHONPATH", ""))) not in self._interpreters:
            self._interpreters[key] = interpreter.ask(program, folder, env)
        return self._interpreters[key]

    def to_build(self, task: Task) -> list[Project]:
        """List the projects whose extensions each side must build for itself."""
        root, changes = self.workspace.root, self.changes
        has_other_python = any(name.endswith(PYTHON_VERSION) for name in changes.declaring_files(self._place(task)))
        return [
            project
            for project, installed in self._used_projects(task)
            if has_other_python
            or project.has_changed(root, changes)
            or (installed and project.rebuilds_on_import and origin_of(installed)[1])
        ]

    def make(self, checkout: Checkout, commit: str, task: Task, runner: StageRunner) -> Environment:
        """Return the environment of the task in this checkout, whose files are those of `commit`."""
        about = task.variant.about
        if self._makes_its_own(task):
            return Environment(is_its_own=True)
        declaring = self.changes.declaring_files(self._place(task))
        needs_own = bool(about.setup or _IGNORES_PYTHONPATH.search(about.commands) or "uv run" in about.commands)
        projects = self._used_projects(task)
        if not (declaring or needs_own or projects) or (users := self.users_python(task)) is None:
            return Environment()
        python = self._python_of(commit, task, users, Uv(runner, checkout.commit, ()))
        needs = self.changes.needs(commit, self._place(task), python.markers, users)
        installer = Installer(uv := Uv(runner, checkout.commit, needs.options), self.cache, users, python)
        installer.install(needs, task.loaded_packages)
        made = Environment(users, python, installer.packages, blind_spots=tuple(installer.problems))
        if about.setup:  # It does any building, and may install into the side's virtual environment.
            if _INSTALLS.search(about.setup):
                made = replace(made, is_its_own=True, hidden=hooks_of(installed for _, installed in projects))
            return self.with_own_folder(made)
        to_build = self.to_build(task)
        hidden = hooks_of(installed for project, installed in projects if project in to_build)
        made = replace(made, hidden=hidden, is_built=bool(to_build))
        has_own_packages = any(package.folder for package in made.packages.values())
        if needs_own or to_build or has_own_packages or python is not users:
            made = self.with_own_folder(made)
        roots, root = [], checkout.root
        for project, installed in projects:
            if project in to_build and (root / project.folder).is_dir():
                tools = builds.describe_toolchain(root, runner.env, project.metadata)
                built = builds.unpacked_wheel(project, root, made.own_python(), uv, self.cache, tools)
                roots += builds.put_wheel_in_place(built, root, project)
            elif installed and not origin_of(installed)[1]:
                roots += builds.copy_installed(installed, root, project)
        return replace(made, import_roots=tuple(roots))

    def unapplied_pin(self, checkout: Checkout, task: Task, loaded: Collection[Path]) -> str:
        """Say which changed pin a side that loaded these files does not meet, or return ""."""
        if self.changes.ranges:
            return ""  # A search through commits clears none of them.
        return changed_pins.unapplied(self.changes, checkout.root, self._place(task), loaded)

    def with_own_folder(self, environment: Environment, task: Task | None = None) -> Environment:
        """Return it with a new virtual environment, unless the task has no Python."""
        users = environment.users or (self.users_python(task) if task else None)
        if users is None:
            return environment
        python, folder = environment.python or users, Path(tempfile.mkdtemp(dir=self.folder, prefix=""))
        layers = [package.folder for package in environment.packages.values() if package.folder]
        python_path = _make_venv(folder, python, users, layers, environment.hidden)
        return replace(environment, users=users, python=python, folder=folder, python_path=python_path)

    def mixed(self, head: Environment, base: Environment, from_base: Collection[str]) -> Environment:
        """Return the head's environment with the base's version of those packages, and what only the base has."""
        from_base = [*from_base, *(name for name in base.packages if not head.version_of(name))]
        packages = head.packages | {name: base.packages.get(name, Package(base.version_of(name))) for name in from_base}
        return self.with_own_folder(replace(head, packages=packages))

    def _python_of(self, commit: str, task: Task, users: Interpreter, uv: Uv) -> Interpreter:
        request = self.changes.python(commit, self._place(task))
        if not request or users.is_asked_for_by(request):
            return users
        if (key := (request, "")) not in self._interpreters:
            folder = Path(tempfile.mkdtemp(dir=self.folder, prefix=""))
            options = ("--no-project", f"--python={request}", str(folder))
            uv.run(f"find Python {request}", "environment/python.log", "venv", *options)
            self._interpreters[key] = interpreter.ask(str(folder / "bin/python"), folder, os.environ)
        if (found := self._interpreters[key]) is None:
            raise CannotBuildError(commit, f"Python {request} does not start; install it again")
        return found

    def _used_projects(self, task: Task) -> list[tuple[Project, Distribution | None]]:
        """List the projects whose extensions the user has built, each with its installed package if it has one."""
        root = self.workspace.root
        if self._projects is None:
            self._projects = builds.projects(root, self.changes.files)
        if not self._projects or self._makes_its_own(task) or (users := self.users_python(task)) is None:
            return []
        found = [(project, project.installed(root, users)) for project in self._projects]
        return [(project, installed) for project, installed in found if _has_extensions(project, installed)]

    def _makes_its_own(self, task: Task) -> bool:
        """Return whether the command makes an environment in the checkout. Outside a project, `uv run` makes none."""
        folder, run = self._task_folder(task), task.variant.about.commands
        has_project = any((place / "pyproject.toml").exists() for place in (folder, *folder.parents))
        return not task.is_python and bool(_RUNNER.search(run) or (has_project and _UV_RUN.search(run)))

    def _task_folder(self, task: Task) -> Path:
        return task.folder or self.workspace.config_path.parent

    def _place(self, task: Task) -> str:
        """Return the folder in which the task runs, from the root."""
        folder, root = self._task_folder(task), self.workspace.root
        return str(folder.relative_to(root)) if folder.is_relative_to(root) else "."


def hooks_of(packages: Iterable[Distribution | None]) -> frozenset[str]:
    """Return the .pth files of those that are installed."""
    files = (file for package in packages if package for file in package.files or ())
    return frozenset(str(file) for file in files if file.suffix == ".pth")


def _has_extensions(project: Project, installed: Distribution | None) -> bool:
    if project.compiled_modules:
        return True
    if installed is None:
        return False
    return project.rebuilds_on_import or any(file.name.endswith(LIBRARY_SUFFIXES) for file in installed.files or ())


def _make_venv(
    folder: Path, python: Interpreter, users: Interpreter, packages: Sequence[Path], hidden: Container[str]
) -> tuple[Path, ...]:
    """Make it in `folder`, and return the folders that must come before the user's own PYTHONPATH.

    `packages` are folders whose contents outrank the user's. `hidden` are the user's .pth files that must not run.
    """
    done = subprocess.run([python.executable, "-I", "-m", "venv", "--without-pip", folder], capture_output=True)
    if done.returncode:
        raise BenchlogError(f"{python.executable} cannot make a virtual environment; install its venv module.")
    # One folder for all, since each one on sys.path slows every import. It lies outside, so that pip leaves it alone.
    (merged := folder.with_name(f"{folder.name}-packages")).mkdir()
    for package in packages:
        _link_contents(package, merged)
    site, lines = next(folder.glob("lib/*/site-packages")), [_FIRST_LINE]
    for lower in (merged, *map(Path, users.site_folders)):
        lines.append(f"import sys; {str(lower)!a} in sys.path or sys.path.append({str(lower)!a})")
        for hook in sorted(lower.glob("[!.]*.pth")):
            if hook.name not in hidden:
                lines.append(f"import site; site.addpackage({str(lower)!a}, {hook.name!a}, None)")
    (site / "~benchlog_side.pth").write_text("\n".join(lines) + "\n")  # It sorts after those that a set-up installs.
    for script in (merged / "bin").glob("*"):
        _add_script(script, folder / "bin", is_outside_path=True)
    for script in Path(users.scripts).glob("*"):
        _add_script(script, folder / "bin", is_outside_path=False)
    return site, merged


def _link_contents(source: Path, target: Path) -> None:
    """Link each entry of one folder into another. Folders of the same name, such as namespace packages, are joined."""
    for entry in source.iterdir():
        place = target / entry.name
        if entry.name == "__pycache__":
            continue
        if not place.exists():
            place.symlink_to(entry)
        elif place.is_dir() and entry.is_dir():
            if place.is_symlink():
                first = place.readlink()
                place.unlink()
                place.mkdir()
                _link_contents(first, place)
            _link_contents(entry, place)


def _add_script(script: Path, folder: Path, is_outside_path: bool) -> None:
    """Make a program such as pytest or pip run on the side's Python, and not on the one that its first line names."""
    target = folder / script.name
    with suppress(OSError), script.open("rb") as file:
        start = file.read(1024)
        if target.exists() or script.name.lower().startswith(("activate", "python")):
            return
        if start.startswith(b"#!") and (b"python" in start.partition(b"\n")[0] or b"'''exec'" in start):
            target.write_text(_SCRIPT.format(python=shlex.quote(str(folder / "python")), script=ascii(str(script))))
            target.chmod(0o755)
        elif is_outside_path:
            target.symlink_to(script)
