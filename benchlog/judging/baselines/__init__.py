"""Finds the commits whose runs are a commit's history."""
