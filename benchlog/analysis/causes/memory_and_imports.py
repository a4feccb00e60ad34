"""Adds to an explanation the lines behind a change of memory, or the modules behind one of import time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from statistics import median

from benchlog.analysis.causes import name_matches
from benchlog.analysis.causes.phase_causes import MIN_SHARE_OF_CHANGE
from benchlog.model.explanations import Cause, Diff, Explanation, FunctionChange
from benchlog.model.measurements.profiles import ROOT, Function, Profile

_MOST_LISTED, _MIN_LISTED_SHARE = 10, 0.05


def with_lines(why: Explanation, before: Profile, after: Profile, diff: Diff) -> Explanation:
    """Return it with the lines whose allocations have moved as the memory has, the largest first."""
    olds, news = _own_costs(before), _own_costs(after)
    likenesses = (lambda line: (line.file, line.name, line.digest), lambda line: (line.file, line.name))
    changes = []
    for old, new in name_matches.pairs(list(olds), list(news), likenesses):
        added, line = (news[new] if new else 0) - (olds[old] if old else 0), new or old
        assert line is not None
        about = (None, 0, added / why.size, diff.touches(old, new))
        changes.append(FunctionChange(line.name, line.file, line.line, *about, bytes=added))
    return _with_changes(why, changes)


def with_modules(why: Explanation, before: Profile, after: Profile, diff: Diff) -> Explanation:
    """Return it with the modules that take longer to import. A new one counts with all the new ones under it."""
    olds = {module.name: cost for module, cost in _own_costs(before).items()}
    news = _own_costs(after)
    ratios = [cost / olds[module.name] for module, cost in news.items() if olds.get(module.name)]
    speed = median(ratios or [1]) or 1
    importers = {after.functions[call.callee]: after.functions[call.caller] for call in reversed(after.calls)}
    block, added = after.functions[ROOT], defaultdict[Function, float](float)
    for module, cost in news.items():
        top, seen = module, {module}
        while top.name not in olds and (importer := importers[top]).name not in olds and importer not in {block, *seen}:
            seen.add(top := importer)
        added[top] += cost / speed - olds.get(module.name, 0)
    changes = []
    for module, seconds in added.items():
        newly_by = "the program" if importers[module] == block else importers[module].name
        about = (seconds, 0, seconds / why.size, diff.touches(module, module))
        changes.append(
            FunctionChange(
                module.name, module.file, module.line, *about, imported_by="" if module.name in olds else newly_by
            )
        )
    return _with_changes(why, changes)


def _own_costs(profile: Profile) -> dict[Function, float]:
    costs: dict[Function, float] = defaultdict(float)
    for call in profile.calls:
        if call.callee != ROOT:
            costs[profile.functions[call.callee]] += call.own
    return costs


def _with_changes(why: Explanation, changes: Sequence[FunctionChange]) -> Explanation:
    listed = sorted(
        (change for change in changes if change.share >= _MIN_LISTED_SHARE), key=lambda change: -change.share
    )
    if not (large := [change for change in listed if change.share >= MIN_SHARE_OF_CHANGE]):
        return why
    # They were measured in other runs than the change was, and are scaled down to it if they show more.
    scale = 1 / max(sum(change.share for change in large), 1)
    listed = [_scaled(change, scale) for change in listed[:_MOST_LISTED]]
    causes = [
        Cause("function", change.seconds, change.share, change.name, function=change) for change in listed[: len(large)]
    ]
    return replace(
        why,
        causes=(*causes, *(cause for cause in why.causes if not cause.function)),
        unexplained=why.size * (1 - sum(cause.share or 0 for cause in causes)),
        functions=(*listed, *why.functions)[:_MOST_LISTED],
    )


def _scaled(change: FunctionChange, scale: float) -> FunctionChange:
    seconds, size = (figure and figure * scale for figure in (change.seconds, change.bytes))
    return replace(change, seconds=seconds, bytes=size, share=change.share * scale)
