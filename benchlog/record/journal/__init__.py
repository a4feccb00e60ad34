"""Writes samples into a process's journal, and has that delivered."""
