"""Asks git, and takes any failure for no answer."""

import os
import subprocess

_TIMEOUT = 5


def git(root: str, *arguments: str) -> str:
    """What the command prints in `root`, or "" if git is missing, fails or is slow."""
    try:
        done = subprocess.run(
            ["git", "-C", root, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT,
            # Otherwise `git diff` takes the index's lock, and the user's own git command can fail on it.
            env={**os.environ, "GIT_OPTIONAL_LOCKS": "0"},
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip() if done.returncode == 0 else ""
