"""Profiles each thread by itself, which cProfile cannot.

On Python 3.11 cProfile sees one thread. From 3.12 on it sees them all as if they were one, and names wrong
functions. This is several times slower, and takes its own time out of the figures.
"""

import os
import re
import sys
import threading
from _thread import get_ident
from collections import Counter
from collections.abc import Iterator
from types import CodeType, FrameType, ModuleType
from typing import Any, NamedTuple

from benchlog.record.clock import perf_counter

Code = CodeType | str
"""A Python function, or a built-in's name."""
WAITS = re.compile(r"(\.acquire|Handle\.join|SimpleQueue\.get|poll\.poll|select\.select|kqueue\.control)$")
"""Matches the built-ins in which a thread waits for another."""


class Edge(NamedTuple):
    """One function's calls of another, and their cost. What a thread's first frame calls has no caller."""

    caller: Code | None
    callee: Code
    calls: int
    own: float
    total: float


class _Thread:
    def __init__(self, is_own: bool) -> None:
        self.stack: list[list[Any]] = []
        """For each open call: its key, when it began, and the time in its callees."""
        self.rows: dict[tuple[Any, Any], list[float]] = {}
        self.open_calls: Counter[object] = Counter()
        self.left_out = 0.0
        """The seconds of the profiler itself, and those in which a worker had nothing to do."""
        self._is_own, self._is_daemon = is_own, threading.current_thread().daemon

    def leave(self, now: float) -> None:
        key, began, inside = self.stack.pop()
        total = now - self.left_out - began
        is_idle = isinstance(key, str) and (WAITS.search(key) or (self._is_daemon and key == "time.sleep"))
        if is_idle and not self._is_own:
            self.left_out += total
            total = inside = 0.0
        row = self.rows.setdefault((self.stack[-1][0] if self.stack else None, key), [0, 0.0, 0.0])
        self.open_calls[key] -= 1
        row[0] += 1
        row[1] += total - inside
        if not self.open_calls[key]:  # A recursive call is a part of the outer one.
            row[2] += total
        if self.stack:
            self.stack[-1][2] += total


class Tracer:
    """Watches the other threads from now on, and with `with_own` this one too.

    Python 3.11 lets it into a thread only as that starts.
    """

    current: "Tracer | None" = None

    def __init__(self, with_own: bool) -> None:
        self._own_id, self._with_own = get_ident(), with_own
        self._threads: dict[int, _Thread] = {}
        self._codes: dict[object, CodeType] = {}
        Tracer.current = self
        if with_own and sys.version_info >= (3, 12):
            threading.setprofile_all_threads(_on_event)
        else:
            threading.setprofile(_on_event)

    @property
    def has_seen_others(self) -> bool:
        return bool(self._threads.keys() - {self._own_id})

    @property
    def own_overhead(self) -> float:
        return self._threads[self._own_id].left_out if self._own_id in self._threads else 0.0

    def stop(self) -> None:
        Tracer.current, now = None, perf_counter()
        threading.setprofile(None)
        if self._with_own:
            sys.setprofile(None)
        for thread in list(self._threads.values()):
            while thread.stack:
                thread.leave(now)

    def edges(self, *, of_own: bool) -> Iterator[Edge]:
        """Yield those of this thread, or those of all the others."""
        for id, thread in list(self._threads.items()):
            if (id == self._own_id) == of_own:
                for (caller, callee), (calls, own, total) in list(thread.rows.items()):
                    yield Edge(self._codes.get(caller, caller), self._codes.get(callee, callee), int(calls), own, total)

    def take(self, frame: FrameType, event: str, argument: Any, now: float) -> None:
        if (thread := self._threads.get(id_ := get_ident())) is None:
            thread = self._threads[id_] = _Thread(id_ == self._own_id)
        key: object
        if event in ("call", "c_call"):
            if event == "call":
                self._codes[key := id(frame.f_code)] = frame.f_code
            else:
                key = _name_of(argument)
            thread.open_calls[key] += 1
            thread.stack.append([key, now - thread.left_out, 0.0])
        elif thread.stack:
            thread.leave(now)
        thread.left_out += perf_counter() - now


def _on_event(frame: FrameType, event: str, argument: Any) -> None:
    now = perf_counter()
    if tracer := Tracer.current:
        try:
            tracer.take(frame, event, argument, now)
        except IndexError:
            return  # Another thread has just stopped the tracer.
    elif not os.environ.get("BENCHLOG_PROFILE_OF"):  # In a run that is only for a profile, it stays for the next step.
        sys.setprofile(None)


def _name_of(built_in: Any) -> str:
    """Return a name such as "time.sleep" or "re.Pattern.match", as cProfile's would come out."""
    owner = getattr(built_in, "__self__", None)
    is_function = owner is None or isinstance(owner, ModuleType)
    module = getattr(built_in, "__module__", None) if is_function else type(owner).__module__
    name = getattr(built_in, "__qualname__", "built-in")
    return name if module in (None, "builtins") else f"{module}.{name}"
