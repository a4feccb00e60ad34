"""Goes through a suite, and reports on it."""
