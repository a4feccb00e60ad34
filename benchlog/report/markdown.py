"""Writes a check as GitHub's Markdown, for someone who has not met benchlog.

What fails comes first, one entry for each cause, and then what to do. The rest is in tables, within a limit of size.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from benchlog.model import notes, secrets
from benchlog.model.text import printable, sentence
from benchlog.model.verdicts import Check, Result
from benchlog.report import terminal, verdict_text

COMMENT_LIMIT = 65_000
"""Bytes. GitHub takes 65,536 characters, and the rest is for the comment's marker."""
SUMMARY_LIMIT = 900_000
_MOST_ENTRIES = 20
_LONGEST_NAME = _LONGEST_CELL = 500
_HEADER = ("verdict", "benchmark", "metric", "on", ">before", ">after", ">change", "note")
_OF_NAMES = ("benchmark", "metric", "on", "commit", "after", "command")
"""The headings of the columns that hold users' names."""
_SAID_BY_ENTRIES = ("proven", "cleared", "left unproven")
_MEANINGS = {
    "regressed": ("🔺", "got worse"),
    "missing": ("❓", "is missing"),
    "failed": ("❌", "failed"),
    "interrupted": ("❌", "was interrupted"),
    "running": ("❓", "has not ended"),
    "unproven": ("❔", "could not be judged"),
    "changed": ("❔", "changed"),
    "improved": ("🔹", "got better"),
}
_LINKED = re.compile(r"@|#\w|://|www\.|:[\w+-]+:|GH-\d", re.I)
"""What GitHub makes a mention, a link or an emoji of, even when it is escaped."""


def code(name: str, in_table: bool = False) -> str:
    """Write a user's name as a code span, in which Markdown, HTML and mentions mean nothing."""
    name = secrets.of_process().text(name)  # First, since a secret that is cut short is not recognised.
    return _span(printable(name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"), in_table)


def _span(name: str, in_table: bool) -> str:
    if in_table:
        name = name.replace("|", "\\|")
    fence = "`" * (1 + max(map(len, re.findall("`+", name)), default=0))
    pad = " " if len(fence) > 1 or name != name.strip() else ""
    return name and f"{fence}{pad}{name}{pad}{fence}"


def text(words: str, in_table: bool = False) -> str:
    """Escape prose that may hold users' text. A word that GitHub would link becomes code, so it can still be copied."""

    def escaped(word: str) -> str:
        if not _LINKED.search(word):
            return re.sub(r"[\\`*_\[\]<>|~&$!#]", r"\\\g<0>", word)
        name = word.rstrip(",.;")
        return _span(name, in_table) + word[len(name) :]

    joined = " ".join(map(escaped, printable(words).split(" ")))
    return re.sub(r"^( *\d*)([-+.)])(?=[ -]|$)", r"\1\\\2", joined)  # Or it would begin a list.


def _with_names(words: str) -> str:
    """Escape prose in which functions' names stand between backticks."""
    parts = re.split(r"(?<!\S)`([^`]+)`(?![^\s,:;])", words)
    return "".join(code(part) if place % 2 else text(part) for place, part in enumerate(parts))


def _cut(words: str) -> str:
    return secrets.of_process().text(words)[:_LONGEST_CELL]


def lines(parts: Iterable[str | terminal.Table | terminal.Advice]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, terminal.Advice):
            yield f"\n{_advice(part)}"
        elif isinstance(part, terminal.Table):
            yield _table(part.header, [_row(part.header, cells) for cells in part.rows])
        else:
            yield part and f"{text(part)}  "


def _table(header: Sequence[str], rows: Sequence[str]) -> str:
    titles = " | ".join(title.lstrip(">") for title in header)
    rule = " | ".join("---:" if title.startswith(">") else "---" for title in header)
    return "\n".join([f"| {titles} |", f"| {rule} |", *rows])


def _row(header: Sequence[str], cells: Sequence[str]) -> str:
    safe = []
    for title, cell in zip(header, cells, strict=True):
        safe.append(code(cell, in_table=True) if title in _OF_NAMES else text(_cut(cell), in_table=True))
    return f"| {' | '.join(safe)} |"


def _advice(piece: terminal.Advice) -> str:
    """Write its lines as a block of code, in which nothing needs escaping."""
    lines = "\n".join(piece.lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", lines)), default=0))
    return f"{text(piece.words)}\n\n{fence}{piece.language}\n{lines}\n{fence}"


def of_check(check: Check, limit: int = COMMENT_LIMIT) -> str:
    opening = f"This compares {text(verdict_text.subject(check))}."
    if cleared := verdict_text.ruled_out(check, "results"):
        opening += f" {sentence(cleared)}"
    parts = [f"### benchlog: {verdict_text.tally(check, 'results')}", opening]
    about = notes.for_newcomers(reason for reason in check.reasons if reason.kind not in _SAID_BY_ENTRIES)
    ending = [f"> {text(line)}" for line in about]
    if pieces := verdict_text.advice_on(check):
        ending += ["#### What to do", *map(_advice, pieces)]
    room = limit - len("".join([*parts, *ending]).encode()) - 1000  # For the tables' headings, the fold and the end.
    told: set[tuple[str, ...]] = set()
    entries = verdict_text.by_cause(result for result in check.results if result.needs_action or result.why)
    for entry in entries[:_MOST_ENTRIES]:
        words = _entry(entry)
        if len(words.encode()) < room / 2:
            room -= len(words.encode()) + 2
            parts.append(words)
            told |= {result.key for result in (entry.lead, *entry.others)}
    rest = [result for result in check.results if result.key not in told]
    return "\n\n".join([*parts, *ending, *_tables(rest, room)]) + "\n"


def of_error(message: str) -> str:
    return f"### benchlog could not check this commit\n\n{text(message)}\n"


def _entry(entry: verdict_text.Entry) -> str:
    result, shown = entry.lead, verdict_text.row(entry.lead)
    mark, meaning = _MEANINGS.get(result.label, ("", result.label))
    if result.evidence == "output" and result.label == "regressed":
        meaning = "gives another result"
    figures = shown.value and f"is {text(shown.value)}"
    if shown.value and shown.baseline:
        figures = f"went from {text(shown.baseline)} to {text(shown.value)}{shown.change and f' ({shown.change})'}"
    place = shown.place and f"on {code(shown.place)}"
    what = " ".join(filter(None, [code(result.metric), figures, place]))
    lines = [f"{mark} **{code(result.benchmark)} {meaning}**{what and ': '}{what}".strip()]
    if result.why and result.why.causes:
        lines.append(f"- Likely cause, in {_with_names(_cut(result.why.summary))}")
    if remarks := _note(result):
        lines.append(f"- {text(sentence(_cut(remarks)))}")
    if entry.others:
        lines.append(f"- And with it: {verdict_text.others_of(entry, code)}")
    return "\n".join(lines)


def _tables(results: Sequence[Result], room: int) -> list[str]:
    """Return a table of the notable results, and a folded one of the others, as far as there is room."""
    shown: dict[bool, list[str]] = {True: [], False: []}
    left_out: Counter[str] = Counter()
    for result in sorted(results, key=lambda result: not verdict_text.is_notable(result)):
        line = _row(_HEADER, _cells(result))
        room -= len(line.encode()) + 1
        if room < 0:
            left_out[result.label] += 1
        else:
            shown[verdict_text.is_notable(result)].append(line)
    parts = [_table(_HEADER, shown[True])] if shown[True] else []
    if shown[False]:
        are_all_unchanged = all(result.label == "unchanged" or verdict_text.is_notable(result) for result in results)
        title = f"{len(shown[False]):,} {'unchanged' if are_all_unchanged else 'more that did not regress'}"
        parts.append(f"<details><summary>{title}</summary>\n\n{_table(_HEADER, shown[False])}\n\n</details>")
    if left_out:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in left_out.items())
        parts.append(f"Left out for lack of room: {counts}. `benchlog check --json` lists all.")
    return parts


def _cells(result: Result) -> list[str]:
    shown, verdict = verdict_text.row(result), result.label
    if verdict in _MEANINGS:
        verdict = f"{_MEANINGS[verdict][0]} {verdict}"
    return [verdict, *shown[1:4], shown.baseline, shown.value, shown.change, _note(result)]


def _note(result: Result) -> str:
    return "; ".join(filter(None, notes.for_newcomers(result.reasons)))
