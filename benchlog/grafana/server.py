"""Reaches an existing Grafana through grafana-client, and explains its refusals."""

import hashlib
import html
import json
import zlib
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote, unquote, urlsplit

from benchlog.api.dashboard_source import Settings
from benchlog.errors import BenchlogError
from benchlog.grafana.panels import TAG
from benchlog.grafana.queries import DATASOURCE, Json, datasource
from benchlog.grafana.stack_files import Options, dashboards

_TIMEOUT_SECONDS = 30
_CURES = {
    401: "it refused the token; set GRAFANA_TOKEN to a service account's token that has not expired",
    403: "the token may not do that; give its service account the Admin role, which data sources need",
    409: "something else there has that name; rename or delete it",
    412: "another dashboard or folder has that name or was saved meanwhile; rename it, or run this again",
}


class Grafana:
    def __init__(self, env: Mapping[str, str], url: str = "") -> None:
        self.url = (url or env.get("GRAFANA_URL", "")).strip().rstrip("/")
        self._token = env.get("GRAFANA_TOKEN", "").strip()
        if not is_plain_address(self.url):
            raise BenchlogError(
                "Grafana's address is missing or odd; set GRAFANA_URL like https://grafana.example.com."
            )
        if not self._token or not (self._token.isascii() and self._token.isprintable()):
            raise BenchlogError("GRAFANA_TOKEN is missing or holds a line break; set it to a service account's token.")
        try:
            from grafana_client import GrafanaApi
        except ImportError:
            raise BenchlogError('this needs grafana-client; in a clone of benchlog: pip install ".[grafana]"') from None
        self.api: Any = GrafanaApi.from_url(f"{self.url}/", credential=self._token, timeout=_TIMEOUT_SECONDS)
        self._secrets = [self._token, env.get("INFLUXDB_TOKEN", "").strip()]

    def call(self, doing: str, request: Callable[[], Any], *, absent: tuple[int, ...] = ()) -> Any:
        """Return Grafana's answer, or None if its status is one of `absent`. `doing` names the action in errors."""
        try:
            answer = request()
        except Exception as error:  # grafana-client lets its HTTP library's errors through.
            status = getattr(error, "status_code", 0)
            if status in absent:
                return None
            raise BenchlogError(f"Grafana at {self.url} could not {doing}: {self._explain(status, error)}.") from None
        if not isinstance(answer, dict | list):
            raise BenchlogError(f"{self.url} answered with a web page, not as Grafana's API does; check GRAFANA_URL.")
        return answer

    def annotate(self, benchmark: str, time: float, text: str, identity: str) -> bool:
        """Mark a moment on the time charts, and say whether it was new. A tag made from `identity` finds it again."""
        identity_tag = f"{TAG}-{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
        api = self.api.annotations
        if self.call("list annotations", partial(api.find_annotations, tags=[identity_tag])):
            return False
        moment, tags = int(time * 1000), [TAG, benchmark, identity_tag]
        note = {"time_from": moment, "time_to": moment, "tags": tags, "text": html.escape(text)}
        self.call("add an annotation", partial(api.add_annotation, **note))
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


Action = Literal["create", "update", "keep"]
_PAGE = 1000
_LARGEST = 32 << 20


def install(
    grafana: Grafana, influx: Settings, options: Options, *, dry_run: bool = False
) -> Iterator[tuple[Action, str]]:
    """Install the folder, the data source and the dashboards.

    As each step ends, yield what was done, and the thing's name. A dry run only reads.
    """
    api, uid = grafana.api, DATASOURCE["uid"]
    action, folder = _folder_named(grafana, TAG, dry_run=dry_run)
    yield action, f"the folder {TAG}"

    source = datasource(influx.url, influx.database, influx.authorization(influx.schemes[0]))
    known = grafana.call("read the data source", partial(api.datasource.get_datasource_by_uid, uid), absent=(404,))
    if not dry_run:
        save = partial(api.datasource.update_datasource_by_uid, uid) if known else api.datasource.create_datasource
        grafana.call("save the data source", partial(save, source))
    yield "update" if known else "create", f"the data source {uid}, for {influx.url}"

    for dashboard in dashboards(options):
        yield _save_dashboard(grafana, dashboard, folder, dry_run=dry_run)

    if not dry_run:
        health = grafana.call("test the data source", partial(api.datasource.health, uid), absent=(400,))
        if health is None or health.get("status") != "OK":
            raise BenchlogError(
                f"all is installed, but Grafana cannot query InfluxDB at {influx.url}; give --influxdb-url the address "
                "that Grafana's server can reach, and check INFLUXDB_TOKEN and BENCHLOG_AUTH."
            )


def _folder_named(grafana: Grafana, title: str, *, dry_run: bool) -> tuple[Action, str]:
    """Create the folder unless it is there. Return "create" or "keep", and its uid."""
    # Listing, since asking for a folder that is not there can be answered with 403.
    for entry in grafana.call("list its folders", grafana.api.folder.get_all_folders):
        if title in (entry["uid"], entry["title"]):
            return "keep", entry["uid"]
    uid = TAG if title == TAG else f"{TAG}-{zlib.crc32(title.encode(errors='replace')):08x}"
    if not dry_run:
        grafana.call("create the folder", partial(grafana.api.folder.create_folder, title, uid=uid))
    return "create", uid


def _save_dashboard(grafana: Grafana, dashboard: Json, folder_uid: str, *, dry_run: bool) -> tuple[Action, str]:
    api, what = grafana.api, f"the dashboard {dashboard['title']}"
    known = grafana.call(f"read {what}", partial(api.dashboard.get_dashboard, dashboard["uid"]), absent=(404,))
    if not dry_run:
        body = {"dashboard": dashboard, "folderUid": folder_uid, "overwrite": True, "message": "benchlog"}
        grafana.call(f"save {what}", partial(api.dashboard.update_dashboard, body))
    return "update" if known else "create", what


def pull_saved(grafana: Grafana, folder: Path) -> Iterator[Path]:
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


def push_saved(grafana: Grafana, folder: Path, *, dry_run: bool) -> Iterator[tuple[Action, str]]:
    """Restore the dashboards, and yield the steps as `install` does. Nothing is sent unless all files can be read."""
    paths = sorted([*folder.glob("*.json"), *folder.glob("*/*.json")])
    if not paths:
        raise BenchlogError(f'{folder} has no dashboards; name a folder that "benchlog grafana pull" has written.')
    uids: dict[Path, str] = {folder: ""}
    for path, dashboard in [(path, _read(path)) for path in paths]:
        if path.parent not in uids:
            title = unquote(path.parent.name)
            action, uids[path.parent] = _folder_named(grafana, title, dry_run=dry_run)
            yield action, f"the folder {title}"
        yield _save_dashboard(grafana, dashboard | {"id": None}, uids[path.parent], dry_run=dry_run)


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
