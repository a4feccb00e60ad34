"""Tells which file of a checkout a path or a module stands for."""

from collections import defaultdict
from pathlib import Path, PurePosixPath

from benchlog.workspace import git_in


class Files:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self._by_name: dict[str, list[PurePosixPath]] = defaultdict(list)
        if not (root / ".git").exists():
            return  # `ab` runs in any folder.
        git = git_in(root)
        for name in [*git.tracked_files(), *git.unignored_files()]:
            self._by_name[PurePosixPath(name).name].append(PurePosixPath(name))

    def ending_with(self, path: str) -> str:
        """Return the shortest path of the project that ends with this relative one, or "" if none does."""
        parts = PurePosixPath(path).parts
        fitting = [str(own) for own in self._by_name[parts[-1]] if own.parts[-len(parts) :] == parts]
        return min(fitting, key=len, default="")

    def compiled_from(self, path: str) -> str:
        """Return the project's file that a compiler knew by this path, which may be that of a copy, or ""."""
        known = PurePosixPath(path)
        fitting = [
            str(own)
            for own in self._by_name[known.name]
            if own.parts[-len(known.parts) :] == known.parts or known.parts[-len(own.parts) :] == own.parts
        ]
        return max(fitting, key=len, default="")
