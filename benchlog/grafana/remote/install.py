"""Installs the folder, the data source and the dashboards on an existing Grafana. It can be run again."""

import zlib
from collections.abc import Iterator
from functools import partial

from benchlog.api.commands.dashboard_source import Settings
from benchlog.errors import BenchlogError
from benchlog.grafana.parts.influxql_queries import DATASOURCE, Json, datasource
from benchlog.grafana.parts.panels import TAG
from benchlog.grafana.remote.grafana_api import Grafana
from benchlog.grafana.stack_files import Options, dashboards


def install(
    grafana: Grafana, influx: Settings, options: Options, *, dry_run: bool = False
) -> Iterator[tuple[str, str]]:
    """Install the folder, the data source and the dashboards.

    As each step ends, yield "create", "update" or "keep", and the thing's name. A dry run only reads.
    """
    api, uid = grafana.api, DATASOURCE["uid"]
    action, folder = folder_named(grafana, TAG, dry_run=dry_run)
    yield action, f"the folder {TAG}"

    source = datasource(influx.url, influx.database, influx.authorization(influx.schemes[0]))
    known = grafana.call("read the data source", partial(api.datasource.get_datasource_by_uid, uid), absent=(404,))
    if not dry_run:
        save = partial(api.datasource.update_datasource_by_uid, uid) if known else api.datasource.create_datasource
        grafana.call("save the data source", partial(save, source))
    yield "update" if known else "create", f"the data source {uid}, for {influx.url}"

    for dashboard in dashboards(options):
        yield save_dashboard(grafana, dashboard, folder, dry_run=dry_run)

    if not dry_run:
        health = grafana.call("test the data source", partial(api.datasource.health, uid), absent=(400,))
        if health is None or health.get("status") != "OK":
            raise BenchlogError(
                f"all is installed, but Grafana cannot query InfluxDB at {influx.url}; give --influxdb-url the address "
                "that Grafana's server can reach, and check INFLUXDB_TOKEN and BENCHLOG_AUTH."
            )


def folder_named(grafana: Grafana, title: str, *, dry_run: bool) -> tuple[str, str]:
    """Create the folder unless it is there. Return "create" or "keep", and its uid."""
    # Listing, since asking for a folder that is not there can be answered with 403.
    for entry in grafana.call("list its folders", grafana.api.folder.get_all_folders):
        if title in (entry["uid"], entry["title"]):
            return "keep", entry["uid"]
    uid = TAG if title == TAG else f"{TAG}-{zlib.crc32(title.encode(errors='replace')):08x}"
    if not dry_run:
        grafana.call("create the folder", partial(grafana.api.folder.create_folder, title, uid=uid))
    return "create", uid


def save_dashboard(grafana: Grafana, dashboard: Json, folder_uid: str, *, dry_run: bool) -> tuple[str, str]:
    api, what = grafana.api, f"the dashboard {dashboard['title']}"
    known = grafana.call(f"read {what}", partial(api.dashboard.get_dashboard, dashboard["uid"]), absent=(404,))
    if not dry_run:
        body = {"dashboard": dashboard, "folderUid": folder_uid, "overwrite": True, "message": "benchlog"}
        grafana.call(f"save {what}", partial(api.dashboard.update_dashboard, body))
    return "update" if known else "create", what
