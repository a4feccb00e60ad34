"""Describes what a build takes from the machine, so that the cache gives none that other tools made."""

import hashlib
import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from benchlog.record import machine

_PROGRAMS = "cc c++ gcc g++ clang gfortran nvcc rustc ld cmake meson swig"
_VARIABLES = re.compile(
    r"CC|CXX|FC|LD|LDSHARED|\w*(C|CXX|CPP|F|LD|RUST|ARCH)FLAGS|CPATH|\w*(INCLUDE|LIBRARY|PKG_CONFIG)_PATH"
    r"|(CMAKE|CARGO|RUSTUP|MESON|SKBUILD|MATURIN|NVCC|CUDA|TORCH_CUDA|CYTHON)_\w+"
)
_SYSTEM_PACKAGES = Path("/var/lib/dpkg/status")  # It has the versions of the headers and libraries.


def describe(root: Path, env: Mapping[str, str], build_files: str) -> object:
    """Return a part of a cache's key. `build_files` is the text of those that may read variables of their own."""
    named = set(re.findall(r"""(?:environ|getenv|env)(?:\.get)?\W+["'](\w+)""", build_files))
    variables = sorted(item for item in env.items() if item[0] in named or _VARIABLES.fullmatch(item[0]))
    chosen = [word for name in ("CC", "CXX", "FC") for word in env.get(name, "").split()]
    versions = [_version(name, root, env) for name in (*_PROGRAMS.split(), *chosen)]
    system = hashlib.sha256(_SYSTEM_PACKAGES.read_bytes()).hexdigest() if os.access(_SYSTEM_PACKAGES, os.R_OK) else ""
    return variables, versions, system, machine.cpu_model()[0]  # The CPU is for -march=native.


def _version(name: str, root: Path, env: Mapping[str, str]) -> bytes:
    if not (program := shutil.which(name, path=env.get("PATH"))):
        return b""
    try:  # In the checkout, where rustup finds the project's own choice.
        command = [program, "--version"]
        return subprocess.run(command, cwd=root, env=env, input=b"", capture_output=True, timeout=60).stdout
    except (OSError, subprocess.TimeoutExpired):
        return os.urandom(16)  # No cached build is known to be by this one.
