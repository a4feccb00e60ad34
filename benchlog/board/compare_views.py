"""The data of the Compare page. Each link to it opens the two sides that its own figure is of."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, pairwise

from benchlog.api.store_view import Browser
from benchlog.board import verdict_views
from benchlog.board.answers import Json, brief, picked
from benchlog.errors import BenchlogError
from benchlog.model import statistics
from benchlog.model.explanations import Explanation
from benchlog.model.plain import plain
from benchlog.model.runs import Run
from benchlog.model.series import SeriesKey
from benchlog.model.text import counted, sentence
from benchlog.model.verdicts import OUTCOMES, OfSeries, Result
from benchlog.report import history_text

_BINS, _MOST_SHOWN = 40, 4
_COMPARED = (
    *SeriesKey._fields,
    "verdict",
    "outcome",
    "label",
    "before",
    "after",
    "unit",
    "better",
    "ratio",
    "interval",
)
_FIRST_LABELS = ("worse", "failed", "interrupted", "running", "unproven", "changed", "inconclusive")
_LABELS = (*_FIRST_LABELS, "any other", "accepted", "muted", "better", "unknown", "same")


def compare(browser: Browser, before: str, after: str) -> Json:
    compared = browser.compare(before, after)
    sides = [browser.side(before), browser.side(after)]
    is_changed = any(result.outcome != "same" for result in compared.results)
    shown = [why for why in compared.why if why.causes or (why.frames and is_changed)]
    return {
        "sides": [brief(side[-1]) | {"runs": len(side)} for side in sides],
        **_table(picked(result, _COMPARED) | {"note": history_text.note(result)} for result in compared.results),
        "distributions": _distributions(browser, compared.results, chain(*sides)),
        "remarks": history_text.remarks(replace(compared, why=[])),
        "why": _explanations((result, result.why) for result in compared.results if result.why in shown),
    }


def baseline(browser: Browser, commit: str, benchmark: str) -> Json:
    """Return a benchmark's verdicts at a commit, each against the baseline that `check` took for it."""
    check = browser.check(commit)
    own = [result for result in check.results if result.benchmark == benchmark] if check else []
    results = [result for result in own if result.against and None not in (result.value, result.baseline)]
    if not results or not (against := results[0].against):
        raise BenchlogError(f'"{benchmark}" has no verdict at that commit.')
    before, after = map(browser.bare_run, against)
    return {
        "sides": [brief(before) | {"level": "the baseline, up to"}, brief(after) | {"runs": results[0].runs}],
        **_table(map(_judged, results)),
        "distributions": _distributions(browser, results, [before, after]),
        "remarks": ["The baseline is the level of the earlier commits, as benchlog check takes it."],
        "why": _explanations((result, result.why) for result in results if verdict_views.is_shown(result)),
    }


def _judged(result: Result) -> Json:
    label, note = OUTCOMES.get(result.label, result.label), "; ".join(result.notes)
    return _row(result, label, result.baseline or 0, result.value or 0, result.unit, result.better, note)


def levels(browser: Browser, ref: str, id: str, metric: str) -> Json:
    """Return a change of level, by the first run at the new level."""
    after = browser.bare_run(id)
    changes = (change for change in browser.changes(ref, after.benchmark) if (change.id, change.metric) == (id, metric))
    if (change := next(changes, None)) is None:
        raise BenchlogError("later runs have moved that change of level, or shown it to be noise.")
    old, new = (counted(count, "commit") for count in change.commits)
    return {
        "sides": [
            brief(browser.bare_run(change.previous_id)) | {"level": f"the level of {old}, up to"},
            brief(after) | {"level": f"the level of {new}, from"},
        ],
        **_table([_row(change, change.label, change.before, change.after, change.unit, change.better, change.note)]),
        "remarks": [sentence(f"the evidence: {history_text.evidence(change)}")],
        "why": _explanations([(change, browser.explain(change))]),
    }


def _table(rows: Iterable[Json]) -> Json:
    """Return the rows with the worst first, and their count, as in "2 worse, 1 accepted, 9 same"."""
    places = {label: place for place, label in enumerate(_LABELS)}
    ordered = sorted(rows, key=lambda row: places.get(row["label"], places["any other"]))
    counts = Counter(row["label"] for row in ordered)
    words = {"unknown": "of unknown noise"}
    tally = ", ".join(f"{count:,} {words.get(label, label)}" for label, count in counts.items())
    return {"rows": ordered, "tally": tally}


def _row(series: OfSeries, label: str, before: float, after: float, unit: str, better: str, note: str) -> Json:
    figures = {"before": before, "after": after, "ratio": after / before if min(before, after) > 0 else None}
    return series.key._asdict() | figures | {"label": label, "unit": unit, "better": better, "note": note}


def _explanations(explained: Iterable[tuple[OfSeries, Explanation | None]]) -> list[Json]:
    """Return the explanations in the order given, and once for each phase, though several of its metrics differ."""
    by_phase: dict[tuple[str, ...], Json] = {}
    for series, why in explained:
        if why and (why.causes or why.frames):
            phase = (series.benchmark, series.device, series.machine, why.phase)
            by_phase.setdefault(phase, plain(why) | {"machine": series.machine})
    return list(by_phase.values())


def comparisons(browser: Browser) -> Json:
    """List the pairs worth a look: neighbours among the main ref's last commits, and each other ref against it."""
    main = browser.main_ref()
    commits = browser.commits(main, 11)[::-1]
    if not commits:
        return {"pairs": []}
    pairs = [{"before": old, "after": new, "ref": main} for new, old in pairwise(commits)]
    for ref in browser.refs(10):
        tips = [tip for tip in browser.commits(ref, 1) if tip not in commits]
        pairs += [{"before": commits[0], "after": tip, "ref": ref} for tip in tips]
    return {"pairs": pairs}


def _distributions(browser: Browser, results: Iterable[Result], at_hand: Iterable[Run]) -> list[Json]:
    """Return both sides' samples as histograms, for each series with a changed statistic or a moved tail."""
    shown: dict[object, Json] = {}
    by_id = {run.id: run for run in at_hand}
    for result in results:
        metric, statistic = statistics.split(result.metric)
        key = result.key._replace(metric=metric)
        is_changed = result.label not in ("same", "unchanged", "unknown", "new")
        is_wanted = bool(result.reason("tail moved") or (statistic and is_changed))
        if not result.against or key in shown or len(shown) == _MOST_SHOWN or (statistic and not is_changed):
            continue
        if not is_wanted and result.unit != "s":
            continue
        runs = [by_id.get(id) or browser.bare_run(id) for id in result.against]
        unit, sides = browser.samples_of_both(runs, metric, only_if_tails_differ=not is_wanted)
        if sides and (histograms := _histograms(sides)):
            shown[key] = key._asdict() | {"unit": unit} | histograms
    return list(shown.values())


def _histograms(sides: Sequence[Sequence[float]]) -> Json | None:
    """Return the edges of the bins, which are spaced by ratio where they can be, and each side's count in each."""
    low, high = min(map(min, sides)), max(map(max, sides))
    if low == high or not math.isfinite(high - low):
        return None
    there, back = (math.log, math.exp) if low > 0 else (float, float)
    start, width = there(low), (there(high) - there(low)) / _BINS
    if not width:
        return None
    counts = [Counter(min(int((there(value) - start) / width), _BINS - 1) for value in side) for side in sides]
    return {
        "is_logarithmic": low > 0,
        "edges": [low, *(back(start + width * edge) for edge in range(1, _BINS)), high],
        "counts": [[own[number] for number in range(_BINS)] for own in counts],
    }
