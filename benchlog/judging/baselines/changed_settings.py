"""Tells a variant whose knob was given another value from one variant that went and another that came."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from benchlog.model.benchmark_names import with_parents
from benchlog.model.measurements.series import SeriesKey


def family_of(name: str, separated: Collection[str]) -> str:
    """Return the benchmark that a name is a variant of, if it is among the `separated` ones, and else the name."""
    return next((parent for parent in with_parents(name) if parent in separated), name)


def successors(reported: Sequence[Collection[SeriesKey]], separated: Collection[str]) -> dict[str, list[str]]:
    """Return the variants that took the place of each one that has gone.

    `reported` has the series of the base's last commits, oldest first, and then those of the commit that is judged.
    A variant was replaced if it was its benchmark's only usual one to stop, and others began at that very commit.
    """
    commits: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
    for place, keys in enumerate(reported if separated else ()):
        for name in {key.benchmark for key in keys}:
            if (family := family_of(name, separated)) in separated:
                commits[family][name].add(place)
    found = {}
    for variants in commits.values():
        for place in range(1, len(reported)):
            gone = [name for name, own in variants.items() if max(own) == place - 1 and 2 * len(own) > place]
            begun = sorted(name for name, own in variants.items() if min(own) == place)
            if len(gone) == 1 and begun:
                found[gone[0]] = begun
    return found
