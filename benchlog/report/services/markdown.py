"""Writes a check as GitHub's Markdown: worst first, the unchanged folded away, and within a limit of size."""

import re
from collections import Counter
from collections.abc import Sequence

from benchlog.model import secrets
from benchlog.model.results.verdicts import Check, Result
from benchlog.model.words.text import printable
from benchlog.report.text import advice, verdict_text

COMMENT_LIMIT = 65_000
"""Bytes. GitHub takes 65,536 characters, and the rest is for the comment's marker."""
SUMMARY_LIMIT = 900_000
_MOST_REASONS = 20
_LONGEST_NAME = 120
_MARKS = {
    "regressed": "🔺 **regressed**",
    "missing": "❓ **missing**",
    "unproven": "❔ **unproven**",
    "changed": "❔ **changed**",
    "improved": "🔹 improved",
}
_NAME_COLUMNS = (1, 2, 3)


def code(name: str) -> str:
    """Write a user's name as a code span, in which Markdown, HTML and mentions mean nothing. For a table's cell."""
    name = secrets.of_process().text(name)  # First, since a secret that is cut short is not recognised.
    name = printable(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…").replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    pad = " " if len(fence) > 1 or name != name.strip() else ""
    return name and f"{fence}{pad}{name}{pad}{fence}"


def text(words: str) -> str:
    """Escape prose that may hold users' text. A zero-width space stops what GitHub links even when it is escaped."""
    escaped = re.sub(r"[\\`*_\[\]<>|~&$!#]", r"\\\g<0>", printable(words))
    return re.sub(r"@|#|:(?=\S)|(?<=www)\.", "\u200b\\g<0>\u200b", escaped).replace("\\\u200b#", "\\#")


def _with_names(words: str) -> str:
    """Escape prose in which functions' names stand between backticks."""
    parts = re.split(r"(?<!\S)`([^`]+)`(?![^\s,:;])", words)
    return "".join(code(part) if place % 2 else text(part) for place, part in enumerate(parts))


def safe(cells: Sequence[str], names: Sequence[int]) -> list[str]:
    return [code(cell) if column in names else text(cell[:500]) for column, cell in enumerate(cells)]


def table(header: Sequence[str], rows: Sequence[str]) -> str:
    rule = ["---:" if title.startswith(">") else "---" for title in header]
    return "\n".join([row([title.lstrip(">") for title in header]), row(rule), *rows])


def row(cells: Sequence[str]) -> str:
    return f"| {' | '.join(cells)} |"


def of_advice(piece: advice.Advice) -> str:
    return f"{text(piece.words)}\n\n{advice.fenced(piece)}"


def of_check(check: Check, limit: int = COMMENT_LIMIT) -> str:
    parts = [
        f"### benchlog: {verdict_text.tally(check)}",
        f"{text(verdict_text.subject(check))}; {verdict_text.ruled_out(check)}.",
    ]
    parts += [f"> {text(line)}" for line in check.notes]
    parts += map(of_advice, verdict_text.advice_on(check))
    if reasons := [why for why in verdict_text.explanations(check) if why.causes][:_MOST_REASONS]:
        parts.append("\n".join(f"- {code(why.benchmark)} {_with_names(why.summary[:400])}" for why in reasons))
    room = limit - len("".join(parts).encode()) - 1000  # For the tables' headings, the fold and the last line.
    shown: dict[bool, list[str]] = {True: [], False: []}
    left_out: Counter[str] = Counter()
    for result in sorted(check.results, key=lambda result: not verdict_text.is_notable(result)):
        line = _row(result)
        room -= len(line.encode()) + 1
        if room < 0:
            left_out[result.label] += 1
        else:
            shown[verdict_text.is_notable(result)].append(line)
    if shown[True]:
        parts.append(table(verdict_text.HEADER, shown[True]))
    if shown[False]:
        folded = table(verdict_text.HEADER, shown[False])
        are_all_unchanged = all(
            result.label == "unchanged" or verdict_text.is_notable(result) for result in check.results
        )
        title = "unchanged" if are_all_unchanged else "more that did not regress"
        parts.append(f"<details><summary>{len(shown[False]):,} {title}</summary>\n\n{folded}\n\n</details>")
    if left_out:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in left_out.items())
        parts.append(f"Left out for lack of room: {counts}. `benchlog check --json` lists all.")
    return "\n\n".join(parts) + "\n"


def of_error(message: str) -> str:
    return f"### benchlog could not check this commit\n\n{text(message)}\n"


def _row(result: Result) -> str:
    verdict, *rest = safe(verdict_text.row(result), _NAME_COLUMNS)
    return row([_MARKS.get(verdict, verdict), *rest])
