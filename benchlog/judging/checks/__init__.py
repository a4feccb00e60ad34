"""Judges a commit, or two sets of runs, series by series."""
