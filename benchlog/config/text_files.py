"""Opens a file as text, however an editor, PowerShell or a spreadsheet saved it."""

import codecs
import io
from json import detect_encoding
from typing import IO, Any


def _as_windows_1252(error: Any) -> tuple[str, int]:
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


# A file is streamed, so its first Windows-1252 byte may lie gigabytes in, or among lines of UTF-8.
codecs.register_error("benchlog-cp1252", _as_windows_1252)


def open_text(file: IO[bytes]) -> "io.TextIOWrapper[IO[bytes]]":
    """Open bytes as text.

    The first four bytes decide, since a statistical detector can take UTF-8 with a stray NUL for UTF-16.
    """
    encoding = detect_encoding(file.read(4))
    file.seek(0)
    return io.TextIOWrapper(file, encoding, "benchlog-cp1252")
