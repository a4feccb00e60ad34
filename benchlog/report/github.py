"""Keeps one comment on a pull request up to date, through GitHub's REST API."""

import hashlib
import http.client
import json
import time
import urllib.error
import urllib.request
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


class _NoRedirect(urllib.request.HTTPRedirectHandler):
    """urllib would take the token along to wherever a redirect leads."""

    def redirect_request(self, *arguments: Any) -> None:
        return None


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
    """Anyone can paste the marker, and a token that may write can edit their comment too."""
    if author.get("type", "Bot") == "Bot":
        return True
    try:
        return bool(_request(pull, "GET", f"{pull.api}/user")["login"] == author.get("login"))
    except BenchlogError:
        return False  # A workflow's token is no user.


def _request(pull: PullRequest, method: str, url: str, body: dict[str, str] | None = None) -> Any:
    headers = {
        "Authorization": f"Bearer {pull.token}",
        "Accept": "application/vnd.github+json",
        "Content-Type": "application/json",
        "X-GitHub-Api-Version": "2022-11-28",
        "User-Agent": "benchlog",
    }
    request = urllib.request.Request(url, json.dumps(body).encode() if body else None, headers, method=method)
    for attempt in count(1):
        try:
            with urllib.request.build_opener(_NoRedirect).open(request, timeout=30) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            wait = _wait(error, method)
            if wait is None or wait > _LONGEST_WAIT or attempt == _TRIES:
                is_limited = wait is not None and error.code < 500
                cure = "its rate limit is used up, so try later" if is_limited else _CURES.get(error.code, "try later")
                raise BenchlogError(f"GitHub refused the comment ({error.code}); {cure}.") from None
            time.sleep(wait)
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise BenchlogError(f"cannot reach GitHub at {pull.api} ({type(error).__name__}); try later.") from None
    raise AssertionError


def _wait(error: urllib.error.HTTPError, method: str) -> float | None:
    """Seconds until it is worth trying again, if it is."""
    after, reset = (error.headers.get(name, "") for name in ("Retry-After", "X-RateLimit-Reset"))
    if error.code in (403, 429) and after.isdecimal():
        return float(after)
    if error.code in (403, 429) and error.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    if error.code == 429:
        return _LONGEST_WAIT
    return 1 if error.code >= 500 and method != "POST" else None  # A POST that failed may yet have made a comment.
