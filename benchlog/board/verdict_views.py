"""Verdicts and changes of level as the pages get them, and the data of the Regressions page."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace

from benchlog.api.store_view import Browser
from benchlog.board.answers import Json, picked
from benchlog.model.verdicts import Check, Result, TrackedChange
from benchlog.report import history_text, verdict_text

_RESULT = ("verdict", "label", "status", "value", "baseline", "change", "unit", "notes", "against")
_CHANGE = ("id", "commit", "repository", "before", "after", "change", "unit", "outcome", "label", "state", "fixed_by")
_ENTRY = ("commit", "previous_commit", "commit_time", "commits_in_range", "state", "fixed_by", "bisect", "accept")


def of_check(check: Check, benchmark: str = "") -> Json | None:
    """Return a check for a page, or its part about one benchmark, less the results that call for no attention.

    Those of a machine that has not reported at all are only counted.
    """
    silent, notes = _silent_machines(check), check.notes
    if benchmark:
        check, notes = replace(check, results=[own for own in check.results if own.benchmark == benchmark]), []
        if not check.results:
            return None
    shown = _listed(check, silent)
    counted = Counter((r.label, r.machine) for r in check.results if r.machine in silent and not r.muted)
    return picked(check, ("commit", "fails", "has_baseline")) | {
        "headline": _headline(check, shown, bool(counted)),
        "tally": verdict_text.tally(check),
        "subject": verdict_text.subject(check),
        "results": list(map(_result, shown)),
        "silent": [(label, machine, count) for (label, machine), count in sorted(counted.items())],
        "notes": notes if check.has_baseline else notes[:-1],  # With no baseline, the page has its own words for that.
    }


def _listed(check: Check, silent: set[str]) -> list[Result]:
    return [result for result in check.results if is_shown(result) and (result.muted or result.machine not in silent)]


def _headline(check: Check, shown: list[Result], is_any_silent: bool) -> str:
    if check.fails:
        return "Needs a look"
    if any(_section(result) == "not judged" for result in shown):
        return "Not every series was judged"
    if is_any_silent:
        return "Not every machine has reported"
    return "Nothing regressed at the last commit" if check.has_baseline else "Too little history for a verdict"


def _section(result: Result) -> str:
    if result.fails:
        return "failing"
    if result.needs_action or result.waiting:
        return "not judged"
    return "allowed" if result.muted or result.accepted else "passing"


def marks(browser: Browser, check: Check) -> dict[str, Json]:
    """Return the word on each benchmark's card: that of its worst result, or "muted" if a rule mutes them all."""
    loud = {result.benchmark for result in check.results if not browser.config.rule(*result.key).mute}
    found: dict[str, Json] = {r.benchmark: {"label": "muted"} for r in check.results if r.benchmark not in loud}
    for result in reversed(_listed(check, _silent_machines(check))):
        if result.label not in ("unchanged", "inconclusive"):
            found[result.benchmark] = _result(result)
    return found


def is_shown(result: Result) -> bool:
    is_notable = verdict_text.is_notable(result) or result.muted
    return is_notable and (result.label != "new" or bool(result.reason("not finite")))


def _silent_machines(check: Check) -> set[str]:
    reported = {r.machine for r in check.results if not (r.reason("stopped reporting") or r.reason("not reported yet"))}
    return {result.machine for result in check.results} - reported if reported else set()


def _result(result: Result) -> Json:
    why = result.why.summary if result.why and result.why.causes else None
    return result.key._asdict() | picked(result, _RESULT) | {"why": why, "section": _section(result)}


def of_change(change: TrackedChange) -> Json:
    words = {"evidence": history_text.evidence(change), "cause": change.cause, "note": change.note}
    return change.key._asdict() | picked(change, _CHANGE) | words | {"previous": change.previous_id}


def regressions(browser: Browser, ref: str) -> Json:
    return listing(browser, ref, (change for name in browser.benchmarks(ref) for change in browser.changes(ref, name)))


def listing(browser: Browser, ref: str, changes: Iterable[TrackedChange]) -> Json:
    """List the changes by commit, newest first."""
    entries = []
    for entry in reversed(browser.by_commit(ref, changes)):
        entries.append(picked(entry, _ENTRY) | {"changes": list(map(of_change, entry.changes))})
    return {"entries": entries}
