"""The metrics whose value is a total: a run's seconds in one phase of a compiler, wherever in the program they fell."""

SCHEDULE, LOWER, COMPILE = "tinygrad_schedule", "tinygrad_lower", "tinygrad_compile"
PHASES = {SCHEDULE: "scheduling", LOWER: "lowering", COMPILE: "compiling"}
"""Each metric, and what an explanation calls it."""
CACHED_ON_DISK = (COMPILE,)
"""These depend on what earlier runs have left in a cache."""


def method_of_total(samples: int) -> str:
    """Two totals can be compared only if their methods are the same.

    Each process gives a sample, each kernel that was really compiled gives one, and so does the time under a profiler.
    So a run with a cold cache has more samples than one with a warm cache.
    """
    return f"sum-of-{samples}"
