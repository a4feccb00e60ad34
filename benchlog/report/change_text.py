"""Puts changes of level into words, one by one or by commit."""

from collections.abc import Iterator, Sequence

from benchlog.model.text import amount, counted, percent, place, short, when
from benchlog.model.verdicts import Change, CommitChanges, TrackedChange
from benchlog.report.terminal import Advice

HEADER = ("committed", "commit", "after", "benchmark", "metric", "on", ">before", ">now", ">change", "", "note")
NAME_COLUMNS = (1, 2, 3, 4, 5)


def cells(change: Change) -> list[str]:
    return [
        when(change.commit_time)[:10],
        _commit_or_run(change.commit, change.id),
        _commit_or_run(change.previous_commit, change.previous_id),
        *_series_and_figures(change),
        change.outcome,
        change.note,
    ]


def _series_and_figures(change: Change) -> list[str]:
    """Return the cells that every table of changes has."""
    return [
        change.benchmark,
        change.metric,
        place(change.device, change.machine),
        amount(change.before, change.unit),
        amount(change.after, change.unit),
        percent(change.change),
    ]


def sentence(change: Change) -> str:
    series = f"{change.benchmark} {change.metric} on {place(change.device, change.machine)}"
    move = f"{amount(change.before, change.unit)} to {amount(change.after, change.unit)} {percent(change.change)}"
    verb = "changed" if change.outcome == "changed" else f"got {change.outcome}"
    return f"{series} {verb} at {_commit_or_run(change.commit, change.id)}: {move}".strip()


def bisect_advice(changes: Sequence[Change]) -> list[Advice]:
    """Return one command for each benchmark and range of commits, though several of its metrics changed there."""
    commands = {(change.benchmark, change.commit): change.bisect for change in changes if change.bisect}
    words = "Commits that were not measured lie before some of these. To find the one:"
    return [Advice(words, "sh", list(commands.values()))] if commands else []


def _commit_or_run(commit: str, id: str) -> str:
    return short(commit) or f"run {id[:8]}"


HEADER_BY_COMMIT = (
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
NAME_COLUMNS_BY_COMMIT = (2, 3, 4, 5)


def _commits(entry: CommitChanges) -> str:
    """Name an entry's commit, as in "a9069c17", or "3f2a77b0..a9069c17" where commits between the two were not
    measured.
    """
    if not entry.commit:
        return f"run {entry.changes[0].id[:8]}"
    return (
        f"{short(entry.previous_commit)}..{short(entry.commit)}" if entry.commits_in_range > 1 else short(entry.commit)
    )


def _state(change: TrackedChange) -> str:
    return f"fixed by {short(change.fixed_by)}" if change.fixed_by else change.state


def evidence(change: TrackedChange) -> str:
    if change.evidence != "history":
        return "instruction counts" if change.evidence == "count" else "proven in pairs"
    words = f"{counted(change.commits[0], 'commit')} before, {change.commits[1]:,} after"
    return words if change.is_settled else f"{words}: it may be a spike"


def rows_by_commit(entries: Sequence[CommitChanges]) -> Iterator[list[str]]:
    """Yield the rows under HEADER_BY_COMMIT. An entry's date and commit stand only in its first row."""
    for entry in entries:
        for change in entry.changes:
            is_first = change is entry.changes[0]
            yield [
                _state(change),
                when(entry.commit_time)[:10] if is_first else "",
                _commits(entry) if is_first else "",
                *_series_and_figures(change),
                evidence(change),
                "; ".join(filter(None, [change.cause, change.note])),
            ]


def advice_by_commit(entries: Sequence[CommitChanges]) -> Iterator[Advice]:
    for entry in entries:
        if entry.state == "open" and entry.bisect:
            yield Advice(f"To prove {_commits(entry)}:", "sh", entry.bisect)
        if entry.state == "open" and entry.accept:
            words = f"To accept {_commits(entry)}, add to the rules in benchlog.yaml:"
            yield Advice(words, "yaml", entry.accept.rstrip("\n").split("\n"))
