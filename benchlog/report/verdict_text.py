"""Puts a check into words. The terminal, Markdown and the board all use these."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import accumulate, zip_longest
from typing import NamedTuple

from benchlog.model.explanations import Explanation
from benchlog.model.runs import COMMAND, infer_event_and_kind
from benchlog.model.text import amount, listed, percent, place, printable, short, yaml_text
from benchlog.model.verdicts import Check, Result
from benchlog.report import explanation_text, terminal
from benchlog.report.terminal import table

HEADER = ("verdict", "benchmark", "metric", "on", ">value", ">baseline", ">change", ">detectable", "note")
_WARNINGS = ("tail moved", "not finite", "output varies")
_QUIET_ROWS = 20
_MOST_OTHERS = 20
_MOST_ADVISED, _LONGEST_ADVICE, _MOST_ADVICE = 30, 2000, 4000  # Lines, and the size of one and of all.


class Entry(NamedTuple):
    lead: Result
    """The result that says most of the cause."""
    others: list[Result]


def by_cause(results: Iterable[Result]) -> list[Entry]:
    """Group results, which come worst first. One that names no cause goes with its benchmark's first that does."""
    results = list(results)
    in_benchmark: dict[Hashable, Hashable] = {}
    for result in results:
        if result.evidence != "output" and (cause := _named_cause(result)):
            in_benchmark.setdefault(_benchmark(result), cause)
    groups: dict[Hashable, list[Result]] = {}
    for result in results:
        key: Hashable = result.key
        if result.label == "unproven":
            key = result.notes
        elif result.label in ("regressed", "improved") or result.fails:
            key = _named_cause(result) or in_benchmark.get(_benchmark(result), _benchmark(result))
        groups.setdefault((result.label, key), []).append(result)
    entries = []
    for group in groups.values():
        lead = max(group, key=_how_telling)
        entries.append(Entry(lead, [result for result in group if result is not lead]))
    return entries


def _benchmark(result: Result) -> Hashable:
    return result.label, result.benchmark, result.device, result.machine


def _named_cause(result: Result) -> Hashable:
    """Return the function, version or setting that is the likeliest cause, or None."""
    if result.evidence in ("limit", "output"):
        return result.key
    if not (result.why and result.why.causes):
        return None
    cause = result.why.causes[0]
    if function := cause.function:
        # A module is named as it is imported for a time, and as its code for memory.
        module = function.file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        return function.file, "<module>" if function.line == 1 and module.endswith(function.name) else function.name
    return (cause.kind, cause.name) if cause.kind in ("version", "knob", "machine", "device") else None


def _how_telling(result: Result) -> tuple[bool, bool, bool]:
    is_of_block = infer_event_and_kind(result.metric)[0] != COMMAND
    return bool(_named_cause(result)), bool(result.why and result.why.causes), is_of_block


class Row(NamedTuple):
    """A result as text, in the order of HEADER."""

    label: str
    benchmark: str
    metric: str
    place: str
    value: str
    baseline: str
    change: str
    detectable: str
    note: str


def tally(check: Check, noun: str = "series") -> str:
    """Count the results, as in "1 regressed, 2 unproven, 28 unchanged (2 of 31 series not judged)"."""
    labels = Counter(result.label for result in check.results)
    counts = ", ".join(f"{count:,} {label}" for label, count in labels.items())
    return f"{counts} ({check.unproven:,} of {len(check.results):,} {noun} not judged)" if check.unproven else counts


def ruled_out(check: Check, noun: str = "series") -> str:
    """Say what the passes have ruled out, as in "ruled out: a slowdown of 5% in 28 series, and of 20% in 2"."""
    smallest_first = sorted(result.tolerance for result in check.results if result.tolerance)
    sizes = Counter(percent(tolerance).removeprefix("+").replace(".0%", "%") for tolerance in smallest_first)
    identical = sum(result.passed_by == "identical" for result in check.results)
    untouched = f"the change cannot affect {identical:,} of {len(check.results):,} {noun}" if identical else ""
    if not sizes and any(result.verdict == "regressed" for result in check.results):
        return untouched  # Beside a regression, the words below would be read as "no slowdown".
    if not sizes:
        return untouched or "no slowdown was ruled out"
    (usual, count), *others = sizes.most_common()
    words = f"ruled out: a slowdown of {usual} in {count:,} of {len(check.results):,} {noun}"
    if others:
        largest = next(size for size in reversed(sizes) if size != usual)
        words += f", and of {'up to ' if others[1:] else ''}{largest} in {sum(count for _, count in others):,}"
    return f"{words}; {untouched}" if untouched else words


def not_judged(check: Check) -> str:
    """Say why a check that found no regression does not pass."""
    count = sum(result.unproven or result.changed for result in check.results)
    return f"{count:,} of {len(check.results):,} series could not be judged; each one's note says what to do."


def subject(check: Check) -> str:
    """Say what was judged, as in "a9069c1 against main up to 3f2a77b"."""
    commit = short(check.commit) or "the newest runs"
    edits = " with uncommitted changes" if check.dirty else ""
    fork = f" up to {short(check.base.commit)}" if check.base.commit and check.base.commit != check.commit else ""
    return f"{commit}{edits} against {check.base.ref or 'earlier runs'}{fork}"


def explanations(check: Check) -> list[Explanation]:
    """List a check's explanations, one for each cause."""
    return [entry.lead.why for entry in by_cause(check.results) if entry.lead.why]


def advice_on(check: Check) -> list[terminal.Advice]:
    """List what there is to paste. Rules come last, so that they are what ends the output."""
    steps = check.next_steps
    tails = dict.fromkeys(
        f"{{benchmark: {yaml_text(result.benchmark)}, metric: {yaml_text(result.metric)}, "
        f"statistics: [{reason.facts['statistic']}]}}"
        for result in check.results
        if (reason := result.reason("tail moved"))
    )
    renames = [f"  {yaml_text(old)}: {yaml_text(new)}" for old, new in _with_patterns(check.renamed).items()]
    first = f"run {listed(list(steps.run_first), 3)} as usual, and then " if steps.run_first else ""
    pieces = [
        terminal.Advice(f"To reproduce it, {first}run this in the repository's root:", "sh", _shown(steps.commands)),
        _rules("If the change is intended, accept it: add this to benchlog.yaml, and commit it.", steps.accept),
        _rules("If it is gone on purpose, retire it: add this to benchlog.yaml.", steps.retire),
        _rules('To say which way is better, add this to benchlog.yaml, with "lower" or "higher".', steps.directions),
        _rules("A tail has moved, which fails no check. To judge it, add this to benchlog.yaml.", list(tails)),
        terminal.Advice(
            "A benchmark vanished as a like one appeared. If it was renamed, this in benchlog.yaml keeps its history:",
            "yaml",
            ["renamed:", *_shown(renames)] if _shown(renames) else [],
        ),
    ]
    return [piece for piece in pieces if piece.lines]


def _rules(words: str, rules: Sequence[str]) -> terminal.Advice:
    lines = _shown([f"  - {rule}" for rule in rules])
    if len(lines) < len(rules):
        words += f" The next check prints the other {len(rules) - len(lines):,}."
    return terminal.Advice(words, "yaml", ["rules:", *lines] if lines else [])


def _shown(lines: Sequence[str]) -> list[str]:
    """Return the first lines, as far as they leave room for the rest of a comment."""
    fitting = [printable(line) for line in lines if len(line) <= _LONGEST_ADVICE][:_MOST_ADVISED]
    sizes = accumulate(len(line.encode()) for line in fitting)
    return [line for line, size in zip(fitting, sizes, strict=True) if size <= _MOST_ADVICE]


def _with_patterns(renamed: dict[str, str]) -> dict[str, str]:
    """Say it in one line if there are too many to list, and they only moved from one file to another."""
    moves = {(old.partition("::")[0], new.partition("::")[0]) for old, new in renamed.items()}
    are_moved = all(old.partition("::")[1:] == new.partition("::")[1:] != ("", "") for old, new in renamed.items())
    if len(renamed) <= _MOST_ADVISED or not are_moved or len(dict(moves)) < len(moves):
        return renamed
    return {f"{old}::*": f"{new}::*" for old, new in sorted(moves)}


def is_notable(result: Result) -> bool:
    """Say whether it is shown in any case, and not folded away with the unchanged."""
    if result.verdict != "unchanged" or result.needs_action or result.accepted or result.suspect or result.more_runs:
        return True
    return not result.muted and any(reason.kind in _WARNINGS for reason in result.reasons)


def row(result: Result) -> Row:
    value = baseline = change = detectable = ""
    if result.evidence != "output":  # Its value is only a norm or a length. The note says how far it has moved.
        change = percent(result.change)
        if result.value is not None:
            value = amount(result.value, result.unit)
        if result.baseline is not None:
            baseline = amount(result.baseline, result.unit)
    if result.detectable is not None:
        detectable = "any" if result.detectable < 5e-4 else percent(result.detectable).removeprefix("+")
    series = (result.benchmark, result.metric, place(result.device, result.machine))
    return Row(result.label, *series, value, baseline, change, detectable, "; ".join(result.notes))


def others_of(entry: Entry, name: Callable[[str], str] = str) -> str:
    """List the other results of an entry, as in "step_cpu +24%, sort step_wall +8%". `name` writes each name."""
    words = []
    for result in entry.others:
        names = [result.benchmark] * (result.benchmark != entry.lead.benchmark) + [result.metric]
        if result.key[2:] != entry.lead.key[2:]:
            names.append(place(result.device, result.machine))
        words.append(" ".join([*map(name, filter(None, names)), row(result).change]).strip())
    return listed(words, _MOST_OTHERS)


def for_terminal(check: Check) -> str:
    quiet = [result for result in check.results if not is_notable(result)]
    notable = by_cause(filter(is_notable, check.results))
    rows = [row(result) for result in [*(entry.lead for entry in notable), *quiet[:_QUIET_ROWS]]]
    heading = f"{tally(check)}: {subject(check)}"
    if len({result.key[2:] for result in check.results}) == 1 and rows[0].place:
        heading += f", on {rows[0].place}"
        rows = [shown._replace(place="") for shown in rows]
    head, *body = table(HEADER, rows).split("\n")
    if cleared := ruled_out(check):
        heading += f"; {cleared}"
    lines = [printable(heading), "", head]
    for line, entry in zip_longest(body, notable):
        lines.append(line)
        if entry and entry.others:
            lines.append(printable(f"  and with it: {others_of(entry)}"))
    if len(quiet) > _QUIET_ROWS:
        lines.append(f'({len(quiet) - _QUIET_ROWS:,} more that did not regress; "benchlog check --json" lists all)')
    is_confirmed = any(result.method or result.unproven for result in check.results)
    for explanation in explanations(check):
        lines += ["", *map(printable, explanation_text.in_full(explanation, is_confirmed))]
    if check.notes:
        lines += ["", *map(printable, check.notes)]
    return "\n".join([*lines, *terminal.lines(advice_on(check))])
