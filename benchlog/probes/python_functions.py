"""Profiles the Python functions that a block calls, with cProfile and, for other threads, `python_threads.py`."""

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
from benchlog.model.profiles import MOST_CALLS, ROOT, Call, Function, Profile, ProfileKind, ProfileUnit, costliest
from benchlog.model.runs import COMMAND
from benchlog.probes import places
from benchlog.probes.python_threads import WAITS, Edge, Tracer
from benchlog.record.block_observer import InstructionCounter, Step, Stop
from benchlog.record.clock import perf_counter
from benchlog.record.machine import system_file
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

_KEPT_STEPS = 5
_WARMUP_STEPS = 3
_MIXES_THREADS = sys.version_info >= (3, 12)
_COLLECTION = Function("garbage collection", "gc")
# These call the program's own functions, which would be lost from the profile if they were left out.
_WRAPPERS = ("block_decorator.py", "call_timer.py", "pytorch.py", "tinygrad/hooks.py", "tinygrad/phase_times.py")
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
    delay: float
    """The seconds of `cost` in which its thread waited for a core. It is read only for a tail."""


class Profiler:
    def __init__(self, counter: InstructionCounter | None = None, *, of_tail: bool = False) -> None:
        """Prepare to profile blocks. With `of_tail` it keeps the slowest steps, and not the last."""
        self._clock: Callable[[], float] = perf_counter
        self._unit: ProfileUnit = "share" if counter else "s"
        if read := getattr(counter, "read", None):  # Only the CPU's own counter can be read at each call.
            self._clock, self._unit = read, "instructions"
        self._of_tail = of_tail
        self._may_have_threads = True
        """Until a step has shown that the program starts none."""

    def start(self, step: Step) -> Stop | None:
        monitoring = getattr(sys, "monitoring", None)  # From Python 3.12 on, another cProfile shows only there.
        if sys.getprofile() is not None or (monitoring and monitoring.get_tool(monitoring.PROFILER_ID)):
            tell("no profile is taken, since another profiler is running. Times are kept.", once="profiler")
            return None
        is_traced = _MIXES_THREADS and self._unit == "s" and (self._may_have_threads or _thread._count() > 0)
        profiler = cProfile.Profile() if self._clock is perf_counter else cProfile.Profile(self._clock, 1.0)
        frame = _users_frame() if step.event != COMMAND else None
        first_instruction = frame.f_lasti if frame else 0
        collections = _Collections()
        if self._of_tail:
            gc.callbacks.append(collections.note)
        earlier_delays = self._delays()

        def stop(is_kept: bool) -> None:
            profiler.disable()
            tracer.stop()
            cost = self._clock() - started - tracer.own_overhead
            delay = self._delays() - earlier_delays
            if self._of_tail:
                gc.callbacks.remove(collections.note)
            self._may_have_threads = tracer.has_seen_others
            if not is_kept or (_MIXES_THREADS and tracer.has_seen_others and not is_traced):
                return
            root = _block(frame, first_instruction) if frame else Function(step.event)
            taken = _Taken(step, self._unit, profiler.getstats(), tracer, cost, root, collections.seconds, delay)
            steps = _SlowestSteps if self._of_tail else _Steps
            recorder.attach(step.benchmark, "profile", step.event, steps, taken)

        started, tracer = self._clock(), Tracer(with_own=is_traced)
        if not is_traced:
            profiler.enable()
        return stop

    def _delays(self) -> float:
        """Return how long this thread has waited for a core since it began, or 0 if that is not needed or not known."""
        figures = system_file("/proc/thread-self/schedstat").split() if self._of_tail and self._unit == "s" else []
        return int(figures[1]) / 1e9 if figures else 0.0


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

    def add(self, taken: _Taken) -> None:
        self._taken = [*self._taken, taken][-_KEPT_STEPS:]
        self._count += 1

    def snapshot(self) -> dict[str, object]:
        profiles = [(taken.step.position, replace(_profile(taken), language=self.kind)) for taken in self._taken]
        return {"steps": self._count, "last": [{"position": at, "profile": plain(own)} for at, own in profiles]}


class _SlowestSteps(_Steps):
    """The slowest one in a hundred of an event's steps. The first few are the warm-up.

    Waiting for a core does not count, or on a busy machine they would be those that other programs interrupted.
    """

    kind = "tail"

    def add(self, taken: _Taken) -> None:
        self._count += 1
        earlier = self._taken if self._count > _WARMUP_STEPS + 1 else []
        self._taken = sorted([*earlier, taken], key=lambda each: each.cost - each.delay)[-_KEPT_STEPS:]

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
    in_functions = sum(edge.own for edge in own_edges)
    edges = _with_workers(own_edges, list(taken.tracer.edges(of_own=False))) if taken.unit == "s" else own_edges
    for caller, callee, *figures in _with_collections(edges, taken.collections):
        is_at_edge = caller is None and figures[0] == 1 and _function(callee).name in _AT_THE_EDGES
        if not (_is_ours(caller) or _is_ours(callee) or is_at_edge):
            row = rows[ROOT if caller is None else index_of(caller), index_of(callee)]
            row[:] = [known + max(figure, 0) for known, figure in zip(row, figures, strict=True)]
    rows[ROOT, ROOT] = [taken.step.calls, max(taken.cost - in_functions, 0), taken.cost]
    divisor = taken.cost if taken.unit == "share" else taken.step.calls
    calls = [
        Call(*pair, max(round(count / taken.step.calls), 1), own / divisor, total / divisor)
        for pair, (count, own, total) in rows.items()
    ]
    functions, kept, cutoff = costliest([taken.root, *indexes], _reachable(calls), MOST_CALLS)
    return Profile(taken.step.event, taken.unit, 1, functions, kept, cutoff=cutoff)


def _with_workers(own: Sequence[Edge], workers: Sequence[Edge]) -> list[Edge]:
    """Put the other threads' work under the call in which this thread waited, and in the place of that waiting."""
    waits = [edge for edge in own if isinstance(edge.callee, str) and WAITS.search(_function(edge.callee).name)]
    waited, worked = (sum(edge.own for edge in edges) for edges in (waits, workers))
    if not waited or worked <= 0:
        return list(own)
    weight, longest_wait = min(waited / worked, 1), max(waits, key=lambda edge: edge.own).callee
    idle = 1 - weight * worked / waited
    edges = [edge._replace(own=edge.own * idle) if edge in waits else edge for edge in own]
    for caller, callee, count, own_cost, total in workers:
        edges.append(Edge(caller or longest_wait, callee, count, own_cost * weight, total * weight))
    return edges


def _with_collections(edges: Sequence[Edge], seconds: Mapping[CodeType, float]) -> Iterator[Edge]:
    """Make garbage collection a function of the block, and take it out of those that it interrupted."""
    if not seconds or any(_function(edge.callee).name == "gc.collect" for edge in edges):
        yield from edges
        return
    left: dict[object, float] = defaultdict(float, seconds.items())
    for caller, callee, count, own, total in sorted(edges, key=lambda edge: -edge.own):
        owner = caller if isinstance(callee, str) else callee
        taken = min(left[owner], own)
        left[owner] -= taken
        yield Edge(caller, callee, count, own - taken, total - taken)
    yield Edge(None, _COLLECTION.name, 1, sum(seconds.values()), sum(seconds.values()))


def _edges(entries: Sequence[Any]) -> Iterator[Edge]:
    """Yield the calls that cProfile saw. It names no caller for what the block itself calls."""
    counts: Counter[object] = Counter()
    own: dict[object, float] = defaultdict(float)
    total: dict[object, float] = defaultdict(float)
    for entry in entries:
        for call in entry.calls or ():
            yield Edge(entry.code, call.code, call.callcount, call.inlinetime, call.totaltime)
            counts[_identity(call.code)] += call.callcount
            own[_identity(call.code)] += call.inlinetime
            # In a function's own total, a recursive call is already a part of the outer one.
            if not entry.reccallcount:
                total[_identity(call.code)] += call.totaltime
    for entry in entries:
        key = _identity(entry.code)
        if (count := entry.callcount - counts[key]) > 0:
            own_cost = entry.inlinetime - own[key]
            yield Edge(None, entry.code, count, own_cost, max(entry.totaltime - total[key], own_cost))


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
    file = getattr(code, "co_filename", "")
    return file.startswith(places.PACKAGE) and not file.endswith(_WRAPPERS)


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
