"""Profiles this whole process, from now until its exit, as the event of the whole command."""

import atexit
import os

from benchlog.model.runs import COMMAND
from benchlog.probes.python import allocations
from benchlog.probes.python.functions import Profiler
from benchlog.record.state.observed_block import Step
from benchlog.record.state.recorder import recorder


def profile() -> None:
    start = allocations.start if os.environ.get("BENCHLOG_PROFILE_OF") == "memory" else Profiler().start
    if recorder.label and (stop := start(Step(COMMAND, recorder.label, 0))):

        @atexit.register
        def stop_and_keep() -> None:
            keep = stop()
            keep()
