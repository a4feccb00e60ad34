"""Runs one command of a benchmark, and keeps what it measured and printed."""
