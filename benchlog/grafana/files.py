"""The files of the stack: Compose, Grafana's provisioning, and the dashboards."""

import json
from importlib.resources import files
from pathlib import Path

import yaml

from benchlog.errors import BenchlogError
from benchlog.grafana import alerts, benchmark, compare, overview, run
from benchlog.grafana.panels import TAG
from benchlog.grafana.queries import Json, datasource


def dashboards() -> list[Json]:
    return [module.dashboard() for module in (overview, benchmark, run, compare)]


def contents() -> dict[str, str]:
    """Each file's text by its path."""
    source = datasource("http://influxdb:8086", "${INFLUXDB_DATABASE}", "Token ${INFLUXDB_TOKEN}")
    provider = {"name": TAG, "folder": TAG, "type": "file", "options": {"path": "/etc/benchlog/dashboards"}}
    provisioning = {
        "datasources": {"apiVersion": 1, "datasources": [source | {"isDefault": True}]},
        "dashboards": {"apiVersion": 1, "providers": [provider]},
        "alerting": alerts.provisioning(),
    }
    stack = files(__package__) / "stack"
    return {
        "docker-compose.yml": (stack / "docker-compose.yml").read_text("utf-8"),
        ".env.example": (stack / "env.example").read_text("utf-8"),
        **{f"dashboards/{board['title'].lower()}.json": json.dumps(board, indent=2) + "\n" for board in dashboards()},
        **{f"dashboards/provisioning/{kind}/{TAG}.yaml": _yaml(document) for kind, document in provisioning.items()},
    }


def write(folder: Path, *, force: bool = False) -> list[str]:
    """Write the files that are missing, and return their paths. Files that differ are replaced only by `force`."""
    wanted = {name: text.encode() for name, text in contents().items()}
    present = {name: (folder / name).read_bytes() for name in wanted if (folder / name).exists()}
    if not force and (differing := [name for name, content in present.items() if content != wanted[name]]):
        raise BenchlogError(
            f"{folder} has its own {', '.join(differing)}. Nothing was written; choose another folder, or add --force."
        )
    changed = [name for name in wanted if present.get(name) != wanted[name]]
    for name in changed:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(wanted[name])
    return changed


def _yaml(document: Json) -> str:
    # Through JSON, so that dicts which the code shares do not come out as anchors.
    body = yaml.safe_dump(json.loads(json.dumps(document)), sort_keys=False, width=120)
    return f'# Written by "benchlog grafana init".\n{body}'
