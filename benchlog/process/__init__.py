"""Starts, limits and watches one command."""
