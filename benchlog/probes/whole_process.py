"""Profiles this whole process, from now until its exit, as the event of the whole command."""

import atexit
import os

from benchlog.model.runs import COMMAND
from benchlog.probes import python_memory
from benchlog.probes.python_functions import Profiler
from benchlog.record.observed_block import Step
from benchlog.record.recorder import recorder


def profile() -> None:
    start = python_memory.start if os.environ.get("BENCHLOG_PROFILE_OF") == "memory" else Profiler().start
    if recorder.label and (stop := start(Step(COMMAND, recorder.label, 0))):

        @atexit.register
        def stop_and_keep() -> None:
            keep = stop()
            keep()
