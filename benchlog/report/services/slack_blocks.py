"""Lays out a suite's report as Slack messages, within Slack's limits and with users' text as text."""

import re
from collections.abc import Iterator
from typing import Any

from benchlog.model.results.reports import Report
from benchlog.model.text import printable
from benchlog.report.services import suite_text
from benchlog.report.services.suite_text import Item

Message = dict[str, Any]
_SECTION = 3000
_HEADER = 150
_BLOCKS = 50
_MESSAGE = 12_000  # Characters. Slack refuses much more as msg_blocks_too_long.
_MOST_MESSAGES = 10
_LONGEST_TEXT = 500
_ESCAPES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@\u200b", "`": "ˋ"}
_FUNCTION_NAME, _AS_CODE = re.compile(r"(?<= )ˋ([\w.&;]+)ˋ"), r"`\1`"  # As an explanation has it, after `text`.


def text(words: str, most: int = _LONGEST_TEXT) -> str:
    """Escape text and cut it to at most so many characters, between escapes and not within one."""
    escaped = "".join(_ESCAPES.get(letter, letter) for letter in printable(words[: most + 1]))
    return escaped if len(escaped) <= most else re.sub(r"&\w*$", "", escaped[: most - 1]) + "…"


def messages(report: Report) -> list[Message]:
    headline = text(suite_text.headline(report), _HEADER)
    pages: list[list[Message]] = [[{"type": "header", "text": {"type": "plain_text", "text": headline}}]]
    for words in _packed(
        [text(suite_text.subject(report))], *(_lines(*section) for section in suite_text.sections(report))
    ):
        if (
            len(pages[-1]) >= _BLOCKS - 1
            or sum(len(block["text"]["text"]) for block in pages[-1]) + len(words) > _MESSAGE
        ):
            pages.append([])
        pages[-1].append(_section(words))
    if len(pages) > _MOST_MESSAGES:
        pages[_MOST_MESSAGES - 1].append(_section("The rest is left out; `benchlog report` prints it all."))
    return [{"text": headline, "blocks": blocks} for blocks in pages[:_MOST_MESSAGES]]


def _section(words: str) -> Message:
    return {"type": "section", "text": {"type": "mrkdwn", "text": words, "verbatim": True}}


def _lines(title: str, items: list[Item]) -> list[str]:
    lines = [f"*{title}*"]
    for item in items:
        lines.append(" ".join([f"• `{text(item.name)}`", text(item.words), *map(_ping, item.pings[:20])]).rstrip())
        lines += [f"      {_FUNCTION_NAME.sub(_AS_CODE, text(detail))}" for detail in item.details if detail.strip()]
    return lines


def _packed(*groups: list[str]) -> Iterator[str]:
    for lines in groups:
        block = lines[0]
        for line in lines[1:]:
            if len(block) + 1 + len(line) > _SECTION:
                yield block
                block = line
            else:
                block += f"\n{line}"
        yield block


def _ping(owner: str) -> str:
    """Write a mention of an owner. Slack pings only by id. A name is shown as it is."""
    name = owner.strip("<@!> ")
    if re.fullmatch(r"[UW][A-Z0-9]{2,20}", name):
        return f"<@{name}>"
    if re.fullmatch(r"S[A-Z0-9]{2,20}", name):
        return f"<!subteam^{name}>"
    return f"<!{name}>" if name in ("here", "channel") else text(owner, 60)
