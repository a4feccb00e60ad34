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
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model import secrets
from benchlog.model.suites import Alert, Outcome, PairedSpeed, Stage, SuiteRun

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
        with _read(self.folder_of(ids[-1]) / _FILE, FORMAT) as document:
            document["outcomes"] = list(map(_outcome, document["outcomes"]))
            document["steps"] = [Stage(**step) for step in document["steps"]]
            document["earlier_alerts"] = [Alert(**alert) for alert in document["earlier_alerts"]]
            return SuiteRun(**document)

    def alerts(self, reader: str) -> list[Alert]:
        """List the alerts that are open as far as this reader has been told."""
        if not (path := self._folder / f"alerts-{reader}.json").exists():
            return []
        with _read(path, FORMAT_OF_ALERTS) as document:
            return [Alert(**alert) for alert in document["alerts"]]

    def save_alerts(self, reader: str, alerts: list[Alert]) -> None:
        _write(self._folder / f"alerts-{reader}.json", FORMAT_OF_ALERTS, {"alerts": list(map(asdict, alerts))})

    def keep_last(self, count: int) -> None:
        for id in self._ids()[:-count] if count else ():
            shutil.rmtree(self.folder_of(id), ignore_errors=True)

    def _ids(self) -> list[str]:
        return sorted(path.name for path in self._folder.glob("*") if ID.fullmatch(path.name))


def _outcome(saved: dict[str, Any]) -> Outcome:
    outcome = Outcome(**saved)
    outcome.stages = [Stage(**stage) for stage in saved["stages"]]
    if paired := saved.get("against_baseline"):
        outcome.against_baseline = PairedSpeed(**paired)
    return outcome


def _write(path: Path, version: int, content: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (new := path.with_suffix(".new")).write_text(
        json.dumps({"format": version} | secrets.of_process().value(content), indent=1)
    )
    new.replace(path)


@contextmanager
def _read(path: Path, newest: int) -> Iterator[dict[str, Any]]:
    try:
        document = json.loads(path.read_bytes())
        if (version := document.pop("format")) > newest:
            raise BenchlogError(f"{path} has format {version}, from a newer benchlog; upgrade benchlog.")
        yield document
    except (ValueError, LookupError, TypeError, AttributeError):
        raise BenchlogError(f"{path} is damaged; delete it. The runs are in the store.") from None
