"""Brings the units that tools print to the ones that benchlog stores: seconds, bytes, and rates a second."""

import functools
import re
import unicodedata
from typing import NamedTuple

from benchlog.model.metrics import Better

_SECONDS = {
    **dict.fromkeys(("ps", "picosecond"), 1e-12),
    **dict.fromkeys(("ns", "nsec", "nanosecond"), 1e-9),
    **dict.fromkeys(("us", "μs", "usec", "microsecond"), 1e-6),
    **dict.fromkeys(("ms", "msec", "millisecond"), 1e-3),
    **dict.fromkeys(("s", "sec", "second"), 1.0),
    **dict.fromkeys(("min", "minute"), 60.0),
    **dict.fromkeys(("h", "hour"), 3600.0),
}
_BYTES = {"b": 1.0, "byte": 1.0, "kb": 1e3, "mb": 1e6, "gb": 1e9, "kib": 2.0**10, "mib": 2.0**20, "gib": 2.0**30}
_EACH = re.compile(r"\s*(?:/|\bper\b)\s*(?:op|ops|iter|iteration|it|call|loop|run|step)$", re.I)
_RATE = re.compile(r"(?:/|\bper[ _]|_per_)\s*(?:[mnuµμ]?s|sec|second|min|minute|h|hour)$", re.I)
_HIGHER = re.compile(r"[kmgtp]?(?:fl)?ops|[kmg]?hz|[frqt]ps|[kmg]?bps|iops|score|points", re.I)
_RATES = {"throughput", "bandwidth", "speed", "speedup", "accuracy"}
_COSTS = {"time", "latency", "duration", "error", "errors", "count"}


class Unit(NamedTuple):
    name: str
    scale: float
    """What a value is multiplied by."""
    better: Better

    def of(self, value: float) -> float:
        """To 15 digits, so that 950 ns and 0.95 µs are one number."""
        return value if self.scale == 1 else float(f"{value * self.scale:.15g}")


@functools.lru_cache(maxsize=1024)
def unit(text: str) -> Unit:
    """Such as `ms`, `ns/op`, `KiB` or `ops/sec`. One that is not known stays as it is."""
    text = " ".join(text.split())
    word = _EACH.sub("", unicodedata.normalize("NFKC", text).rstrip(".")).lower()
    for name, scales in (("s", _SECONDS), ("B", _BYTES)):
        if scale := scales.get(word) or (len(word) > 3 and scales.get(word.removesuffix("s"))):
            return Unit(name, scale, "lower")
    is_rate = _RATE.search(text) or _HIGHER.fullmatch(text)
    return Unit(text, 1.0, "higher" if is_rate else "lower")


@functools.lru_cache(maxsize=1024)
def as_given(text: str) -> Unit:
    """Times become seconds, and any other unit stays as the tool wrote it."""
    known = unit(text)
    return Unit(" ".join(text.split()), 1.0, "lower") if known.name == "B" else known


@functools.lru_cache(maxsize=1024)
def direction_of_name(name: str) -> Better | None:
    """For a metric that comes with no unit, if its name says that it is a rate."""
    words = re.split(r"[\s_.()\[\]-]+", name.lower())
    is_rate = _RATE.search(name) or any(_HIGHER.fullmatch(word) or word in _RATES for word in words)
    return "higher" if is_rate and not _COSTS.intersection(words) else None


def is_known(text: str) -> bool:
    """Whether a word after a number is its unit, and not just the next word."""
    known = unit(text)
    return known.name in ("s", "B", "%") or known.better == "higher"
