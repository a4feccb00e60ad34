"""Profiles the Python functions that a block calls, with the standard library's cProfile."""

import atexit
import cProfile
import functools
import os
import re
import sys
import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from time import perf_counter
from types import CodeType, FrameType
from typing import Any

from benchlog.model.metrics import COMMAND
from benchlog.model.plain import plain
from benchlog.model.profiles import MOST_CALLS, ROOT, Call, Function, Profile, ProfileUnit, costliest
from benchlog.probes.instructions.cpu import CpuCounter
from benchlog.record.observing import InstructionCounter, Keep, Step
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

_KEPT_STEPS = 5
_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# These call the program's own functions, which would be lost from the profile if they were left out.
_WRAPPERS = {
    f"{_PACKAGE}{name}.py"
    for name in (
        *("record/decorate", "pytest_plugin/measuring", "probes/pytorch/waiting"),
        *("probes/tinygrad/hooks", "probes/tinygrad/phases", "probes/tinygrad/queues"),
    )
}
# What benchlog itself calls between starting the profiler and the block's first line.
_AT_THE_EDGES = ("<method '__exit__' of '_thread.RLock' objects>", "<built-in method time.perf_counter>")
_METHOD = re.compile(r"<method '(.+)' of '(.+)' objects>")
_BUILT_IN = re.compile(r"<(?:built-in (?:method|function) |function )?(?:builtins\.)?(\S+?)(?: (?:of|at) .*)?>")


@dataclass(frozen=True)
class _Taken:
    """One profiled step. Making a `Profile` of it waits for the hand-off, so that it disturbs no other step."""

    step: Step
    unit: ProfileUnit
    entries: Sequence[Any]
    cost: float
    root: Function


class Profiler:
    def __init__(self, counter: InstructionCounter | None = None) -> None:
        self._clock: Callable[[], float] = perf_counter
        self._unit: ProfileUnit = "share" if counter else "s"
        if isinstance(counter, CpuCounter):
            self._clock, self._unit = counter.read, "instructions"

    def start(self, step: Step) -> Callable[[], Keep] | None:
        profiler = cProfile.Profile() if self._clock is perf_counter else cProfile.Profile(self._clock, 1.0)
        frame = _users_frame() if step.event != COMMAND else None
        first_instruction, started = frame.f_lasti if frame else 0, self._clock()

        def stop() -> Keep:
            profiler.disable()
            cost, root = self._clock() - started, _block(frame, first_instruction) if frame else Function(step.event)
            taken = _Taken(step, self._unit, profiler.getstats(), cost, root)
            return lambda: recorder.attach(step.benchmark, "profile", step.event, _Steps, lambda kept: kept.add(taken))

        try:
            if sys.getprofile() is None:
                profiler.enable()
                return stop
        except ValueError:  # From Python 3.12 on, this is how it says that the place is taken.
            pass
        tell("no profile is taken, since another profiler is running. Times are kept.", once="profiler")
        return None


def profile_this_process() -> None:
    """From now until its exit, as the event of the whole command."""
    if recorder.label and (stop := Profiler().start(Step(COMMAND, recorder.label, 0))):

        @atexit.register
        def stop_and_keep() -> None:
            keep = stop()
            keep()


class _Steps:
    """The last profiled steps of one event."""

    def __init__(self) -> None:
        self._taken: deque[_Taken] = deque(maxlen=_KEPT_STEPS)
        self._count = 0

    def add(self, taken: _Taken) -> bool:
        self._taken.append(taken)
        self._count += 1
        return False

    def snapshot(self) -> dict[str, object]:
        steps = [{"position": taken.step.position, "profile": plain(_profile(taken))} for taken in self._taken]
        return {"steps": self._count, "last": steps}


def _users_frame() -> FrameType:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(_PACKAGE):
        frame = frame.f_back
    return frame


def _block(frame: FrameType, first_instruction: int) -> Function:
    """The lines of the `with` statement, which the frame has just reached the end of."""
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

    in_functions = 0.0
    for caller, callee, *figures in _edges(taken.entries):
        in_functions += figures[1]
        if not (
            _is_ours(caller) or _is_ours(callee) or (caller is None and callee in _AT_THE_EDGES and figures[0] == 1)
        ):
            row = rows[ROOT if caller is None else index_of(caller), index_of(callee)]
            row[:] = [known + max(figure, 0) for known, figure in zip(row, figures, strict=True)]
    rows[ROOT, ROOT] = [1, max(taken.cost - in_functions, 0), taken.cost]
    scale = 1 / taken.cost if taken.unit == "share" else 1
    calls = [Call(*pair, int(count), own * scale, total * scale) for pair, (count, own, total) in rows.items()]
    functions, kept, cutoff = costliest([taken.root, *indexes], _reachable(calls), MOST_CALLS)
    return Profile(taken.step.event, taken.unit, 1, functions, kept, cutoff=cutoff)


def _edges(entries: Sequence[Any]) -> Iterator[tuple[Any, Any, int, float, float]]:
    """Caller, callee, count, own cost and total cost. cProfile names no caller for what the block itself calls."""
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
    """Code objects of two files are equal if their text and line are."""
    return code if isinstance(code, str) else id(code)


def _reachable(calls: Sequence[Call]) -> list[Call]:
    """Without what only benchlog's own functions called."""
    made_by: dict[int, list[Call]] = defaultdict(list)
    for call in calls:
        made_by[call.caller].append(call)
    reached = made_by.pop(ROOT)
    for call in reached:  # It grows meanwhile.
        reached += made_by.pop(call.callee, ())
    return reached


def _is_ours(code: CodeType | str | None) -> bool:
    return isinstance(code, CodeType) and code.co_filename.startswith(_PACKAGE) and code.co_filename not in _WRAPPERS


def _function(code: CodeType | str) -> Function:
    return Function(_built_in_name(code)) if isinstance(code, str) else _python_function(code, code.co_filename)


@functools.lru_cache(maxsize=20_000)
def _python_function(code: CodeType, filename: str) -> Function:
    file, is_project = _relative(filename)
    last_line = max((line for *_, line in code.co_lines() if line), default=code.co_firstlineno)
    constants = [constant for constant in code.co_consts if type(constant) in (str, bytes, int, float)]
    digest = zlib.crc32(code.co_code + ascii((code.co_names, len(constants), constants[:50])).encode())
    return Function(code.co_qualname, file, code.co_firstlineno, last_line, f"{digest:08x}", is_project)


def _built_in_name(label: str) -> str:
    """Such as "re.Pattern.match". cProfile's own label can hold an address, which differs in each process."""
    if method := _METHOD.fullmatch(label):
        return f"{method[2]}.{method[1]}"
    named = _BUILT_IN.fullmatch(label)
    return named[1] if named else re.sub(r" at 0x[0-9a-fA-F]+", "", label)


@functools.cache
def _relative(filename: str) -> tuple[str, bool]:
    """A name for the file that is the same in every checkout and environment, and whether it is the project's."""
    if filename.startswith("<"):
        return filename, False
    path, root = os.path.realpath(filename), os.path.realpath(recorder.tree.root) if recorder.tree else ""
    prefixes = [os.path.realpath(prefix) for prefix in (sys.prefix, sys.base_prefix)]
    is_installed = "-packages" + os.sep in path or any(
        _is_in(path, prefix) and _is_in(prefix, root) for prefix in prefixes
    )
    if root and _is_in(path, root) and not is_installed:
        return os.path.relpath(path, root), True
    folders = [folder for folder in map(os.path.realpath, sys.path) if _is_in(path, folder)]
    return os.path.relpath(path, max(folders, key=len)) if folders else os.path.basename(path), False


def _is_in(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))
