"""Puts the answer of a bisection into words."""

from collections.abc import Mapping

from benchlog.model.figures import percent
from benchlog.model.measurements.metrics import HOW_PAIRS_RAN
from benchlog.model.results.verdicts import Bisection
from benchlog.model.text import counted, short
from benchlog.report.text import explanation_text


def in_words(answer: Bisection, subjects: Mapping[str, str], merge_subject: str) -> list[str]:
    """Return the lines that give a bisection's answer.

    `subjects` has the first line of the message of each candidate that is to be listed.
    """
    change = f"{answer.benchmark} {answer.metric} {percent(answer.change)}"
    pairs = counted(answer.pairs, "pair")
    if answer.commit:
        lines = [f"{short(answer.commit)} is the first slow commit: {subjects[answer.commit]}"]
        how = f" {HOW_PAIRS_RAN[answer.method]}" if answer.method else ""
        lines.append(f"  {change} against its parent, proven by {pairs}{how}.")
    elif answer.candidates:
        lines = [f"The first slow commit is among these {len(answer.candidates):,} ({change} across them, by {pairs}):"]
        lines += [f"  {short(commit)} {subject}" for commit, subject in subjects.items()]
        if len(answer.candidates) > len(subjects):
            lines.append(f"  and {len(answer.candidates) - len(subjects):,} more")
    else:
        lines = [f"No commit is proven to have slowed {answer.benchmark} {answer.metric}."]
    if answer.merge:
        lines.append(f"  It came in with the merge {short(answer.merge)}: {merge_subject}")
    if answer.why:
        lines += ["", *explanation_text.in_full(answer.why, is_confirmed=True)]
    return [*lines, "", *answer.notes, f"It ran the benchmark {counted(answer.executions, 'time')}."]
