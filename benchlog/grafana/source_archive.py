"""Packs the installed benchlog for pip, so that Compose can build the board's image where there is no clone."""

import io
import json
import zipfile
from importlib import metadata
from pathlib import Path

FILE_NAME = "benchlog-source.zip"
_PROJECT = """[build-system]
requires = ["hatchling"]
build-backend = "hatchling.build"

[project]
name = "benchlog"
version = {version}
dependencies = {dependencies}
scripts = {{benchlog = "benchlog.cli:main"}}
"""


def archive() -> bytes:
    """Return the same bytes for as long as the installed files are the same."""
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
