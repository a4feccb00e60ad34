"""Seeded noise of the kinds that CI machines make. Each has a standard deviation of 1, apart from spikes."""

import math
from collections.abc import Callable
from random import Random

SIZES = (0.01, 0.03, 0.10)


def _normal(random: Random, count: int) -> list[float]:
    return [random.gauss(0, 1) for _ in range(count)]


def _log_normal(random: Random, count: int, shape: float = 0.6) -> list[float]:
    """Skewed far more than a log-normal time of 1 to 10% would be, which is nearly normal."""
    mean = math.exp(shape**2 / 2)
    return [(random.lognormvariate(0, shape) - mean) / (mean * math.sqrt(mean**2 - 1)) for _ in range(count)]


def _spikes(random: Random, count: int) -> list[float]:
    return [random.gauss(0, 1) + (random.uniform(5, 20) if random.random() < 0.03 else 0) for _ in range(count)]


def _bimodal(random: Random, count: int) -> list[float]:
    """Three runs in ten are in a slow mode, four widths of a mode away."""
    return [(random.gauss(0, 1) + 4 * ((random.random() < 0.3) - 0.3)) / math.sqrt(4.36) for _ in range(count)]


def _autocorrelated(random: Random, count: int) -> list[float]:
    values = [random.gauss(0, 1)]
    while len(values) < count:
        values.append(0.5 * values[-1] + random.gauss(0, math.sqrt(0.75)))
    return values


FAMILIES: dict[str, Callable[[Random, int], list[float]]] = {
    "normal": _normal,
    "bimodal": _bimodal,
    "autocorrelated": _autocorrelated,
    "log-normal": _log_normal,
    "spikes": _spikes,
}


def series(random: Random, family: str, size: float, count: int) -> list[float]:
    return [1 + size * noise for noise in FAMILIES[family](random, count)]


def planted(random: Random, values: list[float], sigma: float, most: int = 3) -> tuple[list[float], list[int]]:
    """Up to `most` steps of 2 to 8 times the relative noise `sigma`, either way, at least 15 runs apart."""
    wanted = random.randint(0, most)
    while True:
        places = sorted(random.sample(range(15, len(values) - 14), wanted))
        if all(places[n + 1] - places[n] >= 15 for n in range(wanted - 1)):
            break
    for place in places:
        factor = (1 + random.uniform(2, 8) * sigma) ** random.choice((1, -1))
        values = values[:place] + [value * factor for value in values[place:]]
    return values, places
