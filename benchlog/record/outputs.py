"""Sums up what a program gives to `log_output`, so that a later commit's output can be compared with it."""

import hashlib
import math
import os
import sys
from array import array
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from benchlog.model.outputs import LARGEST, SKETCH_SIZE, Output
from benchlog.model.plain import plain

_RTOL, _RTOL_OF_16_BITS = 1e-4, 2e-2
_CHUNK = 1 << 18  # Elements at a time, so that a large array takes little more memory.
_LARGEST_WHOLE = 2**53  # A float holds whole numbers up to this one.


class Calls:
    """Adds up one process's calls. Each gets a weight and a place of its own, so that their order counts."""

    def __init__(self) -> None:
        self._whole: Output | None = None
        self._last: Output | None = None

    def add(self, call: Output) -> bool:
        """Take in a call, and say whether to write the summary now. The exit writes it in any case."""
        if call == self._last:
            return False
        self._last = call
        if self._whole is None:
            self._whole = call
            return True
        number = self._whole.calls
        weight, turn = _weight(_mixed(number)), number // 2 % (len(call.sketch) or 1)
        sketch = tuple(weight * figure for figure in call.sketch[turn:] + call.sketch[:turn])
        digest = _digest(f"{number} {call.shape} {call.digest}".encode())
        places = call.not_finite_places * (2 * number + 1)
        self._whole = self._whole.joined(replace(call, digest=digest, sketch=sketch, not_finite_places=places))
        return number.bit_count() == 1

    def snapshot(self) -> dict[str, object]:
        return {"process": os.getpid(), "output": plain(self._whole)}


def summarize(value: Any, rtol: float | None, atol: float) -> Output:
    if isinstance(value, str):
        return Output("text", len(value), _digest(value.encode(errors="surrogatepass")))
    if isinstance(value, bytes | bytearray | memoryview):
        return Output("bytes", len(content := bytes(value)), _digest(content))
    dtype = str(getattr(value, "dtype", ""))
    if dtype:
        value = _on_host(value, dtype)
        shape, is_whole = tuple(value.shape), value.dtype.kind in "biu"
        is_too_large = is_whole and value.size and max(-int(value.min()), int(value.max())) > _LARGEST_WHOLE
        if value.dtype.kind in "USO" or is_too_large:
            return summarize(value.tolist(), rtol, atol)
    else:
        shape, value = _shape(value), list(_leaves(value))
        is_whole = all(isinstance(leaf, int) for leaf in value)
        if any(isinstance(leaf, str | bytes) or (is_whole and abs(leaf) > _LARGEST_WHOLE) for leaf in value):
            return summarize(repr([shape, *value]), rtol, atol)
    if rtol is None and is_whole:
        rtol = 0.0
    elif rtol is None:
        is_coarse = any(name in dtype for name in ("float16", "half", "float8"))
        rtol = _RTOL_OF_16_BITS if is_coarse else _RTOL
    return _of_numbers(value, shape, float(rtol), float(atol))


def _on_host(value: Any, dtype: str) -> Any:
    """Return a tensor of any library as an array of numpy. A complex number becomes two real ones."""
    if hasattr(value, "detach"):
        value = value.detach()
    if hasattr(value, "float") and ("bfloat" in dtype or "float8" in dtype):
        value = value.float()
    if hasattr(value, "cpu"):
        value = value.cpu()
    if hasattr(value, "numpy"):
        value = value.numpy()
    elif hasattr(value, "__cuda_array_interface__") and hasattr(value, "get"):
        value = value.get()
    numpy = sys.modules["numpy"]
    value = numpy.asarray(value)
    return numpy.stack([value.real, value.imag], axis=-1) if value.dtype.kind == "c" else value


def _shape(value: object) -> tuple[int, ...]:
    if hasattr(value, "dtype"):
        return tuple(getattr(value, "shape", ()))
    if not isinstance(value, list | tuple):
        return ()
    return (len(value), *_shape(value[0])) if value else (0,)


def _leaves(value: Any) -> Iterator[Any]:
    if hasattr(value, "dtype"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    elif isinstance(value, complex):
        yield from (value.real, value.imag)
    elif isinstance(value, int | float | str | bytes):
        yield value
    else:
        raise TypeError(f"it has a {type(value).__name__}")


def _of_numbers(values: Any, shape: tuple[int, ...], rtol: float, atol: float) -> Output:
    """Sum up a list or an array. Element `i` goes into the sum `i % sums`, and there are fewer sums than elements."""
    flat, of_chunk = values, _of_list
    if not isinstance(values, list):
        flat, of_chunk = values.reshape(-1), _of_array
    sums, sketch = min(SKETCH_SIZE, max(len(flat) // 2, 1)), [0.0] * SKETCH_SIZE
    digest, squares, odd, places, ends = hashlib.sha256(), 0.0, 0, 0, list[float]()
    for start in range(0, len(flat), _CHUNK):
        chunk = of_chunk(flat[start : start + _CHUNK], start, sums)
        digest.update(chunk["content"])
        squares, odd, places = squares + chunk["squares"], odd + chunk["odd"], places + chunk["places"]
        sketch[:sums] = map(sum, zip(sketch, chunk["sums"], strict=False))
        ends += chunk["ends"]
    low, high = min(ends, default=0.0), max(ends, default=0.0)
    if max(-low, high) >= LARGEST:
        rtol = atol = 0.0
    about = (len(flat), digest.hexdigest()[:32], 1, shape, rtol, atol, odd, places % 2**32)
    return Output("numbers", *about, math.sqrt(squares), low, high, tuple(sketch))


def _of_list(values: Any, start: int, sums: int) -> dict[str, Any]:
    odd = [(place, value) for place, value in enumerate(values, start) if not math.isfinite(value)]
    exact = array("d", (value + 0.0 if math.isfinite(value) else 0.0 for value in values))
    bounded, totals = [min(max(value, -LARGEST), LARGEST) for value in exact], [0.0] * sums
    for place, value in enumerate(bounded, start):
        totals[place % sums] += _weight(_mixed(place)) * value
    return {
        "content": exact.tobytes(),
        "squares": sum(value * value for value in bounded),
        "odd": len(odd),
        "places": sum(_mixed(place) * (1 + (value > 0) + 2 * (value < 0)) for place, value in odd),
        "sums": totals,
        "ends": [min(bounded), max(bounded)],
    }


def _of_array(values: Any, start: int, sums: int) -> dict[str, Any]:
    """Do as `_of_list`, with the numpy that the program has loaded."""
    numpy = sys.modules["numpy"]
    with numpy.errstate(all="ignore"):
        values, places = values.astype("float64"), numpy.arange(start, start + len(values), dtype="uint64")
        is_odd, mixed = ~numpy.isfinite(values), _mixed(places)
        exact = numpy.where(is_odd, 0.0, values) + 0.0
        bounded, odd = exact.clip(-LARGEST, LARGEST), values[is_odd]
        return {
            "content": exact.tobytes(),
            "squares": float((bounded * bounded).sum()),
            "odd": len(odd),
            "places": int((mixed[is_odd] * (1 + (odd > 0) + 2 * (odd < 0)).astype("uint64")).sum()),
            "sums": numpy.bincount((places % sums).astype("int64"), _weight(mixed) * bounded, sums).tolist(),
            "ends": [float(bounded.min()), float(bounded.max())],
        }


def _mixed(place: Any) -> Any:
    """Hash a place, or an array of them, to 32 bits. Stored sketches rest on this, so it never changes."""
    bits = (place + 1) * 0x9E3779B1 & 0xFFFFFFFF
    bits = (bits ^ bits >> 16) * 0x85EBCA6B & 0xFFFFFFFF
    bits = (bits ^ bits >> 13) * 0xC2B2AE35 & 0xFFFFFFFF
    return bits ^ bits >> 16


def _weight(bits: Any) -> Any:
    """Return a weight of either sign, with a mean square of 1. None is near 0, and two are hardly ever alike."""
    return (2.0 * (bits & 1) - 1) * (0.5 + bits / 2**32) / (13 / 12) ** 0.5


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
