"""Reads runs and series from the store."""
