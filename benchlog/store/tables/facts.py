"""Small values that belong to the store as a whole, as JSON."""

import json
from typing import Any

from benchlog.store.database import Store


def get(store: Store, name: str) -> Any:
    """Return the value, or None if it has never been put."""
    row = store.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
    return json.loads(row[0]) if row else None


def put(store: Store, name: str, value: object) -> None:
    store.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))
