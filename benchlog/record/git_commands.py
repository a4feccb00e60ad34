"""Runs git commands. A command that fails gives empty output and never raises."""

import os
import subprocess

_TIMEOUT_SECONDS = 5
OWN_MARK = "benchlog.own=1"
"""A setting that git ignores. By it, valgrind tells these commands from those that it is to count."""
REPOSITORY_VARIABLES = (
    "GIT_DIR", "GIT_WORK_TREE", "GIT_IMPLICIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX",
    "GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_QUARANTINE_PATH", "GIT_NAMESPACE",
    "GIT_GRAFT_FILE", "GIT_SHALLOW_FILE", "GIT_NO_REPLACE_OBJECTS", "GIT_REPLACE_REF_BASE",
    "GIT_INTERNAL_SUPER_PREFIX", "GIT_CONFIG", "GIT_CONFIG_PARAMETERS", "GIT_REFLOG_ACTION",
)  # fmt: skip
"""Git sets these for a hook or an alias. In another checkout they would lead back into the caller's repository."""


def environment(root: str) -> dict[str, str]:
    """Return the environment for a git command in `root`, which nothing of a calling git's can lead elsewhere."""
    env = {name: value for name, value in os.environ.items() if name not in REPOSITORY_VARIABLES}
    if not os.path.exists(os.path.join(root, ".git")):  # Then only these can say where the repository is.
        env |= {name: os.environ[name] for name in ("GIT_DIR", "GIT_WORK_TREE") if name in os.environ}
    if (workspace := env.get("GITHUB_WORKSPACE")) and f"{root}/".startswith(f"{os.path.realpath(workspace)}/"):
        # In a container job it belongs to another user. The job's checkout is trusted, since the job runs its code.
        count = int(text) if (text := env.get("GIT_CONFIG_COUNT", "")).isdecimal() else 0
        env |= {f"GIT_CONFIG_KEY_{count}": "safe.directory", f"GIT_CONFIG_VALUE_{count}": root}
        env["GIT_CONFIG_COUNT"] = str(count + 1)
    # Otherwise `git diff` takes the index's lock, and the user's own git command can fail on it.
    return env | {"GIT_OPTIONAL_LOCKS": "0"}


def git(root: str, *arguments: str) -> str:
    """Return what the command prints in `root`, or "" if git is missing, fails or is slow."""
    try:
        finished = subprocess.run(
            ["git", "-c", OWN_MARK, "-C", root, *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            env=environment(root),
        )
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""
    return finished.stdout.decode(errors="replace").strip() if finished.returncode == 0 else ""
