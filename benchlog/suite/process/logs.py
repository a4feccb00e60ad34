"""Keeps a stage's output: its start and its end, without tokens, in bounded memory and disk."""

import contextlib
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from benchlog.importers.patterns import without_colours

HEAD, TAIL = 4 << 20, 1 << 20
_LONGEST_LINE = 1 << 20
_SECRET = re.compile("TOKEN|SECRET|PASSWORD|WEBHOOK|API_KEY")
_SHORTEST_SECRET = 8


class Log:
    """Call it with each chunk. A full disk costs the log, and not the benchmark."""

    def __init__(self, path: Path, env: Mapping[str, str], on_lines: Callable[[str], None] | None = None) -> None:
        self._path, self._on_lines = path, on_lines
        secrets = (value.strip() for name, value in env.items() if _SECRET.search(name))
        self._secrets = [
            secret.encode(errors="surrogateescape") for secret in secrets if len(secret) >= _SHORTEST_SECRET
        ]
        self._unfinished, self._tail, self._size = b"", bytearray(), 0
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(b"")

    def __call__(self, chunk: bytes) -> None:
        text = self._unfinished + chunk
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1
        if len(text) - end > _LONGEST_LINE:
            end = len(text)
        self._unfinished = text[end:]
        if end:
            self._take(text[:end])

    def close(self) -> str:
        """Returns the last of the output as text."""
        self._take(self._unfinished)
        rest = self._tail[max(len(self._tail) - min(self._size - HEAD, TAIL), 0) :] if self._size > HEAD else b""
        if (left_out := self._size - HEAD - TAIL) > 0:
            self._append(f"\n[benchlog left out {left_out:,} bytes]\n".encode())
        self._append(bytes(rest))
        return without_colours(self._tail[-8192:].decode(errors="replace")).strip()

    def _take(self, lines: bytes) -> None:
        if self._on_lines:
            self._on_lines(lines.decode(errors="replace"))
        for secret in self._secrets:
            lines = lines.replace(secret, b"***")
        if self._size < HEAD:
            self._append(lines[: HEAD - self._size])
        self._size += len(lines)
        self._tail += lines
        if len(self._tail) > 2 * TAIL:
            del self._tail[:-TAIL]

    def _append(self, content: bytes) -> None:
        with contextlib.suppress(OSError), self._path.open("ab") as file:
            file.write(content)
