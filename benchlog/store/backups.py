"""Brings back the journals of runs that were deleted with their store before InfluxDB had taken them."""

import os
import time
from contextlib import suppress
from pathlib import Path

from benchlog.store import outbox
from benchlog.store.database import Store

_KEPT_WITHOUT_SERVER = 7 * 86400


def waiting(backups: str | None) -> list[Path]:
    return sorted(Path(backups).glob("*.journal")) if backups else []


def restore(store: Store, backups: str | None, journals: Path) -> None:
    for backup in waiting(backups):
        if not _is_taken(store, backup):
            with suppress(OSError):  # It is still there, or another process was first.
                os.link(backup, journals / backup.name)


def release(store: Store, backups: str | None, journals: Path) -> None:
    """Remove those whose runs the server has. Where there is no server, a week's are kept."""
    if not (kept := waiting(backups)):
        return
    is_delivered, has_server = outbox.has_delivered_all(store), outbox.has_server(store)
    for backup in kept:
        with suppress(OSError):
            is_old = not has_server and backup.stat().st_mtime < time.time() - _KEPT_WITHOUT_SERVER
            if (is_delivered or is_old) and _is_taken(store, backup) and not (journals / backup.name).exists():
                backup.unlink()


def _is_taken(store: Store, backup: Path) -> bool:
    return store.execute("SELECT 1 FROM journals WHERE name = ?", (backup.name,)).fetchone() is not None
