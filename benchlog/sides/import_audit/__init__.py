"""Proves which code a side loaded."""
