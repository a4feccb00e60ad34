"""Installs benchlog's dashboards on an existing Grafana, or saves and restores its own. Each can be run again.

A saved file is a dashboard's own JSON, named by its uid, in a folder that is named after its folder in Grafana.
"""

import hashlib
import html
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

from benchlog.api.dashboard_source import Settings
from benchlog.errors import BenchlogError
from benchlog.grafana.panels import TAG
from benchlog.grafana.queries import DATASOURCE, Json, datasource
from benchlog.grafana.stack_files import Options, dashboards

Step = tuple[Literal["create", "update", "keep"], str]
"""What was done, and the thing's name."""
_TIMEOUT_SECONDS = 30
_PAGE = 1000
_LARGEST = 32 << 20
_CURES = {
    401: "it refused the token; set GRAFANA_TOKEN to a service account's token that has not expired",
    403: "the token may not do that; give its service account the Admin role, which data sources need",
    409: "something else there has that name; rename or delete it",
    412: "another dashboard or folder has that name or was saved meanwhile; rename it, or run this again",
}


class Grafana:
    """Reaches the server through grafana-client, and explains its refusals. In a dry run it only reads."""

    def __init__(self, env: Mapping[str, str], url: str = "", dry_run: bool = False) -> None:
        self.dry_run = dry_run
        self.url = (url or env.get("GRAFANA_URL", "")).strip().rstrip("/")
        token = env.get("GRAFANA_TOKEN", "").strip()
        if not is_plain_address(self.url):
            raise BenchlogError("Grafana's address is missing or odd; set GRAFANA_URL like https://grafana.example.")
        if not token or not (token.isascii() and token.isprintable()):
            raise BenchlogError("GRAFANA_TOKEN is missing or holds a line break; set it to a service account's token.")
        try:
            from grafana_client import GrafanaApi
        except ImportError:
            raise BenchlogError('this needs grafana-client; in a clone of benchlog: pip install ".[grafana]"') from None
        self.api: Any = GrafanaApi.from_url(f"{self.url}/", credential=token, timeout=_TIMEOUT_SECONDS)
        self._secrets = [token, env.get("INFLUXDB_TOKEN", "").strip()]

    def call(self, doing: str, request: Callable[..., Any], *args: Any, absent: int = -1, **kwargs: Any) -> Any:
        """Return Grafana's answer, or None if its status is `absent`. `doing` names the action in errors."""
        try:
            answer = request(*args, **kwargs)
        except Exception as error:  # grafana-client lets its HTTP library's errors through.
            status = getattr(error, "status_code", 0)
            if status == absent:
                return None
            raise BenchlogError(f"Grafana at {self.url} could not {doing}: {self._explain(status, error)}.") from None
        if not isinstance(answer, dict | list):
            raise BenchlogError(f"{self.url} answered with a web page, not as Grafana's API does; check GRAFANA_URL.")
        return answer

    def change(self, doing: str, request: Callable[..., Any], *args: Any, **kwargs: Any) -> None:
        if not self.dry_run:
            self.call(doing, request, *args, **kwargs)

    def annotate(self, benchmark: str, time: float, text: str, identity: str) -> bool:
        """Mark a moment on the time charts, and say whether it was new. A tag made from `identity` finds it again."""
        identity_tag = f"{TAG}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        api = self.api.annotations
        if self.call("list annotations", api.find_annotations, tags=[identity_tag]):
            return False
        moment, tags = int(time * 1000), [TAG, benchmark, identity_tag]
        note = {"time_from": moment, "time_to": moment, "tags": tags, "text": html.escape(text)}
        self.change("add an annotation", api.add_annotation, **note)
        return True

    def _explain(self, status: int, error: Exception) -> str:
        if status in _CURES:
            return f"{_CURES[status]} ({status})"
        if not status:
            return f"it does not answer ({type(error).__name__}); check GRAFANA_URL"
        response = getattr(error, "response", None)
        reason = str(response.get("message", "")) if isinstance(response, dict) else ""
        for secret in filter(None, self._secrets):
            reason = reason.replace(secret, "***")
        return f"{reason[:200] or 'check GRAFANA_URL and the server'} ({status})"


def is_plain_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0 and "@" not in url
    except ValueError:
        return False


def install(grafana: Grafana, influx: Settings, options: Options) -> Iterator[Step]:
    """Install the folder, the data source and the dashboards, and yield each step as it ends."""
    api, uid = grafana.api.datasource, DATASOURCE["uid"]
    step, folder = _folder_named(grafana, TAG)
    yield step

    source = datasource(influx.url, influx.database, influx.authorization(influx.schemes[0]))
    what = f"the data source {uid}, for {influx.url}"
    if grafana.call("read the data source", api.get_datasource_by_uid, uid, absent=404):
        grafana.change("save the data source", api.update_datasource_by_uid, uid, source)
        yield "update", what
    else:
        grafana.change("save the data source", api.create_datasource, source)
        yield "create", what

    for dashboard in dashboards(options):
        yield _save_dashboard(grafana, dashboard, folder)

    if not grafana.dry_run:
        health = grafana.call("test the data source", api.health, uid, absent=400)
        if health is None or health.get("status") != "OK":
            raise BenchlogError(
                f"all is installed, but Grafana cannot query InfluxDB at {influx.url}; give --influxdb-url the address "
                "that Grafana's server can reach, and check INFLUXDB_TOKEN and BENCHLOG_AUTH."
            )


def _folder_named(grafana: Grafana, title: str) -> tuple[Step, str]:
    """Create the folder unless it is there. Return the step, and the folder's uid."""
    # Listing, since asking for a folder that is not there can be answered with 403.
    for entry in grafana.call("list its folders", grafana.api.folder.get_all_folders):
        if title in (entry["uid"], entry["title"]):
            return ("keep", f"the folder {title}"), entry["uid"]
    uid = TAG if title == TAG else f"{TAG}-{zlib.crc32(title.encode(errors='replace')):08x}"
    grafana.change("create the folder", grafana.api.folder.create_folder, title, uid=uid)
    return ("create", f"the folder {title}"), uid


def _save_dashboard(grafana: Grafana, dashboard: Json, folder_uid: str) -> Step:
    api, what = grafana.api.dashboard, f"the dashboard {dashboard['title']}"
    known = grafana.call(f"read {what}", api.get_dashboard, dashboard["uid"], absent=404)
    body = {"dashboard": dashboard, "folderUid": folder_uid, "overwrite": True, "message": "benchlog"}
    grafana.change(f"save {what}", api.update_dashboard, body)
    return "update" if known else "create", what


def pull_saved(grafana: Grafana, folder: Path) -> Iterator[Path]:
    """Write each dashboard that the token can see, and yield its path."""
    for entry in _listed(grafana):
        found = grafana.call(f"read the dashboard {entry['title']}", grafana.api.dashboard.get_dashboard, entry["uid"])
        path = folder / _file_name(entry.get("folderTitle", "")) / f"{_file_name(entry['uid'])}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        # The id and the version are one server's own, and would only make the files differ.
        dashboard = {key: value for key, value in found["dashboard"].items() if key not in ("id", "version")}
        path.write_text(json.dumps(dashboard, indent=2) + "\n")
        for moved in {*folder.glob(path.name), *folder.glob(f"*/{path.name}")} - {path}:
            moved.unlink()
        yield path


def push_saved(grafana: Grafana, folder: Path) -> Iterator[Step]:
    """Restore the dashboards, and yield each step as it ends. Nothing is sent unless all files can be read."""
    saved = {path: _read(path) for path in sorted([*folder.glob("*.json"), *folder.glob("*/*.json")])}
    if not saved:
        raise BenchlogError(f'{folder} has no dashboards; name a folder that "benchlog grafana pull" has written.')
    uids = {folder: ""}
    for path, dashboard in saved.items():
        if path.parent not in uids:
            step, uids[path.parent] = _folder_named(grafana, unquote(path.parent.name))
            yield step
        yield _save_dashboard(grafana, dashboard | {"id": None}, uids[path.parent])


def _listed(grafana: Grafana) -> Iterator[Json]:
    search = grafana.api.search.search_dashboards
    for page in count(1):
        found = grafana.call("list its dashboards", search, type_="dash-db", limit=_PAGE, page=page)
        yield from found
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
