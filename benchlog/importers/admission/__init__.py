"""Completes the runs that a reader found, and finds the series in the store that each belongs to."""
