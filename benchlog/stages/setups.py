"""Remembers which set-ups are still good."""

import contextlib
import glob
import hashlib
import json
import os
import re
from collections.abc import Iterator
from pathlib import Path

from benchlog.stages.suite_variants import Variant, slug

_READ_UP_TO = 16 << 20  # A larger file is known by its size and time.


def variables(variant: Variant) -> dict[str, str]:
    """Return the variables for a variant's set-up.

    A set-up gets only the matrix's variables that its command names, so the other variants can share it.
    """
    return {name: value for name, value in variant.chosen.items() if re.search(rf"\b{name}\b", variant.about.setup)}


class Setups:
    """Each benchmark has one stamp, of its last set-up, since another variant's may have overwritten the same files."""

    def __init__(self, stamps: Path, folder: Path, env: dict[str, str]) -> None:
        self._stamps, self._folder, self._env = stamps, folder, env
        self._done_now: set[str] = set()

    def is_kept(self, variant: Variant) -> bool:
        if variant.about.rerun_setup and variant.entry not in self._done_now:
            return False
        try:
            return (self._stamps / slug(variant.entry)).read_text() == self._digest(variant)
        except OSError:
            return False

    def note(self, variant: Variant, *, is_good: bool) -> None:
        self._done_now.add(variant.entry)
        with contextlib.suppress(OSError):
            self._stamps.mkdir(parents=True, exist_ok=True)
            (self._stamps / slug(variant.entry)).write_text(self._digest(variant) if is_good else "")

    def _digest(self, variant: Variant) -> str:
        # A store that a CI cache has restored is on another machine, where nothing is set up.
        if not (marker := self._stamps / ".here").exists():
            marker.touch()
        settings = [
            marker.stat().st_ctime_ns,
            str(self._folder),
            variant.about.setup,
            self._env | dict(variant.about.env) | variables(variant),
        ]
        inputs = [(str(path), _content(path)) for path in sorted(set(self._inputs(variant)))]
        return hashlib.sha256(json.dumps([settings, inputs], sort_keys=True).encode()).hexdigest()

    def _inputs(self, variant: Variant) -> Iterator[Path]:
        """Yield the files that a set-up depends on.

        Files that the command names count too, so that one it made is made again once it has gone.
        """
        words = re.findall(r"[\w./+-]+", variant.about.setup)
        yield from (self._folder / word for word in words if os.path.isfile(self._folder / word))
        for pattern in variant.about.setup_inputs:
            for name in glob.glob(pattern, root_dir=self._folder, recursive=True):
                paths = [self._folder / name, *(self._folder / name).rglob("*")]
                yield from (path for path in paths if path.is_file() and "__pycache__" not in path.parts)


def _content(path: Path) -> str:
    facts = path.stat()
    if facts.st_size > _READ_UP_TO:
        return f"{facts.st_size} {facts.st_mtime_ns}"
    return hashlib.sha256(path.read_bytes()).hexdigest()
