"""Lays two profiles over each other, as one graph with both sides' figures, and takes the machine's speed out."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from statistics import median

from benchlog.analysis.causes import name_matches
from benchlog.model.explanations import Diff, Frame
from benchlog.model.profiles import ROOT, SMALLEST_BOX, Call, Function, Profile, Stack, stacks
from benchlog.model.pytest_names import CALL, LOOP_FILE

Edge = tuple[int, int]
"""A caller and a callee, as indexes into a graph's nodes."""
_ABSENT = Call(0, 0, 0, 0.0, 0.0)
_COMPREHENSIONS = ("<listcomp>", "<dictcomp>", "<setcomp>", "<genexpr>")
_SMALLEST_WITNESS = 0.002  # Of a step. A function that takes less says little of the machine's speed.
_FEWEST_WITNESSES = 3


@dataclass(frozen=True)
class Node:
    """One function, on the sides that called it."""

    before: Function | None
    after: Function | None
    is_touched: bool

    @property
    def function(self) -> Function:
        function = self.after or self.before
        assert function is not None
        return function

    @property
    def can_be_named(self) -> bool:
        """Say whether an explanation may name it.

        A built-in has no line to send a reader to, and a comprehension is a part of its function.
        """
        return bool(self.function.file) and not self.function.name.endswith(_COMPREHENSIONS)


@dataclass(frozen=True)
class Graph:
    before: Profile
    after: Profile
    nodes: Sequence[Node]
    edges: dict[Edge, tuple[Call, Call]]
    """Before and after, as the profiles have them. Only their figures count: their indexes are each profile's own."""
    speed: float
    """What the same work costs in the profile `after`, as a multiple of its cost in `before`."""
    witnesses: int
    """How many calls that speed was read from."""
    frames: tuple[Frame, ...]


def overlay(before: Profile, after: Profile, diff: Diff, ratio: float) -> Graph:
    """Join two profiles into one graph.

    `ratio` is the step's own after / before, as it was measured without a profiler.
    """
    nodes = [Node(old, new, diff.touches(old, new)) for old, new in _pairs(before, after, diff)]
    old_nodes = {id(node.before): index for index, node in enumerate(nodes)}
    new_nodes = {id(node.after): index for index, node in enumerate(nodes)}
    in_before = [old_nodes[id(function)] for function in before.functions]
    in_after = [new_nodes[id(function)] for function in after.functions]
    olds = {(in_before[call.caller], in_before[call.callee]): call for call in before.calls}
    news = {(in_after[call.caller], in_after[call.callee]): call for call in after.calls}
    # A short profile lacks its cheap calls, so such a call is new or gone only if it would surely have been listed.
    edges = {
        edge: (olds.get(edge, _ABSENT), news.get(edge, _ABSENT))
        for edge in olds | news
        if (edge in olds or news[edge].total > 2 * before.cutoff)
        and (edge in news or olds[edge].total > 2 * after.cutoff)
    }
    ratios = [
        new.own / old.own
        for (caller, callee), (old, new) in edges.items()
        if old.count == new.count and not nodes[callee].is_touched
        if not (before.event == CALL and _is_of_the_loop(nodes, caller, callee))
        if old.own > _SMALLEST_WITNESS * before.total and new.own
    ]
    speed = 1.0
    # Much of a service's time is waiting, which says nothing of the machine's speed.
    if after.unit != "instructions" and after.language != "service" and len(ratios) >= _FEWEST_WITNESSES:
        speed = median(ratios)
    elif after.unit == "share":
        speed = 1 / ratio
    old_stacks = {tuple(in_before[at] for at in own): cost for own, cost in stacks(before, SMALLEST_BOX / 4).items()}
    new_stacks = {tuple(in_after[at] for at in own): cost for own, cost in stacks(after, SMALLEST_BOX).items()}
    return Graph(before, after, nodes, edges, speed, len(ratios), tuple(_frames(nodes, old_stacks, new_stacks, speed)))


def _is_of_the_loop(nodes: Sequence[Node], caller: int, callee: int) -> bool:
    """Say whether a call belongs to the loop that times a function. Its share grows as rounds get shorter."""
    return caller == ROOT or (nodes[caller].function.file == LOOP_FILE and not nodes[callee].function.file)


def _pairs(before: Profile, after: Profile, diff: Diff) -> Iterator[tuple[Function | None, Function | None]]:
    """Yield each function with its counterpart on the other side, or with None.

    The blocks themselves come first. Lines are no likeness, since any edit above a function moves it.
    """
    old_ids = set(map(id, before.functions))

    def file(function: Function) -> str:
        return diff.renamed.get(function.file, function.file) if id(function) in old_ids else function.file

    def if_code(function: Function, likeness: object) -> object:
        return likeness if function.digest else id(function)

    likenesses: tuple[Callable[[Function], object], ...] = (
        lambda function: (file(function), function.name, function.digest),
        lambda function: (file(function), function.name),
        lambda function: if_code(function, (function.name, function.digest)),  # It was moved to another file.
        lambda function: if_code(function, (file(function), function.digest)),  # It was renamed.
        lambda function: id(function) if "<" in function.name or not function.is_project else function.name,
    )
    yield before.functions[ROOT], after.functions[ROOT]
    olds, news = (sorted(side.functions[1:], key=lambda function: function.line) for side in (before, after))
    yield from name_matches.pairs(olds, news, likenesses)


def _frames(nodes: Sequence[Node], old: dict[Stack, float], new: dict[Stack, float], speed: float) -> Iterator[Frame]:
    """Yield the stacks of `after`, as shares of the step `before`."""
    if not (whole := old.get((ROOT,))):
        return
    for stack, cost in new.items():
        node = nodes[stack[-1]]
        before, after = (round(figure / whole, 5) for figure in (old.get(stack, 0.0), cost / speed))
        yield Frame(len(stack) - 1, node.function.name, node.function.place, before, after, node.is_touched)
