"""Gathers the results of a check that have one cause, so that each cause is shown once."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from benchlog.model.measurements.metrics import COMMAND, infer_event_and_kind
from benchlog.model.results.verdicts import Result


@dataclass
class Entry:
    lead: Result
    """The result that says most of the cause."""
    others: list[Result] = field(default_factory=list)


def of(results: Iterable[Result]) -> list[Entry]:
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
    leads = [max(group, key=_how_telling) for group in groups.values()]
    return [
        Entry(lead, [result for result in group if result is not lead])
        for lead, group in zip(leads, groups.values(), strict=True)
    ]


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
