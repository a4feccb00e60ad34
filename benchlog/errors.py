"""The error that a user can fix."""


class BenchlogError(Exception):
    """Its message names the cause and the cure, on one line, and is shown without a traceback."""
