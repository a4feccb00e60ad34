"""Makes a side's own virtual environment, which sees the user's packages beneath its own and cannot change them."""

import shlex
import subprocess
from collections.abc import Container, Sequence
from contextlib import suppress
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.suite.sides.interpreter import Interpreter

PATH_VARIABLE = "BENCHLOG_SIDE_PATH"
"""The folders that benchlog puts on PYTHONPATH, for a Python that ignores that variable."""
_FIRST_LINE = (
    f"import os, sys; sys.path[:0] = [folder for folder in os.environ.get({PATH_VARIABLE!r}, '').split(os.pathsep)"
    " if folder and folder not in sys.path]"
)


def make(folder: Path, python: Interpreter, users: Interpreter, layers: Sequence[Path], hidden: Container[str]) -> Path:
    """Make it in `folder`, and return its site-packages.

    `layers` are folders of packages that outrank the user's. `hidden` are the user's .pth files that must not run.
    """
    done = subprocess.run([python.executable, "-I", "-m", "venv", "--without-pip", folder], capture_output=True)
    if done.returncode:
        raise BenchlogError(f"{python.executable} cannot make a virtual environment; install its venv module.")
    site, lines = next(folder.glob("lib/*/site-packages")), [_FIRST_LINE]
    for lower in (*layers, *map(Path, users.site_folders)):
        lines.append(f"import sys; {str(lower)!a} in sys.path or sys.path.append({str(lower)!a})")
        for hook in sorted(lower.glob("[!.]*.pth")):
            if hook.name not in hidden:
                lines.append(f"import site; site.addpackage({str(lower)!a}, {hook.name!a}, None)")
    (site / "~benchlog_side.pth").write_text("\n".join(lines) + "\n")  # It sorts after those that a set-up installs.
    for scripts in (*(layer / "bin" for layer in layers), Path(users.scripts)):
        for script in scripts.glob("*"):
            _add_script(script, folder / "bin", is_outside_path=scripts != Path(users.scripts))
    return site


def _add_script(script: Path, folder: Path, is_outside_path: bool) -> None:
    """Make a program such as pytest or pip run on the side's Python, and not on the one that its first line names."""
    target = folder / script.name
    with suppress(OSError), script.open("rb") as file:
        start = file.read(1024)
        if target.exists() or script.name.lower().startswith(("activate", "python")):
            return
        if start.startswith(b"#!") and (b"python" in start.partition(b"\n")[0] or b"'''exec'" in start):
            target.write_text(f'#!/bin/sh\nexec {shlex.join([str(folder / "python"), str(script)])} "$@"\n')
            target.chmod(0o755)
        elif is_outside_path:
            target.symlink_to(script)
