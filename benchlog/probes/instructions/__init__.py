"""Counts instructions: with the CPU's own counters where the machine has them, and else with valgrind."""

import sys
from pathlib import Path

from benchlog.probes.instructions.callgrind import CallgrindCounter
from benchlog.probes.instructions.cpu import CpuCounter
from benchlog.probes.instructions.platforms import counter_name
from benchlog.record.state.block_observer import InstructionCounter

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
