"""Writes the data of a static site.

A page may not fetch from `file://`, so the data is in scripts. Each view's answers are spread over a few files by a
hash of their arguments, which keeps the files few and lets a page find an answer with no index.
"""

import filecmp
import json
import math
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchlog.api.board_data.store_view import Browser
from benchlog.board.site.publication import Publication
from benchlog.board.views.briefs import Json, as_text
from benchlog.errors import BenchlogError

_DATA_FILE = re.compile(r"[a-z]+-\d+\.js")


class Answer(NamedTuple):
    view: str
    key: str
    text: str

    @classmethod
    def of(cls, view: str, arguments: Iterable[str], data: Json) -> "Answer":
        key = "\n".join([view, *arguments])
        return cls(view, key, as_text(data))


def ask(browser: Browser, view: Callable[..., Json], *arguments: str) -> tuple[Json, Answer]:
    try:
        data = view(browser, *arguments)
    except BenchlogError as error:
        data = {"error": str(error)}
    return data, Answer.of(view.__name__, arguments, data)


class DataFiles:
    """Owns the folder of data. The old files stay in place until all the new ones are whole."""

    def __init__(self, folder: Path, publication: Publication) -> None:
        self._folder, self._publication = folder, publication
        self.counts: dict[str, int] = {}
        """How many files each view has."""

    def make_room(self, view: str, answers: int = 1, each_file: int = 1) -> None:
        count = max(math.ceil(answers / each_file), 1)
        # A new count moves every answer to another file, so a large one changes seldom.
        self.counts[view] = count if count <= 8 else 1 << (count - 1).bit_length()
        for number in range(self.counts[view]):
            (self._folder / f"{view}-{number}.new").write_text("")

    def put(self, *answers: Answer) -> None:
        for view, stored_key, text in answers:
            key = self._publication.of_key(stored_key)
            with open(f"{self._folder}/{view}-{zlib.adler32(key.encode()) % self.counts[view]}.new", "a") as file:
                file.write(f"benchlogData({json.dumps(key)}, {json.dumps(self._publication.of_answer(text))});\n")

    def earlier_verdicts(self) -> Iterator[tuple[float, str, str]]:
        """Yield the time, commit and benchmark of each verdict in the files that are about to be replaced."""
        for path in self._folder.glob("baseline-*.js"):
            for line in path.read_text(errors="replace").splitlines():
                with suppress(ValueError, TypeError, LookupError):
                    key, text = json.loads(f"[{line.removeprefix('benchlogData(').removesuffix(');')}]")
                    _, commit, benchmark = str(key).split("\n", 2)
                    yield float(json.loads(text)["sides"][1]["time"]), commit, benchmark

    def finish(self) -> None:
        names = {f"{view}-{number}.js" for view, count in self.counts.items() for number in range(count)}
        for name in names:
            path = self._folder / name
            if path.exists() and filecmp.cmp(path, path.with_suffix(".new"), shallow=False):
                path.with_suffix(".new").unlink()
            else:
                path.with_suffix(".new").replace(path)
        for path in self._folder.iterdir():
            if path.name not in names and _DATA_FILE.fullmatch(path.name):
                path.unlink()
