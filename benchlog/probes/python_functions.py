"""Profiles the Python functions that a block calls, with cProfile and, for other threads, `threads.py`."""

import _thread
import cProfile
import functools
import gc
import re
import sys
import zlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from types import CodeType, FrameType
from typing import Any

from benchlog.model.plain import plain
from benchlog.model.profiles import (
    MOST_CALLS,
    ROOT,
    Call,
    Function,
    Profile,
    ProfileKind,
    ProfileUnit,
    costliest,
)
from benchlog.model.runs import COMMAND
from benchlog.probes import places
from benchlog.probes.cpu_counter import CpuCounter
from benchlog.probes.python_threads import WAITS, Edge, Tracer
from benchlog.record.block_observer import InstructionCounter
from benchlog.record.clock import perf_counter
from benchlog.record.observed_block import Keep, Step
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

_KEPT_STEPS = 5
_WARMUP_STEPS = 3
_MIXES_THREADS = sys.version_info >= (3, 12)
_COLLECTION = Function("garbage collection", "gc")
# These call the program's own functions, which would be lost from the profile if they were left out.
_WRAPPERS = {
    f"{places.PACKAGE}{name}.py"
    for name in (
        *("record/block_decorator", "record/call_timer", "probes/pytorch"),
        *("probes/tinygrad/hooks", "probes/tinygrad/phase_times"),
    )
}
# What benchlog itself calls between starting the profiler and the block's first line.
_AT_THE_EDGES = ("_thread.RLock.__exit__", "time.perf_counter")
_METHOD = re.compile(r"<method '(.+)' of '(.+)' objects>")
_BUILT_IN = re.compile(r"<(?:built-in (?:method|function) |function )?(?:builtins\.)?(\S+?)(?: (?:of|at) .*)?>")


@dataclass(frozen=True)
class _Taken:
    """One profiled step. Making a `Profile` of it waits for the hand-off, so that it disturbs no other step."""

    step: Step
    unit: ProfileUnit
    entries: Sequence[Any]
    """cProfile's, unless the tracer has watched this thread too."""
    tracer: Tracer
    cost: float
    root: Function
    collections: Mapping[CodeType, float]
    """The seconds of garbage collection, by the function that it interrupted."""


class Profiler:
    def __init__(self, counter: InstructionCounter | None = None, *, of_tail: bool = False) -> None:
        """Prepare to profile blocks. With `of_tail` it keeps the slowest steps, and not the last."""
        self._clock: Callable[[], float] = perf_counter
        self._unit: ProfileUnit = "share" if counter else "s"
        if isinstance(counter, CpuCounter):
            self._clock, self._unit = counter.read, "instructions"
        self._of_tail = of_tail
        self._may_have_threads = True
        """Until a step has shown that the program starts none."""

    def start(self, step: Step) -> Callable[[], Keep] | None:
        if sys.getprofile() is not None or _is_monitored():
            tell("no profile is taken, since another profiler is running. Times are kept.", once="profiler")
            return None
        is_traced = _MIXES_THREADS and self._unit == "s" and (self._may_have_threads or _thread._count() > 0)
        profiler = cProfile.Profile() if self._clock is perf_counter else cProfile.Profile(self._clock, 1.0)
        frame = _users_frame() if step.event != COMMAND else None
        first_instruction, collections = frame.f_lasti if frame else 0, _Collections()
        if self._of_tail:
            gc.callbacks.append(collections.note)

        def stop() -> Keep:
            profiler.disable()
            tracer.stop()
            cost = self._clock() - started - tracer.own_overhead
            if self._of_tail:
                gc.callbacks.remove(collections.note)
            self._may_have_threads = tracer.has_seen_others
            if _MIXES_THREADS and tracer.has_seen_others and not is_traced:
                return lambda: None
            root = _block(frame, first_instruction) if frame else Function(step.event)
            taken = _Taken(step, self._unit, profiler.getstats(), tracer, cost, root, collections.seconds)
            steps = _SlowestSteps if self._of_tail else _Steps
            return lambda: recorder.attach(step.benchmark, "profile", step.event, steps, lambda kept: kept.add(taken))

        started, tracer = self._clock(), Tracer(with_own=is_traced)
        if not is_traced:
            profiler.enable()
        return stop


def _is_monitored() -> bool:
    """Say whether another cProfile is running, on Python 3.12 or later."""
    monitoring = getattr(sys, "monitoring", None)
    return bool(monitoring and monitoring.get_tool(monitoring.PROFILER_ID))


class _Collections:
    def __init__(self) -> None:
        self.seconds: dict[CodeType, float] = defaultdict(float)
        self._began = 0.0

    def note(self, phase: str, _: object) -> None:
        if phase == "start":
            self._began = perf_counter()
        elif frame := sys._getframe().f_back:
            self.seconds[frame.f_code] += perf_counter() - self._began


class _Steps:
    """The last profiled steps of one event."""

    kind: ProfileKind = "python"

    def __init__(self) -> None:
        self._taken: list[_Taken] = []
        self._count = 0

    def add(self, taken: _Taken) -> bool:
        self._taken = [*self._taken, taken][-_KEPT_STEPS:]
        self._count += 1
        return False

    def snapshot(self) -> dict[str, object]:
        profiles = [(taken.step.position, replace(_profile(taken), language=self.kind)) for taken in self._taken]
        return {"steps": self._count, "last": [{"position": at, "profile": plain(own)} for at, own in profiles]}


class _SlowestSteps(_Steps):
    """The slowest one in a hundred of an event's steps. The first few are the warm-up."""

    kind = "tail"

    def add(self, taken: _Taken) -> bool:
        self._count += 1
        earlier = self._taken if self._count > _WARMUP_STEPS + 1 else []
        self._taken = sorted([*earlier, taken], key=lambda each: each.cost)[-_KEPT_STEPS:]
        return False

    def snapshot(self) -> dict[str, object]:
        self._taken = self._taken[-max(self._count // 100, 1) :]
        return super().snapshot()


def _users_frame() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(places.PACKAGE):
        frame = frame.f_back
    return frame


def _block(frame: FrameType, first_instruction: int) -> Function:
    """Return the lines of the `with` statement, which the frame has just reached the end of."""
    code = frame.f_code
    lines = [
        line for start, end, line in code.co_lines() if line and end > first_instruction and start <= frame.f_lasti
    ]
    return replace(_function(code), line=min(lines, default=0), last_line=max(lines, default=0), digest="")


def _profile(taken: _Taken) -> Profile:
    # Several built-ins, or generated functions, can have one name. They become one function.
    indexes: dict[Function, int] = {}
    rows: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0, 0.0, 0.0])

    def index_of(code: CodeType | str) -> int:
        return indexes.setdefault(_function(code), len(indexes) + 1)

    own_edges = [*_edges(taken.entries), *taken.tracer.edges(of_own=True)]
    in_functions = sum(edge[3] for edge in own_edges)
    edges = _with_workers(own_edges, list(taken.tracer.edges(of_own=False))) if taken.unit == "s" else own_edges
    for caller, callee, *figures in _with_collections(edges, taken.collections):
        is_at_edge = caller is None and figures[0] == 1 and _function(callee).name in _AT_THE_EDGES
        if not (_is_ours(caller) or _is_ours(callee) or is_at_edge):
            row = rows[ROOT if caller is None else index_of(caller), index_of(callee)]
            row[:] = [known + max(figure, 0) for known, figure in zip(row, figures, strict=True)]
    rows[ROOT, ROOT] = [taken.step.calls, max(taken.cost - in_functions, 0), taken.cost]
    scale, repeats = 1 / (taken.cost if taken.unit == "share" else taken.step.calls), taken.step.calls
    calls = [
        Call(*pair, max(round(count / repeats), 1), own * scale, total * scale)
        for pair, (count, own, total) in rows.items()
    ]
    functions, kept, cutoff = costliest([taken.root, *indexes], _reachable(calls), MOST_CALLS)
    return Profile(taken.step.event, taken.unit, 1, functions, kept, cutoff=cutoff)


def _with_workers(own: Sequence[Edge], workers: Sequence[Edge]) -> list[Edge]:
    """Put the other threads' work under the call in which this thread waited, and in the place of that waiting."""
    waits = [edge for edge in own if isinstance(edge[1], str) and WAITS.search(_function(edge[1]).name)]
    waited, worked = (sum(edge[3] for edge in edges) for edges in (waits, workers))
    if not waited or worked <= 0:
        return list(own)
    weight, longest_wait = min(waited / worked, 1), max(waits, key=lambda edge: edge[3])[1]
    idle = 1 - weight * worked / waited
    edges = [(*edge[:3], edge[3] * idle, edge[4]) if edge in waits else edge for edge in own]
    return edges + [
        (caller or longest_wait, callee, count, own_cost * weight, total * weight)
        for caller, callee, count, own_cost, total in workers
    ]


def _with_collections(edges: Sequence[Edge], seconds: Mapping[CodeType, float]) -> Iterator[Edge]:
    """Make garbage collection a function of the block, and take it out of those that it interrupted."""
    if not seconds or any(_function(edge[1]).name == "gc.collect" for edge in edges):
        yield from edges
        return
    left = dict(seconds)
    for caller, callee, count, own, total in sorted(edges, key=lambda edge: -edge[3]):
        owner = caller if isinstance(callee, str) else callee
        taken = min(left.get(owner, 0.0), own) if isinstance(owner, CodeType) else 0.0
        if taken:
            left[owner] -= taken  # type: ignore[index]
        yield caller, callee, count, own - taken, total - taken
    yield None, _COLLECTION.name, 1, sum(seconds.values()), sum(seconds.values())


def _edges(entries: Sequence[Any]) -> Iterator[Edge]:
    """Yield the calls that cProfile saw. It names no caller for what the block itself calls."""
    counts: Counter[object] = Counter()
    own: dict[object, float] = defaultdict(float)
    total: dict[object, float] = defaultdict(float)
    for entry in entries:
        for call in entry.calls or ():
            yield entry.code, call.code, call.callcount, call.inlinetime, call.totaltime
            counts[_identity(call.code)] += call.callcount
            own[_identity(call.code)] += call.inlinetime
            # In a function's own total, a recursive call is already a part of the outer one.
            total[_identity(call.code)] += 0 if entry.reccallcount else call.totaltime
    for entry in entries:
        key = _identity(entry.code)
        if (count := entry.callcount - counts[key]) > 0:
            own_cost = entry.inlinetime - own[key]
            yield None, entry.code, count, own_cost, max(entry.totaltime - total[key], own_cost)


def _identity(code: CodeType | str) -> object:
    """Return what tells a function from all others. Code objects of two files are equal if their text and line are."""
    return code if isinstance(code, str) else id(code)


def _reachable(calls: Sequence[Call]) -> list[Call]:
    """Return the calls without those that only benchlog's own functions made."""
    made_by: dict[int, list[Call]] = defaultdict(list)
    for call in calls:
        made_by[call.caller].append(call)
    reached = made_by.pop(ROOT)
    for call in reached:  # It grows meanwhile.
        reached += made_by.pop(call.callee, ())
    return reached


def _is_ours(code: CodeType | str | None) -> bool:
    return (
        isinstance(code, CodeType) and code.co_filename.startswith(places.PACKAGE) and code.co_filename not in _WRAPPERS
    )


def _function(code: CodeType | str) -> Function:
    if isinstance(code, str):
        return _COLLECTION if code == _COLLECTION.name else Function(_built_in_name(code))
    return _python_function(code, code.co_filename)


@functools.lru_cache(maxsize=20_000)
def _python_function(code: CodeType, filename: str) -> Function:
    file, is_project = places.relative(filename)
    constants = [constant for constant in code.co_consts if type(constant) in (str, bytes, int, float)]
    digest = zlib.crc32(code.co_code + ascii((code.co_names, len(constants), constants[:50])).encode())
    return Function(code.co_qualname, file, code.co_firstlineno, places.last_line(code), f"{digest:08x}", is_project)


def _built_in_name(label: str) -> str:
    """Name a built-in, as in "re.Pattern.match"."""
    if method := _METHOD.fullmatch(label):
        return f"{method[2]}.{method[1]}"
    named = _BUILT_IN.fullmatch(label)
    return named[1] if named else re.sub(r" at 0x[0-9a-fA-F]+", "", label)
