"""Asks git what changed between two runs."""

import re
from collections import defaultdict

from benchlog.judging.sources import Sources
from benchlog.model.explanations import Diff
from benchlog.model.runs import Run

_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


def between(sources: Sources, base: str, run: Run) -> Diff:
    """Return what changed in source files from a commit to a run's code. It is empty if git lacks either of them."""
    if not (base and run.commit):
        return Diff()
    is_working_tree = run.dirty and sources.working_tree() == (run.commit, run.edits)
    commits = (base,) if is_working_tree else (base, run.commit)
    return sources.once(("diff", commits), lambda: parse(sources.git.source_patch(*commits)))


def parse(patch: str) -> Diff:
    """Read which lines a patch changes. Blank lines and comments are left out, since they change no function."""
    lines: dict[str, dict[str, list[int]]] = {"-": defaultdict(list), "+": defaultdict(list)}
    renamed = {}
    files = {"-": "", "+": ""}
    numbers: dict[str, int] = {}  # Of the next line on each side. It is empty in a file's header.
    for line in patch.split("\n"):
        sign = line[:1]
        if line.startswith("diff "):
            numbers = {}
        elif hunk := _HUNK.match(line):
            numbers = {"-": int(hunk[1]), "+": int(hunk[2])}
        elif sign in numbers:
            if (text := line[1:].strip()) and not text.startswith(("#", "//")):
                lines[sign][files[sign]].append(numbers[sign])
            numbers[sign] += 1
        elif line.startswith(("--- ", "+++ ")):
            files[sign] = line[4:].removesuffix("\t")
        elif line.startswith("rename from "):
            files["-"] = line.removeprefix("rename from ")
        elif line.startswith("rename to "):
            renamed[files["-"]] = line.removeprefix("rename to ")
    return Diff(dict(lines["-"]), dict(lines["+"]), renamed)
