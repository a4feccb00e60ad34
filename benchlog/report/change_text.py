"""Puts changes of level into words."""

from collections.abc import Sequence

from benchlog.model.figures import amount, percent, place, when
from benchlog.model.text import short
from benchlog.model.verdicts import Change
from benchlog.report.terminal import Advice

HEADER = ("committed", "commit", "after", "benchmark", "metric", "on", ">before", ">now", ">change", "", "note")
NAME_COLUMNS = (1, 2, 3, 4, 5)


def cells(change: Change) -> list[str]:
    return [
        when(change.commit_time)[:10],
        _commit_or_run(change.commit, change.id),
        _commit_or_run(change.previous_commit, change.previous_id),
        *series_and_figures(change),
        change.outcome,
        change.note,
    ]


def series_and_figures(change: Change) -> list[str]:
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
