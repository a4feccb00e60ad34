"""A profile: which functions one step of an event called, how often, and at what cost."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median_low
from typing import Literal

from benchlog.model.plain import Amount, Count

ROOT = 0
"""The index of the function that stands for the block itself."""
MOST_CALLS = 5000
"""Rows of one profile. The cheapest are left out."""
ProfileUnit = Literal["s", "instructions", "share", "B"]
"""Python's profiler gives "share" under valgrind, whose clock says nothing of real time."""
ProfileKind = Literal["python", "native", "sampled", "tail", "imports", "memory", "service"]
"""What a profile is of:

- python: each call of a Python function or a built-in, in a typical step;
- native: the compiled functions that valgrind counted, and not who called them;
- sampled: whole stacks of all threads and processes, compiled functions included, with no counts;
- tail: as python, in the slowest steps;
- imports: each module, called by the one that imported it;
- memory: each line, with the bytes of its allocations at the peak;
- service: whole stacks of a benchmark's service, in wall time. Its `event` is the name of the metric that it explains.
"""
Stack = tuple[int, ...]
"""Indexes of functions, the outermost first."""
SMALLEST_BOX = 0.004
"""The share of a flame graph's width that is worth drawing: a few pixels."""
_DEEPEST = 80


@dataclass(frozen=True, slots=True)
class Function:
    name: str
    file: str = ""
    """From the repository's root, or else from the folder that it is imported from. A built-in has none."""
    line: Count = 0
    last_line: Count = 0
    digest: str = ""
    """Of its code, wherever that stands."""
    is_project: bool = False
    """Whether its file is the repository's own, and not a dependency's."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


@dataclass(frozen=True, slots=True)
class Call:
    """All of one function's calls of another, in one step. Both are indexes into the profile's functions."""

    caller: Count
    callee: Count
    count: Count
    own: Amount
    """What the callee's own code cost in those calls."""
    total: Amount
    """The same, with all that it called."""


@dataclass(frozen=True, slots=True)
class SampledStack:
    functions: tuple[Count, ...]
    """Their indexes, from ROOT inwards."""
    cost: Amount


@dataclass(frozen=True, slots=True)
class Profile:
    """The calls of one typical step. What the block's own lines cost is a call from ROOT to ROOT."""

    event: str
    unit: ProfileUnit
    steps: Count
    functions: tuple[Function, ...]
    calls: tuple[Call, ...]
    language: ProfileKind = "python"
    base: str = ""
    """The commit that it is of, if that is not its run's own but the base that `check` ran beside it."""
    cutoff: Amount = 0.0
    """Calls whose total is at most this may have been left out."""
    stacks: tuple[SampledStack, ...] = ()

    def __post_init__(self) -> None:
        indexes = [index for call in self.calls for index in (call.caller, call.callee)]
        indexes += [index for stack in self.stacks for index in stack.functions]
        if not 0 < len(self.calls) <= MOST_CALLS or max(indexes) >= len(self.functions):
            raise ValueError(f"a profile needs 1 to {MOST_CALLS:,} calls, each between two of its functions")

    @property
    def total(self) -> float:
        return max((call.total for call in self.calls if call.callee == ROOT), default=0.0)

    def top(self, count: int) -> "Profile":
        """Return it with only the costliest calls, and no stacks."""
        functions, calls, cutoff = costliest(self.functions, self.calls, count)
        return replace(self, functions=functions, calls=calls, cutoff=max(cutoff, self.cutoff), stacks=())


def costliest(
    functions: Sequence[Function], calls: Iterable[Call], count: int
) -> tuple[tuple[Function, ...], tuple[Call, ...], float]:
    """Return that many of the costliest calls, the functions that they need, and the largest total among the rest."""
    ordered = sorted(calls, key=lambda call: (call.callee != ROOT, -call.total))
    kept = ordered[:count]
    needed = dict.fromkeys([ROOT, *(index for call in kept for index in (call.caller, call.callee))])
    new_index = {old: new for new, old in enumerate(needed)}
    return (
        tuple(functions[index] for index in needed),
        tuple(replace(call, caller=new_index[call.caller], callee=new_index[call.callee]) for call in kept),
        ordered[count].total if len(ordered) > count else 0.0,
    )


def typical(profiles: Sequence[Profile]) -> Profile:
    """Return one profile from several of the same code: each call's median count, at its cost's lower quartile.

    A busy machine only ever adds time, so the quicker steps are the truer ones.
    """
    last = profiles[-1]
    indexes: dict[Function, int] = {}
    rows: dict[tuple[int, int], list[Call]] = defaultdict(list)
    for profile in profiles:
        shared = [ROOT, *(indexes.setdefault(function, len(indexes) + 1) for function in profile.functions[1:])]
        for call in profile.calls:
            rows[shared[call.caller], shared[call.callee]].append(call)
    calls = []
    for (caller, callee), seen in rows.items():
        if count := median_low([call.count for call in seen] + [0] * (len(profiles) - len(seen))):
            own = _lower_quartile(call.own / call.count for call in seen if call.count)
            total = _lower_quartile(call.total / call.count for call in seen if call.count)
            calls.append(Call(caller, callee, count, _rounded(own * count), _rounded(total * count)))
    functions, kept, cutoff = costliest([last.functions[ROOT], *indexes], calls or last.calls[:1], MOST_CALLS)
    steps = sum(profile.steps for profile in profiles)
    return replace(last, steps=steps, functions=functions, calls=kept, cutoff=max(cutoff, last.cutoff))


def _lower_quartile(costs: Iterable[float]) -> float:
    ordered = sorted(costs)
    return ordered[(len(ordered) - 1) // 4]


def _rounded(cost: float) -> float:
    return float(f"{cost:.7g}")


def stacks(profile: Profile, smallest_share: float) -> dict[Stack, float]:
    """Return the total cost of each stack, every caller before its callees.

    Smaller and recursive calls stay in the caller. A sampled profile has real stacks. Any other knows only who called
    each function, so there a function's cost is split among its callees alike wherever it was called from.
    """
    if profile.stacks:
        return _of_samples(profile, smallest_share * profile.total)
    made_by: dict[int, list[Call]] = defaultdict(list)
    for call in sorted(profile.calls, key=lambda call: -call.total):
        if call.callee != ROOT:
            made_by[call.caller].append(call)
    smallest = smallest_share * profile.total

    def unfold(stack: Stack, call: Call, cost: float) -> Iterator[tuple[Stack, float]]:
        yield stack, cost
        inner = [inner for inner in made_by[call.callee] if inner.callee not in stack and inner.total]
        if not inner or len(stack) >= _DEEPEST:
            return
        in_callees = cost * max(1 - call.own / call.total, 0)
        # Callees that a short profile has left out must not be handed to the others.
        scale = min(in_callees / sum(callee.total for callee in inner), 1)
        for callee in inner:
            if callee.total * scale > smallest:
                yield from unfold((*stack, callee.callee), callee, callee.total * scale)

    roots = [call for call in profile.calls if call.callee == ROOT and call.total]
    return dict(unfold((ROOT,), roots[0], roots[0].total)) if roots else {}


def _of_samples(profile: Profile, smallest: float) -> dict[Stack, float]:
    totals: dict[Stack, float] = defaultdict(float)
    for sampled in profile.stacks:
        for depth in range(1, min(len(sampled.functions), _DEEPEST) + 1):
            totals[sampled.functions[:depth]] += sampled.cost

    def place(stack: Stack) -> list[tuple[float, int]]:
        return [(-totals[stack[:depth]], stack[depth - 1]) for depth in range(1, len(stack) + 1)]

    return {stack: totals[stack] for stack in sorted((s for s in totals if totals[s] > smallest), key=place)}
