"""Traces the difference between two profiles back to the functions that caused it. docs/method.md has an example.

A function's cost grows in one of two ways. Each of its calls may cost more, and that stays with the function. Or it
may be called more often, and that goes up the stack to the call that is made more often than its caller's own calls
account for. So when one new call runs a hundred functions, the cost of all of them ends at that one call.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from benchlog.analysis.causes.call_graphs import Edge, Graph, Node
from benchlog.model.profiles import ROOT, Call

# A function's rank is what it can be blamed for, times these. Each is a choice; `benchmarks/naming.py` tries them.
_TOUCHED = 2.0
_DEPENDENCY = 0.6
_THE_BLOCK = 0.5
_CALLED_MORE = 1.1  # A function that is called more comes just before the caller that calls it more.
_THROUGH_UNTOUCHED = 0.6  # So a touched caller, at 2 * 0.6, comes just before an untouched callee that got slower.
_CALL_OVERHEAD = 3  # What a call can cost its caller, as a multiple of the cheapest call that is made many times.
_MANY_CALLS = 50
_MOST_LEVELS = 100
_TRUSTED_WITNESSES = 8
_SAME_WAIT = 0.03  # A sleep takes as long on a faster machine, and has not therefore become slower.
_NEGLIGIBLE = 1e-3


@dataclass(frozen=True)
class Item:
    """A part of the difference, at the call where it arises."""

    edge: Edge
    is_from_count: bool
    """Whether the call is made more often. Otherwise each of them costs more."""


@dataclass(frozen=True)
class Suspect:
    node: int
    items: Mapping[Item, float]
    """What it can be blamed for. A caller and its callee can be blamed for the same item."""
    rank: float

    @property
    def cost(self) -> float:
        return sum(self.items.values())


@dataclass(frozen=True)
class Noise:
    """The share by which the cost of one call must move to count."""

    usual: float
    touched: float
    has_real_times: bool


class Blame:
    """Assigns the difference between two profiles to functions.

    `sign` is 1 to explain a slowdown, and -1 for a speed-up. Costs are positive in that direction.
    """

    def __init__(self, graph: Graph, noise: Noise, sign: int) -> None:
        self.graph, self._noise, self._sign = graph, noise, sign
        self._callers: dict[int, list[Edge]] = {node: [] for node in range(len(graph.nodes))}
        for edge in graph.edges:
            self._callers[edge[1]].append(edge)
        self.calls = {
            node: (sum(graph.edges[edge][0].count for edge in edges), sum(graph.edges[edge][1].count for edge in edges))
            for node, edges in self._callers.items()
        }
        """Of each node, before and after."""
        self.items = self._with_overhead_moved(self._items())

    def suspects(self) -> list[Suspect]:
        """List the functions that may have caused the difference, the likeliest first."""
        nodes, smallest = self.graph.nodes, _NEGLIGIBLE * sum(map(abs, self.items.values()))
        items = {item: cost for item, cost in self.items.items() if abs(cost) > smallest}
        claims: dict[int, dict[Item, float]] = defaultdict(dict)
        ranks: dict[int, dict[Item, float]] = defaultdict(dict)
        for node, item, cost, weight in self._claims(items):
            if abs(cost * weight) > abs(ranks[node].get(item, 0)):
                claims[node][item], ranks[node][item] = cost, cost * weight
        suspects = [
            Suspect(node, own, sum(ranks[node].values()) * _prior(node, nodes[node])) for node, own in claims.items()
        ]
        return sorted(suspects, key=lambda suspect: -suspect.rank)

    def _items(self) -> dict[Item, float]:
        items: dict[Item, float] = defaultdict(float)
        rising: dict[Edge, float] = {}
        for edge, (old, new) in self.graph.edges.items():
            if old.count and new.count:
                items[Item(edge, False)] = self._sign * min(old.count, new.count) * self._change_of_one_call(edge)
            # The calls that one side has and the other lacks, at what they cost on that side.
            each = new.own / self.graph.speed / new.count if new.count > old.count else old.own / max(old.count, 1)
            rising[edge] = self._sign * (new.count - old.count) * each
        for _ in range(_MOST_LEVELS):
            passed: dict[int, float] = defaultdict(float)
            for edge, cost in rising.items():
                inherited = cost * self._share_from_caller(edge)
                items[Item(edge, True)] += cost - inherited
                passed[edge[0]] += inherited
            rising = {}
            for node, cost in passed.items():
                if cost:
                    rising |= {edge: cost * share for edge, share in self._sources_of_calls(node)}
        for edge, cost in rising.items():  # What a recursion has not let go of.
            items[Item(edge, True)] += cost
        return {item: cost for item, cost in items.items() if cost}

    def _with_overhead_moved(self, items: dict[Item, float]) -> dict[Item, float]:
        """Return the items with the cost of making calls moved to those calls.

        Making a call costs the caller's own time too. That part belongs with the added calls.
        """
        edges = self.graph.edges
        sides = (call for pair in edges.values() for call in pair)
        cheapest = min((call.own / call.count for call in sides if call.count >= _MANY_CALLS), default=0.0)
        for item in [item for item in items if item.is_from_count and items[item] > 0]:
            added = abs(_added_count(*edges[item.edge])) * (1 - self._share_from_caller(item.edge))
            overhead = added * _CALL_OVERHEAD * cheapest
            for slower in (Item(edge, False) for edge in self._callers[item.edge[0]]):
                if (moved := min(items.get(slower, 0), overhead)) > 0:
                    items[slower] -= moved
                    items[item] += moved
                    overhead -= moved
        return items

    def _change_of_one_call(self, edge: Edge) -> float:
        """Return how much more one call costs, or zero if noise or another speed of the machine can account for it."""
        graph, (old, new) = self.graph, self.graph.edges[edge]
        before, after = old.own / old.count, new.own / new.count
        change, as_timed = after / graph.speed - before, after - before
        if self._noise.has_real_times and abs(as_timed) < _SAME_WAIT * before:
            return 0.0
        if self._noise.has_real_times and graph.witnesses < _TRUSTED_WITNESSES:
            change = min(change, as_timed, key=abs) if change * as_timed > 0 else 0.0
        owner = graph.nodes[edge[1]] if graph.nodes[edge[1]].can_be_named else graph.nodes[edge[0]]
        smallest = self._noise.touched if owner.is_touched else self._noise.usual
        return change if abs(change) > smallest * min(before, before + change) else 0.0

    def _share_from_caller(self, edge: Edge) -> float:
        """Return how much of the change in a call's count follows from the change in its caller's."""
        old, new = self.graph.edges[edge]
        before, after = self.calls[edge[0]]
        if before == after or old.count == new.count:
            return 0.0
        if not before or not after:
            return 1.0
        # At the rate of the side on which the caller runs less.
        rate = old.count / before if before < after else new.count / after
        return min(max(rate * (after - before) / (new.count - old.count), 0), 1)

    def _sources_of_calls(self, node: int) -> list[tuple[Edge, float]]:
        """Return the edges into a node whose counts moved as its own did, each with its share of that."""
        before, after = self.calls[node]
        direction = 1 if after > before else -1
        moves = {edge: direction * _added_count(*self.graph.edges[edge]) for edge in self._callers[node]}
        return _shares({edge: move for edge, move in moves.items() if edge[0] != node and move > 0} or moves)

    def _claims(self, items: Mapping[Item, float]) -> Iterator[tuple[int, Item, float, float]]:
        """Yield each node that can be blamed for an item, with how much of it, and the weight of that in its rank."""
        nodes = self.graph.nodes
        gained: dict[int, float] = defaultdict(float)
        net: dict[int, float] = defaultdict(float)
        for item, cost in items.items():
            net[self._owner(item)] += cost
            gained[self._owner(item)] += max(cost, 0)
        targets: tuple[tuple[Callable[[Node], bool], float], ...] = (
            (lambda node: node.can_be_named, 1.0),
            (lambda node: node.can_be_named and node.function.is_project, 1.0),
            (lambda node: node.can_be_named and node.is_touched, _THROUGH_UNTOUCHED),
        )
        for item, cost in items.items():
            owner, callee = self._owner(item), item.edge[1]
            for is_target, weight in targets:
                for node, share in self._nearest(owner, is_target).items():
                    yield node, item, cost * share, weight
            before, after = self.calls[callee]
            if item.is_from_count and cost > 0 and nodes[callee].can_be_named and self._sign * (after - before) > 0:
                # A call that takes the place of another has added only the difference.
                yield callee, item, cost * max(net[owner], 0) / gained[owner], _CALLED_MORE

    def _owner(self, item: Item) -> int:
        caller, callee = item.edge
        return caller if item.is_from_count or not self.graph.nodes[callee].can_be_named else callee

    def _nearest(self, start: int, is_target: Callable[[Node], bool]) -> dict[int, float]:
        """Return the first targets on the ways up from a node, each with its share. The ways that grew count most."""
        reached: dict[int, float] = defaultdict(float)
        level = {start: 1.0}
        for _ in range(_MOST_LEVELS):
            above: dict[int, float] = defaultdict(float)
            for node, share in level.items():
                if is_target(self.graph.nodes[node]):
                    reached[node] += share
                elif node != ROOT and share > _NEGLIGIBLE:
                    for edge, part in self._ways_up(node):
                        above[edge[0]] += share * part
            if not (level := above):
                break
        return reached

    def _ways_up(self, node: int) -> list[tuple[Edge, float]]:
        calls = {edge: self.graph.edges[edge] for edge in self._callers[node] if edge[0] != node}
        growth = {edge: self._sign * (new.total / self.graph.speed - old.total) for edge, (old, new) in calls.items()}
        return _shares(growth) or _shares({edge: old.total + new.total for edge, (old, new) in calls.items()})


def _added_count(old: Call, new: Call) -> int:
    return new.count - old.count


def _shares(weights: Mapping[Edge, float]) -> list[tuple[Edge, float]]:
    """Return each edge's share of the weights that are positive."""
    total = sum(weight for weight in weights.values() if weight > 0)
    return [(edge, weight / total) for edge, weight in weights.items() if weight > 0]


def _prior(index: int, node: Node) -> float:
    by_file = 1.0 if node.function.is_project else _DEPENDENCY
    if node.is_touched:
        by_file = _TOUCHED
    return by_file * (_THE_BLOCK if index == ROOT else 1)
