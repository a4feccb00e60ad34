"""The text of a file that is being imported, as lines or as JSON. Each way of reading it starts from the top."""

import io
import json
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from benchlog.errors import BenchlogError
from benchlog.importers.reading import fields
from benchlog.importers.reading.patterns import without_colours
from benchlog.importers.reading.reader import Given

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

_UNNAMED = 'it names no benchmark, so that is "imported"; see --name'
_BLANK = re.compile(r"[\s\ufeff\x1a]*")
_DECODER = json.JSONDecoder()
_STAMP = re.compile(
    r"^(?:[^\t\n]{0,200}\t[^\t\n]{0,200}\t)?\ufeff?(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d{1,9})?Z) ?", re.M
)
_EMBEDDED = re.compile(
    r'(?:\A\s*+|^(?P<indent> {1,40}+)?|BENCHMARK_DATA ?= ?)(?P<start>\{\s{0,200}+"|\[\s{0,200}+\{)', re.M
)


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

    def __init__(
        self, name: str, text: "io.TextIOWrapper[IO[bytes]]", size: int, path: Path | None, modified: float
    ) -> None:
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
            self.note(_UNNAMED)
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

    def lines(self) -> Iterator[tuple[int, str]]:
        self._text.seek(0)
        number = 0
        while line := self._text.readline(MAX_DOCUMENT + 1):
            number += 1
            if len(line) > MAX_DOCUMENT and line.startswith(OWN_LINE):
                line += "" if line.endswith("\n") else self._text.readline()
            elif len(line) > MAX_DOCUMENT:
                raise self.error(f"the line is over the limit of {MAX_DOCUMENT >> 20} MiB; split it", number)
            yield number, line

    def printed_lines(self) -> Iterator[str]:
        """Yield the lines as a tool printed them: without colours, or the time that GitHub puts before each."""
        self._stamp, self._samples = "", 0
        for _, raw in self.lines():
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
        text = _STAMP.sub("", text) if "Z " in text else text
        self._check_containers(text)
        decoder, at, skipped = json.JSONDecoder(object_hook=_Keys), 0, 0
        while match := _EMBEDDED.search(text, at):
            try:
                document, at = decoder.raw_decode(text, match.start("start"))
            except (RecursionError, ValueError) as error:
                if (
                    match["indent"]
                    and isinstance(error, json.JSONDecodeError)
                    and (skipped := skipped + 1) < _MOST_SKIPS
                ):
                    at = max(error.pos, match.end())  # Programs indent much that only looks like JSON.
                    continue
                raise self._not_json(error, getattr(error, "lineno", None)) from None
            yield document

    def _check_containers(self, text: str) -> None:
        if text.count("[") + text.count("{") > MAX_CONTAINERS:
            raise self.error(
                f"it is over the limit of {MAX_CONTAINERS:,} lists and objects in one JSON value; split it"
            )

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
        for number, line in self.lines():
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
                raise self._not_json(
                    error, line + text.count("\n", start, min(error.pos, len(text.rstrip())))
                ) from None
            except (RecursionError, ValueError) as error:
                raise self._not_json(error, line) from None
            documents.append((line, document))
            line += text.count("\n", start, at)
        return documents, "", line
