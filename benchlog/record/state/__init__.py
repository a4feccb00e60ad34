"""The state of recording in one process: its recorder, and what may take over its blocks."""
