"""Keeps a piece of JSON that belongs to a run in InfluxDB: compressed, and cut to fit string fields.

A document's rows have its run's timestamp and no tag that changes from run to run, so a newer version overwrites it.
"""

import base64
import hashlib
import json
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.influx.lines import layout, line_names
from benchlog.model import secrets

FORMAT = 1
_PIECE = 48_000  # Characters. A string field holds 64 KiB.
_LARGEST = 256 << 20  # Bytes of JSON.
_as_json = json.JSONEncoder(separators=(",", ":")).encode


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


def named(*wanted: str) -> str:
    """Return the condition in InfluxQL that a row belongs to a document with one of these names."""
    return f"({' OR '.join(line_names.equals('document', name) for name in wanted)})"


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
