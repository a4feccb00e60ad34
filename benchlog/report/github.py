"""Keeps one comment on a pull request up to date, through GitHub's REST API."""

import hashlib
import json
import time
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model.http import Answer, Deadline, Session, with_retries

_PAGE = 100
_ANSWER_SECONDS, _RETRY_SECONDS = 30, 130
_UNSTATED_WAIT = 60  # GitHub asks for a minute's pause after a 429 that names none.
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
        self._session = Session()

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

        def send() -> Answer:
            answer = self._session.request(method, url, _ANSWER_SECONDS, json=body, headers=headers)
            return replace(answer, wait=_rate_limit_wait(answer))

        def may_pass(answer: Answer) -> bool:
            # A POST that failed may yet have made a comment.
            return answer.wait is not None or (answer.status >= 500 and method != "POST")

        answer = with_retries(send, may_pass, Deadline(_RETRY_SECONDS))
        if answer.status >= 300:
            cure = _CURES.get(answer.status, "try later")
            if answer.wait is not None:
                cure = "its rate limit is used up, so try later"
            raise BenchlogError(f"GitHub refused the comment ({answer.status}); {cure}.")
        cause = answer.text
        if answer.status >= 200:
            try:
                return json.loads(answer.text)
            except ValueError:
                cause = "its answer is not JSON"
        raise BenchlogError(f"cannot reach GitHub at {self._api} ({cause}); try later.")


def _rate_limit_wait(answer: Answer) -> float | None:
    """Return the seconds until GitHub's rate limit ends, or None if the answer is not about it."""
    if answer.status not in (403, 429):
        return None
    if answer.wait is not None:
        return answer.wait
    reset = answer.headers.get("X-RateLimit-Reset", "")
    if answer.headers.get("X-RateLimit-Remaining") == "0" and reset.isdecimal():
        return max(int(reset) - time.time(), 0) + 1
    return _UNSTATED_WAIT if answer.status == 429 else None
