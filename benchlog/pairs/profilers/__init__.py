"""Profiles a side from outside its process: its stacks with py-spy, and its imports with Python's own report."""
