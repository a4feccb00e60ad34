"""Runs git commands. A command that fails gives empty output and never raises."""

import os
import subprocess

_TIMEOUT_SECONDS = 5
OWN_MARK = "benchlog.own=1"
"""A setting that git ignores. By it, valgrind tells these commands from those that it is to count."""


def git(root: str, *arguments: str) -> str:
    """What the command prints in `root`, or "" if git is missing, fails or is slow."""
    try:
        finished = subprocess.run(
            ["git", "-c", OWN_MARK, "-C", root, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            # Otherwise `git diff` takes the index's lock, and the user's own git command can fail on it.
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0"},
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
    return finished.stdout.decode(errors="replace").strip() if finished.returncode == 0 else ""
