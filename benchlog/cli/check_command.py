"""`benchlog check`: did this commit get slower? `ab` and `run --against` print and publish their verdicts here too."""

import os
import re
from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from benchlog.api import checks
from benchlog.api.history import History
from benchlog.cli import options
from benchlog.cli.options import add_flag, add_text
from benchlog.cli.output import print_json, say
from benchlog.errors import BenchlogError
from benchlog.model.plain import plain
from benchlog.model.verdicts import Check, CheckInterrupted
from benchlog.record.run_identity import github_event, pull_request_number
from benchlog.report import markdown, verdict_text
from benchlog.workspace import Workspace

_OF_CHECK = ("commit", "base", "no_pull", "confirm", "budget", "wait", "partial")


def add_check_options(parser: ArgumentParser) -> None:
    options.add_series(parser)
    add_text(parser, "--commit", "the commit to judge (the checked-out one)")
    add_text(parser, "--base", "the ref or commit to judge it against", "REF")
    add_flag(parser, "--no-pull", "use the local store even if INFLUXDB_HOST is set")
    add_flag(parser, "--require-baseline", "exit with 2 if no series has enough history")
    doubtful = "measure what the history leaves in doubt against the base (the default)"
    parser.add_argument("--confirm", action=BooleanOptionalAction, default=True, help=doubtful)
    options.add_budget(parser, "the longest that confirming takes (10min)")
    parser.add_argument("--wait", type=options.duration, metavar="TIME", help="give other jobs that long to report")
    add_flag(parser, "--partial", "only some benchmarks were run; the rest are not missing")
    add_strict(parser)
    add_comment(parser)
    options.add_formats(parser)


def add_strict(parser: ArgumentParser) -> None:
    parser.add_argument("--strict", action=BooleanOptionalAction, help="exit with 2 if a series is unproven (default)")


def add_comment(parser: ArgumentParser) -> None:
    add_flag(parser, "--comment", "keep a comment on the pull request up to date")
    parser.add_argument("--comment-key", default="", metavar="KEY", help="tells apart the comments of several jobs")


def run_check(arguments: Namespace) -> int:
    try:
        with shown_if_interrupted(arguments):
            check = History().check(**options.given(arguments, *options.SERIES, *_OF_CHECK))
    except BenchlogError as error:
        words = markdown.of_error(str(error))
        _publish(arguments, words, words)
        raise
    checks.deliver(Workspace.find(), check)
    return conclude(check, arguments, arguments.require_baseline)


def conclude(check: Check, arguments: Namespace, requires_baseline: bool = False) -> int:
    """Print and publish the verdicts, and return the exit status."""
    _print(check, arguments)
    if arguments.comment or os.environ.get("GITHUB_STEP_SUMMARY"):
        _publish(arguments, markdown.of_check(check, markdown.SUMMARY_LIMIT), markdown.of_check(check))
    if requires_baseline and not check.has_baseline:
        raise BenchlogError(check.notes[-1])
    if (status := check.status(arguments.strict is not False)) == 2:
        raise BenchlogError(verdict_text.not_judged(check))
    return status


@contextmanager
def shown_if_interrupted(arguments: Namespace) -> Iterator[None]:
    """Print what is known at Ctrl-C. It is not published, since a cancelled job has no verdict."""
    try:
        yield
    except CheckInterrupted as interrupted:
        _print(interrupted.known, arguments)
        raise


def _print(check: Check, arguments: Namespace) -> None:
    if arguments.json:
        print_json(plain(check))
    else:
        text = markdown.of_check(check).rstrip() if arguments.markdown else verdict_text.for_terminal(check)
        print(_for_the_action(text))


def _for_the_action(text: str) -> str:
    """Name the action's key in advice, if the action runs this command. Its user cannot give options."""
    if "GITHUB_ACTION_PATH" not in os.environ:
        return text
    return re.sub(r"(give a (?:larger )?)--budget", r"\1`budget`", text)


def _publish(arguments: Namespace, summary: str, comment: str) -> None:
    """Report from inside a GitHub Actions job. A failure here is said, and never changes a verdict."""
    add_to_job_summary(_for_the_action(summary))
    if arguments.comment:
        _comment(_for_the_action(comment), arguments.comment_key)


def add_to_job_summary(text: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write(f"{text}\n")
        except OSError as error:
            say(f"cannot write the job summary ({error.strerror}); check GITHUB_STEP_SUMMARY.")


def _comment(text: str, key: str) -> None:
    from benchlog.report.github import Comments  # It loads requests.

    by_ref = re.fullmatch(r"(\d+)/merge", os.environ.get("GITHUB_REF_NAME", ""))
    number = pull_request_number(github_event(os.environ)) or (by_ref[1] if by_ref else "")
    try:
        Comments(os.environ, number).put(text, key)
    except BenchlogError as error:
        instead = " The verdict is in the job summary." if "GITHUB_STEP_SUMMARY" in os.environ else ""
        say(f"no comment was written: {error}{instead}")
