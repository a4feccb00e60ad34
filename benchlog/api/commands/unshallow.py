"""Fetches as much of a CI job's shallow clone as it takes to find where the commit left its base."""

import os

from benchlog.model.measurements.runs import MAIN_REFS
from benchlog.record.identity.run_identity import default_branch, is_in_ci_job
from benchlog.workspace import Workspace

_DEPTHS = (100, 1000, 10_000)


def deepen(workspace: Workspace, base: str) -> None:
    """Fetch more commits. A fetch that is refused changes nothing: the check then says that its base is a guess."""
    git, wanted = workspace.git(), os.environ.get("BENCHLOG_FETCH", "").strip()
    if wanted == "0" or not (wanted or is_in_ci_job(os.environ)) or not git.is_shallow():
        return
    named = base.removeprefix("origin/") or workspace.checkout()["base_ref"] or workspace.config.base
    named = named or default_branch(os.environ)
    listed = git.remote_branches([named] if named else MAIN_REFS)
    branches = (listed or [])[:1]
    for depth in _DEPTHS:
        commits = len(git.commits_in("HEAD"))
        has_fork = all(git.merge_base("HEAD", f"origin/{branch}") for branch in branches)
        if not git.is_shallow() or (has_fork and commits >= _DEPTHS[0] // 2):
            return
        if depth > commits:  # A smaller depth would cut history off.
            git.fetch(depth, git.commit("HEAD"), branches)
        if not listed:
            return
