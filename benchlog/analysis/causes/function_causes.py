"""Adds to an explanation the functions, the allocating lines or the imports behind it, from a profile of each side."""

import math
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from statistics import median

from benchlog.analysis.causes import call_graphs, name_matches
from benchlog.analysis.causes.blame import Blame, Item, Noise, Suspect
from benchlog.analysis.causes.call_graphs import Graph
from benchlog.analysis.causes.phase_causes import MIN_OWN_CHANGE, MIN_SHARE_OF_CHANGE, Figures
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
_PLAIN_RATIO, _PLAIN_SHARE = 1.25, 0.75
_SHARE_OF_ADDED_CALLS = 0.2  # A backward pass is one call of compiled code, and takes most of a layer's time.
_PYTHON_CAUSES = ("python", "phase")


def with_functions(
    why: Explanation, whole: Figures, before: Profile, after: Profile, diff: Diff, is_clear: bool | None
) -> Explanation:
    """Return the explanation with the functions that caused the change.

    `whole` is the metric's figures. `is_clear` says whether their change stands out of the noise.
    """
    total = whole[1] - whole[0]
    of_kernels = sum(cause.seconds or 0 for cause in why.causes if cause.kind not in _PYTHON_CAUSES)
    if before.unit != after.unit or not (total and min(*whole, before.total, after.total) > 0):
        return why
    if of_kernels / total > 1 - MIN_SHARE_OF_CHANGE:  # To a profiler, a slower kernel is a slower call that runs it.
        return why
    graph = call_graphs.overlay(before, after, diff, whole[1] / whole[0])
    listed, separate = _blamed(graph, whole, why.unit, why.size, is_clear)
    if not listed:
        return replace(why, frames=graph.frames)
    # A cause in Python's overhead or in a phase may count the same time, in which the functions then say where.
    left = why.unexplained
    if any(cause.kind in _PYTHON_CAUSES for cause in why.causes):
        left = total - of_kernels
    left -= sum(change.share * total for change in separate)
    versions = [cause for cause in why.causes if cause.kind == "version"]
    return replace(
        why,
        causes=(*(cause for cause in why.causes if cause.kind != "version"), *map(_as_cause, separate), *versions),
        unexplained=min(left, why.unexplained, key=abs),
        functions=tuple(listed),
        frames=graph.frames,
        is_cut=bool(before.cutoff or after.cutoff),
    )


def _blamed(
    graph: Graph, whole: Figures, unit: str, size: float, is_clear: bool | None
) -> tuple[list[FunctionChange], list[FunctionChange]]:
    """Return the functions to list, and those that are causes, which share no part of the change. Both may be empty.

    `size` is the change that their shares are of, in that unit.
    """
    total, sign = abs(whole[1] - whole[0]), 1 if whole[1] > whole[0] else -1
    noise = _noise(graph.after, is_clear)
    blame = Blame(graph, noise, sign)
    if is_clear and total / whole[0] < _SMALL_CHANGE and _is_drowned(blame, total / whole[0] * graph.before.total):
        blame = Blame(graph, replace(noise, usual=math.inf), sign)
    # The profiler makes each call dearer, so a profile may show more of a difference than there is.
    scale = 1.0 if graph.after.unit == unit else whole[0] / graph.before.total
    suspects = blame.suspects()
    shown = scale * max([sum(blame.items.values()), *(suspect.cost for suspect in suspects)])
    scale *= total / max(shown, total)
    smallest = max(MIN_SHARE_OF_CHANGE * total, 0 if is_clear else _UNCLEAR_SHARE_OF_STEP * whole[0])
    if not any(suspect.cost * scale >= smallest for suspect in suspects):
        return [], []
    # Whatever is large enough to be a cause comes before a smaller suspect, touched or not.
    suspects.sort(key=lambda suspect: suspect.cost * scale < smallest)
    listed = [suspect for suspect in suspects if suspect.cost * scale >= _MIN_LISTED_SHARE * total]
    describe = partial(_described, blame, sign * scale, unit, size)
    return list(map(describe, listed[:_MOST_LISTED])), list(map(describe, _separate(suspects, smallest / scale)))


def is_plain(before: Profile, after: Profile, diff: Diff, slowdown: float) -> bool:
    """Say whether two profiles of real times leave no doubt about the cause of a proven slowdown.

    They do if the cause is a change in the number of calls, which has no noise. They also do if the change is large and
    most of it lies in a function that the diff touches.
    """
    if min(before.total, after.total) <= 0:
        return False
    graph = call_graphs.overlay(before, after, diff, 1 + slowdown)

    def first_cause(total: float) -> FunctionChange | None:
        """Return the function that an explanation would name first, if the block now took that long."""
        if total <= 0 or total == before.total:
            return None
        listed, _ = _blamed(graph, (before.total, total), "s", total - before.total, True)
        return listed[0] if listed else None

    if found := first_cause(before.total * (1 + slowdown)):
        by_calls_alone = Blame(graph, Noise(math.inf, math.inf, has_real_times=False), 1 if slowdown > 0 else -1)
        for suspect in by_calls_alone.suspects()[:1]:
            function, share = graph.nodes[suspect.node].function, suspect.cost / (abs(slowdown) * before.total)
            if (function.file, function.name) == (found.file, found.name) and share >= _SHARE_OF_ADDED_CALLS:
                return found.touched or function.is_project
    low, high = sorted((before.total, after.total))
    if high < _PLAIN_RATIO * low or (after.total > before.total) != (slowdown > 0):
        return False
    found = first_cause(after.total)
    return found is not None and found.touched and found.share >= _PLAIN_SHARE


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


def _described(blame: Blame, scale: float, unit: str, size: float, suspect: Suspect) -> FunctionChange:
    graph, added = blame.graph, scale * suspect.cost
    is_estimate, has_counts = graph.after.unit != unit, graph.after.language not in ("sampled", "service")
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
        seconds=added if unit == "s" else None,
        calls=after - before if has_counts else 0,
        share=added / size,
        touched=node.is_touched,
        mostly_in=callee_name if is_elsewhere else "",
        instructions=None if unit == "s" else rounded,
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
    """Return it with the modules that take longer to import. A new one counts with all the new ones under it.

    `-X importtime` also counts waiting for a core, so a module that is the same on both sides is never named.
    """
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
    changes, updated = [], _updated_packages(why, after, diff)
    for module, seconds in added.items():
        newly_by = "the program" if importers[module] == block else importers[module].name
        is_touched = diff.touches(module, module)
        change = FunctionChange(module.name, module.file, module.line, seconds, 0, seconds / why.size, is_touched)
        if module.name not in olds:
            changes.append(replace(change, imported_by=newly_by))
        elif is_touched or module.name.partition(".")[0] in updated:
            changes.append(change)
    return _with_changes(why, changes)


def _updated_packages(why: Explanation, imports: Profile, diff: Diff) -> set[str]:
    """Return the top-level names of the imported packages that may differ between the sides, apart from the diff."""
    names = {package.name.lower().replace("-", "_") for package in why.packages}
    imported = {module.name.partition(".")[0] for module in imports.functions}
    if "python" in names:
        return imported
    # A package may be imported under another name, as PyYAML is. A compiled module has no file that a diff touches.
    if names <= imported and all(file.endswith(".py") for file in (*diff.added, *diff.removed)):
        return names
    outside = {module.name.partition(".")[0] for module in imports.functions if not module.is_project}
    return outside - sys.stdlib_module_names


def _own_costs(profile: Profile) -> dict[Function, float]:
    costs: dict[Function, float] = defaultdict(float)
    for call in profile.calls:
        if call.callee != ROOT:
            costs[profile.functions[call.callee]] += call.own
    return costs


def _with_changes(why: Explanation, changes: Sequence[FunctionChange]) -> Explanation:
    listed = [change for change in changes if change.share >= _MIN_LISTED_SHARE]
    listed.sort(key=lambda change: -change.share)
    if not (large := [change for change in listed if change.share >= MIN_SHARE_OF_CHANGE]):
        return why
    # They were measured in other runs than the change was, and are scaled down to it if they show more.
    scale = 1 / max(sum(change.share for change in large), 1)
    listed = [_scaled(change, scale) for change in listed[:_MOST_LISTED]]
    causes = list(map(_as_cause, listed[: len(large)]))
    return replace(
        why,
        causes=(*causes, *(cause for cause in why.causes if not cause.function)),
        unexplained=why.size * (1 - sum(cause.share or 0 for cause in causes)),
        functions=(*listed, *why.functions)[:_MOST_LISTED],
    )


def _scaled(change: FunctionChange, scale: float) -> FunctionChange:
    seconds, size = (figure and figure * scale for figure in (change.seconds, change.bytes))
    return replace(change, seconds=seconds, bytes=size, share=change.share * scale)


def _as_cause(change: FunctionChange) -> Cause:
    return Cause("function", change.seconds, change.share, change.name, function=change)
