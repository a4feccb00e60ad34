"""Tells the user of a problem in one line, without ever raising into the measured program."""

import os
import sys

_told: set[str] = set()


def tell(message: str, *, once: str = "") -> None:
    """Write one line to standard error. Of the messages that share a `once` topic, only the first is written."""
    if once in _told:
        return
    if once:
        _told.add(once)
    try:
        from benchlog.model import secrets  # It would double the time of `import benchlog`.

        sys.stderr.write(f"benchlog: {' '.join(secrets.redactor(os.environ).text(message).splitlines())}\n")
        sys.stderr.flush()
    except (AttributeError, ImportError, OSError, ValueError):
        return  # The program has closed or removed its standard error, or Python is shutting down.


def was_told(topic: str) -> bool:
    return topic in _told
