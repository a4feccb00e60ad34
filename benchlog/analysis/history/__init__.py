"""Tests a series against its own history, and finds where it changed level."""
