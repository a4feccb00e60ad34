"""Says on standard error what a long command is doing.

On a terminal, one status line is redrawn in place below the messages. A log gets that line every few seconds.
There is no bar. tqdm would replace only the 8 lines that erase and draw, and keeps a thread running beside the pairs.
"""

import os
import sys
import time
from contextlib import suppress

from benchlog.model.text import printable

_SECONDS_BETWEEN_LOGGED = 2.0
_ERASE = "\r\x1b[K"


class _StatusLine:
    def __init__(self) -> None:
        self._is_drawn = False
        self._last_written: float | None = None

    def say(self, message: str) -> None:
        """Write a line that stays."""
        self._write(f"benchlog: {printable(message)}\n")

    def step(self, status: str) -> None:
        """Show a status that a log must not miss, such as the start of a benchmark."""
        if (columns := _columns()) is None:
            self.say(status)
            return
        # With wrapping off, even wide letters keep to the one line that the next status erases.
        self._write(f"\x1b[?7l{printable(status)[: columns - 1]}\x1b[?7h")
        self._is_drawn = True

    def show(self, status: str) -> None:
        """Show a status that the next one outdates, such as an estimate."""
        if self.is_due() or _columns() is not None:
            self.step(status)

    def is_due(self) -> bool:
        """Say whether nothing has been written for a while. Work that is soon over thus says nothing."""
        self._last_written = self._last_written or time.monotonic()
        return time.monotonic() - self._last_written > _SECONDS_BETWEEN_LOGGED

    def clear(self) -> None:
        """Erase the status line, so that results can be printed."""
        if self._is_drawn:
            self._write("")
        self._last_written = None

    def _write(self, text: str) -> None:
        with suppress(AttributeError, OSError, ValueError):  # The terminal has gone, and the work still counts.
            sys.stderr.write(_ERASE * self._is_drawn + text)
            sys.stderr.flush()
        self._is_drawn, self._last_written = False, time.monotonic()


def _columns() -> int | None:
    """Return the width of the terminal, or None if standard error is not one that can redraw a line."""
    try:
        columns = os.get_terminal_size(sys.stderr.fileno()).columns
    except (AttributeError, OSError, ValueError):
        return None
    return None if os.environ.get("TERM") == "dumb" else columns or 80


_line = _StatusLine()
say, step, show, is_due, clear = _line.say, _line.step, _line.show, _line.is_due, _line.clear
