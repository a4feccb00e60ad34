"""Runs commands and suites of them, watches the machine meanwhile, and sums up what happened."""
