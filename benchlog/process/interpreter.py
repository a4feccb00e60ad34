"""Finds the Python that a task runs with, and what is installed in it."""

import functools
import json
import re
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import Distribution, distributions
from pathlib import Path

from packaging.utils import canonicalize_name

_QUESTION = """
import json, platform, site, sys, sysconfig
sites = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
kind = f"{sysconfig.get_config_var('SOABI')} {sysconfig.get_platform()}"
names = sys.implementation.name, platform.python_implementation()
print(json.dumps([sys.executable, platform.python_version(), kind, *names, sysconfig.get_path("scripts"),
                  [folder for folder in sys.path if folder in sites], [folder for folder in sys.path if folder]]))
"""


@dataclass(frozen=True)
class Interpreter:
    executable: str
    version: str
    kind: str
    """The same for all Pythons that can load the same extensions."""
    implementation: str
    implementation_title: str
    scripts: str
    site_folders: Sequence[str]
    path: Sequence[str]

    @property
    def markers(self) -> dict[str, str]:
        """The markers of PEP 508 in which it can differ from benchlog's own Python."""
        return {
            "python_version": ".".join(self.version.split(".")[:2]),
            "python_full_version": self.version.removesuffix("+"),
            "implementation_name": self.implementation,
            "platform_python_implementation": self.implementation_title,
        }

    def is_asked_for_by(self, request: str) -> bool:
        """Return whether it is what a `.python-version` such as 3.12 or cpython-3.12.1 names."""
        wanted = re.sub(rf"^{self.implementation}[-@]?", "", request)
        return f"{self.version}.".startswith(f"{wanted}.")

    @functools.cached_property
    def packages(self) -> dict[str, Distribution]:
        return installed_in(self.path)


def installed_in(folders: Sequence[str]) -> dict[str, Distribution]:
    """Return the packages by their normalised names. Of two of one name, Python finds the first."""
    found: dict[str, Distribution] = {}
    for package in distributions(path=list(folders)):
        # `package.name` parses all of the metadata, which takes 1 ms for each package.
        metadata = package.read_text("METADATA") or package.read_text("PKG-INFO") or package.read_text("")
        if name := re.search(r"^Name: *(\S+)", metadata or "", re.M):
            found.setdefault(canonicalize_name(name[1]), package)
    return found


def origin_of(package: Distribution) -> tuple[str, bool]:
    """Return the address that a package was installed from, and whether as editable. It is "" for an index."""
    with suppress(ValueError, LookupError, TypeError):
        origin = json.loads(package.read_text("direct_url.json") or "")
        return origin["url"], bool(origin.get("dir_info", {}).get("editable"))
    return "", False


def ask(program: str, folder: Path, env: Mapping[str, str]) -> Interpreter | None:
    """Run a Python to learn about it. Return None if it does not answer."""
    try:
        quiet = {**env, "BENCHMARK_LOG": "", "PYTHONSAFEPATH": "1"}
        done = subprocess.run([program, "-c", _QUESTION], cwd=folder, env=quiet, capture_output=True, timeout=60)
        return Interpreter(*json.loads(done.stdout.splitlines()[-1]))
    except (OSError, ValueError, IndexError, subprocess.SubprocessError):
        return None
