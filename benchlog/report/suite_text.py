"""Puts a suite's runs into words, once, for the terminal, Markdown and Slack."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from benchlog.model.plain import plain
from benchlog.model.series import relative
from benchlog.model.suites import FAILURES, Alert, Backfill, Entry, PairedSpeed, Report, Score, SpeedUp, Stage, SuiteRun
from benchlog.model.text import amount, counted, percent, printable, short, when
from benchlog.model.verdicts import Result
from benchlog.report import markdown, verdict_text
from benchlog.report.terminal import Table

_MOST_RESULTS = 8  # Of one benchmark.
_STATES = {"ok": "succeeded", "timed out": "failed", "interrupted": "interrupted"}


@dataclass(frozen=True)
class Item:
    """All of it may be users' text."""

    name: str
    words: str = ""
    details: Sequence[str] = ()
    pings: Sequence[str] = ()


def headline(report: Report) -> str:
    states = Counter(_STATES.get(entry.outcome.state, entry.outcome.state) for entry in report.entries)
    counts = [f"{count:,} {state}" for state, count in sorted(states.items(), key=lambda pair: pair[0] != "succeeded")]
    if report.alerts.new:
        counts.append(counted(len(report.alerts.new), "new alert"))
    return f"{report.title}: {', '.join(counts)}"


def subject(report: Report) -> str:
    suite, parts = report.suite, []
    if suite.commit:
        parts.append(short(suite.commit) + (" with uncommitted changes" if suite.edits else ""))
    parts += [when(suite.time), _time(sum(outcome.seconds for outcome in suite.outcomes))]
    if suite.seed is not None:
        parts.append(f"shuffled with --seed {suite.seed}")
    if not suite.is_finished:
        parts.append('unfinished: "benchlog run --resume" goes on')
    return ", ".join(parts)


def sections(report: Report) -> list[tuple[str, list[Item]]]:
    """List the report's sections, with what needs a person first. Empty ones are left out."""

    def having(*states: str) -> list[Entry]:
        return [entry for entry in report.entries if entry.outcome.state in states]

    def alerted(alerts: Sequence[Alert], pings: bool) -> list[Item]:
        owners = {result.benchmark: entry.owners for entry in report.entries for result in entry.results}
        return [_alert(alert, owners.get(alert.benchmark, ()) if pings else ()) for alert in alerts]

    def faults(name: str) -> list[Item]:
        stages = ((entry, stage) for entry in having("ok") for stage in entry.outcome.stages if stage.name == name)
        return [Item(entry.title, _fault(report, stage)) for entry, stage in stages if stage.state in FAILURES]

    by_title = {
        "Failed": [_failed(report, entry) for entry in having(*FAILURES)],
        "Could not be judged": [Item("benchlog", report.problem)] if report.problem else [],
        "New alerts": alerted(report.alerts.new, pings=True),
        "Resolved": alerted(report.alerts.resolved, pings=False),
        "Succeeded": list(map(_succeeded, having("ok"))),
        "Score": list(map(_score, report.scores[-1:])),
        "Speed-ups": [_speed_up(each, report.suite) for each in report.speed_ups if each.variant != each.baseline],
        "Still open": [Item(f"{alert.benchmark} {alert.metric}", _since(alert)) for alert in report.alerts.still],
        "Could not be summed up": faults("summary"),
        "Could not be charted": faults("visualization"),
        "Inactive": [Item(entry.title) for entry in having("inactive")],
        "Not run": [Item(entry.title) for entry in having("not run")],
        "After the run": [_step(report, step) for step in report.suite.steps],
    }
    return [(title, items) for title, items in by_title.items() if items]


def _failed(report: Report, entry: Entry) -> Item:
    fault = entry.outcome.fault
    words = _fault(report, fault) if fault else "the runner was killed"
    return Item(entry.title, f"{_time(entry.outcome.seconds)}; {words}", list(_results(entry.results)), entry.owners)


def _fault(report: Report, stage: Stage) -> str:
    words = f"{stage.name} {stage.state}{stage.note and f' ({stage.note})'}"
    return f"{words}; see {report.folder / stage.log}" if stage.log else words


def _succeeded(entry: Entry) -> Item:
    notes = dict.fromkeys(stage.note for stage in entry.outcome.stages if stage.state == "ok" and stage.note)
    details = entry.outcome.summary.splitlines() or list(_results(entry.results))
    return Item(entry.title, "; ".join([_time(entry.outcome.seconds), *notes]), details)


def _results(results: Sequence[Result]) -> Iterator[str]:
    shown = [result for place, result in enumerate(results) if place < _MOST_RESULTS or result.fails]
    are_several = len({result.benchmark for result in results}) > 1
    for result in shown:
        row = verdict_text.row(result)
        judged = "" if result.verdict == "new" else f"{row.change} {row.label}".strip()
        remarks = "; ".join(filter(None, [judged, row.note]))
        figure = f"{result.benchmark} " * are_several + f"{row.metric} {row.value}"
        yield f"{figure} ({remarks})" if remarks else figure
    if len(results) > len(shown):
        yield f"and {len(results) - len(shown):,} more"


def _alert(alert: Alert, owners: Sequence[str]) -> Item:
    move = f"{amount(alert.baseline, alert.unit)} to {amount(alert.value, alert.unit)}"
    words = f"{_since(alert)}, {move}"
    return Item(f"{alert.benchmark} {alert.metric}", words, [alert.why] if alert.why else [], owners)


def _since(alert: Alert) -> str:
    words = f"{alert.kind} {percent(relative(alert.value, alert.baseline))}"
    return f"{words} at {short(alert.commit)}" if alert.commit else words


def _score(last: Score) -> Item:
    parts = ["of uncommitted changes"] if last.dirty else []
    if last.change is not None:
        parts.append(f"{percent(last.change)} since the last score")
    details = [f"with no value, and so counted as unchanged: {', '.join(last.unchanged)}"] if last.unchanged else []
    return Item(f"{last.score:.1f}", "; ".join([*parts, "it began at 100, and higher is faster"]), details)


def _speed_up(speed_up: SpeedUp, suite: SuiteRun) -> Item:
    paired = speed_up.paired or PairedSpeed()
    words = f"{speed_up.factor:.2f}× as fast as {speed_up.baseline}, by {speed_up.metric}"
    if not paired.is_proven:
        words = f"not proven to differ from {speed_up.baseline}, by {speed_up.metric}"
    if paired.factor:
        figure = "" if paired.is_proven else f"{paired.factor:.2f}× as fast; "
        words += f" ({figure}{paired.low:.2f}× to {paired.high:.2f}×, {counted(paired.pairs, 'pair')})"
    else:
        words += f" (runs made apart gave {speed_up.factor:.2f}× as fast)"
    if speed_up.dirty:
        words += ", with uncommitted changes"
    if speed_up.commit != suite.commit:
        words += f"; that is of {short(speed_up.commit)}, the last commit at which both ran"
    elif suite.edits and not speed_up.dirty:
        words += "; that is without the uncommitted changes"
    return Item(speed_up.variant, "; ".join(filter(None, [words, paired.problem])))


def _step(report: Report, step: Stage) -> Item:
    words = "; ".join(filter(None, [f"{step.state}, {_time(step.seconds)}", step.note]))
    if step.state in FAILURES and step.log:
        words += f"; see {report.folder / step.log}"
    return Item(step.name, words, [f"{title}: {value}" if value else title for title, value in step.values.items()])


def _time(seconds: float) -> str:
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:.1f} min"


def for_terminal(report: Report) -> str:
    lines = [headline(report), subject(report)]
    for title, items in sections(report):
        lines += ["", title]
        for item in items:
            owners = f" (owners: {', '.join(item.pings)})" if item.pings else ""
            lines.append(f"  {item.name}{item.words and ': '}{item.words}{owners}")
            lines += [f"      {detail}" for detail in item.details]
    return "\n".join(map(printable, lines))


def as_markdown(report: Report) -> str:
    lines = [f"### {markdown.text(headline(report))}", "", markdown.text(subject(report))]
    for title, items in sections(report):
        lines += ["", f"#### {title}", ""]
        for item in items:
            lines.append(f"- {markdown.code(item.name)} {markdown.text(item.words)}".rstrip())
            lines += [f"  - {markdown.text(detail.strip())}" for detail in item.details if detail.strip()]
    return "\n".join(lines)


def as_json(report: Report) -> dict[str, Any]:
    benchmarks = [
        asdict(entry.outcome) | {"seconds": entry.outcome.seconds, "results": plain(list(entry.results))}
        for entry in report.entries
    ]
    return {
        **{name: getattr(report.suite, name) for name in ("id", "commit", "seed", "is_finished")},
        "folder": str(report.folder),
        "problem": report.problem,
        "benchmarks": benchmarks,
        "alerts": asdict(report.alerts),
        "score": report.scores[-1].score if report.scores else None,
        "speed_ups": list(map(asdict, report.speed_ups)),
        "steps": list(map(asdict, report.suite.steps)),
    }


def of_commits(filled: Backfill) -> Iterator[Table | str]:
    """Yield what `run --commits` left undone or failed at, and a count of all."""
    listed = [entry for entry in filled.entries if entry.state in ("not run", "failed")]
    if rows := [[short(entry.commit), entry.benchmark, entry.state, entry.note] for entry in listed]:
        yield Table(("commit", "benchmark", "state", "note"), rows)
    states = Counter(entry.state for entry in filled.entries)
    counts = ", ".join(f"{count:,} {state}" for state, count in states.items())
    commits = counted(len({entry.commit for entry in filled.entries}), "commit")
    yield f"{commits} of {filled.ref}, in the order of --seed {filled.seed}: {counts}."
