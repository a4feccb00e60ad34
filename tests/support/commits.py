"""Histories of one series as export lines, for tests of verdicts."""

from random import Random

START = 1.75e9


def noisy(count, level=1.0, size=0.01, seed=0):
    random = Random(seed)
    return [level * random.gauss(1, size) for _ in range(count)]


def line(number, value, **fields):
    at = START + 3600 * number
    known = {"benchmark": "gpt2", "metric": "step_wall", "commit": f"c{number:04}", "ref": "main"}
    return known | {"value": value, "commit_time": at, "time": at + 60} | fields


def lines(values, first=0, **fields):
    return [line(first + n, value, **fields) for n, value in enumerate(values)]
