"""Profiles Python itself: its functions, threads and memory."""
