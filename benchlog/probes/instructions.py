"""Counts instructions: with the CPU's own counters where the machine has them, and else with valgrind."""

import contextlib
import ctypes
import os
import re
import struct
import sys
import weakref
import zlib
from collections.abc import Sequence
from pathlib import Path

from benchlog.probes.callgrind import CallgrindCounter
from benchlog.record.block_observer import InstructionCounter, Step
from benchlog.record.machine import system_file
from benchlog.record.problems import tell

# The C library and numpy choose their routines by these. A CPU's other flags change with its microcode and kernel.
_INSTRUCTION_SETS = re.compile(rb"\b(?:s?sse\d\w*|avx\w*|amx\w*|fma|f16c|bmi\d|popcnt|erms|fsrm|asimd\w*|sve\w*)\b")
CPU_COUNTERS = "counters"
HAS_BLOCKS = "has-blocks"
"""A file by which a program tells the runner that it counts its own blocks."""

# The CPU's counters are read through Linux's perf_event_open(2).
EVENT = (0, 1)
"""PERF_TYPE_HARDWARE and PERF_COUNT_HW_INSTRUCTIONS."""
_SYSTEM_CALLS = {"x86_64": 298, "aarch64": 241}
_ATTRIBUTES = struct.Struct("=IIQQQQQ80x")  # Type, size, event, two for sampling, the format of a reading, and flags.
_READING = struct.Struct("=QQQ")  # The count, for how long it was enabled, and for how long it really counted.
_WITH_TIMES = 3
_DISABLED, _INHERIT, _EXCLUDE_KERNEL, _EXCLUDE_HYPERVISOR, _ENABLE_ON_EXEC, _INHERIT_THREADS_ONLY = (
    1 << bit for bit in (0, 1, 5, 6, 12, 35)
)
_CLOSE_ON_EXEC = 8


def open_counter(setting: str) -> InstructionCounter:
    """Open this process's counter of instructions.

    `setting` is the runner's BENCHLOG_COUNTING: the tool's name, a colon, and a folder that they share.
    """
    tool, _, folder = setting.partition(":")
    Path(folder, HAS_BLOCKS).touch()
    name = counter_name(tool, sys.version)
    return CpuCounter.of_this_process(name) if tool == CPU_COUNTERS else CallgrindCounter(name, folder)


def counter_name(tool: str, python: str) -> str:
    """Name a counter, as in "valgrind-3.19.0-py3.11.7-5e1f03aa". The recipe is frozen, as a machine's is.

    `python` is its `sys.version`, which names the build. The digest is of all else that a count depends on besides
    the program: that build, the C library and the CPU's features.
    """
    lines = system_file("/proc/cpuinfo").splitlines()
    flags = next((line for line in lines if line.startswith((b"flags", b"Features"))), b"")
    facts = [python, os.uname().machine, *sorted({flag.decode() for flag in _INSTRUCTION_SETS.findall(flags)})]
    with contextlib.suppress(ValueError, OSError):  # Only glibc has this name.
        facts.append(os.confstr("CS_GNU_LIBC_VERSION") or "")
    return f"{tool}-py{python.partition(' ')[0]}-{zlib.crc32(' '.join(facts).encode()):08x}"


class CpuCounter:
    """Counts instructions outside the kernel, which needs no privilege. Making one raises OSError if it cannot."""

    def __init__(self, name: str, tasks: Sequence[int], flags: int) -> None:
        self.name = name
        self._descriptors: list[int] = []
        self._left_out = 0
        self._paused_at: int | None = None
        weakref.finalize(self, _close, self._descriptors)
        for task in tasks:
            with contextlib.suppress(ProcessLookupError):  # The thread has just ended.
                self._descriptors.append(_open(task, flags))

    @classmethod
    def of_this_process(cls, name: str) -> "CpuCounter":
        """Count this process with all of its threads, those to come included."""
        return cls(name, [int(task) for task in os.listdir("/proc/self/task")], _INHERIT | _INHERIT_THREADS_ONLY)

    @classmethod
    def of_commands(cls) -> "CpuCounter":
        """Count the programs that this thread starts from now on, and all their descendants."""
        return cls("", [0], _DISABLED | _INHERIT | _ENABLE_ON_EXEC)

    def read(self) -> int:
        return sum(count for count, _, _ in self._readings())

    def pause(self) -> int | None:
        readings = self._readings()
        if self._paused_at is None:
            self._paused_at = sum(count for count, _, _ in readings)
        if any(running < enabled for _, enabled, running in readings):
            cure = "stop any other profiler, or set BENCHLOG_COUNTER=valgrind"
            tell(f"the CPU's counter did not run all the time, so counts are left out; {cure}.", once="counter")
            return None
        return self._paused_at - self._left_out

    def resume(self) -> None:
        if self._paused_at is not None:
            self._left_out += self.read() - self._paused_at
            self._paused_at = None

    def note_block(self, step: Step, start: int) -> None:
        """Do nothing. These counters do not say where the instructions were."""

    def _readings(self) -> list[tuple[int, int, int]]:
        return [_READING.unpack(os.read(descriptor, _READING.size)) for descriptor in self._descriptors]


def has_cpu_counter() -> bool:
    """Say whether the CPU's counter can be used.

    A CPU with two kinds of core has a counter for each kind, and one of them would miss the other's work.
    """
    if sys.platform != "linux" or os.path.exists("/sys/bus/event_source/devices/cpu_atom"):
        return False
    try:
        return CpuCounter.of_this_process("").read() > 0
    except OSError:
        return False


def _open(task: int, flags: int) -> int:
    if (number := _SYSTEM_CALLS.get(os.uname().machine)) is None:
        raise OSError(f"benchlog does not know the counters of {os.uname().machine}")
    kind, event = EVENT
    flags |= _EXCLUDE_KERNEL | _EXCLUDE_HYPERVISOR
    attributes = ctypes.create_string_buffer(_ATTRIBUTES.pack(kind, _ATTRIBUTES.size, event, 0, 0, _WITH_TIMES, flags))
    any_cpu = no_group = -1
    arguments = map(ctypes.c_long, (task, any_cpu, no_group, _CLOSE_ON_EXEC))
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(ctypes.c_long(number), attributes, *arguments)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return descriptor


def _close(descriptors: list[int]) -> None:
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            os.close(descriptor)
