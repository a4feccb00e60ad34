"""Takes out of a site's data what the team has not chosen to publish: source code, and the folders of its machines."""

import json
import re
import zlib
from pathlib import Path

from benchlog.board.views.briefs import Json, as_text

_TOP_FOLDERS = "home Users root tmp var opt mnt media data srv usr nix private scratch raid builds workspace __w"
_HAS_SOURCE = ('"source_diff":["', '"code":{"', '"inspections":[{')


class Publication:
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

    def of_key(self, key: str) -> str:
        """Return an answer's key as a page spells it, from the names that it was given."""
        view, *arguments = key.split("\n")
        return "\n".join([view, *json.loads(self.of_answer(as_text({"arguments": arguments})))["arguments"]])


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
