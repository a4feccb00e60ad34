"""Puts the changes of each commit into words, for the terminal, Markdown and the board."""

from collections.abc import Iterator, Sequence

from benchlog.model.figures import when
from benchlog.model.regressions import CommitChanges, TrackedChange
from benchlog.model.text import counted, short
from benchlog.report.change_text import series_and_figures
from benchlog.report.terminal import Advice

HEADER = (
    "state",
    "committed",
    "commit",
    "benchmark",
    "metric",
    "on",
    ">before",
    ">after",
    ">change",
    "evidence",
    "cause",
)
NAME_COLUMNS = (2, 3, 4, 5)


def commits(entry: CommitChanges) -> str:
    """Name an entry's commit, as in "a9069c17", or "3f2a77b0..a9069c17" where commits between the two were not
    measured.
    """
    if not entry.commit:
        return f"run {entry.changes[0].id[:8]}"
    return (
        f"{short(entry.previous_commit)}..{short(entry.commit)}" if entry.commits_in_range > 1 else short(entry.commit)
    )


def state(change: TrackedChange) -> str:
    return f"fixed by {short(change.fixed_by)}" if change.fixed_by else change.state


def evidence(change: TrackedChange) -> str:
    if change.evidence != "history":
        return "instruction counts" if change.evidence == "count" else "proven in pairs"
    words = f"{counted(change.commits[0], 'commit')} before, {change.commits[1]:,} after"
    return words if change.is_settled else f"{words}: it may be a spike"


def rows(entries: Sequence[CommitChanges]) -> Iterator[list[str]]:
    """Yield the table's rows, in the order of HEADER. An entry's date and commit stand only in its first row."""
    for entry in entries:
        for change in entry.changes:
            is_first = change is entry.changes[0]
            yield [
                state(change),
                when(entry.commit_time)[:10] if is_first else "",
                commits(entry) if is_first else "",
                *series_and_figures(change),
                evidence(change),
                "; ".join(filter(None, [change.cause, change.note])),
            ]


def advice(entries: Sequence[CommitChanges]) -> Iterator[Advice]:
    for entry in entries:
        if entry.state == "open" and entry.bisect:
            yield Advice(f"To prove {commits(entry)}:", "sh", entry.bisect)
        if entry.state == "open" and entry.accept:
            words = f"To accept {commits(entry)}, add to the rules in benchlog.yaml:"
            yield Advice(words, "yaml", entry.accept.rstrip("\n").split("\n"))
