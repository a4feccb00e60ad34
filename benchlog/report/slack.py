"""Sends a suite's report to Slack, within Slack's limits and with users' text as text.

It goes by a webhook, or by a bot token, which can add the charts.
"""

import logging
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.client import HTTPException
from itertools import chain
from typing import Any

from slack_sdk import WebClient, WebhookClient
from slack_sdk.errors import SlackApiError, SlackClientError
from slack_sdk.http_retry import RetryHandler
from slack_sdk.http_retry.builtin_handlers import RateLimitErrorRetryHandler

from benchlog.errors import BenchlogError
from benchlog.model.suites import Report
from benchlog.model.text import printable
from benchlog.report import suite_text
from benchlog.report.suite_text import Item

Message = dict[str, Any]
_SECTION = 3000
_HEADER = 150
_BLOCKS = 50
_MESSAGE = 12_000  # Characters. Slack refuses much more as msg_blocks_too_long.
_MOST_MESSAGES = 10
_LONGEST_TEXT = 500
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "`": "ˋ"}
_FUNCTION_NAME, _AS_CODE = re.compile(r"(?<= )ˋ([\w.&;]+)ˋ"), r"`\1`"  # As an explanation has it, after `text`.
MOST_IMAGES = 30
_IMAGES_AT_ONCE = 10
_LARGEST_IMAGE = 10 << 20
_LONGEST_WAIT = 60
_TOKEN_CURE = "check BENCHLOG_SLACK_TOKEN"
_CURES = {
    "channel_not_found": "check slack_channel in benchlog.yaml",
    "not_in_channel": "invite the bot to the channel",
    "missing_scope": "give the bot chat:write and files:write",
    **dict.fromkeys(("invalid_auth", "not_authed", "token_revoked", "account_inactive"), _TOKEN_CURE),
}


def text(words: str, most: int = _LONGEST_TEXT) -> str:
    """Escape text and cut it to at most so many characters, between escapes and not within one."""
    escaped = "".join(_ESCAPES.get(letter, letter) for letter in printable(words[: most + 1]))
    return escaped if len(escaped) <= most else re.sub(r"&\w*$", "", escaped[: most - 1]) + "…"


def messages(report: Report) -> list[Message]:
    headline = text(suite_text.headline(report), _HEADER)
    pages: list[list[Message]] = [[{"type": "header", "text": {"type": "plain_text", "text": headline}}]]
    blocks = [text(suite_text.subject(report))]
    for title, items in suite_text.sections(report):
        blocks.append(f"*{title}*")
        for line in chain.from_iterable(map(_lines, items)):
            if len(blocks[-1]) + 1 + len(line) > _SECTION:
                blocks.append(line)
            else:
                blocks[-1] += f"\n{line}"
    for words in blocks:
        size = sum(len(block["text"]["text"]) for block in pages[-1])
        if len(pages[-1]) >= _BLOCKS - 1 or size + len(words) > _MESSAGE:
            pages.append([])
        pages[-1].append(_section(words))
    if len(pages) > _MOST_MESSAGES:
        pages[_MOST_MESSAGES - 1].append(_section("The rest is left out; `benchlog report` prints it all."))
    return [{"text": headline, "blocks": page} for page in pages[:_MOST_MESSAGES]]


def _section(words: str) -> Message:
    return {"type": "section", "text": {"type": "mrkdwn", "text": words, "verbatim": True}}


def _lines(item: Item) -> list[str]:
    first = " ".join([f"• `{text(item.name)}`", text(item.words), *map(_ping, item.pings[:20])]).rstrip()
    return [first, *(f"      {_FUNCTION_NAME.sub(_AS_CODE, text(line))}" for line in item.details if line.strip())]


def _ping(owner: str) -> str:
    """Write a mention of an owner. Slack pings only by id. A name is shown as it is."""
    name = owner.strip("<@!> ")
    if re.fullmatch(r"[UW][A-Z0-9]{2,20}", name):
        return f"<@{name}>"
    if re.fullmatch(r"S[A-Z0-9]{2,20}", name):
        return f"<!subteam^{name}>"
    return f"<!{name}>" if name in ("here", "channel") else text(owner, 60)


class _PatientWithinReason(RateLimitErrorRetryHandler):
    def _can_retry(self, *, response: Any = None, **rest: Any) -> bool:
        if not super()._can_retry(response=response, **rest):
            return False
        waits = [value[0] for name, value in response.headers.items() if name.lower() == "retry-after"]
        return all(wait.isdecimal() and int(wait) <= _LONGEST_WAIT for wait in waits)


class Slack:
    def __init__(self, env: Mapping[str, str], channel: str) -> None:
        token, webhook = (env.get(name, "").strip() for name in ("BENCHLOG_SLACK_TOKEN", "BENCHLOG_SLACK_WEBHOOK"))
        if not (token and channel) and not webhook:
            cure = "set BENCHLOG_SLACK_WEBHOOK, or BENCHLOG_SLACK_TOKEN with slack_channel under suite in benchlog.yaml"
            raise BenchlogError(f"there is no way to reach Slack; {cure}.")
        # The library's own log lines can hold the webhook's address, which is a secret.
        (quiet := logging.Logger("benchlog.slack")).addHandler(logging.NullHandler())
        retries: list[RetryHandler] = [_PatientWithinReason(max_retry_count=3)]
        api = env.get("BENCHLOG_SLACK_API") or WebClient.BASE_URL
        self._bot = WebClient(token, api, retry_handlers=retries, logger=quiet) if token and channel else None
        self._webhook = WebhookClient(webhook, retry_handlers=retries, logger=quiet)
        self._channel, self._thread = channel, None

    def post(self, report: Report) -> None:
        """Post the report. With a bot, what does not fit the first message goes into its thread."""
        for message in messages(report):
            with _explained("the report", _TOKEN_CURE if self._bot else "check BENCHLOG_SLACK_WEBHOOK") as refuse:
                if self._bot:
                    posted = self._bot.chat_postMessage(channel=self._channel, thread_ts=self._thread, **message)
                    self._channel, self._thread = posted["channel"], self._thread or posted["ts"]
                elif (answer := self._webhook.send(**message)).status_code != 200 or answer.body.strip() != "ok":
                    refuse(answer.status_code, answer.body)

    def add_images(self, report: Report) -> None:
        """Add the charts, after `post`. Those of benchmarks that regressed come first."""
        if not self._bot:
            return
        entries = sorted(report.entries, key=lambda entry: not any(result.fails for result in entry.results))
        paths = [(entry.title, report.folder / name) for entry in entries for name in entry.outcome.images]
        files = [
            {"file": str(path), "filename": "chart.png", "title": text(title, 200)}
            for title, path in paths
            if path.is_file() and 0 < path.stat().st_size <= _LARGEST_IMAGE
        ][:MOST_IMAGES]
        for at in range(0, len(files), _IMAGES_AT_ONCE):
            some = files[at : at + _IMAGES_AT_ONCE]
            with _explained("the charts", _TOKEN_CURE):
                self._bot.files_upload_v2(file_uploads=some, channel=self._channel, thread_ts=self._thread)


@contextmanager
def _explained(what: str, usual_cure: str) -> Iterator[Any]:
    """Turn a failure of Slack into an error with a cure.

    No exception's own text is shown, since it can quote the token or the webhook's address.
    """

    def refuse(status: int, reason: object) -> None:
        word = reason if isinstance(reason, str) and reason.isidentifier() and len(reason) < 60 else f"status {status}"
        cure = "wait a while" if status == 429 or status >= 500 else _CURES.get(word, usual_cure)
        raise BenchlogError(f'Slack refused {what} ({word}); {cure}, and run "benchlog report --slack".') from None

    try:
        yield refuse
    except SlackApiError as error:
        refuse(getattr(error.response, "status_code", 0), error.response.get("error"))
    except (SlackClientError, OSError, HTTPException, ValueError) as error:
        cause = getattr(getattr(error, "reason", error), "strerror", None) or type(error).__name__
        raise BenchlogError(f"could not send {what} to Slack ({cause}); check the network, and {usual_cure}.") from None
