"""The names of what a run keeps of each rank: one of the processes that a launcher started together."""

BY_RANK = "By rank: "
"""Begins the title of each chart that has a curve for each rank. A timed metric's name follows it."""
LATENESS = f"{BY_RANK}seconds behind the first at each collective"
