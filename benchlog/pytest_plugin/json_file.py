"""Writes the file of `--benchmark-json`, in pytest-benchmark's format."""

import json
import os
import platform
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pytest

from benchlog.pytest_plugin.stats import Metadata, Stats
from benchlog.record.identity import machine
from benchlog.record.identity.run_identity import identify
from benchlog.record.journal import folders

_VERSION = "5.3.1"
"""That of the pytest-benchmark whose format this is."""


def as_text(content: object) -> str:
    return json.dumps(content, indent=4, skipkeys=True, default=lambda value: f"UNSERIALIZABLE[{value!r}]")


def write(config: pytest.Config, entries: Sequence[dict[str, Any]]) -> None:
    """Write the tests' entries, once a conftest.py's hooks have had their say."""
    machine_info, commit_info = _machine_info(), _commit_info()
    config.hook.pytest_benchmark_update_machine_info(config=config, machine_info=machine_info)
    config.hook.pytest_benchmark_update_commit_info(config=config, commit_info=commit_info)
    content = {"machine_info": machine_info, "commit_info": commit_info, "benchmarks": list(entries)}
    content |= {"datetime": datetime.now(UTC).isoformat(), "version": _VERSION}
    benchmarks = [
        Metadata(
            SimpleNamespace(**entry), Stats(entry["stats"]["data"]), entry["stats"]["iterations"], entry["options"]
        )
        for entry in entries
    ]
    config.hook.pytest_benchmark_update_json(config=config, benchmarks=benchmarks, output_json=content)
    given = config.option.benchmark_json
    path = config.invocation_params.dir / (given if isinstance(given, str | Path) else given.name)  # Or an open file.
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(as_text(content))


def _machine_info() -> dict[str, Any]:
    names = "node processor machine python_compiler python_implementation python_version python_build release system"
    info: dict[str, Any] = {name: getattr(platform, name)() for name in names.split()}
    cpu: dict[str, Any] = dict(zip(("brand_raw", "family", "model"), machine.cpu_model(), strict=True))
    return info | {"python_implementation_version": info["python_version"], "cpu": cpu | {"count": os.cpu_count()}}


def _commit_info() -> dict[str, Any]:
    identity = identify(root := folders.repository_root())
    time = datetime.fromtimestamp(identity["commit_time"], UTC).isoformat() if identity["commit_time"] else None
    return {
        "id": identity["commit"] or "unversioned",
        "time": time,
        "author_time": None,
        "dirty": identity["dirty"],
        "project": os.path.basename(root),
        "branch": identity["ref"] or "(unknown)",
    }
