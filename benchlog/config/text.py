"""Turns bytes into text the way that editors, PowerShell and spreadsheets save it."""

import codecs

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_WINDOWS_FALLBACK = "benchlog-cp1252"


def encoding_of(start: bytes) -> tuple[str, str]:
    """The encoding and the error handler with which to read a file that begins with these bytes."""
    for mark, encoding in _MARKS:
        if start.startswith(mark):
            return encoding, "replace"
    if len(start) >= 4 and start[0:4].count(0) == 2:
        return "utf-16-be" if start[0] == 0 else "utf-16-le", "replace"
    codecs.register_error(_WINDOWS_FALLBACK, _as_windows_text)
    return "utf-8-sig", _WINDOWS_FALLBACK


def decode(content: bytes) -> str:
    return content.decode(*encoding_of(content))


def _as_windows_text(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end
