"""Writes the board as static files."""
