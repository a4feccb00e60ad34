"""The ways in which a side can fail."""

from benchlog.errors import BenchlogError
from benchlog.model.suites import State


class CannotRunError(BenchlogError):
    """A stage failed at this commit. The message names the stage and its log."""

    def __init__(self, commit: str, message: str, state: State = "failed", side: object = None) -> None:
        super().__init__(message)
        self.commit, self.state, self.side = commit, state, side


class LeakError(CannotRunError):
    """Raised when a side ran, but not this commit's code."""


class CannotBuildError(CannotRunError):
    """Its packages could not be installed, or its extensions not built."""
