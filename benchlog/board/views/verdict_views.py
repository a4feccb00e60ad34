"""Verdicts and changes of level as the pages get them, and the data of the Regressions page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from benchlog.api.board_data.store_view import Browser
from benchlog.board.views.briefs import Json
from benchlog.model.results.regressions import CommitChanges, TrackedChange
from benchlog.model.results.verdicts import Check, Result
from benchlog.report.text import regression_text, verdict_text

_RESULT = ("verdict", "label", "status", "fails", "value", "baseline", "change", "unit", "notes", "against")
_CHANGE = ("id", "commit", "repository", "before", "after", "change", "unit", "outcome", "state", "fixed_by")
_ENTRY = ("commit", "previous_commit", "commit_time", "commits_in_range", "state", "fixed_by", "bisect", "accept")


def of_check(check: Check) -> Json:
    # With no baseline, the page has its own words for the last note.
    return _verdicts(check, _silent_machines(check)) | {
        "notes": check.notes if check.has_baseline else check.notes[:-1]
    }


def of_benchmark(check: Check, name: str) -> Json | None:
    """Return the part of a check that is about one benchmark, if any is."""
    if not (results := [result for result in check.results if result.benchmark == name]):
        return None
    return _verdicts(replace(check, results=results), _silent_machines(check)) | {"notes": []}


def _verdicts(check: Check, silent: set[str]) -> Json:
    """Return a check for a page, less the results that call for no attention.

    Those of a machine that has not reported at all are only counted.
    """
    return {
        "commit": check.commit,
        "tally": verdict_text.tally(check),
        "subject": verdict_text.subject(check),
        "has_baseline": check.has_baseline,
        "results": [_result(result) for result in check.results if is_shown(result) and result.machine not in silent],
        "silent": sorted(Counter(r.machine for r in check.results if r.machine in silent and not r.muted).items()),
    }


def is_shown(result: Result) -> bool:
    return verdict_text.is_notable(result) and (result.label != "new" or bool(result.reason("not finite")))


def _silent_machines(check: Check) -> set[str]:
    reported = {result.machine for result in check.results if result.value is not None or result.status != "ok"}
    return {result.machine for result in check.results} - reported if reported else set()


def _result(result: Result) -> Json:
    why = result.why.summary if result.why and result.why.causes else None
    return result.key._asdict() | {name: getattr(result, name) for name in _RESULT} | {"why": why}


def of_change(change: TrackedChange) -> Json:
    return (
        change.key._asdict()
        | {name: getattr(change, name) for name in _CHANGE}
        | {
            "previous": change.previous_id,
            "evidence": regression_text.evidence(change),
            "cause": change.cause,
            "note": change.note,
        }
    )


def regressions(browser: Browser, ref: str) -> Json:
    return listing(browser, ref, (change for name in browser.benchmarks(ref) for change in browser.changes(ref, name)))


def listing(browser: Browser, ref: str, changes: Iterable[TrackedChange]) -> Json:
    """List the changes by commit, newest first."""
    return {"entries": list(map(_entry, reversed(browser.by_commit(ref, changes))))}


def _entry(entry: CommitChanges) -> Json:
    return {name: getattr(entry, name) for name in _ENTRY} | {"changes": list(map(of_change, entry.changes))}
