"""Keeps a stage's output: its start and its end, without tokens, in bounded memory and disk."""

import contextlib
import re
from collections import deque
from collections.abc import Callable, Mapping
from pathlib import Path

from benchlog.importers.patterns import without_colours
from benchlog.model import secrets

HEAD, TAIL = 4 << 20, 1 << 20
_LONGEST_LINE = 1 << 20
_LAST_LINES = 60
_ERROR = re.compile(r"(^\W*|: )(fatal error|error|ERROR|fatal)(\[\w+\])?: |^\s*(E +)?[\w.]*(Error|Exception)(: |$)")
# pip, setuptools and others only say with these that a program which they started has failed.
_PASSED_ON = re.compile(
    r"subprocess-exited-with-error|generation-failed|Failed (building|to build)|failed with exit|non-zero exit"
    r"|could not compile|aborting due to"
)
MOST_BYTES = 32 << 20
"""Of all the logs of one suite run, comparison or bisection."""
_SHORTENED = 16 << 10


def cause_in(printed: str) -> str:
    """Return the line of a failed command's output that says why: its last error, or else its last line."""
    lines = printed.splitlines()[-_LAST_LINES:]
    errors = [line for line in lines if _ERROR.search(line)]
    causes = [line for line in errors if not _PASSED_ON.search(line)]
    return (causes or errors or lines)[-1].strip()


class Log:
    """Call it with each chunk. A full disk costs the log, and not the benchmark."""

    def __init__(self, path: Path, env: Mapping[str, str], on_lines: Callable[[str], None] | None = None) -> None:
        self._path, self._on_lines = path, on_lines
        self._env = {name: value for value, name in secrets.in_environment(env).items()}
        self._unfinished = self._end = b""
        self._written = self._left_out = 0
        self._held: deque[bytes] = deque()
        """The latest output past the head. Most of it will be left out, so secrets are looked for only at the end."""
        self._held_size = 0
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
        """Close the log, and return the last of the output as text."""
        self._take(self._unfinished)
        rest = self._hidden(b"".join(self._held))
        if left_out := self._left_out + max(len(rest) - TAIL, 0):
            self._write(f"\n[benchlog left out {left_out:,} bytes]\n".encode())
        self._write(rest[-TAIL:])
        return without_colours(self._end.decode(errors="replace")).strip()

    @property
    def is_large(self) -> bool:
        return self._written > _SHORTENED

    def _take(self, lines: bytes) -> None:
        if self._on_lines:
            self._on_lines(lines.decode(errors="replace"))
        if room := HEAD - self._written:
            lines = self._hidden(lines)
            self._write(lines[:room])
            lines = lines[room:]
        if not lines:
            return
        self._held.append(lines)
        self._held_size += len(lines)
        while self._held_size - len(self._held[0]) >= TAIL:
            size = len(self._held.popleft())
            self._held_size -= size
            self._left_out += size

    def _hidden(self, lines: bytes) -> bytes:
        return secrets.hide(lines.decode(errors="surrogateescape"), self._env).encode(errors="surrogateescape")

    def _write(self, lines: bytes) -> None:
        self._written += len(lines)
        self._end = (self._end + lines)[-8192:]
        with contextlib.suppress(OSError), self._path.open("ab") as file:
            file.write(lines)


def shorten_oldest(folder: Path) -> None:
    """Cut the folder's oldest logs down to their ends, until all of them together fit in MOST_BYTES."""
    with contextlib.suppress(OSError):
        logs = [(path.stat(), path) for path in folder.rglob("*.log")]
        excess = sum(facts.st_size for facts, _ in logs) - MOST_BYTES
        for facts, path in sorted(logs, key=lambda log: log[0].st_mtime_ns):
            if excess > 0 and facts.st_size > 2 * _SHORTENED:
                path.write_bytes(b"[benchlog left out the start, to save room]\n" + path.read_bytes()[-_SHORTENED:])
                excess -= facts.st_size - _SHORTENED
