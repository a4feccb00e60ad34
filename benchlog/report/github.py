"""Keeps one comment on a pull request up to date, through GitHub's REST API."""

import hashlib
import time
from collections.abc import Mapping
from itertools import count
from typing import Any

import requests

from benchlog.errors import BenchlogError
from benchlog.model.http import session_options

_PAGE = 100
_LONGEST_WAIT = 60
_TRIES = 3
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28", "User-Agent": "benchlog"}
_CURES = {
    401: "set GITHUB_TOKEN to a token that has not expired",
    403: 'give the job "pull-requests: write"; a pull request from a fork cannot have it',
    404: "check GITHUB_REPOSITORY, and that the token may see it",
}


class Comments:
    """The comments of the pull request whose job this is."""

    def __init__(self, env: Mapping[str, str], number: str) -> None:
        self._token, repository = env.get("GITHUB_TOKEN", "").strip(), env.get("GITHUB_REPOSITORY", "")
        if not number.isdecimal() or not repository:
            raise BenchlogError("this is not a pull request's job.")
        if not self._token or not (self._token.isascii() and self._token.isprintable()):
            raise BenchlogError("GITHUB_TOKEN is not set to a token.")
        self._api = env.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        self._issues, self._number = f"repos/{repository}/issues", int(number)

    def put(self, body: str, key: str) -> None:
        """Update the comment that an earlier call with this `key` wrote, or write it."""
        marker = f"<!-- benchlog {hashlib.sha256(key.encode()).hexdigest()[:12]} -->"
        comment = {"body": f"{marker}\n{body}"}
        for page in count(1):
            comments = self._request("GET", f"{self._issues}/{self._number}/comments?per_page={_PAGE}&page={page}")
            if not isinstance(comments, list):
                raise BenchlogError(f"{self._api} does not answer as GitHub's API does; check GITHUB_API_URL.")
            for existing in comments:
                if (existing.get("body") or "").startswith(marker) and self._is_ours(existing.get("user") or {}):
                    self._request("PATCH", f"{self._issues}/comments/{existing['id']}", comment)
                    return
            if len(comments) < _PAGE:
                self._request("POST", f"{self._issues}/{self._number}/comments", comment)
                return

    def _is_ours(self, author: dict[str, Any]) -> bool:
        """Say whether benchlog wrote a comment. Anyone can paste the marker, and a token can edit theirs too."""
        if author.get("type", "Bot") == "Bot":
            return True
        try:
            return bool(self._request("GET", "user")["login"] == author.get("login"))
        except BenchlogError:
            return False  # A workflow's token is no user.

    def _request(self, method: str, path: str, body: dict[str, str] | None = None) -> Any:
        url, headers = f"{self._api}/{path}", _HEADERS | {"Authorization": f"Bearer {self._token}"}
        for attempt in range(1, _TRIES + 1):
            try:
                response = requests.request(method, url, json=body, headers=headers, timeout=30, **session_options())
                if (status := response.status_code) < 300:
                    return response.json()
            except (OSError, ValueError) as error:
                cause = type(error).__name__
                raise BenchlogError(f"cannot reach GitHub at {self._api} ({cause}); try later.") from None
            wait = _wait(status, response.headers, method)
            if wait is None or wait > _LONGEST_WAIT or attempt == _TRIES:
                break
            time.sleep(wait)
        is_limited = wait is not None and status < 500
        cure = "its rate limit is used up, so try later" if is_limited else _CURES.get(status, "try later")
        raise BenchlogError(f"GitHub refused the comment ({status}); {cure}.")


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
