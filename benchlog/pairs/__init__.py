"""Measures two sides in pairs. `check --confirm`, `run --against` and `bisect` all do so."""
