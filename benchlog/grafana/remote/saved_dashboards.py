"""Saves a Grafana's dashboards as files, and restores them.

Each file is a dashboard's own JSON, named by its uid, in a folder that is named after its folder in Grafana.
"""

import json
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import quote, unquote

from benchlog.errors import BenchlogError
from benchlog.grafana.parts.influxql_queries import Json
from benchlog.grafana.remote.grafana_api import Grafana
from benchlog.grafana.remote.install import folder_named, save_dashboard

_PAGE = 1000
_LARGEST = 32 << 20


def pull(grafana: Grafana, folder: Path) -> Iterator[Path]:
    """Write each dashboard that the token can see, and yield its path."""
    for entry in _listed(grafana):
        found = grafana.call(
            f"read the dashboard {entry['title']}", partial(grafana.api.dashboard.get_dashboard, entry["uid"])
        )
        path = folder / _file_name(entry.get("folderTitle", "")) / f"{_file_name(entry['uid'])}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        # The id and the version are one server's own, and would only make the files differ.
        dashboard = {key: value for key, value in found["dashboard"].items() if key not in ("id", "version")}
        path.write_text(json.dumps(dashboard, indent=2) + "\n")
        for moved in {*folder.glob(path.name), *folder.glob(f"*/{path.name}")} - {path}:
            moved.unlink()
        yield path


def push(grafana: Grafana, folder: Path, *, dry_run: bool) -> Iterator[tuple[str, str]]:
    """Restore the dashboards, and yield the steps as `install` does. Nothing is sent unless all files can be read."""
    paths = sorted([*folder.glob("*.json"), *folder.glob("*/*.json")])
    if not paths:
        raise BenchlogError(f'{folder} has no dashboards; name a folder that "benchlog grafana pull" has written.')
    uids: dict[Path, str] = {folder: ""}
    for path, dashboard in [(path, _read(path)) for path in paths]:
        if path.parent not in uids:
            title = unquote(path.parent.name)
            action, uids[path.parent] = folder_named(grafana, title, dry_run=dry_run)
            yield action, f"the folder {title}"
        yield save_dashboard(grafana, dashboard | {"id": None}, uids[path.parent], dry_run=dry_run)


def _listed(grafana: Grafana) -> Iterator[Json]:
    for page in count(1):
        search = partial(grafana.api.search.search_dashboards, type_="dash-db", limit=_PAGE, page=page)
        yield from (found := grafana.call("list its dashboards", search))
        if len(found) < _PAGE:
            return


def _file_name(name: str) -> str:
    return quote(name, safe=" ").replace(".", "%2E")


def _read(path: Path) -> Json:
    if path.stat().st_size > _LARGEST:
        raise BenchlogError(f"{path} is over the limit of {_LARGEST >> 20} MiB; move it out of the folder.")
    try:
        dashboard = json.loads(path.read_bytes())
    except (ValueError, RecursionError) as error:
        raise BenchlogError(f"{path} is not JSON ({error}); correct it, or move it out of the folder.") from None
    if not isinstance(dashboard, dict) or not all(isinstance(dashboard.get(key), str) for key in ("uid", "title")):
        raise BenchlogError(f'{path} is no dashboard with a "uid" and a "title"; move it out of the folder.')
    return dashboard
