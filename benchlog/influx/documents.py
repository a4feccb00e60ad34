"""Keeps two documents of JSON for each run in InfluxDB: compressed, and cut to fit string fields.

A run's record is small and is pulled with the summaries; its contents are fetched on demand. Their rows have the run's
timestamp and no tag that changes from run to run, so a newer version overwrites them. A run that is sent live has a
pair of its own, so that a late one can never overwrite what the exit delivered.
"""

import base64
import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.influx import layout, line_names
from benchlog.model import secrets
from benchlog.model.kernels import Inspection, KernelTable
from benchlog.model.outlines import Outline
from benchlog.model.plain import plain
from benchlog.model.profiles import Profile
from benchlog.model.runs import RUN_TEXTS, Metric, Run
from benchlog.model.validation import typed

FORMAT = 1
_PIECE = 48_000  # Characters. A string field holds 64 KiB.
_LARGEST = 256 << 20  # Bytes of JSON.
_as_json = json.JSONEncoder(separators=(",", ":")).encode
RECORD, CONTENTS, LIVE_RECORD, LIVE_CONTENTS = "record", "contents", "live record", "live contents"
_OF_RUN = (*RUN_TEXTS, "time", "commit_time", "status", "dirty")
SILENT_SECONDS = 20.0
"""A live run counts as interrupted once nothing has come of it for so long."""


@dataclass(frozen=True)
class Document:
    name: str
    benchmark: str
    id: str
    """Of its run."""
    time_ns: int
    text: str

    @classmethod
    def of(cls, name: str, benchmark: str, id: str, time_ns: int, content: object) -> "Document":
        packed = zlib.compress(secrets.of_process().as_json(content, _as_json).encode())
        return cls(name, benchmark, id, time_ns, base64.b64encode(packed).decode())

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    def content(self) -> Any:
        """Return the JSON. Raises ValueError if it is damaged or too large."""
        try:
            content = json.loads(zlib.decompressobj().decompress(base64.b64decode(self.text), _LARGEST))
            return secrets.of_process().value(content)
        except (zlib.error, RecursionError) as error:
            raise ValueError(error) from None

    def lines(self) -> Iterator[str]:
        starts = range(0, len(self.text), _PIECE)
        shared = {"format": FORMAT, "id": self.id, "digest": self.digest, "pieces": len(starts)}
        for number, start in enumerate(starts):
            tags = {"benchmark": self.benchmark, "document": self.name, "piece": str(number)}
            yield layout.line(
                line_names.DOCUMENTS, tags, shared | {"text": self.text[start : start + _PIECE]}, self.time_ns
            )


def from_rows(rows: Iterable[Mapping[str, Any]]) -> Iterator[Document]:
    """Yield each whole document. One that is still being written over is left out."""
    pieces: dict[tuple[Any, ...], dict[object, dict[str, Any]]] = defaultdict(dict)
    for row in map(layout.originals, rows):
        pieces[row.get("document"), row.get("benchmark"), row["time"]][row.get("piece")] = row
    for (name, benchmark, time_ns), by_number in pieces.items():
        try:
            first = by_number["0"]
            if first["format"] > FORMAT:
                raise BenchlogError(f"InfluxDB holds runs of format {first['format']}, from a newer benchlog; upgrade.")
            text = "".join(by_number[str(number)]["text"] for number in range(first["pieces"]))
            if (document := Document(name, benchmark, first["id"], time_ns, text)).digest == first["digest"]:
                yield document
        except (LookupError, TypeError):
            continue


@dataclass(frozen=True)
class Record:
    run: Run[Metric]
    """It has no samples or curves, and metrics only if it was sent live."""
    outlines: tuple[Outline, ...]
    """Without their points."""
    duration: float | None
    has_inspections: bool
    contents: str
    """The digest of the run's contents, or "" if it has none."""
    edition: str = ""
    """Empty unless it was sent live."""
    sent: float = 0.0
    """When it was sent live, by its runner's clock."""
    digest: str = ""
    time_ns: int = 0

    @property
    def is_live(self) -> bool:
        return bool(self.edition)

    @property
    def has_ended(self) -> bool:
        return self.run.status != "running"

    def as_interrupted(self) -> "Record":
        return replace(self, run=replace(self.run, status="interrupted"))


@dataclass(frozen=True)
class Contents:
    kernel_tables: tuple[KernelTable, ...] = ()
    inspections: tuple[Inspection, ...] = ()
    profiles: tuple[Profile, ...] = ()
    outlines: tuple[Outline, ...] = ()
    """With their points."""


def contents_lines(name: str, run: Run, contents: Contents, time_ns: int, with_source: bool) -> tuple[str, list[str]]:
    """Return the digest and the lines of a run's contents. Its source is inspected lines and kernels' code."""
    if contents == Contents():
        return "", []
    if not with_source:
        inspections = tuple(
            replace(inspection, lines=tuple(replace(line, text="") for line in inspection.lines), code={})
            for inspection in contents.inspections
        )
        tables = tuple(replace(table, code={}) for table in contents.kernel_tables)
        contents = replace(contents, inspections=inspections, kernel_tables=tables)
    document = Document.of(name, run.benchmark, run.id, time_ns, plain(contents))
    return document.digest, list(document.lines())


def record_document(record: Record, time_ns: int) -> Document:
    run = record.run
    content = {
        **{name: getattr(run, name) for name in _OF_RUN},
        "knobs": dict(run.knobs),
        "versions": dict(run.versions),
        "metrics": [plain(replace(metric, samples=(), times_ns=())) for metric in run.metrics],
        "outlines": [plain(replace(outline, points=None)) for outline in record.outlines],
        **{name: getattr(record, name) for name in ("duration", "has_inspections", "contents", "edition", "sent")},
    }
    return Document.of(LIVE_RECORD if record.is_live else RECORD, run.benchmark, run.id, time_ns, content)


def latest(documents: Iterable[Document]) -> Iterator[Record]:
    """Yield each run's record: that of its end if there is one, and else the one that was sent live."""
    by_id: dict[str, list[Record]] = {}
    for document in documents:
        try:
            record = _record_from(document)
        except (LookupError, TypeError, ValueError, OverflowError):
            continue  # benchlog did not write it.
        by_id.setdefault(document.id, []).append(record)
    return (max(own, key=lambda record: (record.has_ended, record.is_live)) for own in by_id.values())


def _record_from(document: Document) -> Record:
    data = document.content()
    run = {name: data[name] for name in (*_OF_RUN, "knobs", "versions", "metrics")}
    run |= {"id": document.id, "benchmark": document.benchmark}
    record = typed(Record, data | {"run": run, "digest": document.digest, "time_ns": document.time_ns})
    if not all(abs(seconds) < 1e11 for seconds in (record.run.time, record.run.commit_time, record.duration or 0)):
        raise ValueError("it is no time")
    return record
