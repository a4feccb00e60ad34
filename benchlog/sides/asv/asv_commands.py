"""Runs the build and install commands of an asv.conf.json, in the form that asv gives them."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model.text import short
from benchlog.sides.side_errors import CannotBuildError
from benchlog.stages.stage_runner import StageRunner, shell

_SETTING = re.compile(r"([A-Za-z_]\w*|in-dir|return-code)=(.*)", re.S)


def as_list(commands: Sequence[str] | str) -> list[str]:
    return [commands] if isinstance(commands, str) else list(commands)


def run(runner: StageRunner, key: str, commands: Sequence[str] | str, env: Mapping[str, str], timeout: float) -> None:
    """Run the commands of that key. `env` has asv's variables, which the commands name as in {build_dir}."""
    commit, env = env["ASV_COMMIT"], {name: value for name, value in env.items() if name != "PYTHONPATH"}
    env["PATH"] = f"{env['ASV_ENV_DIR']}/bin{os.pathsep}{env.get('PATH', os.defpath)}"
    env |= {"VIRTUAL_ENV": env["ASV_ENV_DIR"], "PIP_USER": "false", "PIP_DISABLE_PIP_VERSION_CHECK": "1"}
    for number, command in enumerate(as_list(commands), 1):
        words, settings = _words(command, env), {}
        while words and (setting := _SETTING.fullmatch(words[0])):
            settings[setting[1]], words = setting[2], words[1:]
        folder, statuses = settings.pop("in-dir", env["ASV_BUILD_DIR"]), settings.pop("return-code", "0").split(",")
        text, log = f"cd {shlex.quote(folder)} && exec {shlex.join(words)}", f"{key}-{number}.log"
        stage, ending, _ = runner.command("build", shell(text), log, env | settings, timeout)
        if runner.interruption:
            raise KeyboardInterrupt
        if stage.state == "timed out" or not {"any", str(ending.status)} & set(statuses):
            message = f"asv's {key} failed for {short(commit)}: {stage.note or stage.state}; see {runner.kept / log}"
            raise CannotBuildError(commit, message, "timed out" if stage.state == "timed out" else "failed")


def _words(command: str, env: Mapping[str, str]) -> list[str]:
    places = {name.removeprefix("ASV_").lower(): value for name, value in env.items() if name.startswith("ASV_")}
    if wheel := wheel_in(Path(env["ASV_BUILD_CACHE_DIR"]), env["ASV_PROJECT"]):
        places["wheel_file"] = str(wheel)
    try:
        return [word.format(**places) for word in shlex.split(command)]
    except KeyError as error:
        message = f"asv's command {command!r} names {{{error.args[0]}}}, which has no value there; mend asv.conf.json"
        raise CannotBuildError(env["ASV_COMMIT"], message) from None
    except (ValueError, IndexError, AttributeError) as error:
        raise BenchlogError(f"asv's command {command!r} cannot be read ({error}); mend asv.conf.json.") from None


def wheel_in(folder: Path, project: str) -> Path | None:
    """Return the project's wheel. `pip wheel` may have left those of its dependencies beside it."""
    wheels, start = list(folder.glob("*.whl")), re.sub(r"[-.]", "_", project).lower() + "-"
    own = wheels if len(wheels) == 1 else [wheel for wheel in wheels if wheel.name.lower().startswith(start)]
    return own[0] if len(own) == 1 else None
