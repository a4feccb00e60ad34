"""Fetches as much of a CI job's shallow clone as it takes to find where the commit left its base."""

import os
import subprocess
from contextlib import suppress

from benchlog.judging import lineage
from benchlog.model.runs import MAIN_REFS
from benchlog.record.git import environment
from benchlog.record.identity import github_event, is_in_ci_job, text_at
from benchlog.workspace import Workspace

_DEPTHS = (100, 1000, 10_000)
_LONGEST_FETCH = 300


def deepen(workspace: Workspace, base: str) -> None:
    """A fetch that is refused changes nothing: the check then says that its base is a guess."""
    git, wanted = workspace.git, os.environ.get("BENCHLOG_FETCH", "").strip()
    if wanted == "0" or not (wanted or is_in_ci_job(os.environ)) or not _is_shallow(workspace):
        return
    checkout, default = workspace.checkout(), text_at(github_event(os.environ), "repository", "default_branch")
    named = base.removeprefix("origin/") or checkout["base_ref"] or workspace.config.base or default
    listed = _git_remote(workspace, "ls-remote", "--heads", "origin", *([named] if named else MAIN_REFS))
    branch = next((ref for ref in (named, *MAIN_REFS) if f"\trefs/heads/{ref}\n" in listed), "")
    tip = [f"+refs/heads/{branch}:refs/remotes/origin/{branch}"] if branch else []
    for depth in _DEPTHS:
        commits = int(git("rev-list", "--count", "HEAD") or 0)
        has_fork = not branch or git("merge-base", "HEAD", f"origin/{branch}")
        if not _is_shallow(workspace) or (has_fork and commits >= _DEPTHS[0] // 2):
            return
        if depth > commits:  # A smaller depth would cut history off.
            _git_remote(
                workspace,
                "fetch",
                "--quiet",
                "--no-tags",
                f"--depth={depth}",
                "origin",
                lineage.git_commit(git, "HEAD"),
                *tip,
            )
        if not listed:
            return


def _is_shallow(workspace: Workspace) -> bool:
    return workspace.git("rev-parse", "--is-shallow-repository") == "true"


def _git_remote(workspace: Workspace, *arguments: str) -> str:
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.run(
            ["git", "-C", str(workspace.root), *arguments],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=_LONGEST_FETCH,
            env=environment(str(workspace.root)) | {"GIT_TERMINAL_PROMPT": "0"},
        ).stdout.decode(errors="replace")
    return ""
