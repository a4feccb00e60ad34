"""Reads from Linux's /proc what a command's threads are doing and what its processes hold, and freezes them."""

import contextlib
import os
import re
import signal
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import psutil

_GPU = re.compile(r"/dev/(nvidia|kfd|dri/|dxg|kgsl|mali)")
GPU = "a GPU"
_WITHOUT_DRIVER = re.compile(r"/dev/(accel|vfio|bus/usb)|/sys/devices/pci.*/resource")
_SOLE_DEVICE = "a device that only one process can drive"
_START_OF_THREAD = 0.0003  # Seconds.


class Thread(NamedTuple):
    process: int
    id: int
    is_runnable: bool
    """Whether it is running, or would be if a core were free. Unlike CPU time, that does not depend on the load."""
    work: bytes
    """Changes whenever it has run."""
    ran: float
    """The seconds in which it had a core. This and the next are 0 where the kernel does not count them."""
    delayed: float
    """The seconds in which it waited for one."""
    is_new: bool
    """Whether it has hardly run yet, like the watchdog that pytest starts for each test."""


def is_available() -> bool:
    return os.path.exists(f"/proc/self/task/{os.getpid()}/children")


def threads_under(supervisor: int) -> list[Thread]:
    """Return the live threads of all the supervisor's descendants."""
    threads, processes = [], _children(f"/proc/{supervisor}/task/{supervisor}")
    while processes:
        process = processes.pop()
        for id in _listed(f"/proc/{process}/task"):
            folder = f"/proc/{process}/task/{id}"
            fields = _read(f"{folder}/stat").rpartition(b")")[2].split()
            children = _children(folder)
            if fields and fields[0] not in (b"Z", b"X"):
                nanoseconds = _read(f"{folder}/schedstat").split()[:2]
                work = b" ".join([*fields[11:13], *nanoseconds[:1]])
                ran, delayed = (int(count) / 1e9 for count in nanoseconds or (0, 0))
                is_new = bool(nanoseconds) and ran < _START_OF_THREAD
                # With no disk in use and no child of vfork, "D" is a wait for a lock whose holder has no core.
                is_runnable = fields[0] == b"R" or (fields[0] == b"D" and not children and _is_off_disk(process))
                threads.append(Thread(process, int(id), is_runnable, work, ran, delayed, is_new))
            processes += children
    return threads


def _is_off_disk(process: int) -> bool:
    return b"\nread_bytes: 0\nwrite_bytes: 0\n" in _read(f"/proc/{process}/io")


def cpu_seconds(process: int, thread: int | None = None) -> float:
    """Return the CPU time of one thread, or else of a process with its threads and children that have ended."""
    folder = f"/proc/{process}/task/{thread}" if thread else f"/proc/{process}"
    fields = _read(f"{folder}/stat").rpartition(b")")[2].split()
    return sum(map(int, fields[11 : 13 if thread else 15])) / os.sysconf("SC_CLK_TCK")


def idle_seconds(cpus: Collection[int]) -> float:
    """Return for how long these cores have had nothing to run."""
    return sum(times.idle + times.iowait for cpu, times in enumerate(psutil.cpu_times(percpu=True)) if cpu in cpus)


def freeze(supervisors: Iterable[int]) -> list[int]:
    """Stop all the supervisors' descendants, whatever their process group, and return them.

    Each is stopped before its children are listed, so that it starts no more.
    """
    frozen = [process for supervisor in supervisors for process in _children(f"/proc/{supervisor}/task/{supervisor}")]
    for process in frozen:  # The list grows meanwhile.
        _send(process, signal.SIGSTOP)
        for id in _listed(f"/proc/{process}/task"):
            frozen += _children(f"/proc/{process}/task/{id}")
    return frozen


def thaw(frozen: list[int]) -> None:
    """Let the processes go on. Children come first, so that no parent finds one of them stopped."""
    for process in reversed(frozen):
        _send(process, signal.SIGCONT)


def _send(process: int, number: int) -> None:
    with contextlib.suppress(OSError):  # It has just ended, or belongs to another user.
        os.kill(process, number)


def work_of(supervisor: int) -> bytes | None:
    """Return what changes whenever the supervisor has answered a system call, or None while it is at that."""
    folders = [f"/proc/{supervisor}/task/{id}" for id in _listed(f"/proc/{supervisor}/task")]
    if any(b") R " in _read(f"{folder}/stat") for folder in folders):
        return None
    return b"".join(_read(f"{folder}/schedstat") for folder in folders)


def held_by(process: int) -> Iterator[str]:
    """Name what the process holds that another could want: the GPU, and each address that it listens on."""
    targets = []
    for descriptor in _listed(f"/proc/{process}/fd"):
        with contextlib.suppress(OSError):
            targets.append(os.readlink(f"/proc/{process}/fd/{descriptor}"))
    if any(map(_GPU.match, targets)):
        yield GPU
    if any(map(_WITHOUT_DRIVER.match, targets)):
        yield _SOLE_DEVICE
    if any(target.startswith("socket:") for target in targets):
        with contextlib.suppress(psutil.Error):
            for connection in psutil.Process(process).net_connections("inet"):
                if connection.laddr and not connection.raddr:
                    yield f"port {connection.laddr.port}"


def _children(folder: str) -> list[int]:
    return list(map(int, _read(f"{folder}/children").split()))


def _listed(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except OSError:  # It has just ended, or belongs to another user.
        return []


def _read(path: str) -> bytes:
    try:
        with open(path, "rb", buffering=0) as file:
            return file.read()
    except OSError:
        return b""
