"""Benchmarks as pytest-benchmark and pytest-codspeed have them. Run: pytest --benchlog examples/test_sorting.py"""

import heapq
import random
from collections.abc import Callable
from typing import Any

import pytest


def numbers(count: int) -> list[float]:
    seeded = random.Random(0)
    return [seeded.random() for _ in range(count)]


@pytest.mark.benchmark(group="sorting")
@pytest.mark.parametrize("count", [10, 10_000])
def test_sorted(benchmark: Callable[..., list[float]], count: int) -> None:
    unsorted = numbers(count)
    assert benchmark(sorted, unsorted)[0] == min(unsorted)


@pytest.mark.benchmark(group="sorting")
def test_in_place(benchmark: Any) -> None:
    """Each round needs a new list, which `setup` makes outside the time."""
    benchmark.pedantic(list.sort, setup=lambda: ((numbers(10_000),), {}), rounds=20)


@pytest.mark.benchmark
def test_smallest() -> None:
    """With the marker and no fixture, the whole test is the benchmark."""
    assert heapq.nsmallest(3, range(1000, 0, -1)) == [1, 2, 3]
