"""Gives a side the Python, the packages and the build that its commit declares."""
