"""Gives a side of an asv suite the matrix's packages, and the project as asv.conf.json says to build it."""

import os
import re
import shlex
import shutil
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import Distribution, PathDistribution
from pathlib import Path

from packaging.requirements import InvalidRequirement, Requirement

from benchlog.errors import BenchlogError
from benchlog.model.suites import State
from benchlog.model.text import short
from benchlog.record.problems import tell
from benchlog.sides.commit_checkout import Checkout
from benchlog.sides.environment import builds
from benchlog.sides.environment.builds import Project
from benchlog.sides.environment.environments import Environment, Environments, hooks_of
from benchlog.sides.environment.package_installer import Installer, requirements_of
from benchlog.sides.environment.uv import Uv
from benchlog.sides.stage_runner import StageRunner, shell
from benchlog.sides.tasks import CannotBuildError, Task

_SETTING = re.compile(r"([A-Za-z_]\w*|in-dir|return-code)=(.*)", re.S)
_BUILD_TOOLS = ("pip", "wheel", "setuptools", "build")  # asv's environments have them, so its commands count on them.


class AsvEnvironment:
    def __init__(
        self, environments: Environments, checkout: Checkout, commit: str, task: Task, runner: StageRunner
    ) -> None:
        """Install what `commit` declares for the task's suite in this checkout. `make` does the rest."""
        assert task.variant.asv
        self._environments, self._suite, self._runner = environments, task.variant.asv, runner
        self._root, self._commit = checkout.root, checkout.commit
        if (python := environments.users_python(task)) is None:
            raise CannotBuildError(checkout.commit, f"{self._suite.python} does not start; install it again")
        needs = environments.changes.needs(commit, str(self._suite.file.parent), python.markers)
        self._python, self._uv = python, Uv(runner, checkout.commit, needs.options)
        self._installer = Installer(self._uv, environments.cache, python, python)
        self._installer.install(needs, ())
        self._project = builds.project_in(checkout.root, self._suite.project_folder)
        self._made: Environment | None = None

    def make(self) -> Environment:
        for name, version in self._suite.entry.requirements.items():
            self._add_of_matrix(name, version)
        config = self._suite.config
        if config.build_command is not None or config.install_command is not None:
            return self._by_its_commands()
        return self._in_place(self._project) if self._project else self._environment()

    def _add_of_matrix(self, name: str, version: str) -> None:
        """Install a requirement from PyPI. One with no version may be conda's alone, and is then left out."""
        is_of_conda = self._suite.config.uses_conda and not name.startswith("pip+")
        if version[:1].isdigit():
            version = f"=={version}.*" if is_of_conda and version.replace(".", "").isdigit() else f"=={version}"
        try:
            self._installer.require(Requirement(name.removeprefix("pip+") + version))
        except (CannotBuildError, InvalidRequirement) as error:
            problem = f"asv's requirement {name}{version}"
            if version and self._suite.is_on_other_python:
                tell(f"{problem} cannot be installed for this Python, so that pin is dropped.", once=problem)
                self._add_of_matrix(name, "")
            elif version:
                raise CannotBuildError(self._commit, f"{problem} cannot be met: {error}") from None
            else:
                cure = "install it yourself if it is needed"
                tell(f"{problem} is left out, since it could not be installed; {cure}.", once=problem)

    def _environment(self) -> Environment:
        """Return a virtual environment with the packages so far. It is a new one whenever some were added."""
        python, installer = self._python, self._installer
        if self._made is None or self._made.packages != installer.packages:
            installed = self._project.installed(self._environments.workspace.root, python) if self._project else None
            hidden, problems = hooks_of([installed]), tuple(installer.problems)
            wanted = Environment(python, python, dict(installer.packages), hidden=hidden, blind_spots=problems)
            self._made = self._environments.with_own_folder(wanted)
        return self._made

    def _settings(self) -> object:
        """Return what besides the sources a build depends on."""
        tools = builds.describe_toolchain(self._root, self._runner.env, self._project.metadata if self._project else "")
        return sorted(self._suite.entry.build_variables.items()), tools

    def _in_place(self, project: Project) -> Environment:
        """Do what asv's usual commands do, but build again only if the extensions' sources or the metadata differ."""
        python, settings = self._environment().own_python(), (self._settings(), project.metadata)
        try:
            built = builds.unpacked_wheel(project, self._root, python, self._uv, self._environments.cache, settings)
        except CannotBuildError as error:
            if project.compiles:
                raise
            tell(f"the project runs from its sources, since benchlog {error}.", once="asv's build")
            return self._environment()
        roots, metadata = builds.put_wheel_in_place(built, self._root, project), next(built.glob("*.dist-info"))
        shutil.copytree(metadata, self._root / next(iter(roots), project.folder) / metadata.name, dirs_exist_ok=True)
        self._add_dependencies(PathDistribution(metadata))
        return replace(self._environment(), import_roots=tuple(roots), is_built=project.compiles)

    def _add_dependencies(self, package: Distribution) -> None:
        for requirement in requirements_of(package):
            self._installer.require(requirement)

    def _by_its_commands(self) -> Environment:
        config, wheels = self._suite.config, Path(tempfile.mkdtemp(dir=self._environments.folder))
        for text in (*_BUILD_TOOLS, *(self._project.build_requirements if self._project else ())):
            with suppress(CannotBuildError, InvalidRequirement):  # A command that needs it says so.
                self._installer.require(Requirement(text))
        self._build(wheels)
        if config.install_command is not None:
            self._run("install_command", config.install_command, wheels)
        elif wheel := _wheel_in(wheels, config.project):
            folders = (entry for entry in zipfile.Path(wheel).iterdir() if entry.name.endswith(".dist-info"))
            self._add_dependencies(PathDistribution(next(folders)))
            python = self._environment().own_python().executable
            options = ["--no-deps", "--reinstall", "--no-cache", "--python", python, str(wheel)]
            self._uv.run("install the project", "install.log", "pip", "install", *options)
        environment = self._environment()
        is_installed = any(environment.python_path[0].glob("[!~]*"))  # Else the suite imports it from the checkout.
        return replace(environment, is_its_own=is_installed, is_built=True)

    def _build(self, wheels: Path) -> None:
        """Fill asv's build cache of this commit, from benchlog's cache if the same sources were built before."""
        commands, cache = self._suite.config.build_command, self._environments.cache
        project = self._project or Project(self._suite.project_folder, "", "", (), ())
        files = [name for name in builds.sources(project, self._root) if not self._suite.is_its_file(name)]
        versions = sorted((name, package.version) for name, package in self._installer.packages.items())
        made_with = (commands, self._python.kind, versions, self._settings(), project.metadata)
        key = ("asv", *made_with, builds.digest_of(self._root, files), self._commit * ("{commit}" in str(commands)))
        if found := cache.find(key):
            shutil.copytree(found, wheels, dirs_exist_ok=True)
            return
        if commands is not None:
            self._run("build_command", commands, wheels)
        elif self._project:
            python = self._environment().own_python().executable
            self._uv.build_wheel("the project", self._root / project.folder, python, wheels)

        def keep(folder: Path) -> object:
            shutil.copytree(wheels, folder, dirs_exist_ok=True)
            return key

        if any(wheels.iterdir()):  # Else it has built in place, which only running it again can repeat.
            cache.add(keep)

    def _run(self, key: str, commands: list[str] | str, wheels: Path) -> None:
        """Run the commands of that key. They name asv's variables as in {build_dir}."""
        runner, folder = self._runner, str(self._environment().folder)
        env = {name: value for name, value in runner.env.items() if name != "PYTHONPATH"}
        env["PATH"] = f"{folder}/bin{os.pathsep}{env.get('PATH', os.defpath)}"
        env |= {"ASV_ENV_DIR": folder, "ASV_BUILD_CACHE_DIR": str(wheels)}
        env |= {"VIRTUAL_ENV": folder, "PIP_USER": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
        for number, command in enumerate([commands] if isinstance(commands, str) else commands, 1):
            words, settings = _words(command, env), {}
            while words and (setting := _SETTING.fullmatch(words[0])):
                settings[setting[1]], words = setting[2], words[1:]
            text = f"cd {shlex.quote(settings.pop('in-dir', env['ASV_BUILD_DIR']))} && exec {shlex.join(words)}"
            statuses, log = settings.pop("return-code", "0").split(","), f"{key}-{number}.log"
            timeout = self._suite.config.install_timeout
            stage, ending, _ = runner.command("build", shell(text), log, env | settings, timeout)
            if runner.interruption:
                raise KeyboardInterrupt
            if stage.state == "timed out" or not {"any", str(ending.status)} & set(statuses):
                cause = f"{stage.note or stage.state}; see {runner.kept / log}"
                state: State = "timed out" if stage.state == "timed out" else "failed"
                raise CannotBuildError(self._commit, f"asv's {key} failed for {short(self._commit)}: {cause}", state)


def _words(command: str, env: Mapping[str, str]) -> list[str]:
    places = {name.removeprefix("ASV_").lower(): value for name, value in env.items() if name.startswith("ASV_")}
    if wheel := _wheel_in(Path(env["ASV_BUILD_CACHE_DIR"]), env["ASV_PROJECT"]):
        places["wheel_file"] = str(wheel)
    try:
        return [word.format(**places) for word in shlex.split(command)]
    except KeyError as error:
        message = f"asv's command {command!r} names {{{error.args[0]}}}, which has no value there; mend asv.conf.json"
        raise CannotBuildError(env["ASV_COMMIT"], message) from None
    except (ValueError, IndexError, AttributeError) as error:
        raise BenchlogError(f"asv's command {command!r} cannot be read ({error}); mend asv.conf.json.") from None


def _wheel_in(folder: Path, project: str) -> Path | None:
    """Return the project's wheel. `pip wheel` may have left those of its dependencies beside it."""
    wheels, start = list(folder.glob("*.whl")), re.sub(r"[-.]", "_", project).lower() + "-"
    own = wheels if len(wheels) == 1 else [wheel for wheel in wheels if wheel.name.lower().startswith(start)]
    return own[0] if len(own) == 1 else None
