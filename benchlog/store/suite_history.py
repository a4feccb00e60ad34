"""Keeps what happened in each suite run: a folder in the store's, with `suite.json`, the config and the logs."""

import fcntl
import json
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, TypeVar

from benchlog.errors import BenchlogError
from benchlog.model import secrets
from benchlog.model.suites import Alert, SuiteRun

T = TypeVar("T")
FORMAT, FORMAT_OF_ALERTS = 2, 1
"""The second format of `suite.json` added `against_baseline`."""
ID = re.compile(r"\d{8}-\d{6}-\d{3}")
_FILE = "suite.json"


def new_id() -> str:
    """Return an id for a suite run, which sorts by time."""
    now = time.time()
    return f"{time.strftime('%Y%m%d-%H%M%S', time.gmtime(now))}-{int(now % 1 * 1000):03}"


class SuiteHistory:
    def __init__(self, store_folder: Path) -> None:
        self._folder = store_folder / "suites"

    def folder_of(self, id: str) -> Path:
        return self._folder / id

    @contextmanager
    def alone(self) -> Iterator[None]:
        """Hold the lock for running benchmarks. Two suites at once would disturb each other's measurements."""
        self._folder.mkdir(parents=True, exist_ok=True)
        with (self._folder / "lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise BenchlogError("another suite is running on this store; wait for it to end.") from None
            yield

    def save(self, suite: SuiteRun) -> None:
        _write(self.folder_of(suite.id) / _FILE, FORMAT, asdict(suite))

    def load(self, start: str = "") -> SuiteRun:
        """Load the last suite run whose id begins so."""
        ids = [id for id in self._ids() if id.startswith(start) and (self.folder_of(id) / _FILE).exists()]
        if not ids:
            raise BenchlogError(f'no suite run{start and f" {start}"} is in {self._folder}; "benchlog run" makes one.')
        return _read(self.folder_of(ids[-1]) / _FILE, FORMAT, SuiteRun)

    def alerts(self, reader: str) -> list[Alert]:
        """List the alerts that are open as far as this reader has been told."""
        if not (path := self._folder / f"alerts-{reader}.json").exists():
            return []
        return _read(path, FORMAT_OF_ALERTS, dict[str, list[Alert]])["alerts"]

    def save_alerts(self, reader: str, alerts: list[Alert]) -> None:
        _write(self._folder / f"alerts-{reader}.json", FORMAT_OF_ALERTS, {"alerts": list(map(asdict, alerts))})

    def keep_last(self, count: int) -> None:
        for id in self._ids()[:-count]:  # With 0, that is none.
            shutil.rmtree(self.folder_of(id), ignore_errors=True)

    def _ids(self) -> list[str]:
        return sorted(path.name for path in self._folder.glob("*") if ID.fullmatch(path.name))


def _write(path: Path, version: int, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    new = path.with_suffix(".new")
    new.write_text(json.dumps({"format": version} | secrets.of_process().value(content), indent=1))
    new.replace(path)


def _read(path: Path, newest: int, kind: type[T]) -> T:
    from pydantic import TypeAdapter  # It is slow to import, and a check never comes here.

    try:
        document = json.loads(path.read_bytes())
        if (version := document.pop("format")) > newest:
            raise BenchlogError(f"{path} has format {version}, from a newer benchlog; upgrade benchlog.")
        return TypeAdapter(kind).validate_python(document)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BenchlogError(f"{path} is damaged; delete it. The runs are in the store.") from None
