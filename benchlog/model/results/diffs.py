"""Which lines of which files a commit changed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from benchlog.model.measurements.profiles import Function


@dataclass(frozen=True)
class Diff:
    """The lines that a commit removed and added.

    Lines are by file, and files by their path from the repository's root.
    """

    removed: Mapping[str, Collection[int]] = field(default_factory=dict)
    """As they were numbered before."""
    added: Mapping[str, Collection[int]] = field(default_factory=dict)
    renamed: Mapping[str, str] = field(default_factory=dict)
    """From the old path to the new."""

    def touches(self, before: Function | None, after: Function | None) -> bool:
        sides = ((before, self.removed), (after, self.added))
        return any(
            function.line <= line <= function.last_line
            for function, lines in sides
            if function and function.is_project
            for line in lines.get(function.file, ())
        )
