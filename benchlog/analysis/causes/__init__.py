"""Finds the phase, kernel, function or line behind a difference."""
