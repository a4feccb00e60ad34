"""Writes the data of a static site, less what the team has not chosen to publish.

A page may not fetch from `file://`, so the data is in scripts. Each view's answers are spread over a few files by a
hash of their arguments, which keeps the files few and lets a page find an answer with no index.
"""

import filecmp
import json
import math
import re
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchlog.api.store_view import Browser
from benchlog.board.answers import Json, as_text
from benchlog.errors import BenchlogError

_TOP_FOLDERS = "home Users root tmp var opt mnt media data srv usr nix private scratch raid builds workspace __w"
_DATA_FILE = re.compile(r"[a-z]+-\d+\.js")
_HAS_SOURCE = ('"source_diff":["', '"code":{"', '"inspections":[{')


class Publication:
    """Takes source code, and the folders of the team's machines, out of an answer."""

    def __init__(self, root: Path, with_source: bool) -> None:
        self._with_source = with_source
        tops = sorted({*_TOP_FOLDERS.split(), *root.parts[1:2], *Path.home().parts[1:2]})
        # It begins with the slash, which makes the search quick. A path has no word before it, as a URL's has.
        start = r"/(?:(?<![\w./~-]/)|(?<=file:///))"
        own = re.escape(json.dumps(str(root))[2:-1])
        self._folder = re.compile(
            rf"""{start}(?:({own}/)|(?:{"|".join(map(re.escape, tops))})/(?:[^/\s"'\\,:\]]+/)*)"""
        )

    def of_answer(self, text: str) -> str:
        """Return what may be published of a view's JSON."""
        if not self._with_source and any(mark in text for mark in _HAS_SOURCE):
            text = as_text(json.loads(text, object_hook=_without_source))
        return self._folder.sub(_short_folder, text)


def _short_folder(match: re.Match[str]) -> str:
    """Make a path start at the repository's root. Any other folder becomes a digest, so that two stay apart."""
    return "" if match[1] else f"...{zlib.crc32(match[0].encode()) & 0xFFFFFF:06x}/"


def _without_source(part: Json) -> Json:
    """Empty a recompiled kernel's diff, a table's or an inspection's generated code, and an inspected line's text."""
    if isinstance(part.get("source_diff"), list):
        part["source_diff"] = []
    if isinstance(part.get("code"), dict):
        part["code"] = {}
    if part.keys() >= {"number", "text", "operations"}:
        part["text"] = ""
    return part


class Answer(NamedTuple):
    view: str
    arguments: Sequence[str]
    text: str

    @classmethod
    def of(cls, view: str, arguments: Sequence[str], data: Json) -> "Answer":
        return cls(view, arguments, as_text(data))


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

    def make_room(self, view: str, answers: int, each_file: int = 1) -> None:
        count = max(math.ceil(answers / each_file), 1)
        # A new count moves every answer to another file, so a large one changes seldom.
        self.counts[view] = count if count <= 8 else 1 << (count - 1).bit_length()
        for number in range(self.counts[view]):
            (self._folder / f"{view}-{number}.new").write_text("")

    def put(self, *answers: Answer) -> None:
        for view, arguments, text in answers:
            # A page asks with the names that it was given, which may have lost a folder or a secret.
            published = json.loads(self._publication.of_answer(as_text({"arguments": arguments})))
            key = "\n".join([view, *published["arguments"]])
            with open(f"{self._folder}/{view}-{zlib.adler32(key.encode()) % self.counts[view]}.new", "a") as file:
                file.write(f"benchlogData({json.dumps(key)}, {json.dumps(self._publication.of_answer(text))});\n")

    def put_all(self, view: str, answers: Sequence[Answer], each_file: int = 1) -> None:
        self.make_room(view, len(answers), each_file)
        self.put(*answers)

    def put_one(self, view: str, data: Json) -> None:
        self.put_all(view, [Answer.of(view, [], data)])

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
