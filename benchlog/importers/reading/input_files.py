"""Opens what is to be imported (a file or standard input, gzipped or not) within the limits of size."""

import gzip
import os
import stat
import sys
import tarfile
import tempfile
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from benchlog.config.text_files import open_text
from benchlog.errors import BenchlogError
from benchlog.importers.reading.source import MAX_DOCUMENT, Source

MAX_TOTAL = 4 << 30
MAX_EXPANSION = 200
"""How far a gzip file may expand once it is past MAX_DOCUMENT. Results expand about 10 times, and a bomb 1,000."""
ARCHIVED_RUNS = "runs.jsonl"
"""The first file in the archive of a suite run."""
_CHUNK_BYTES = 1 << 20
_NEVER_RESULTS = {".html", ".css", ".md", ".png", ".svg", ".jpg", ".ico", ".pdf", ".py", ".yaml", ".yml", ".toml"}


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
            if not (is_file := stat.S_ISREG(status.st_mode) and path != "-"):
                raw, pipe = stack.enter_context(tempfile.TemporaryFile()), raw
                raw.writelines(_chunks(name, pipe))
            if (size := raw.seek(0, os.SEEK_END)) > MAX_TOTAL:
                raise _too_large(name)
            if _start(raw).startswith(b"\x1f\x8b"):
                raw = stack.enter_context(gzip.open(raw))
                size = sum(map(len, _chunks(name, raw, is_gzip=True)))
            if _start(raw)[257:262] == b"ustar":
                raw, size = _archived_runs(name, stack.enter_context(tarfile.open(fileobj=raw, mode="r:")))
            text = open_text(raw)
            yield Source(name, text, size, Path(path) if is_file else None, status.st_mtime if is_file else time.time())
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
    while chunk := raw.read(_CHUNK_BYTES):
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
