"""Gives each test the name of its benchmark: its node id, unless another package has a test with the same one."""

import functools
import json
import os
import re
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import pytest

from benchlog.model.benchmark_names import present_name
from benchlog.record.git_commands import git
from benchlog.record.journal import folders


class Names:
    def __init__(self, only: Collection[str]) -> None:
        """Prepare to name a session's tests.

        `only` has the names that a side of a pair is asked for. It may know a test by a former name.
        """
        self._only, self._variant = only, os.environ.get("BENCHLOG_VARIANT", "")
        self.renamed: dict[str, str] = json.loads(os.environ.get("BENCHLOG_RENAMED") or "{}")

    def of(self, item: pytest.Item) -> str:
        package = _package(item.config.rootpath)
        with_package = f"{package}/{item.nodeid}" if package else item.nodeid
        own = with_package if package and _twins(item) else item.nodeid
        for name in (own, present_name(own, self.renamed), with_package):
            if self.is_asked_for(name):
                return name
        return present_name(own, self.renamed)

    def is_asked_for(self, name: str) -> bool:
        return name in self._only or name + self._variant in self._only

    def package_with_history(self, item: pytest.Item) -> str:
        """Return the folder that was put before the test's name, if the bare name's history may be this test's."""
        package = _package(item.config.rootpath)
        twins = _twins(item) if package else []
        return package if twins and item.nodeid.partition("::")[0] not in twins else ""


@functools.cache
def _package(rootdir: Path) -> str:
    """Return pytest's root folder as a path from the repository's. It is empty unless it lies below that."""
    root, rootdir = Path(folders.repository_root()).resolve(), rootdir.resolve()
    return rootdir.relative_to(root).as_posix() if root in rootdir.parents else ""


def _twins(item: pytest.Item) -> list[str]:
    """List the other files that have this test's path from another folder, and a function of its name."""
    definition = re.compile(rf"\bdef {re.escape(getattr(item, 'originalname', item.name))}\b")
    alike = _files_alike(_package(item.config.rootpath), item.nodeid.partition("::")[0])
    return [name for name, text in alike.items() if text is None or definition.search(text)]


@functools.cache
def _files_alike(package: str, file: str) -> dict[str, str | None]:
    """Return the text of each other file that ends with this path. It is None for one that is not checked out."""
    root = folders.repository_root()
    listed = git(root, "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", file, f"*/{file}")
    texts: dict[str, str | None] = {}
    for name in filter(None, listed.split("\0")):
        if not name.startswith(f"{package}/"):
            texts[name] = None
            with suppress(OSError):
                texts[name] = Path(root, name).read_text(errors="replace")
    return texts
