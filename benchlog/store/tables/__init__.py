"""Writes runs and their parts into the store's tables."""
