"""Finds out what a run is: its benchmark, commit, machine, knobs, command and dependencies."""
