"""Puts into words what the history says: changes of level, one by one or by commit, and comparisons."""

from collections.abc import Iterable, Iterator, Sequence

from benchlog.model.runs import UNKNOWN
from benchlog.model.text import amount, counted, listed, percent, place, short, when
from benchlog.model.verdicts import CONFIDENCE, Change, CommitChanges, ComparedSeries, Comparison, TrackedChange
from benchlog.report import explanation_text
from benchlog.report.terminal import Advice, Table

_SERIES = ("benchmark", "metric", "on")
_MOST_NAMED = 5


def of_changes(changes: Sequence[Change]) -> Iterator[Table | Advice]:
    rows = []
    for change in changes:
        commits = [_commit_or_run(change.commit, change.id), _commit_or_run(change.previous_commit, change.previous_id)]
        rows.append([when(change.commit_time)[:10], *commits, *_cells(change), change.outcome, change.note])
    yield Table(("committed", "commit", "after", *_SERIES, ">before", ">now", ">change", "", "note"), rows)
    # One command for each benchmark and range of commits, though several of its metrics changed there.
    if commands := {(change.benchmark, change.commit): change.bisect for change in changes if change.bisect}:
        words = "Commits that were not measured lie before some of these. To find the one:"
        yield Advice(words, "sh", list(commands.values()))


def by_commit(entries: Sequence[CommitChanges]) -> Iterator[Table | Advice]:
    """Yield a table, in which an entry's date and commit stand only in its first row, and then what to do."""
    rows = []
    for entry in entries:
        commit = [when(entry.commit_time)[:10], _commits(entry)]
        for change in entry.changes:
            state = f"fixed by {short(change.fixed_by)}" if change.fixed_by else change.state
            cause = "; ".join(filter(None, [change.cause, change.note]))
            rows.append([state, *commit, *_cells(change), evidence(change), cause])
            commit = ["", ""]
    yield Table(("state", "committed", "commit", *_SERIES, ">before", ">after", ">change", "evidence", "cause"), rows)
    for entry in entries:
        if entry.state == "open" and entry.bisect:
            yield Advice(f"To prove {_commits(entry)}:", "sh", entry.bisect)
        if entry.state == "open" and entry.accept:
            words = f"To accept {_commits(entry)}, add to the rules in benchlog.yaml:"
            yield Advice(words, "yaml", entry.accept.rstrip("\n").split("\n"))


def _cells(change: Change) -> list[str]:
    return [*_series_and_values(change), percent(change.change)]


def _series_and_values(row: Change | ComparedSeries) -> list[str]:
    values = [amount(row.before, row.unit), amount(row.after, row.unit)]
    return [row.benchmark, row.metric, place(row.device, row.machine), *values]


def sentence(change: Change) -> str:
    benchmark, metric, where, before, after, size = _cells(change)
    verb = "changed" if change.outcome == "changed" else f"got {change.outcome}"
    commit = _commit_or_run(change.commit, change.id)
    return f"{benchmark} {metric} on {where} {verb} at {commit}: {before} to {after} {size}".strip()


def _commit_or_run(commit: str, id: str) -> str:
    return short(commit) or f"run {id[:8]}"


def _commits(entry: CommitChanges) -> str:
    """Name an entry's commit, or a range such as "3f2a77b0..a9069c17" where commits between were not measured."""
    if entry.commit and entry.commits_in_range > 1:
        return f"{short(entry.previous_commit)}..{short(entry.commit)}"
    return _commit_or_run(entry.commit, entry.changes[0].id)


def evidence(change: TrackedChange) -> str:
    if change.evidence != "history":
        return "instruction counts" if change.evidence == "count" else "proven in pairs"
    words = f"{counted(change.commits[0], 'commit')} before, {change.commits[1]:,} after"
    return words if change.is_settled else f"{words}: it may be a spike"


def of_comparison(comparison: Comparison, before: str, after: str) -> Iterable[Table | str]:
    """Return the lines and the table. `before` and `after` are the names that the user gave the sides."""
    rows = []
    for result in comparison.results:
        ratio = "" if result.ratio is None else f"{result.ratio:.3f}"
        interval = " to ".join(f"{end:.3f}" for end in result.interval or ())
        label = "" if result.label == "unknown" else result.label
        runs = ", ".join(map(str, result.runs_of_sides))
        rows.append([*_series_and_values(result), ratio, interval, label, runs, note(result)])
    header = (*_SERIES, ">before", ">after", ">ratio", f">{CONFIDENCE:.0%} interval", "", ">runs", "note")
    old, new = map(_side, (before, after), (comparison.before, comparison.after), comparison.dirty)
    return [f"Before: {old}. After: {new}.", "", Table(header, rows), "", *remarks(comparison)]


def _side(name: str, commit: str, is_dirty: bool) -> str:
    words = short(name)
    if commit and not commit.startswith(name):
        words += f" at {short(commit)}"
    return f"{words} with uncommitted changes" if is_dirty else words


def note(result: ComparedSeries) -> str:
    notes = list(result.notes)
    if any(result.warmup_costs):
        notes.append("warm-up " + " to ".join(amount(cost or 0, "s") for cost in result.warmup_costs))
    return "; ".join(notes)


def remarks(comparison: Comparison) -> list[str]:
    lines = []
    if (mean := comparison.geometric_mean) is not None:
        lines.append(f"Geometric mean over benchmarks: {mean:.3f} (above 1 is worse).")
    if any(result.label == "unknown" and result.interval is None for result in comparison.results):
        lines.append("Where there is no interval, the noise between runs is unknown: run each side twice or more.")
    if comparison.differences:
        moved = (f"{each.name} {each.before or 'unset'} to {each.after or 'unset'}" for each in comparison.differences)
        lines.append(f"Differs: {'; '.join(moved)}.")
    for side, keys in (("before", comparison.only_before), ("after", comparison.only_after)):
        if names := [f"{key.benchmark} {key.metric} on {key.machine}".removesuffix(f" on {UNKNOWN}") for key in keys]:
            lines.append(f"Only {side}: {listed(names, _MOST_NAMED)}.")
    for explanation in comparison.why:
        if explanation.causes:
            lines += ["", *explanation_text.in_full(explanation)]
    return lines
