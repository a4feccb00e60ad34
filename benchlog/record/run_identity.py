"""Finds the commit, ref, CI run and machine that a run belongs to."""

import functools
import json
import os
import re
import zlib
from collections.abc import Mapping
from datetime import datetime
from typing import Any

from benchlog.record.git_commands import git
from benchlog.record.machine import machine_name

# GitHub's variable, then GitLab's, then Buildkite's.
_CI_VARIABLES = {
    "commit": ("GITHUB_SHA", "CI_COMMIT_SHA", "BUILDKITE_COMMIT"),
    "ref": ("GITHUB_REF_NAME", "CI_COMMIT_REF_NAME", "BUILDKITE_BRANCH"),
    "run": ("GITHUB_RUN_NUMBER", "CI_PIPELINE_IID", "BUILDKITE_BUILD_NUMBER"),
    "attempt": ("GITHUB_RUN_ATTEMPT",),
    "head": ("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA",),
    "base": ("CI_MERGE_REQUEST_TARGET_BRANCH_SHA", "CI_MERGE_REQUEST_DIFF_BASE_SHA"),
    "base_ref": ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_TARGET_BRANCH_NAME", "BUILDKITE_PULL_REQUEST_BASE_BRANCH"),
    "repository": ("CI_PROJECT_URL",),
}
KNOWN = "BENCHLOG_IDENTITY"
"""In a side of a pair, what `passed_on` has made. It saves each of the side's processes five git commands."""
_CI_MARKS = ("GITHUB_ACTIONS", "GITHUB_WORKSPACE", "GITHUB_EVENT_NAME", "GITLAB_CI", "BUILDKITE")
_REMOTE_URL = re.compile(r"(?:(https?)://(?:[^/]*@)?([^/@]+)/|(?:ssh://)?[\w.-]+@([\w.-]+)(?::\d+/|[:/]))([\w./~-]+)")
_passed_on: dict[str, str] = {}


@functools.cache
def identify(root: str) -> dict[str, Any]:
    """Return this process's identity.

    It is cached, because it takes several git commands; `new_run()` clears the cache.
    """
    return identity_in(root, os.environ)


def identity_in(root: str, env: Mapping[str, str]) -> dict[str, Any]:
    """Return the fields of a run that hold for a whole process, under the names that `model.Run` gives them."""
    settings, _, known = env.get(KNOWN, "").partition(" ")
    if known and settings == _digest_of_settings(root, env):
        return dict(json.loads(known))
    identity: dict[str, Any] = {field: _first_set(env, names) for field, names in _CI_VARIABLES.items()}
    if identity["commit"] in ("", "HEAD"):  # Buildkite says HEAD for a build that was started by hand.
        identity["commit"] = git(root, "rev-parse", "--verify", "--quiet", "HEAD")
    elif is_in_ci_job(env):
        workspace = env.get("GITHUB_WORKSPACE", "")
        root = workspace if workspace and os.path.exists(os.path.join(workspace, ".git")) else root
        if (checked_out := git(root, "rev-parse", "--verify", "--quiet", "HEAD")) not in ("", identity["commit"]):
            identity |= _other_checkout(root, checked_out, identity, github_event(env))
    identity["ref"] = identity["ref"] or git(root, "branch", "--show-current")
    if not identity["attempt"] and (retries := env.get("BUILDKITE_RETRY_COUNT", "")).isdecimal():
        identity["attempt"] = str(int(retries) + 1)

    # The raw object names its parents even in a shallow clone, where `git log` hides them.
    raw_commit = git(root, "cat-file", "commit", "--end-of-options", identity["commit"]).partition("\n\n")[0]
    event = github_event(env)
    identity |= _pull_request(identity, event, re.findall(r"^parent (\w+)$", raw_commit, re.M))
    edits = git(root, "diff", "--no-ext-diff", "--no-textconv", "--ignore-submodules=dirty", "HEAD", "--")
    return identity | {
        "commit_time": _commit_time(raw_commit, event, env),
        "dirty": bool(edits),
        "edits": f"{zlib.crc32(edits.encode()):08x}" if edits else "",
        "repository": identity["repository"] or _repository(root, env),
        "machine": env.get("BENCHLOG_MACHINE", "").strip() or machine_name(),
    }


def passed_on(root: str, env: Mapping[str, str]) -> str:
    """Return the value of KNOWN for a checkout that stays as it is. A process with other settings ignores it."""
    if (settings := _digest_of_settings(root, env)) not in _passed_on:
        _passed_on[settings] = json.dumps(identity_in(root, env))
    return f"{settings} {_passed_on[settings]}"


def _digest_of_settings(root: str, env: Mapping[str, str]) -> str:
    settings = [root, env.get("BENCHLOG_MACHINE"), *(_first_set(env, names) for names in _CI_VARIABLES.values())]
    return f"{zlib.crc32(ascii(settings).encode()):08x}"


def is_in_ci_job(env: Mapping[str, str]) -> bool:
    return any(env.get(name) for name in _CI_MARKS)


def default_branch(env: Mapping[str, str]) -> str:
    """Return the repository's default branch, if the CI service names it."""
    named = _first_set(env, ("CI_DEFAULT_BRANCH", "BUILDKITE_PIPELINE_DEFAULT_BRANCH"))
    return text_at(github_event(env), "repository", "default_branch") or named


def pull_request_number(event: object) -> str:
    """Return the number of the event's pull request, or "". A comment on a pull request comes as one on an issue."""
    is_commented = isinstance(event, dict) and isinstance(event.get("issue"), dict) and "pull_request" in event["issue"]
    return text_at(event, "issue" if is_commented else "pull_request", "number")


def _other_checkout(root: str, commit: str, named: Mapping[str, str], event: object) -> dict[str, str]:
    """Return the identity of what is checked out.

    The job has checked out another commit than its event names. On a comment, the event names main's tip.
    """
    if named["base_ref"] and named["ref"].endswith("/merge"):
        return {"commit": commit}  # A pull request's head, in place of its merge commit.
    if number := pull_request_number(event):
        is_merge = re.match(r"Merge [0-9a-f]{40} into [0-9a-f]{40}", git(root, "log", "-1", "--format=%s"))
        ref = f"{number}/merge" if is_merge else f"{number}/head"
        return {"commit": commit, "ref": ref, "base_ref": named["base_ref"] or named["ref"]}
    if git(root, "merge-base", "--end-of-options", commit, named["commit"]) == commit:
        return {"commit": commit}  # An earlier commit of the same ref.
    return {"commit": commit, "ref": git(root, "branch", "--show-current") or "detached"}


def github_event(env: Mapping[str, str]) -> object:
    """Return the payload of the event that started this GitHub job, or None."""
    try:
        with open(env["GITHUB_EVENT_PATH"], "rb") as file:
            return json.load(file)
    except (KeyError, OSError, ValueError):
        return None


def text_at(tree: object, *keys: str) -> str:
    """Return the text at a path of keys in a JSON document, or "" if there is none."""
    for key in keys:
        tree = tree.get(key) if isinstance(tree, dict) else None
    return str(tree) if isinstance(tree, str | int) else ""


def _first_set(env: Mapping[str, str], names: tuple[str, ...]) -> str:
    return next((value for name in names if (value := env.get(name, "").strip())), "")


def _pull_request(identity: dict[str, Any], event: object, parents: list[str]) -> dict[str, str]:
    base_ref = identity["base_ref"] or text_at(event, "pull_request", "base", "ref")
    head = text_at(event, "pull_request", "head", "sha") or identity["head"]
    base = text_at(event, "pull_request", "base", "sha") or identity["base"]
    if queued_for := text_at(event, "merge_group", "base_ref").removeprefix("refs/heads/"):
        return {"head": identity["commit"], "base": text_at(event, "merge_group", "base_sha"), "base_ref": queued_for}
    if len(parents) == 2 and (head == parents[1] or (not head and identity["ref"].endswith("/merge"))):
        # The event's base can be older than the one that GitHub really merged in.
        base, head = parents
    if base_ref and not head:
        head = identity["commit"]
    return {"head": head, "base": base, "base_ref": base_ref}


def _commit_time(raw_commit: str, event: object, env: Mapping[str, str]) -> float | None:
    if committed := re.search(r"^committer .* (\d+) [-+]\d+$", raw_commit, re.M):
        return float(committed[1])
    try:
        stamp = text_at(event, "head_commit", "timestamp") or env.get("CI_COMMIT_TIMESTAMP", "")
        return datetime.fromisoformat(stamp).timestamp()
    except ValueError:
        return None


def _repository(root: str, env: Mapping[str, str]) -> str:
    """Return the repository's web address, without the credentials that a CI remote often holds."""
    if name := env.get("GITHUB_REPOSITORY"):
        return f"{env.get('GITHUB_SERVER_URL', 'https://github.com')}/{name}"
    if not (remote := _REMOTE_URL.fullmatch(git(root, "config", "--get", "remote.origin.url"))):
        return ""
    scheme, web_host, ssh_host, path = remote.groups()
    return f"{scheme or 'https'}://{web_host or ssh_host}/{path.rstrip('/').removesuffix('.git')}"
