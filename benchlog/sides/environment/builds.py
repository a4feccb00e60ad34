"""Gives a checkout its extension modules: built by the project's own back end, or the user's where those will do."""

import filecmp
import hashlib
import os
import re
import shutil
import subprocess
import tempfile
import tomllib
import zipfile
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from importlib.metadata import Distribution
from pathlib import Path, PurePosixPath
from typing import Any

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from benchlog.config.text_files import text_of
from benchlog.process.interpreter import Interpreter, origin_of
from benchlog.record import machine
from benchlog.sides.commit_checkout import LIBRARY_SUFFIXES, is_compiled_source
from benchlog.sides.environment.dependency_changes import Changes
from benchlog.sides.environment.package_installer import satisfies
from benchlog.sides.environment.uv import Uv
from benchlog.store.cache import Cache
from benchlog.workspace import git_in

_PROGRAMS = "cc c++ gcc g++ clang gfortran nvcc rustc ld cmake meson swig"
_VARIABLES = re.compile(
    r"CC|CXX|FC|LD|LDSHARED|\w*(C|CXX|CPP|F|LD|RUST|ARCH)FLAGS|CPATH|\w*(INCLUDE|LIBRARY|PKG_CONFIG)_PATH"
    r"|(CMAKE|CARGO|RUSTUP|MESON|SKBUILD|MATURIN|NVCC|CUDA|TORCH_CUDA|CYTHON)_\w+"
)
_SYSTEM_PACKAGES = Path("/var/lib/dpkg/status")  # It has the versions of the headers and libraries.
_METADATA = ("pyproject.toml", "setup.py", "setup.cfg")
_COMPILES = re.compile(
    r"mesonpy|scikit.build|maturin|cython|ext.modules|Extension\(|mypyc\b|pybind11|cffi_modules|setuptools.rust", re.I
)
_REBUILDS_ON_IMPORT = re.compile(r"mesonpy|scikit.build")
_OTHER_INPUT = re.compile(
    r"\.(cmake|mk|tp|src|ipp|tpp|def|S|asm)$|\.(pyx|pxi|pxd|c|h|cpp|py)\.in$|(^|/)(Makefile|meson[._]options(\.txt)?"
    r"|setup\.cfg|pyproject\.toml|\.cargo/config(\.toml)?|rust-toolchain(\.toml)?|_?(setup|build)\w*\.py|\w+_build\.py)$"
)
_OTHER_TOOLS = "ruff mypy pyright pytest coverage black isort codespell towncrier tox uv cibuildwheel"  # None builds.


@dataclass(frozen=True)
class Project:
    """A folder of the repository that pip can build."""

    folder: PurePosixPath
    """From the root."""
    name: str
    metadata: str
    backend_folders: tuple[PurePosixPath, ...]
    build_requirements: tuple[str, ...]
    compiled_modules: frozenset[str] = frozenset()
    """The Python files, from the root, that the user has compiled in place."""

    def is_input(self, name: str) -> bool:
        path = PurePosixPath(name)
        is_named = bool(_OTHER_INPUT.search(name)) or name in self.compiled_modules
        is_of_backend = any(path.is_relative_to(folder) for folder in self.backend_folders)
        return is_compiled_source(name) or (path.is_relative_to(self.folder) and (is_named or is_of_backend))

    def installed(self, user_root: Path, python: Interpreter) -> Distribution | None:
        """Return the user's package that was installed from this folder, or else has the project's name."""
        here = f"{(user_root / self.folder).resolve().as_uri()}/"
        for package in python.packages.values():
            address = origin_of(package)[0]
            if f"{address}/" == here or (address.startswith(f"{here}dist/") and address.endswith(".whl")):
                return package
        return python.packages.get(self.name)

    def has_changed(self, user_root: Path, changes: Changes) -> bool:
        """Return whether the commits under comparison would not all build the same extensions."""
        for name in changes.files:
            if name.endswith("pyproject.toml") and not changes.ranges:
                if self.is_input(name) and len({_build_settings(text) for text in changes.versions_of(name)}) > 1:
                    return True
            elif self.is_input(name) or (user_root / name / ".git").exists():
                return True
        return False

    @property
    def compiles(self) -> bool:
        return bool(_COMPILES.search(self.metadata))

    @property
    def rebuilds_on_import(self) -> bool:
        """Whether an editable install of it keeps its extensions outside the package, and redirects its imports."""
        return bool(_REBUILDS_ON_IMPORT.search(self.metadata))


def projects(user_root: Path, changed: Iterable[str]) -> list[Project]:
    """List the projects with extensions, of those at the root and above the changed files."""
    folders = {PurePosixPath(), *(parent for name in changed for parent in PurePosixPath(name).parents)}
    found = (project_in(user_root, folder) for folder in sorted(folders))
    return [
        replace(project, compiled_modules=_compiled_modules(user_root, project.folder))
        for project in found
        if project and project.compiles
    ]


def project_in(root: Path, folder: PurePosixPath) -> Project | None:
    """Return the project that a folder's pyproject.toml or setup.py describes, if it has either."""
    texts = [_text(root / folder / name) for name in _METADATA]
    if not any(texts[:2]):
        return None
    document = _document(texts[0])
    system = document.get("build-system", {})
    backends = tuple(folder / path for path in system.get("backend-path", []) if PurePosixPath(path) != PurePosixPath())
    named = re.search(r"""(?:^|[(,]\s*|^\s+)name\s*=\s*["']?([\w.-]+)""", "\n".join(texts[:0:-1]), re.M)
    name = document.get("project", {}).get("name") or (named[1] if named else "")
    return Project(folder, canonicalize_name(name), "\n".join(texts), backends, tuple(system.get("requires", ())))


def sources(project: Project, root: Path) -> list[str]:
    """List the checkout's files that a build can depend on."""
    tracked = [name for name in git_in(root).tracked_files(with_submodules=True) if (root / name).is_file()]
    return tracked + [name for name in git_in(root).unignored_files() if project.is_input(name)]


def unpacked_wheel(project: Project, root: Path, python: Interpreter, uv: Uv, cache: Cache, made_with: object) -> Path:
    """Return the cache's folder of the project's wheel. Only one that was made with the same settings will do."""
    tracked = sources(project, root)
    system = _document(_text(root / project.folder / "pyproject.toml")).get("build-system")
    requires = system.get("requires", []) if system else ["setuptools", "cython"]
    pins = list(_users_versions(requires, python))
    is_isolated = system is not None or "setuptools" not in python.packages  # Else it counts on the user's packages.
    if is_isolated and requires:
        pins = _resolved([*(requires if system else ["setuptools"]), *pins], python, uv)
    settings = ("build", str(project.folder), python.kind, pins, made_with)
    key = (settings, digest_of(root, filter(project.is_input, tracked)))

    def make(folder: Path) -> object:
        (wheels := folder / "wheels").mkdir()
        (wheels / "pins.txt").write_text("\n".join(pins))
        options = ["--build-constraints", str(wheels / "pins.txt")] if is_isolated else ["--no-build-isolation"]
        uv.build_wheel("the extensions", root / project.folder, python.executable, wheels, *options)
        with zipfile.ZipFile(next(wheels.glob("*.whl"))) as wheel:
            wheel.extractall(folder)
        shutil.rmtree(wheels)
        depends_on_all = _moves_sources(folder, root, project, tracked) or _generates_files(folder, project, tracked)
        return whole_key if depends_on_all else key

    whole_key = None
    if (built := cache.find(key)) is None:
        whole_key = (settings, digest_of(root, tracked))
        built = cache.find(whole_key) or cache.add(make)
    return built


def put_wheel_in_place(built: Path, root: Path, project: Project) -> list[str]:
    files = {str(path.relative_to(built)): path for path in built.rglob("*") if path.is_file()}
    return put_in_place(files, root, project, set(sources(project, root)))


def copy_installed(package: Distribution, root: Path, project: Project) -> list[str]:
    """Put the user's installed extensions into the checkout, and return the folders to import from."""
    files = {str(file): Path(str(file.locate())) for file in package.files or () if file.parts[0] != ".."}
    wanted = {name: path for name, path in files.items() if "__pycache__" not in name and path.is_file()}
    return put_in_place(wanted, root, project, set(git_in(root).tracked_files()))


def put_in_place(files: Mapping[str, Path], root: Path, project: Project, tracked: set[str]) -> list[str]:
    """Copy what a wheel has beyond the sources to where those sources lie, as an in-place build would."""
    homes: dict[str, PurePosixPath] = {}
    for name, source in files.items():
        top = PurePosixPath(name).parts[0]
        if top.endswith((".dist-info", ".data")):
            continue
        home = homes[top] = homes.get(top) or _home_of(top, project, tracked)
        if str(home / name) not in tracked:
            (target := root / home / name).parent.mkdir(parents=True, exist_ok=True)
            target.unlink(missing_ok=True)
            shutil.copy(source, target)
    return sorted(set(map(str, homes.values())))


def _home_of(top: str, project: Project, tracked: Iterable[str]) -> PurePosixPath:
    """Return the folder that holds the sources of a top-level package or module."""
    paths = (PurePosixPath(name) for name in tracked if name.endswith((f"{top}/__init__.py", top)))
    homes = [path.parent if path.name == top else path.parents[1] for path in paths if top in path.parts[-2:]]
    inside = [home for home in homes if home.is_relative_to(project.folder)]
    return min(inside, key=lambda home: len(home.parts), default=project.folder)


def _moves_sources(built: Path, root: Path, project: Project, tracked: list[str]) -> bool:
    """Return whether the wheel has Python files from elsewhere in the checkout. Its copies would then go stale."""
    modules = [name for name in tracked if name.endswith(".py")]
    for path in built.rglob("*.py"):
        name = path.relative_to(built)
        if str(_home_of(name.parts[0], project, modules) / name) not in modules and path.stat().st_size:
            namesakes = (root / source for source in modules if source.endswith(name.name))
            if any(filecmp.cmp(path, namesake, shallow=False) for namesake in namesakes):
                return True
    return False


def _generates_files(built: Path, project: Project, tracked: list[str]) -> bool:
    """Return whether a wheel of pure Python has files of its own making, which any source may have gone into."""
    known = {PurePosixPath(name).name for name in tracked}
    made = (path for path in built.rglob("*") if path.is_file() and ".dist-info" not in str(path.relative_to(built)))
    return not project.compiles and any(path.name not in known and "version" not in path.name for path in made)


def _users_versions(requires: Iterable[str], python: Interpreter) -> Iterable[str]:
    """Yield a pin for each tool of the build that the user has, in a version that the commit allows."""
    for text in requires:
        with suppress(ValueError):
            name = canonicalize_name((requirement := Requirement(text)).name)
            if (own := python.packages.get(name)) and satisfies(own.version, [requirement]) and "+" not in own.version:
                yield f"{name}=={own.version}"


def _resolved(requires: list[str], python: Interpreter, uv: Uv) -> list[str]:
    """Return a pin for each tool that uv would install for a build now."""
    with tempfile.TemporaryDirectory() as folder:
        wanted, pins = Path(folder, "tools.in"), Path(folder, "tools.txt")
        wanted.write_text("\n".join(requires))
        options = ["--no-header", "--no-annotate", "--python", python.executable, *uv.index_options]
        uv.run("find the build's tools", "build-tools.log", "pip", "compile", str(wanted), "-o", str(pins), *options)
        return pins.read_text().splitlines()


def digest_of(root: Path, files: Iterable[str]) -> str:
    digest = hashlib.sha256()
    for name in sorted(files):
        content = (root / name).read_bytes()
        if name.endswith("pyproject.toml"):
            content = _build_settings(content).encode()
        digest.update(ascii((name, len(content))).encode() + content)
    return digest.hexdigest()


def _build_settings(content: bytes | None) -> str:
    """Return what of a pyproject.toml can change an extension."""
    document = _document(text_of(content))
    tools = {name: own for name, own in document.get("tool", {}).items() if name not in _OTHER_TOOLS.split()}
    return ascii((document.get("build-system"), tools))


def _compiled_modules(user_root: Path, folder: PurePosixPath) -> frozenset[str]:
    """Return the Python files that the user has built into extension modules, in the project's own folders."""
    untracked = git_in(user_root).untracked(str(folder))
    libraries = (PurePosixPath(name) for name in untracked if name.endswith(LIBRARY_SUFFIXES))
    return frozenset(str(path.with_name(f"{path.name.partition('.')[0]}.py")) for path in libraries)


def _document(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return {}


def _text(path: Path) -> str:
    try:
        return text_of(path.read_bytes())
    except OSError:
        return ""


def describe_toolchain(root: Path, env: Mapping[str, str], build_files: str) -> object:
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
