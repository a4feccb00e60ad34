"""Checks a commit out."""
