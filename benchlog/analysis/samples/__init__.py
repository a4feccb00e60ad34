"""Sums up the samples of one run."""
