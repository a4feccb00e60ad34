"""Keeps one comment on a pull request up to date, through GitHub's REST API."""

import hashlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count
from typing import Any

from benchlog.errors import BenchlogError

_PAGE = 100
_LONGEST_WAIT = 60
_TRIES = 3
_CURES = {
    401: "set GITHUB_TOKEN to a token that has not expired",
    403: 'give the job "pull-requests: write"; a pull request from a fork cannot have it',
    404: "check GITHUB_REPOSITORY, and that the token may see it",
}


@dataclass(frozen=True)
class PullRequest:
    api: str
    repository: str
    number: int
    token: str = field(repr=False)


def put_comment(pull: PullRequest, body: str, key: str = "") -> None:
    """Update the comment that an earlier call with this `key` wrote, or write it."""
    marker = f"<!-- benchlog {hashlib.sha256(key.encode()).hexdigest()[:12]} -->"
    issues, comment = f"{pull.api}/repos/{pull.repository}/issues", {"body": f"{marker}\n{body}"}
    for page in count(1):
        comments = _request(pull, "GET", f"{issues}/{pull.number}/comments?per_page={_PAGE}&page={page}")
        if not isinstance(comments, list):
            raise BenchlogError(f"{pull.api} does not answer as GitHub's API does; check GITHUB_API_URL.")
        for existing in comments:
            if (existing.get("body") or "").startswith(marker) and _is_ours(pull, existing.get("user") or {}):
                _request(pull, "PATCH", f"{issues}/comments/{existing['id']}", comment)
                return
        if len(comments) < _PAGE:
            _request(pull, "POST", f"{issues}/{pull.number}/comments", comment)
            return


def _is_ours(pull: PullRequest, author: dict[str, Any]) -> bool:
    """Say whether benchlog wrote a comment.

    Anyone can paste the marker, and a token that may write can edit their comment too.
    """
    if author.get("type", "Bot") == "Bot":
        return True
    try:
        return bool(_request(pull, "GET", f"{pull.api}/user")["login"] == author.get("login"))
    except BenchlogError:
        return False  # A workflow's token is no user.


def _request(pull: PullRequest, method: str, url: str, body: dict[str, str] | None = None) -> Any:
    import requests

    from benchlog.model.http import session_options

    headers = {
        "Authorization": f"Bearer {pull.token}",
        "Accept": "application/vnd.github+json",
        "X-GitHub-Api-Version": "2022-11-28",
        "User-Agent": "benchlog",
    }
    for attempt in count(1):
        try:
            response = requests.request(method, url, json=body, headers=headers, timeout=30, **session_options())
            if (status := response.status_code) < 300:
                return response.json()
        except (OSError, ValueError) as error:
            raise BenchlogError(f"cannot reach GitHub at {pull.api} ({type(error).__name__}); try later.") from None
        wait = _wait(status, response.headers, method)
        if wait is None or wait > _LONGEST_WAIT or attempt == _TRIES:
            is_limited = wait is not None and status < 500
            cure = "its rate limit is used up, so try later" if is_limited else _CURES.get(status, "try later")
            raise BenchlogError(f"GitHub refused the comment ({status}); {cure}.")
        time.sleep(wait)
    raise AssertionError


def _wait(status: int, headers: Mapping[str, str], method: str) -> float | None:
    """Return the seconds until it is worth trying again, or None if it is not."""
    after, reset = (headers.get(name, "") for name in ("Retry-After", "X-RateLimit-Reset"))
    if status in (403, 429) and after.isdecimal():
        return float(after)
    if status in (403, 429) and headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    if status == 429:
        return _LONGEST_WAIT
    return 1 if status >= 500 and method != "POST" else None  # A POST that failed may yet have made a comment.
