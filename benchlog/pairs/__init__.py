"""Measures two sides in pairs. `check`, `run --against` and `bisect` all do so."""
