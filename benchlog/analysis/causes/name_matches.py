"""Pairs the things of two lists, such as kernels or functions, whose names do not stay the same."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

T = TypeVar("T")


def pairs(
    olds: Sequence[T], news: Sequence[T], likenesses: Sequence[Callable[[T], object]]
) -> Iterator[tuple[T | None, T | None]]:
    """Pair two lists by each likeness in turn, from the surest to the loosest, and in order among equals.

    The unpaired come last.
    """
    for likeness in likenesses:
        waiting: dict[object, list[T]] = {}
        for old in olds:
            waiting.setdefault(likeness(old), []).append(old)
        unmatched = []
        for new in news:
            if alike := waiting.get(likeness(new)):
                yield alike.pop(0), new
            else:
                unmatched.append(new)
        left = {id(old) for alike in waiting.values() for old in alike}
        olds, news = [old for old in olds if id(old) in left], unmatched
    yield from ((old, None) for old in olds)
    yield from ((None, new) for new in news)
