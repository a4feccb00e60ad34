"""Reports from inside a GitHub Actions job. A failure here is said, and never changes a verdict."""

import os
import re

from benchlog.cli.output import say
from benchlog.errors import BenchlogError
from benchlog.record.identity.run_identity import github_event, pull_request_number
from benchlog.report.services.github import PullRequest, put_comment


def add_to_summary(markdown: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write(f"{markdown}\n")
        except OSError as error:
            say(f"cannot write the job summary ({error.strerror}); check GITHUB_STEP_SUMMARY.")


def comment(markdown: str, key: str) -> None:
    env = os.environ
    by_ref = re.fullmatch(r"(\d+)/merge", env.get("GITHUB_REF_NAME", ""))
    number = pull_request_number(github_event(env)) or (by_ref[1] if by_ref else "")
    token, repository = env.get("GITHUB_TOKEN", "").strip(), env.get("GITHUB_REPOSITORY", "")
    try:
        if not number.isdecimal() or not repository:
            raise BenchlogError("this is not a pull request's job.")
        if not token or not (token.isascii() and token.isprintable()):
            raise BenchlogError("GITHUB_TOKEN is not set to a token.")
        api = env.get("GITHUB_API_URL", "https://api.github.com").rstrip("/")
        put_comment(PullRequest(api, repository, int(number), token), markdown, key)
    except BenchlogError as error:
        say(f"no comment was written: {error}{' The verdict is in the job summary.' * ('GITHUB_STEP_SUMMARY' in env)}")
