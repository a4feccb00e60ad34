"""Runs a piece of work in a child process, within a timeout."""

import os
import signal
import sys
import traceback
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NoReturn


def run(work: Callable[[], int], folder: str, timeout: float) -> int:
    """Return the status that `work` returns, or another if it raises, crashes or takes too long."""
    child = _fork()
    if not child:
        os.setpgid(0, 0)
        os.chdir(folder)
        leave(work)

    def stop(*_: object) -> None:
        print(f"It timed out after {timeout:g} s.", file=sys.stderr)
        _kill_group(child)

    earlier = signal.signal(signal.SIGALRM, stop)
    signal.setitimer(signal.ITIMER_REAL, timeout)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    signal.setitimer(signal.ITIMER_REAL, 0)
    signal.signal(signal.SIGALRM, earlier)
    _kill_group(child)  # What it has left running would slow the next one.
    return status


def leave(work: Callable[[], int]) -> NoReturn:
    """End this process with the status that `work` returns, and without the parent's exit handlers."""
    status = 1
    try:
        status = work()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(status)


def become(command: Sequence[str]) -> NoReturn:
    """Run a command in place of this process. A shell starts it, or it would inherit this one's peak of memory."""
    os.execv("/bin/sh", ["sh", "-c", '"$@"; exit $?', "sh", *command])


def is_forking_safe() -> bool:
    """Say whether the suite's imports have left no threads, whose locks and pools a forked child could not use."""
    if sys.platform != "linux":
        return False
    run(lambda: 0, os.curdir, 10)  # A library that is ready for forks, such as OpenBLAS, ends its threads at one.
    names = []
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError):
            names.append((thread / "comm").read_text())
    return sum(not name.startswith("jemalloc") for name in names) == 1


def _fork() -> int:
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Of threads, on Python 3.12.
        return os.fork()


def _kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, signal.SIGKILL)
