"""Runs uv for one side, with the user's settings for where packages come from."""

import configparser
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from benchlog.model.text import short
from benchlog.sides.stage_runner import StageRunner
from benchlog.sides.tasks import CannotBuildError

IN_CHECKOUT = "checkout:/"
"""Begins the address of a wheel or a folder of wheels that lies in the repository."""
# uv reads its own settings, and not pip's. Addresses go by variables, so that no login shows in a list of processes.
_OF_PIP = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "find-links": "UV_FIND_LINKS",
    "cert": "SSL_CERT_FILE",
}
_OWN_INDEXES = ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL")
_LONGEST_BUILD = 4 * 3600


class Uv:
    def __init__(self, runner: StageRunner, commit: str, options: Sequence[tuple[str, str]]) -> None:
        """`options` are pip's, from the commit's own files. The commands run in the runner's checkout."""
        self._runner, self._commit = runner, commit
        located = [(option, self.located(value)) for option, value in options]
        self._env, self.index_options = settings_for(runner.env, located)
        sources = (self._env.get(name, "") for name in (*_OWN_INDEXES, "UV_FIND_LINKS"))
        self.sources = [source.replace(str(runner.root), "") for source in sources]
        """Where packages come from. It may hold logins, and is only for a digest."""

    def located(self, text: str) -> str:
        """Return the text with a real address for a place that was given from the repository's root."""
        before, is_inside, name = text.partition(IN_CHECKOUT)
        if not is_inside:
            return text
        root = self._runner.workspace.root if name.startswith("..") else self._runner.root
        return before + Path(os.path.normpath(root / name)).as_uri()

    def run(self, what: str, log: str, *arguments: str) -> None:
        """Run a command of uv. Raises CannotBuildError, which says that benchlog could not do `what`."""
        at = f"could not {what} for {short(self._commit)}"
        search = os.pathsep.join([self._env.get("PATH", ""), os.path.dirname(sys.executable)])
        if not (program := shutil.which("uv", path=search)):
            raise CannotBuildError(self._commit, f'{at}, since uv is not installed; run "pip install uv"')
        command = [program, "--no-progress", "--color=never", *arguments]
        stage, _, printed = self._runner.command("build", command, log, self._env, _LONGEST_BUILD)
        if self._runner.interruption:
            raise KeyboardInterrupt
        if stage.state != "ok":
            error = " ".join(printed[max(printed.rfind("error:"), 0) :].split())[:240]
            cause = error if stage.state == "failed" else stage.state
            raise CannotBuildError(self._commit, f"{at}: {cause}; see {self._runner.kept / log}", stage.state)

    def build_wheel(self, what: str, project: Path, python: str, wheels: Path, *options: str) -> None:
        arguments = [str(project), "--python", python, "--out-dir", str(wheels), *options, *self.index_options]
        self.run(f"build {what}", "build.log", "build", "--wheel", *arguments)


def settings_for(env: Mapping[str, str], options: Sequence[tuple[str, str]] = ()) -> tuple[dict[str, str], list[str]]:
    """Return the variables and options with which uv finds packages where pip would, given these options of pip."""
    env = dict(env)
    settings = {} if any(name in env for name in _OWN_INDEXES) else _pip_settings(env)
    for option, value in options:
        name = option.removeprefix("--")
        is_list = name in ("extra-index-url", "find-links")
        settings[name] = f"{settings.get(name, '') * is_list} {value or 'yes'}".strip()
    if "extra-index-url" in settings:
        env.setdefault("UV_INDEX_STRATEGY", "unsafe-best-match")  # pip looks in all of its indexes.
    for name, variable in _OF_PIP.items():
        if name == "find-links" and name in settings:
            env[variable] = ",".join(filter(None, [env.get(variable), *settings[name].split()]))
        elif name in settings:
            env.setdefault(variable, " ".join(settings[name].split()))
    return env, ["--no-index"] if settings.get("no-index", "").lower() in ("1", "yes", "true", "on") else []


def _pip_settings(env: Mapping[str, str]) -> dict[str, str]:
    """Return what pip would use, from its files in their order and then its variables."""
    home = Path(env.get("HOME", "/"))
    files = [Path(folder, "pip/pip.conf") for folder in env.get("XDG_CONFIG_DIRS", "/etc/xdg").split(os.pathsep)]
    files += [Path("/etc/pip.conf"), home / ".pip/pip.conf"]
    files.append(Path(env.get("XDG_CONFIG_HOME", home / ".config"), "pip/pip.conf"))
    for name, tail in (("VIRTUAL_ENV", "pip.conf"), ("PIP_CONFIG_FILE", "")):
        if name in env:
            files.append(Path(env[name], tail))
    parser, settings = configparser.ConfigParser(interpolation=None), {}
    with suppress(configparser.Error, ValueError):
        parser.read([] if env.get("PIP_CONFIG_FILE") == os.devnull else files)
    for name in (*_OF_PIP, "no-index"):
        in_files = parser.get("install", name, fallback=parser.get("global", name, fallback=""))
        if value := env.get(f"PIP_{name.upper().replace('-', '_')}", in_files):
            settings[name] = value
    return settings
