"""The summary of an output that a program logged, and how far two such summaries are apart."""

import math
from dataclasses import dataclass, replace
from typing import Annotated, Literal

from benchlog.model.plain import Amount, Bounds, Count

SKETCH_SIZE = 32
LARGEST = 1e90
"""Of an element, so that sums of squares stay finite. An output with a larger one is compared exactly."""
_DIGEST_BITS = 128
_Figure = Annotated[float, Bounds(gt=-(LARGEST**1.5), lt=LARGEST**1.5)]


@dataclass(frozen=True, slots=True)
class Output:
    """What is kept of all that a run logged under one name. Its size does not depend on the output's."""

    kind: Literal["text", "bytes", "numbers"]
    size: Count
    """Its characters, bytes or elements."""
    digest: Annotated[str, Bounds(pattern="^[0-9a-f]{1,32}$")]
    """Of its exact content, in hex."""
    calls: Count = 1
    shape: tuple[Count, ...] = ()
    """Of the first call's array."""
    rtol: Amount = 0.0
    atol: Amount = 0.0
    not_finite: Count = 0
    """How many elements are NaN or infinite. They count as 0 in the figures below."""
    not_finite_places: Count = 0
    """A checksum of where those are, and of which each is."""
    norm: _Figure = 0.0
    low: _Figure = 0.0
    high: _Figure = 0.0
    sketch: tuple[_Figure, ...] = ()
    """Sums of the elements, with fixed random weights. Two sketches are about as far apart as their arrays."""

    def __post_init__(self) -> None:
        if len(self.sketch) not in (0, SKETCH_SIZE):
            raise ValueError(f"a sketch has {SKETCH_SIZE} sums")

    @property
    def is_number(self) -> bool:
        return self.kind == "numbers" and self.size == 1 and not self.not_finite

    @property
    def value(self) -> float:
        """The one figure that charts show: a number itself, an array's norm, or a text's length."""
        if self.kind != "numbers":
            return float(self.size)
        return self.high if self.is_number else self.norm

    def joined(self, other: "Output") -> "Output":
        """Return the summary of both. The order does not matter, but for the shape. A mix of kinds is exact."""
        sketches = (own.sketch or (0.0,) * SKETCH_SIZE for own in (self, other))
        return replace(
            self,
            kind=self.kind if self.kind == other.kind else "bytes",
            size=self.size + other.size,
            digest=f"{(int(self.digest, 16) + int(other.digest, 16)) % 2**_DIGEST_BITS:032x}",
            calls=self.calls + other.calls,
            rtol=max(self.rtol, other.rtol),
            atol=max(self.atol, other.atol),
            not_finite=self.not_finite + other.not_finite,
            not_finite_places=(self.not_finite_places + other.not_finite_places) % 2**32,
            norm=math.hypot(self.norm, other.norm),
            low=min(self.low, other.low),
            high=max(self.high, other.high),
            sketch=tuple(map(sum, zip(*sketches, strict=True))) if self.sketch else (),
        )


def is_like(old: Output, new: Output) -> bool:
    """Say whether two outputs can be compared element by element."""
    keys = ("kind", "size", "calls", "shape", "not_finite", "not_finite_places")
    return all(getattr(old, key) == getattr(new, key) for key in keys) and len(old.sketch) == len(new.sketch)


def is_same(old: Output, new: Output) -> bool:
    """Say whether `new` is within its own tolerance of `old`, either way."""
    if not is_like(old, new):
        return False
    if old.digest == new.digest:
        return True
    if new.kind != "numbers" or not (new.rtol or new.atol):
        return False
    return all(gap <= new.rtol * scale + new.atol * math.sqrt(count) for gap, scale, count in _gaps(old, new))


def distance(old: Output, new: Output) -> float | None:
    """Return how far two like outputs of numbers are apart, as a share of the old one. None if that has no size."""
    if new.kind != "numbers" or not is_like(old, new) or not old.norm:
        return None
    return max(gap / scale for gap, scale, _ in _gaps(old, new) if scale)


def _gaps(old: Output, new: Output) -> list[tuple[float, float, int]]:
    """List each measure of the difference, with the old output's size by it and the elements that it is over."""
    largest = max(abs(old.low), abs(old.high))
    gaps = [(abs(new.low - old.low), largest, 1), (abs(new.high - old.high), largest, 1)]
    gaps.append((abs(new.norm - old.norm), old.norm, old.size))
    if old.size > 1:  # Scaling an array scales its sketch, which by chance may be the longer of the two.
        gaps.append((math.dist(old.sketch, new.sketch), max(old.norm, math.hypot(*old.sketch)), old.size))
    return gaps
