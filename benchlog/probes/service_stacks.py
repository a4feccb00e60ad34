"""Samples the stacks of a service's threads and async tasks, from a thread inside it.

A service waits as much as it computes, so these samples are of wall time: a function that sleeps or awaits is seen too.
Each line of a process's file is `[nanoseconds since 1970, seconds since the last line, stacks]`. A stack is a list of
frames from the outermost, each as `[name, path, line]`. The file is written as it goes, since a service is killed.
"""

import _thread
import gc
import json
import os
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from types import AsyncGeneratorType, CoroutineType, FrameType, GeneratorType
from typing import Any

from benchlog.probes import places
from benchlog.record.clock import now_ns, perf_counter

_STANDARD_LIBRARY = os.path.dirname(os.__file__)
_INTERVAL = 0.001
_SEARCH_INTERVAL = 1.0
_IDLE = ("/threading.py", "/queue.py", "/selectors.py", "/concurrent/futures/thread.py", "/asyncio/runners.py")
"""A thread whose stack ends in one of these has nothing to do, or waits for another thread."""
_HANDS_OVER = ("/anyio/to_thread.py", "/anyio/streams/memory.py", "/asyncio/threads.py", "/asyncio/queues.py")
"""A task that is suspended in one of these waits for a thread or a task, which is sampled itself."""


def start(folder: str) -> None:
    """Sample this process and those that it forks, from when the folder has a file named `start`."""

    def start_thread() -> None:
        _thread.start_new_thread(_sample, (folder,))

    start_thread()
    os.register_at_fork(after_in_child=start_thread)


def _sample(folder: str) -> None:
    with suppress(OSError), open(os.path.join(folder, f"{os.getpid()}.jsonl"), "a", buffering=1) as file:
        while not os.path.exists(os.path.join(folder, "start")):
            time.sleep(10 * _INTERVAL)
        sys.setswitchinterval(_INTERVAL / 2)  # Or a busy thread would keep this one waiting for 5 ms.
        loops, searched = _running_loops(), perf_counter()
        # No request has come yet, so whatever stands still now is no work for one, such as a task that wakes hourly.
        idle = {stack[-2:] for stack in _stacks(loops)}
        last = perf_counter()
        file.write("[0, 0, []]\n")
        while True:
            time.sleep(_INTERVAL)
            earlier, last = last, perf_counter()
            if stacks := [stack for stack in _stacks(loops) if stack[-2:] not in idle]:
                file.write(f"{json.dumps([now_ns(), last - earlier, stacks])}\n")
            if not loops and last - searched > _SEARCH_INTERVAL:
                loops, searched = _running_loops(), perf_counter()


def _running_loops() -> list[Any]:
    if (kind := getattr(sys.modules.get("asyncio"), "AbstractEventLoop", None)) is None:
        return []
    return [each for each in gc.get_objects() if issubclass(type(each), kind) and each.is_running()]


def _stacks(loops: list[Any]) -> Iterator[tuple[tuple[str, str, int], ...]]:
    threads = [list(_outwards(frame))[::-1] for id, frame in sys._current_frames().items() if id != _thread.get_ident()]
    tasks = [list(_awaiting(task.get_coro())) for loop in loops for task in sys.modules["asyncio"].all_tasks(loop)]
    working = [frames for frames in threads if not frames[-1].f_code.co_filename.endswith(_IDLE)]
    for frames in [*working, *filter(_is_own_wait, tasks)]:
        yield tuple(
            (frame.f_code.co_qualname, frame.f_code.co_filename, frame.f_lineno or 0)
            for frame in frames
            if not frame.f_code.co_filename.startswith(places.PACKAGE)
        )


def _is_own_wait(frames: list[FrameType]) -> bool:
    """Say whether a task waits in the program's own code, and for something that is not sampled, such as a database."""
    files = [frame.f_code.co_filename for frame in frames]
    is_own = any("-packages/" not in file and not file.startswith(_STANDARD_LIBRARY) for file in files)
    return is_own and not any(file.endswith(_HANDS_OVER) for file in files)


def _outwards(frame: FrameType | None) -> Iterator[FrameType]:
    while frame:
        yield frame
        frame = frame.f_back


def _awaiting(awaitable: object) -> Iterator[FrameType]:
    """Yield the frames of a suspended task, from the outermost. One that is running has a thread's stack instead."""
    while awaitable is not None:
        if isinstance(awaitable, CoroutineType):
            if awaitable.cr_running:
                return
            frame, awaitable = awaitable.cr_frame, awaitable.cr_await
        elif isinstance(awaitable, AsyncGeneratorType):
            frame, awaitable = awaitable.ag_frame, awaitable.ag_await
        elif isinstance(awaitable, GeneratorType):
            frame, awaitable = awaitable.gi_frame, awaitable.gi_yieldfrom
        else:  # What `async for` awaits has no attribute that leads to its generator.
            awaitable = next((each for each in gc.get_referents(awaitable) if type(each) is AsyncGeneratorType), None)
            continue
        if frame is None:
            return
        yield frame
