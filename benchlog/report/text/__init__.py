"""Puts results into lines of text, for the terminal and for whatever else shows them."""
