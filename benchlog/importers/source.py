"""Opens what is to be imported (a file or standard input, gzipped or not) as text, within the limits of size."""

import gzip
import io
import json
import re
import sys
import tarfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, Any

from benchlog.errors import BenchlogError
from benchlog.text_files import encoding_of

MAX_DOCUMENT = 64 << 20
"""Characters in one line, or in one JSON value: what has to be in memory at once."""
MAX_TOTAL = 4 << 30
ARCHIVED_RUNS = "runs.jsonl"
"""The first file in the archive of a suite run."""

_BLANK = re.compile(r"[\s\ufeff\x1a]*")
_DECODER = json.JSONDecoder()


class Source:
    def __init__(self, name: str, text: IO[str]) -> None:
        self.name = name
        self._text = text

    def error(self, problem: str, line: int | None = None) -> BenchlogError:
        where = self.name if line is None else f"{self.name}, line {line}"
        return BenchlogError(f"{where}: {problem}. Nothing of it was imported.")

    def lines(self) -> Iterator[tuple[int, str]]:
        number = total = 0
        while line := self._text.readline(MAX_DOCUMENT + 1):
            number += 1
            total += len(line)
            if len(line) > MAX_DOCUMENT:
                raise self.error(f"the line is over the limit of {MAX_DOCUMENT >> 20} MiB; split it", number)
            if total > MAX_TOTAL:
                raise self.error(f"it is over the limit of {MAX_TOTAL >> 30} GiB; split it")
            yield number, line

    def json_documents(self) -> Iterator[tuple[int, Any]]:
        """Each JSON value with the line on which it starts. One may span lines, as `jq` and editors write it."""
        pending: list[str] = []
        first = size = try_at = 0
        for number, line in self.lines():
            if not pending:
                if _BLANK.fullmatch(line):
                    continue
                first, size, try_at = number, 0, 0
            pending.append(line)
            size += len(line)
            if size > MAX_DOCUMENT:
                raise self.error(f"a JSON value is over the limit of {MAX_DOCUMENT >> 20} MiB; split it", first)
            if size >= try_at:
                documents, rest, first = self._decode("".join(pending), first, is_last=False)
                yield from documents
                pending, size = [rest] if rest else [], len(rest)
                try_at = 2 * size  # Doubling keeps a long value from being parsed once for each of its lines.
        yield from self._decode("".join(pending), first, is_last=True)[0]

    def _decode(self, text: str, line: int, is_last: bool) -> tuple[list[tuple[int, Any]], str, int]:
        """The whole values in `text`, which starts on `line`, then the unfinished rest and its line."""
        documents: list[tuple[int, Any]] = []
        at = 0
        while (start := _BLANK.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", at, start)
            try:
                document, at = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if not is_last and not text[error.pos :].strip():
                    return documents, text[start:], line
                at_fault = line + text.count("\n", start, min(error.pos, len(text.rstrip())))
                problem = f"it is not JSON ({error.msg.removesuffix(' at')}, column {error.colno}); mend or remove it"
                raise self.error(problem, at_fault) from None
            except (RecursionError, ValueError):
                raise self.error("it nests too deeply or has a number that is too long; mend it", line) from None
            documents.append((line, document))
            line += text.count("\n", start, at)
        return documents, "", line


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    """`-` is standard input."""
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            if raw.peek(2).startswith(b"\x1f\x8b"):
                raw = stack.enter_context(gzip.open(raw))
            if raw.peek(262)[257:262] == b"ustar":
                raw = _archived_runs(name, stack.enter_context(tarfile.open(fileobj=raw, mode="r|")))
            encoding, errors = encoding_of(raw.peek(4))
            yield Source(name, io.TextIOWrapper(raw, encoding, errors))
    except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError):
        raise BenchlogError(f"{name} is a gzip file that is cut short or damaged; fetch it again.") from None
    except OSError as error:
        raise BenchlogError(f"cannot read {name} ({error.strerror}); check the path.") from None


def _archived_runs(name: str, archive: tarfile.TarFile) -> IO[bytes]:
    """Read in place: nothing of an archive is ever unpacked."""
    first = archive.next()
    if first is None or not first.isfile() or first.name.rpartition("/")[2] != ARCHIVED_RUNS:
        raise BenchlogError(f"{name} is not the archive of a suite run; unpack it, and import the folder.")
    return io.BufferedReader(_Forward(archive.extractfile(first)))


class _Forward(io.RawIOBase):
    """A stream that does not claim that it can seek, which a member of a streamed archive fails to say."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._stream.readinto(buffer))
