"""`extra.tinyboard`: TinyBoard's calls, recorded by benchlog."""

from collections.abc import Callable
from typing import Any

from benchlog import BENCHMARK_LOG, inspect

__all__ = ["tinyboard_inspector"]


def tinyboard_inspector(*_: object, **__: object) -> Callable[[Callable[..., Any]], Any]:
    """`benchlog.inspect` while recording is on, and nothing otherwise, since programs leave the decorator in."""
    return inspect if BENCHMARK_LOG else lambda function: function
