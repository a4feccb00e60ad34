"""The files of the stack: Compose, Grafana's provisioning, and the dashboards."""

import io
import json
import zipfile
from dataclasses import dataclass
from importlib import metadata
from importlib.resources import files
from pathlib import Path

import yaml

from benchlog.errors import BenchlogError
from benchlog.grafana import alert_rules, history_dashboards, run_dashboards, status_dashboard
from benchlog.grafana.panels import TAG
from benchlog.grafana.queries import Json, datasource

_ARCHIVE = "benchlog-source.zip"
_PROJECT = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "benchlog"
version = {version}
dependencies = {dependencies}
scripts = {{benchlog = "benchlog.cli:main"}}
"""
BOARD_URL = "http://localhost:6226"
_BOARD_PAGES = {
    status_dashboard.status: "",
    history_dashboards.overview: "",
    history_dashboards.benchmark: "benchmark?name=${benchmark:percentencode}",
    run_dashboards.run: "run?id=${id:percentencode}",
    history_dashboards.compare: "compare?before=${before:percentencode}&after=${after:percentencode}",
    run_dashboards.curves: "runs?show=${id:csv}",
}
"""What makes each dashboard, and the same view on the board."""


@dataclass(frozen=True)
class Options:
    board_url: str = BOARD_URL
    days: int = 0
    """The time range with which each dashboard opens, if it is not to have its own."""


def dashboards(options: Options = Options()) -> list[Json]:
    """Return them, each with a link to the same view on the board."""
    made = []
    for make, page in _BOARD_PAGES.items():
        dashboard = make()
        url = f"{options.board_url.rstrip('/')}/#/{page}"
        dashboard["links"].append({"type": "link", "title": "Open in the board", "url": url, "targetBlank": True})
        if options.days:
            dashboard["time"]["from"] = f"now-{options.days}d"
        made.append(dashboard)
    return made


def contents(options: Options = Options()) -> dict[str, str]:
    """Return each file's text by its path."""
    influx = datasource("http://influxdb:8086", "${INFLUXDB_DATABASE}", "Token ${INFLUXDB_TOKEN}")
    provider = {"name": TAG, "folder": TAG, "type": "file", "options": {"path": "/etc/benchlog/dashboards"}}
    provisioning = {
        "datasources": {"datasources": [influx | {"isDefault": True}]},
        "dashboards": {"providers": [provider]},
        "alerting": {"groups": [alert_rules.group()]},
    }
    stack = files(__package__) / "stack"
    texts = {
        "docker-compose.yml": (stack / "docker-compose.yml").read_text("utf-8"),
        ".env.example": (stack / "env.example").read_text("utf-8"),
    }
    for dashboard in dashboards(options):
        texts[f"dashboards/{dashboard['title'].lower()}.json"] = json.dumps(dashboard, indent=2) + "\n"
    for kind, document in provisioning.items():
        # Through JSON, so that dicts which the code shares do not come out as anchors.
        body = yaml.safe_dump({"apiVersion": 1} | json.loads(json.dumps(document)), sort_keys=False, width=120)
        texts[f"dashboards/provisioning/{kind}/{TAG}.yaml"] = f'# Written by "benchlog grafana init".\n{body}'
    return texts


def write(folder: Path, options: Options, *, force: bool = False) -> list[str]:
    """Write the files that are missing, and return their paths. Files that differ are replaced only by `force`."""
    wanted = {name: text.encode() for name, text in contents(options).items()}
    if not (folder / "benchlog/__init__.py").exists():  # Compose builds the board's image from a clone, or from this.
        wanted[_ARCHIVE] = _source_archive()
    present = {name: (folder / name).read_bytes() for name in wanted if (folder / name).exists()}
    differing = [name for name, content in present.items() if content != wanted[name] and name != _ARCHIVE]
    if differing and not force:
        raise BenchlogError(
            f"{folder} has its own {', '.join(differing)}. Nothing was written; choose another folder, or add --force."
        )
    changed = [name for name in wanted if present.get(name) != wanted[name]]
    for name in changed:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(wanted[name])
    return changed


def _source_archive() -> bytes:
    """Pack the installed benchlog for pip, so that Compose can build the board's image where there is no clone.

    The bytes are the same for as long as the installed files are.
    """
    package = Path(__file__).parents[1]
    dependencies = [line for line in metadata.requires("benchlog") or () if "extra ==" not in line]
    project = _PROJECT.format(version=json.dumps(metadata.version("benchlog")), dependencies=json.dumps(dependencies))
    paths = sorted(path for path in package.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as zipped:
        zipped.writestr(zipfile.ZipInfo("source/pyproject.toml"), project)
        for path in paths:
            name = f"source/benchlog/{path.relative_to(package)}"
            zipped.writestr(zipfile.ZipInfo(name), path.read_bytes(), zipfile.ZIP_DEFLATED)
    return packed.getvalue()
