"""Asks uv, Poetry, PDM or Pipenv what its lock file would install."""

import itertools
import json
import os
import posixpath
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchlog.config.text_files import text_of
from benchlog.errors import BenchlogError
from benchlog.sides.environment import uv

EXPORTS = {
    "uv.lock": "uv export --frozen --all-packages --all-extras --all-groups --no-emit-workspace --no-hashes",
    "poetry.lock": "poetry export --all-groups --all-extras --without-hashes --no-interaction",
    "pdm.lock": "pdm export --no-hashes",
    "Pipfile.lock": "pipenv requirements",
}
_QUIET = {"PDM_CHECK_UPDATE": "0", "PDM_USE_VENV": "0", "POETRY_VIRTUALENVS_CREATE": "0", "NO_COLOR": "1"}
_SET_BY_USER = ("UV_PROJECT", "UV_LOCKED", "PDM_PROJECT", "PDM_LOCKFILE", "PIPENV_PIPFILE")
_MOST_CHOICES, _LONGEST_EXPORT = 32, 300
Choice = frozenset[str]
"""The extras and groups that are left out, since they conflict with others."""


def export(name: str, content_of: Callable[[str], bytes | None]) -> dict[Choice, str]:
    """Return the lock as the text of a requirements file, for each way to choose among its conflicting extras.

    The tool sees only copies of the lock and the project's metadata. Raises BenchlogError if it refuses them.
    """
    place, lock = posixpath.split(name)
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary).resolve()
        for file in (lock, "pyproject.toml", "Pipfile"):
            if (content := content_of(posixpath.join(place, file))) is not None:
                (folder / file).write_bytes(content)
        text, command = text_of((folder / lock).read_bytes()), EXPORTS[lock].split()
        choices, indexes = [Choice()], ""
        if lock == "Pipfile.lock":
            command += ["--categories", " ".join(sorted(json.loads(text).keys() - {"_meta"}))]
        if lock == "uv.lock":
            choices = list(itertools.islice(_choices(text), _MOST_CHOICES))
            for index in sorted(set(re.findall(r'registry = "(.+?)"', text))):  # Its export names no index.
                indexes += f"{'--extra-index-url' if '://' in index else '--find-links'} {index}\n"
        exports = {choice: indexes + _export([*command, *sorted(choice)], folder) for choice in choices}
    # The user may have a mirror of the usual index.
    exports = {choice: re.sub(r"(?m)^-.*://pypi\.org/.*", "", each) for choice, each in exports.items()}
    in_copy = rf"(\S+ @ )?(file://)?{re.escape(str(folder))}/"
    return {choice: re.sub(in_copy, "./", each) for choice, each in exports.items()}


def _choices(uv_lock: str) -> Iterator[Choice]:
    """Yield uv's options for each way to keep one of every set of conflicting extras and groups."""
    conflicts = [
        [f"--no-{kind}={member[kind]}" for member in members for kind in ("extra", "group") if kind in member]
        for members in tomllib.loads(uv_lock).get("conflicts", [])
    ]
    for kept in itertools.product(*conflicts):
        yield Choice(each for members, one in zip(conflicts, kept, strict=True) for each in members if each != one)


def _export(command: list[str], folder: Path) -> str:
    """Run an export. Poetry refuses a lock that pyproject.toml has outrun, so it first brings the copy up to date."""
    try:
        return _run(command, folder)
    except BenchlogError as error:
        if "changed significantly" not in str(error):
            raise
    # From version 2 on, Poetry keeps each locked version that still fits.
    _run(["uv", "tool", "run", "--quiet", "--from=poetry>=2", "poetry", "lock", "--no-interaction"], folder)
    return _run(command, folder)


def _run(command: list[str], folder: Path) -> str:
    """Run the user's own copy of the tool. Where that is absent or lacks its export command, uv fetches one."""
    env = {name: value for name, value in uv.settings_for(os.environ)[0].items() if name not in _SET_BY_USER} | _QUIET
    env["PATH"] = os.pathsep.join([env.get("PATH", ""), os.path.dirname(sys.executable)])
    attempts, problem = [command], f'{command[0]} is not installed; run "pip install {command[0]}"'
    if command[0] != "uv":
        plugins = ["--with=poetry-plugin-export"] if command[0] == "poetry" else []
        attempts.append(["uv", "tool", "run", "--quiet", *plugins, *command])
    for attempt in attempts:
        if not shutil.which(attempt[0], path=env["PATH"]):
            continue
        try:
            done = subprocess.run(
                attempt, cwd=folder, env=env, input="", capture_output=True, text=True, timeout=_LONGEST_EXPORT
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise BenchlogError(f"{command[0]} did not answer: {error}") from error
        if done.returncode == 0:
            return done.stdout
        said = re.sub(r"//[^/\s]+@", "//", " ".join(done.stderr.split()))  # An address can hold a login.
        problem = f'"{" ".join(command[:2])}" failed: {said[-240:]}'
        if not re.search(r"(command|option) .*does not exist", said):
            break
    raise BenchlogError(problem)


def updated_versions(own: bytes | None, others: Sequence[bytes | None]) -> list[str] | None:
    """Return the pins by which a lock differs from others, for one that its tool could not be made to read.

    Return None unless the only differences are versions of packages from an index.
    """
    pins: list[dict[str, str]] = []
    try:
        locks = [tomllib.loads(text_of(text))["package"] for text in (own, *others)]
        for lock in locks:
            pins.append({})
            for entry in lock:
                source = set(entry.get("source", ()))
                if all(entry in other for other in locks) or source & {"virtual", "editable"}:
                    continue
                if source - {"registry"} or entry["name"] in pins[-1]:
                    return None
                pins[-1][entry["name"]] = entry["version"]
    except (ValueError, LookupError, TypeError):
        return None
    if not pins[0] or any(each.keys() != pins[0].keys() for each in pins):
        return None
    if any(all(each[name] == version for each in pins) for name, version in pins[0].items()):
        return None  # Something else of that package differs.
    return [f"{name}=={version}" for name, version in pins[0].items()]
