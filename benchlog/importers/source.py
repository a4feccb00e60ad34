"""Opens what is to be imported (a file or standard input, gzipped or not), and gives its text as lines or as JSON.

Each way of reading it starts from the top, and keeps to the limits of size.
"""

import gzip
import json
import os
import re
import stat
import sys
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, TextIO

from benchlog.config.text_files import open_text
from benchlog.errors import BenchlogError
from benchlog.importers import fields
from benchlog.importers.patterns import without_colours
from benchlog.importers.reader import Given

MAX_DOCUMENT = 64 << 20
"""Characters in one line, or in one JSON value: what has to be in memory at once."""
OWN_LINE = '{"format": 1, "id": "'
"""How `benchlog export` begins a line. Those have only the file's limit: a run may have any number of samples."""
MAX_CONTAINERS = 2_000_000
"""Lists and objects in one JSON value. An empty one takes 3 characters, and 64 bytes once it is read."""
MAX_SAMPLES = 2_000_000
"""Samples in the text that a tool printed."""
_LONGEST_PRINTED_LINE = 2000
_MOST_NOTES, _MOST_SKIPS = 40, 100

_BLANK = re.compile(r"[\s\ufeff\x1a]*")
_DECODER = json.JSONDecoder()
_STAMP = re.compile(
    r"^(?:[^\t\n]{0,200}\t[^\t\n]{0,200}\t)?\ufeff?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z) ?", re.M
)
_EMBEDDED = re.compile(
    r'(?:\A\s*+|^(?P<indent> {1,40}+)?|BENCHMARK_DATA ?= ?)(?P<start>\{\s{0,200}+"|\[\s{0,200}+\{)', re.M
)
MAX_TOTAL = 4 << 30
MAX_EXPANSION = 200
"""How far a gzip file may expand once it is past MAX_DOCUMENT. Results expand about 10 times, and a bomb 1,000."""
ARCHIVED_RUNS = "runs.jsonl"
"""The first file in the archive of a suite run."""
_NEVER_RESULTS = {".html", ".css", ".md", ".png", ".svg", ".jpg", ".ico", ".pdf", ".py", ".yaml", ".yml", ".toml"}


class _Keys(dict[str, Any]):
    """An object whose keys are found in any letter case."""

    def __missing__(self, key: str) -> Any:
        if (other := self._spelling(key)) is None:
            raise KeyError(key)
        return self[other]

    def __contains__(self, key: object) -> bool:
        return super().__contains__(key) or self._spelling(key) is not None

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self else default  # noqa: SIM401

    def _spelling(self, key: object) -> str | None:
        return next((spelling for spelling in self if spelling.strip().lower() == str(key).lower()), None)


class Source:
    """One input file. Its reader adds to `notes` whatever the user should know about how the file was read."""

    def __init__(self, name: str, text: TextIO, size: int, path: Path | None, modified: float) -> None:
        self.name, self.path, self.modified = name, path, min(max(modified, 0), fields.LATEST - 1)
        self.given, self.format = Given(), ""
        self.notes: list[str] = []
        self.guesses_direction = False
        self.stated_directions: set[str] = set()
        """Where it guesses, the metrics for which the file does say which way is better."""
        self._text, self._size = text, size
        self._stamp, self._samples = "", 0

    @property
    def stem(self) -> str:
        if self.path is None:
            self.note('it names no benchmark, so that is "imported"; see --name')
            return "imported"
        return fields.text(Path(self.path.name.removesuffix(".gz")).stem)

    @property
    def stamp(self) -> float | None:
        """The time that CI put before the last printed line."""
        return fields.moment(self._stamp) if self._stamp else None

    def note(self, words: str) -> None:
        if words not in self.notes and len(self.notes) < _MOST_NOTES:
            self.notes.append(words if len(self.notes) < _MOST_NOTES - 1 else "there is more of the same kind")

    def states_direction(self, metric: str) -> bool:
        return bool(self.given.better) or not self.guesses_direction or metric in self.stated_directions

    @property
    def is_large(self) -> bool:
        return self._size > MAX_DOCUMENT

    def share_read(self) -> float:
        return self._text.buffer.tell() / max(self._size, 1)

    def count_samples(self, count: int) -> None:
        self._samples += count
        if self._samples > MAX_SAMPLES:
            raise self.error(f"it is over the limit of {MAX_SAMPLES:,} samples; split it")

    def start(self) -> str:
        """Return the beginning of the text, after any blank space."""
        self._text.seek(0)
        while (text := self._text.read(1 << 16)) and _BLANK.fullmatch(text):
            pass
        return text.lstrip().lstrip("\ufeff")

    def looks_like_json(self) -> bool:
        return bool(re.match(r'[{\[]\s*["{]', self.start()))

    def marks_in(self, marks: set[str]) -> set[str]:
        """Return those of these short texts that the file holds, found in one quick pass."""
        self._text.seek(0)
        held: set[str] = set()
        tail = ""
        while chunk := self._text.read(1 << 20):
            text = without_colours(tail + chunk).replace("\u00a0", " ")
            held.update(mark for mark in marks - held if mark in text)
            tail = chunk[-100:]
        return held

    def error(self, problem: str, line: int | None = None) -> BenchlogError:
        where = self.name if line is None else f"{self.name}, line {line}"
        return BenchlogError(f"{where}: {problem}. Nothing of it was imported.")

    def lines(self) -> Iterator[str]:
        self._text.seek(0)
        number = 0
        while line := self._text.readline(MAX_DOCUMENT + 1):
            number += 1
            if len(line) > MAX_DOCUMENT:
                if not line.startswith(OWN_LINE):
                    raise self.error(f"the line is over the limit of {MAX_DOCUMENT >> 20} MiB; split it", number)
                if not line.endswith("\n"):
                    line += self._text.readline()
            yield line

    def printed_lines(self) -> Iterator[str]:
        """Yield the lines as a tool printed them: without colours, or the time that GitHub puts before each."""
        self._stamp, self._samples = "", 0
        for raw in self.lines():
            line = without_colours(raw[:_LONGEST_PRINTED_LINE]).replace("\0", "").replace("\u00a0", " ")
            if stamped := _STAMP.match(line):
                self._stamp, line = stamped[1], line[stamped.end() :]
            yield line.rstrip()

    def embedded_json(self) -> Iterator[Any]:
        """Yield each JSON object or list of them that begins a line, whatever was printed around it."""
        self._text.seek(0)
        text = self._text.read(MAX_DOCUMENT + 1)
        if len(text) > MAX_DOCUMENT:
            raise self.error(
                f"it is over the limit of {MAX_DOCUMENT >> 20} MiB for all but CSV, JSON Lines and logs; split it"
            )
        if "Z " in text:
            text = _STAMP.sub("", text)
        self._check_containers(text)
        decoder, at, skipped = json.JSONDecoder(object_hook=_Keys), 0, 0
        while match := _EMBEDDED.search(text, at):
            try:
                document, at = decoder.raw_decode(text, match.start("start"))
            except (RecursionError, ValueError) as error:
                skipped += 1
                if not (match["indent"] and isinstance(error, json.JSONDecodeError) and skipped < _MOST_SKIPS):
                    raise self._not_json(error, getattr(error, "lineno", None)) from None
                at = max(error.pos, match.end())  # Programs indent much that only looks like JSON.
            else:
                yield document

    def _check_containers(self, text: str) -> None:
        if text.count("[") + text.count("{") > MAX_CONTAINERS:
            limit = f"{MAX_CONTAINERS:,} lists and objects in one JSON value"
            raise self.error(f"it is over the limit of {limit}; split it")

    def _not_json(self, error: Exception, line: int | None) -> BenchlogError:
        if isinstance(error, json.JSONDecodeError):
            cause = f"{error.msg.removesuffix(' at')}, column {error.colno}"
            is_cut = not error.doc[error.pos :].strip()
            cure = "it is cut short, so mend or remove it" if is_cut else "mend or remove it"
            return self.error(f"it is not JSON ({cause}); {cure}", line)
        if isinstance(error, RecursionError):
            return self.error("it nests too deeply, over the limit of about 1,000 levels of JSON; flatten it", line)
        return self.error(f"a number is over the limit of {sys.get_int_max_str_digits():,} digits; mend it", line)

    def refuse_past_limits(self) -> None:
        """Raise the error of a limit that the file's start is past, since then no format can have recognized it."""
        try:
            _DECODER.raw_decode(self.start())
        except json.JSONDecodeError:
            pass
        except (RecursionError, ValueError) as error:
            raise self._not_json(error, None) from None

    def json_documents(self) -> Iterator[tuple[int, Any]]:
        """Yield each JSON value with the line on which it starts. One may span lines, as `jq` and editors write it."""
        pending: list[str] = []
        first = size = try_at = 0
        for number, line in enumerate(self.lines(), 1):
            if not pending:
                if _BLANK.fullmatch(line):
                    continue
                first, size, try_at = number, 0, 0
            pending.append(line)
            size += len(line)
            if size > MAX_DOCUMENT and not (len(pending) == 1 and line.startswith(OWN_LINE)):
                raise self.error(f"a JSON value is over the limit of {MAX_DOCUMENT >> 20} MiB; split it", first)
            if size >= try_at:
                documents, rest, first = self._decode("".join(pending), first, is_last=False)
                yield from documents
                pending, size = [rest] if rest else [], len(rest)
                try_at = 2 * size  # Doubling keeps a long value from being parsed once for each of its lines.
        yield from self._decode("".join(pending), first, is_last=True)[0]

    def _decode(self, text: str, line: int, is_last: bool) -> tuple[list[tuple[int, Any]], str, int]:
        """Return the whole values in `text`, which starts on `line`, then the unfinished rest and its line."""
        documents: list[tuple[int, Any]] = []
        at = 0
        self._check_containers(text)
        while (start := _BLANK.match(text, at).end()) < len(text):  # type: ignore[union-attr]
            line += text.count("\n", at, start)
            try:
                document, at = _DECODER.raw_decode(text, start)
            except json.JSONDecodeError as error:
                if not is_last and not text[error.pos :].strip():
                    return documents, text[start:], line
                fault = min(error.pos, len(text.rstrip()))
                raise self._not_json(error, line + text.count("\n", start, fault)) from None
            except (RecursionError, ValueError) as error:
                raise self._not_json(error, line) from None
            documents.append((line, document))
            line += text.count("\n", start, at)
        return documents, "", line


def files_in(path: str) -> list[str]:
    """Return the path itself or, for a folder, the files below it that are not hidden and may hold results."""
    if path == "-" or not os.path.isdir(path):
        return [path]
    files: list[str] = []
    unreadable: list[OSError] = []
    for folder, folders, names in os.walk(path, onerror=unreadable.append):
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name != "__MACOSX")
        paths = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        files += [str(file) for file in paths if file.suffix.lower() not in _NEVER_RESULTS and file.is_file()]
    return files + [str(error.filename) for error in unreadable]


@contextmanager
def open_source(path: str) -> Iterator[Source]:
    """Open a file for importing.

    `-` is standard input. A pipe is first copied to a temporary file, since formats are found by trying them.
    """
    name = "standard input" if path == "-" else path
    try:
        with ExitStack() as stack:
            raw: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            status = os.fstat(raw.fileno())
            file, modified = None, time.time()
            if stat.S_ISREG(status.st_mode) and path != "-":
                file, modified = Path(path), status.st_mtime
            else:
                raw, pipe = stack.enter_context(tempfile.TemporaryFile()), raw
                raw.writelines(_chunks(name, pipe))
            if (size := raw.seek(0, os.SEEK_END)) > MAX_TOTAL:
                raise _too_large(name)
            if _start(raw).startswith(b"\x1f\x8b"):
                raw = stack.enter_context(gzip.open(raw))
                size = sum(map(len, _chunks(name, raw, is_gzip=True)))
            if _start(raw)[257:262] == b"ustar":
                raw, size = _archived_runs(name, stack.enter_context(tarfile.open(fileobj=raw, mode="r:")))
            yield Source(name, open_text(raw), size, file, modified)
    except (EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError):
        raise BenchlogError(f"{name} is a gzip file that is cut short or damaged; fetch it again.") from None
    except OSError as error:
        raise BenchlogError(f"cannot read {name} ({error.strerror}); check the path.") from None


def _start(raw: Any) -> bytes:
    raw.seek(0)
    start: bytes = raw.read(512)
    raw.seek(0)
    return start


def _chunks(name: str, raw: Any, *, is_gzip: bool = False) -> Iterator[bytes]:
    size = 0
    while chunk := raw.read(1 << 20):
        if (size := size + len(chunk)) > MAX_TOTAL:
            raise _too_large(name)
        if is_gzip and size > MAX_DOCUMENT and size > MAX_EXPANSION * raw.fileobj.tell():
            limit = f"the limit of {MAX_DOCUMENT >> 20} MiB for a gzip file that expands over {MAX_EXPANSION} times"
            raise BenchlogError(f"{name} is past {limit}; if it is right, unpack it first.")
        yield chunk


def _too_large(name: str) -> BenchlogError:
    return BenchlogError(f"{name} is over the limit of {MAX_TOTAL >> 30} GiB; split it.")


def _archived_runs(name: str, archive: tarfile.TarFile) -> tuple[Any, int]:
    """Read in place: nothing of an archive is ever unpacked."""
    first = archive.next()
    if first is None or not first.isfile() or first.issparse() or first.name.rpartition("/")[2] != ARCHIVED_RUNS:
        raise BenchlogError(f"{name} is not the archive of a suite run; unpack it, and import the folder.")
    return archive.extractfile(first), first.size
