"""Tells whether a command really ran a checkout's own code, from the files that it loaded."""

import filecmp
import functools
import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from importlib.metadata import distributions
from importlib.util import source_from_cache
from pathlib import Path
from typing import NamedTuple

from benchlog.model.runs import Run
from benchlog.process.confinement import Watch
from benchlog.process.interpreter import origin_of
from benchlog.sides.commit_checkout import LIBRARY_SUFFIXES, Checkout

_HARMLESS = re.compile(r"__pycache__|\.pyc|^/dev/(null|std|fd|tty)|^/proc/")
_BYTE_CODE = re.compile(r"__pycache__/([^/.]+)\.[^/]*\.pyc$")
_TRACED = ("read", "looked", "wrote", "ran", "imported", "started", "benchmark")
STARTUP_FOLDER = Path(__file__).with_name("startup")
WITHOUT_SITE = STARTUP_FOLDER / "without_site.py"


@dataclass(frozen=True)
class Leak:
    """A file from elsewhere that stood in for the checkout's own."""

    problem: str
    import_root: str | None = None
    """The folder, from the checkout's root, that would mend it if it led PYTHONPATH."""


class Use(NamedTuple):
    """A use of a file of the checkout."""

    kind: str
    """It was "imported", "read" or "looked" at, or one of its marked functions "ran". A folder is read to list it."""
    name: str
    """Its path. That of a function is like `library.py/Model.forward`."""


@dataclass(frozen=True)
class Audit:
    """What one execution touched, as the kernel told it, or else `startup/sitecustomize.py`."""

    loaded: set[Path] = field(default_factory=set)
    """The files that it opened, with a module's source in place of its byte code."""
    claimed: set[str] = field(default_factory=set)
    """The fixed addresses that it bound, and the files that it overwrote."""
    called: set[str] = field(default_factory=set)
    """The addresses that it connected to, each as "HOST PORT" or the path of a Unix socket."""
    remarks: set[str] = field(default_factory=set)
    """The other kinds of entry that `process/system_calls.py` wrote."""
    uses: dict[str, set[Use]] = field(default_factory=dict)
    """By the benchmark that was being recorded, or ""."""
    read: set[Path] = field(default_factory=set)
    """The files that it read anywhere, other than for an import from the checkout or after writing them itself."""
    is_traced: bool = False
    """Whether `uses` and `read` are complete."""
    started: float = 0.0

    @property
    def ran_python(self) -> bool:
        return any(path.suffix == ".py" for path in self.loaded)

    @property
    def needed_watch(self) -> Watch:
        """The least watching under which its writes work."""
        if "redirected" in self.remarks:
            return Watch.EVERYTHING
        return Watch.WRITES if "unlisted" in self.remarks else Watch.NOTHING


def read(log: Path, traced: Path | None = None, started: float = 0.0) -> Audit:
    """Read the log of an execution. `traced` is its checkout, if it ran with `startup/sitecustomize.py` tracing."""
    audit, trace = Audit(is_traced=traced is not None, started=started), []
    real_folder = functools.cache(os.path.realpath)

    def real_path(name: str) -> str:
        """Do what `realpath` does, but once for each folder, since a program opens thousands of files in a few."""
        path = os.path.join(real_folder(os.path.dirname(name)), os.path.basename(name))
        return os.path.realpath(path) if os.path.islink(path) else os.path.normpath(path)

    entries = os.fsdecode(log.read_bytes()) if log.exists() else ""
    for entry in filter(None, entries.split("\0")):
        kind, _, name = entry.partition(" ")
        with suppress(ValueError, RuntimeError, OSError):
            if kind == "loaded":
                audit.loaded.add(Path(real_path(source_from_cache(name) if "__pycache__" in name else name)))
            elif kind == "called":
                audit.called.add(name)
            elif kind in _TRACED:
                trace.append((kind, *name.split(" ", 1)))
            elif kind != "claimed":
                audit.remarks.add(kind)
            elif not (_HARMLESS.search(name) or os.path.isdir(name)):  # A folder is opened for a nameless file in it.
                audit.claimed.add(name)
    if traced:
        _add_uses(audit, [entry for entry in trace if len(entry) == 3], traced, real_path)
    return audit


def _add_uses(audit: Audit, trace: list[tuple[str, ...]], root: Path, real_path: Callable[[str], str]) -> None:
    benchmark, written, uses = "", set(), dict[tuple[str, str], set[Use]]()
    for kind, thread, name in trace:
        if kind == "benchmark":
            benchmark = os.fsdecode(bytes.fromhex(name))
        elif kind == "started":  # Until now Python has searched its path, and could not say so.
            own = uses.get((benchmark, thread), set())
            own -= {use for use in own if (root / use.name).is_dir()}
        elif kind == "wrote":
            written.add(os.path.normpath(name))
        elif (path := os.path.normpath(name)) not in written:
            if not path.startswith(f"{root}/") or "/../" in name:  # A link may lead into the checkout.
                path = real_path(name)
            if kind == "read":
                audit.read.add(Path(path))
            if f"{path}/".startswith(f"{root}/"):
                relative = _BYTE_CODE.sub(r"\1.py", os.path.relpath(path, root))
                uses.setdefault((benchmark, thread), set()).add(Use(kind, relative))
    for (benchmark, _), own in uses.items():
        audit.uses.setdefault(benchmark, set()).update(own)


def recorded_in_python(runs: Iterable[Run]) -> bool:
    """Return whether a Python process has recorded into these runs. Only such a one lists its native libraries."""
    return any(name.endswith(".so") for run in runs for name in run.versions)


def find(checkout: Checkout, user_root: Path, loaded: set[Path], is_built: bool) -> Iterator[Leak]:
    """Yield the leaks. Only a file that differs between the checkout and the user's working tree can mislead.

    `is_built` says that the side has made its own extensions, wherever it has put them.
    """
    for pointer in sorted(loaded.intersection(checkout.pointers)):
        cure = f'run "git lfs fetch origin {checkout.commit}"'
        yield Leak(f"it read a pointer of Git LFS in place of {pointer.relative_to(checkout.root)}; {cure}")
    user_root = user_root.resolve()
    names = {os.path.basename(name) for name in checkout.differing}
    suspects = (path for path in loaded if path.name in names or path.name.endswith(LIBRARY_SUFFIXES))
    outside = {path for path in suspects if not path.is_relative_to(checkout.root)}
    by_name: dict[str, list[Path]] = {}
    for path in outside:
        by_name.setdefault(path.name, []).append(path)
    installed = _installed_from(user_root, outside) if checkout.differing else set()
    for name in sorted(checkout.differing):
        own = user_root / name
        import_root = _import_root(own, user_root) if own.suffix == ".py" else None
        for path in by_name.get(own.name, ()):
            is_same_module = import_root is not None and path.match(str(Path(name).relative_to(import_root)))
            if path == own:
                yield Leak(f"it loaded {name} from the working tree", import_root)
            elif is_same_module and (path in installed or is_copy(path, own)):
                yield Leak(f"it loaded the installed copy of {name}", import_root)
    for source in checkout.compiled_sources[:1]:
        unbuilt = [user_root / name for name in checkout.unbuilt]
        libraries = [path for path in outside if path.name.endswith(LIBRARY_SUFFIXES)]
        stale = [path.name for path in libraries if path in installed or any(map(path.is_relative_to, unbuilt))]
        if not is_built:
            left_out = (name for name in checkout.unbuilt if name.endswith(LIBRARY_SUFFIXES))
            stale += [name for name in left_out if not (checkout.root / name).exists()]
        for library in stale[:1]:
            cure = "give the benchmark a setup in benchlog.yaml that builds it in place"
            yield Leak(f"{source} differs, and {library} was not built from it; {cure}")


def _import_root(module: Path, root: Path) -> str:
    """Return the folder that holds the module's top-level package."""
    folder = module.parent
    while folder != root and (folder / "__init__.py").exists():
        folder = folder.parent
    return str(folder.relative_to(root))


def is_copy(path: Path, own: Path) -> bool:
    return path.is_file() and own.is_file() and own.stat().st_size > 0 and filecmp.cmp(path, own, shallow=False)


def _installed_from(root: Path, loaded: set[Path]) -> set[Path]:
    """Return the files that pip installed from the repository, or from a wheel that lies in it."""
    folders = {str(folder) for path in loaded for folder in path.parents if folder.name.endswith("-packages")}
    files = set()
    for package in distributions(path=sorted(folders)):
        if f"{origin_of(package)[0]}/".startswith(f"{root.as_uri()}/"):
            files |= {Path(str(file.locate())).resolve() for file in package.files or ()}
    return files
