"""How long to go on trying a server."""

import time
from email.utils import parsedate_to_datetime


class Deadline:
    """A deadline `seconds` from now. If it `renews`, each answer from the server sets it anew."""

    def __init__(self, seconds: float, *, renews: bool = False) -> None:
        self.seconds = seconds
        self._renews = renews
        self.until = time.monotonic() + seconds

    def left(self) -> float:
        return self.until - time.monotonic()

    def progress(self) -> None:
        if self._renews:
            self.until = time.monotonic() + self.seconds


def retry_after(header: str | None) -> float | None:
    """Return the seconds that a Retry-After header asks for, given as a number or as a date."""
    text = (header or "").strip()
    try:
        if text.replace(".", "", 1).isdecimal():
            return float(text)
        return max(parsedate_to_datetime(text).timestamp() - time.time(), 0)
    except (ValueError, OverflowError):
        return None
