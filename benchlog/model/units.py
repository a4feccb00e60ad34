"""Brings the units that tools print to the ones that benchlog stores: seconds, bytes, and rates a second."""

import functools
import re
import unicodedata
from array import array
from dataclasses import astuple, replace
from typing import Any, NamedTuple, TypeVar

from benchlog.model.runs import Metric, RawMetric, Spread

M = TypeVar("M", bound=Metric | RawMetric)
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
_PER = re.compile(r"\s*(?:/|(?<![^\s_])per(?![^\s_]))[\s_]*", re.I)
_SHORT_TIMES = {"m": 60.0, "hr": 3600.0}
"""Only after "per"."""
_PREFIXES = {"k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15, "ki": 2**10, "mi": 2**20, "gi": 2**30, "ti": 2**40}
_FRACTIONS = {"m": 1e-3, "u": 1e-6, "μ": 1e-6, "n": 1e-9}
_RATE = re.compile(r"[kmgtp]?(?:fl)?ops|[kmg]?hz|[frqt]ps|[kmg]?bps|iops|score|points", re.I)


class Unit(NamedTuple):
    name: str
    scale: float
    """What a value is multiplied by."""

    def of(self, value: float) -> float:
        """Convert a value to 15 digits, so that 950 ns and 0.95 µs are one number."""
        return value if self.scale == 1 else float(f"{value * self.scale:.15g}")


@functools.lru_cache(maxsize=1024)
def unit(text: str) -> Unit:
    """Read a unit such as `ms`, `ns/op`, `KiB` or `ops/sec`. One that is not known stays as it is."""
    text = " ".join(text.split())
    word = _EACH.sub("", unicodedata.normalize("NFKC", text).rstrip(".")).lower()
    for name, scales in (("s", _SECONDS), ("B", _BYTES)):
        if scale := _scale(word, scales):
            return Unit(name, scale)
    return Unit(text, 1.0)


def _scale(word: str, scales: dict[str, float]) -> float | None:
    """Return the factor of a unit's word, if it is known. A long word may be in the plural."""
    return scales.get(word) or (scales.get(word.removesuffix("s")) if len(word) > 3 else None)


def _seconds(word: str) -> float | None:
    return _scale(word.lower().rstrip("."), _SECONDS)


def parts(text: str) -> list[str]:
    """Return what is counted, and then each thing that it is counted for: "tokens/s per GPU" has three parts."""
    return _PER.split(" ".join(unicodedata.normalize("NFKC", text).split()))


def is_rate(text: str) -> bool:
    """Say whether a unit counts something in a time, as tok/s and GFLOPS do, or is a score."""
    counted, *divisors = parts(text)
    is_per_time = any(_seconds(divisor.partition(" ")[0]) for divisor in divisors)
    return is_per_time or bool(_RATE.fullmatch(counted))


@functools.lru_cache(maxsize=1024)
def as_given(text: str) -> Unit:
    """Return the unit to store: times become seconds, and any other unit stays as the tool wrote it."""
    known = unit(text)
    return Unit(" ".join(text.split()), 1.0) if known.name == "B" else known


def is_known(text: str) -> bool:
    """Say whether a word after a number is its unit, and not just the next word."""
    return unit(text).name in ("s", "B", "%") or is_rate(text)


@functools.lru_cache(maxsize=1024)
def factor(old: str, new: str) -> float | None:
    """Return what a figure in one unit is multiplied by to be in another.

    It is None if they measure different things.
    """
    if old == new:
        return 1.0
    scales = _meanings(new)
    return next((scale / scales[base] for base, scale in _meanings(old).items() if base in scales), None)


def converted(value: float, old: str, new: str) -> float | None:
    scale = factor(old, new)
    return None if scale is None else Unit(new, scale).of(value)


def _meanings(text: str) -> dict[tuple[str, ...], float]:
    """Return the base units that the text may stand for, each with its scale. The T of "Tokens" could be a prefix."""
    counted, *divisors = parts(_EACH.sub("", text.strip()))
    counted = re.sub(r"(?i)^(kilo|mega|giga|tera)(?=\w)", lambda prefix: prefix[0][0].upper(), counted)
    per, scale = [], 1.0
    for divisor in divisors:
        seconds = _seconds(divisor) or _SHORT_TIMES.get(divisor.lower())
        per.append("s" if seconds else divisor.lower())
        scale /= seconds or 1
    if counted.lower().endswith("bps"):
        counted, per = counted[:-2], ["s", *per]
    if not per and (seconds := _seconds(counted)):
        return {("second",): seconds}
    meanings = {}
    for length in (0, 2, 1):
        prefix, word = counted[:length], counted[length:].strip()
        size = _PREFIXES.get(prefix.lower()) if length else 1
        if prefix in _FRACTIONS and word in ("J", "W"):
            size = _FRACTIONS[prefix]
        # "Mb/s" is in bits, but "mb/s" and "Mb" are how people write bytes.
        is_bits = word.lower() in ("bit", "bits") or (word == "b" and "s" in per and not prefix.islower())
        if not length and len(word) <= 3 and word[-1:] in "bB" and word[:-1].lower() in _PREFIXES:
            continue  # Its letter case matters.
        base = "b" if is_bits or word.lower() in ("byte", "bytes") else word.lower().removesuffix("s") or word.lower()
        if size and (word or not length):
            meanings[base, *per] = scale * size / (8 if is_bits else 1)
    return meanings


def metric_in(metric: M, new: str) -> M:
    """Return the metric in another unit. It stays as it is if that unit measures something else."""
    if metric.unit == new or (scale := factor(metric.unit, new)) is None:
        return metric
    of = Unit(new, scale).of
    changes: dict[str, Any] = {"unit": new, "samples": array("d", map(of, metric.samples))}
    if isinstance(metric, Metric):
        spread = metric.spread and Spread(*map(of, astuple(metric.spread)))
        changes |= {"value": of(metric.value), "spread": spread}
    return replace(metric, **changes)
