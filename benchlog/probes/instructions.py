"""Counts instructions: with the CPU's own counters where the machine has them, and else with valgrind."""

import contextlib
import os
import re
import sys
import zlib
from pathlib import Path

from benchlog.probes.callgrind import CallgrindCounter
from benchlog.probes.cpu_counter import CpuCounter
from benchlog.record.block_observer import InstructionCounter
from benchlog.record.machine import system_file

# The C library and numpy choose their routines by these. A CPU's other flags change with its microcode and kernel.
_INSTRUCTION_SETS = re.compile(rb"\b(?:s?sse\d\w*|avx\w*|amx\w*|fma|f16c|bmi\d|popcnt|erms|fsrm|asimd\w*|sve\w*)\b")
CPU_COUNTERS = "counters"
HAS_BLOCKS = "has-blocks"
"""A file by which a program tells the runner that it counts its own blocks."""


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
