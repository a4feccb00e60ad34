"""Adds to an explanation the functions, the allocating lines or the imports behind it, from a profile of each side."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from benchlog.analysis.causes import call_graphs, name_matches
from benchlog.analysis.causes.blame import Blame, Item, Noise, Suspect
from benchlog.analysis.causes.call_graphs import Graph
from benchlog.analysis.causes.phase_causes import MIN_OWN_CHANGE, MIN_SHARE_OF_CHANGE
from benchlog.model.explanations import Cause, Diff, Explanation, FunctionChange
from benchlog.model.profiles import ROOT, Function, Profile

_MOST_LISTED = 10
_MIN_LISTED_SHARE = 0.05
_MIN_OWN_CHANGE_IF_TOUCHED = 0.03
_UNCLEAR_OWN_CHANGE = 0.5
"""Where the whole change may be noise, one call's cost must move by this share against the rest of its profile."""
_UNCLEAR_SHARE_OF_STEP = 0.05
"""And the function must then have moved the whole step by this share."""
_SMALL_CHANGE, _MOST_BY_TIMES = 0.25, 1.25
_PYTHON_CAUSES = ("python", "phase")


def with_functions(
    why: Explanation, whole: tuple[float, float], before: Profile, after: Profile, diff: Diff, is_clear: bool | None
) -> Explanation:
    """Return the explanation with the functions that caused the change.

    `whole` is the metric before and after. `is_clear` says whether that change stands out of the noise.
    """
    total = whole[1] - whole[0]
    of_kernels = sum(cause.seconds or 0 for cause in why.causes if cause.kind not in _PYTHON_CAUSES)
    if before.unit != after.unit or not (total and min(*whole, before.total, after.total) > 0):
        return why
    if of_kernels / total > 1 - MIN_SHARE_OF_CHANGE:  # To a profiler, a slower kernel is a slower call that runs it.
        return why
    sign = 1 if total > 0 else -1
    graph = call_graphs.overlay(before, after, diff, whole[1] / whole[0])
    blame = Blame(graph, noise := _noise(after, is_clear), sign)
    if is_clear and (size := abs(total) / whole[0]) < _SMALL_CHANGE and _is_drowned(blame, size * before.total):
        blame = Blame(graph, replace(noise, usual=math.inf), sign)
    is_same_unit = after.unit == why.unit
    # The profiler makes each call dearer, so a profile may show more of a difference than there is.
    scale = 1.0 if is_same_unit else whole[0] / before.total
    suspects = blame.suspects()
    shown = scale * max([sum(blame.items.values()), *(suspect.cost for suspect in suspects)])
    scale *= abs(total) / max(shown, abs(total))
    smallest = max(MIN_SHARE_OF_CHANGE * abs(total), 0 if is_clear else _UNCLEAR_SHARE_OF_STEP * whole[0])
    if not any(suspect.cost * scale >= smallest for suspect in suspects):
        return replace(why, frames=graph.frames)

    has_counts = after.language not in ("sampled", "service")

    def described(suspect: Suspect) -> FunctionChange:
        return _described(graph, blame, suspect, sign * scale * suspect.cost, why, not is_same_unit, has_counts)

    # Whatever is large enough to be a cause comes before a smaller suspect, touched or not.
    suspects.sort(key=lambda suspect: suspect.cost * scale < smallest)
    listed = [suspect for suspect in suspects if suspect.cost * scale >= _MIN_LISTED_SHARE * abs(total)]
    separate = list(map(described, _separate(suspects, smallest / scale)))
    causes = [Cause("function", change.seconds, change.share, change.name, function=change) for change in separate]
    # A cause in Python's overhead or in a phase may count the same time, in which the functions then say where.
    is_overlapping = any(cause.kind in _PYTHON_CAUSES for cause in why.causes)
    left = (total - of_kernels if is_overlapping else why.unexplained) - sum(
        change.share * total for change in separate
    )
    versions = [cause for cause in why.causes if cause.kind == "version"]
    return replace(
        why,
        causes=(*(cause for cause in why.causes if cause.kind != "version"), *causes, *versions),
        unexplained=min(left, why.unexplained, key=abs),
        functions=tuple(map(described, listed[:_MOST_LISTED])),
        frames=graph.frames,
        is_cut=bool(before.cutoff or after.cutoff),
    )


def by_calls_alone(before: Profile, after: Profile, diff: Diff, slowdown: float) -> tuple[Function, float] | None:
    """Return the likeliest cause if each call cost the same on both sides, and its share of the slowdown."""
    if not slowdown or not before.total:
        return None
    graph = call_graphs.overlay(before, after, diff, 1 + slowdown)
    suspects = Blame(graph, Noise(math.inf, math.inf, has_real_times=False), 1 if slowdown > 0 else -1).suspects()
    if not suspects:
        return None
    return graph.nodes[suspects[0].node].function, suspects[0].cost / (abs(slowdown) * before.total)


def _is_drowned(blame: Blame, change: float) -> bool:
    """Say whether added calls explain much of a small change, and the times of calls moved far more than it did.

    Those times then show the machine's other programs, and would hide the calls or be named before them.
    """
    by_calls = sum(cost for item, cost in blame.items.items() if item.is_from_count)
    by_times = sum(abs(cost) for item, cost in blame.items.items() if not item.is_from_count)
    return by_calls >= MIN_SHARE_OF_CHANGE * change and by_times > _MOST_BY_TIMES * change


def _noise(profile: Profile, is_clear: bool | None) -> Noise:
    if profile.unit == "instructions":
        return Noise(0, 0, has_real_times=False)
    shares = (MIN_OWN_CHANGE, _MIN_OWN_CHANGE_IF_TOUCHED) if is_clear else (_UNCLEAR_OWN_CHANGE, _UNCLEAR_OWN_CHANGE)
    return Noise(*shares, has_real_times=profile.unit == "s")


def _separate(suspects: Sequence[Suspect], smallest: float) -> Iterator[Suspect]:
    """Yield each suspect with only what no likelier one has been blamed for, if that is still enough."""
    taken: dict[Item, float] = defaultdict(float)
    for suspect in suspects:
        left = {item: cost for item, cost in suspect.items.items() if abs(taken[item]) < abs(cost) / 2}
        if sum(left.values()) >= smallest:
            yield replace(suspect, items=left)
            for item, cost in left.items():
                taken[item] += cost


def _described(
    graph: Graph, blame: Blame, suspect: Suspect, added: float, why: Explanation, is_estimate: bool, has_counts: bool
) -> FunctionChange:
    node, (before, after) = graph.nodes[suspect.node], blame.calls[suspect.node]
    by_callee: dict[int, float] = defaultdict(float)
    for item, cost in suspect.items.items():
        by_callee[item.edge[1]] += cost
    callee = max(by_callee, key=by_callee.__getitem__)
    callee_name = graph.nodes[callee].function.name
    is_elsewhere = callee != suspect.node and by_callee[callee] > suspect.cost / 2 and "<" not in callee_name
    rounded = float(f"{added:.2g}") if is_estimate else added
    return FunctionChange(
        name=node.function.name,
        file=node.function.file,
        line=node.function.line,
        seconds=added if why.unit == "s" else None,
        calls=after - before if has_counts else 0,
        share=added / why.size,
        touched=node.is_touched,
        mostly_in=callee_name if is_elsewhere else "",
        instructions=None if why.unit == "s" else rounded,
        is_estimate=is_estimate,
    )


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
