"""Follows series over many commits: their changes of level, and a suite's score."""
