"""Ends a side of a pair once it has run enough steps. `pairs/first_steps.py` says how many those are."""

import json
import os
import signal
import threading
import time
from contextlib import suppress
from typing import NoReturn

_LONGEST_WAIT = 60


class EarlyEnd:
    def __init__(self, setting: str, flag: str) -> None:
        """`setting` has a benchmark, a metric and a number of samples. `flag` is the file that the runner looks for."""
        self._benchmark, self._metric, self._samples_left = json.loads(setting)
        self._flag = flag

    def is_reached(self, benchmark: str, metric: str) -> bool:
        """Count a sample, and say whether it is the last that is needed."""
        if (benchmark, metric) != (self._benchmark, self._metric):
            return False
        self._samples_left -= 1
        return bool(self._samples_left == 0)

    def end(self) -> NoReturn:
        """Have the runner end the whole command.

        An exit would run the program's own clearing up, and then the next line of a script, as if the job were done.
        """
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, signal.SIG_DFL)  # A trainer's own handler would wait for the end of the step.
        with suppress(OSError):
            os.close(os.open(self._flag, os.O_CREAT))
            time.sleep(_LONGEST_WAIT)
        os._exit(1)
