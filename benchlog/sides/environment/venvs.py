"""Makes a side's own virtual environment, which sees the user's packages beneath its own and cannot change them."""

import shlex
import subprocess
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.process.interpreter import Interpreter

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


def make(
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
