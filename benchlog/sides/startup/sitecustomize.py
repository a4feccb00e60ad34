"""Notes each file that a Python program loads, for `loaded_files.py` to tell whose code it ran. Or profiles it all.

Python imports this file by its name as it starts, from PYTHONPATH. That is only in an execution that is not timed.
Files are noted here only where the kernel cannot be asked, as on macOS. Where it can, this file tells it which calls
are those of an import or of a tool; see `Trace` in `process/system_calls.py`.
"""

from __future__ import annotations  # The measured program may run on an older Python.

import atexit
import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType

_NOTE = "/benchlog-note/"
_LOADERS = ("importlib._bootstrap", "_frozen_importlib", "zipimport", "runpy", "importlib.metadata", "site")
_TOOLS = ("_pytest", "iniconfig", "pluggy", "pytest_benchmark", "xdist", "asv_runner", "benchlog", "importlib_metadata")
_OF_MANY_TOOLS = ("/pyproject.toml", "/tox.ini", "/setup.cfg")
_noted: set[object] = set()
_access = os.access


def _write(kind: str, name: str) -> None:
    if (kind, name) not in _noted:
        _noted.add((kind, name))
        try:
            os.write(_log, os.fsencode(f"{kind} {name}\0"))
        except (OSError, ValueError):
            return  # The program has closed the log, or the name is no path.


def _note(path: object, kind: str = "loaded") -> None:
    if isinstance(path, (str, bytes, os.PathLike)):
        try:
            _write(kind, os.fsdecode(os.path.abspath(path)))
        except (OSError, ValueError):
            return


def _audit(event: str, arguments: tuple[object, ...]) -> None:
    if event in ("open", "ctypes.dlopen", "subprocess.Popen"):
        _note(arguments[0])
        if event == "open" and isinstance(arguments[2], int) and arguments[2] & (os.O_TRUNC | os.O_EXCL):
            _note(arguments[0], "claimed")
    elif event == "import":
        _note(arguments[1])  # The file of an extension module.
    elif event == "socket.bind":
        address = arguments[1]
        if not isinstance(address, tuple):
            _note(address, "claimed")
        elif address[1:] and address[1]:
            _write("claimed", f"port {address[1]}")
    elif event == "socket.connect" and isinstance(address := arguments[1], tuple) and address[1:]:
        _write("called", f"{address[0] or 'localhost'} {address[1]}")


def _note_modules() -> None:
    """Note the file of each loaded module. Those that a .pth file imported came before the audit."""
    for module in list(sys.modules.values()):
        _note(vars(module).get("__file__") if type(module) is type(sys) else None)


def _caller() -> str:
    """Return the module that wants a file: the nearest on the stack that is a loader or not of the standard library."""
    frame = sys._getframe().f_back
    while frame:
        module = str(frame.f_globals.get("__name__"))
        if module.startswith(_LOADERS[:-1]) or module == _LOADERS[-1]:
            return "loader"
        if frame.f_globals is not globals() and module.partition(".")[0] not in sys.stdlib_module_names:
            return module.partition(".")[0]
        frame = frame.f_back
    return "loader"  # Python itself, which opens the script.


def _announce(path: object, is_opened: bool) -> None:
    """Tell the kernel's watcher if the next call is for an import, or is a tool's search for files."""
    try:
        name = os.path.abspath(os.fsdecode(path))  # type: ignore[arg-type]
    except (TypeError, ValueError, OSError):
        return
    if not f"{name}/".startswith(f"{_checkout}/") or (caller := _caller()) not in ("loader", *_TOOLS):
        return
    is_module = name.endswith((".py", ".pyc")) and (is_opened or caller == "loader")
    is_of_pytest = name.endswith(_OF_MANY_TOOLS) and caller in ("_pytest", "iniconfig")  # Only its section counts.
    if is_module or is_of_pytest:
        _access(f"{_NOTE}imported {name}", 0)
    elif not is_opened or caller == "benchlog":
        _access(f"{_NOTE}excused {name}", 0)


def _trace(event: str, arguments: tuple[object, ...]) -> None:
    if event in ("open", "os.listdir", "os.scandir"):
        _announce(os.curdir if arguments[0] is None else arguments[0], event == "open")
    elif event == "os.putenv" and arguments[0] == b"BENCHLOG_PARENT":  # Its fifth part is the benchmark's name.
        _access(f"{_NOTE}benchmark {os.fsdecode(arguments[1]).split(':')[4]}"[:4000], 0)  # type: ignore[arg-type]
        for mark in [name for name in list(vars(sys.modules["posix"])) if name.startswith(_NOTE)]:
            vars(sys.modules["posix"]).pop(mark, None)


class _Announcing:
    """Stands in for `os.stat`, which has no audit event. Unlike a function, it does not become a method of a class."""

    def __init__(self, look: Callable[..., object]) -> None:
        self._look, self.__name__ = look, look.__name__

    def __call__(self, path: object, *arguments: object, **options: object) -> object:
        _announce(path, is_opened=False)
        return self._look(path, *arguments, **options)


def _start_tracing() -> None:
    for name in ("stat", "lstat", "access"):
        own = getattr(os, name)
        announcing = _Announcing(own)
        for module in (os, sys.modules["posix"]):
            setattr(module, name, announcing)
        for functions in (os.supports_fd, os.supports_dir_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            if own in functions:
                functions.add(announcing)
    sys.addaudithook(_trace)
    _access(f"{_NOTE}started python", 0)


def _run_the_one_that_this_hides() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


def _probe(name: str) -> ModuleType:
    """Import one of benchlog's profilers.

    The program's own Python need not have benchlog installed, since recording uses only the standard library.
    """
    sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 4)))
    try:
        return import_module(f"benchlog.probes.{name}")
    finally:
        sys.path.pop()


if (_checkout := os.environ.get("BENCHLOG_TRACE")) and sys.version_info >= (3, 10):
    _start_tracing()
elif "BENCHLOG_WITNESS" in os.environ:
    _log = os.open(os.environ["BENCHLOG_WITNESS"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _note(__file__)
    sys.addaudithook(_audit)
    atexit.register(_note_modules)
if __name__ == "sitecustomize":
    _run_the_one_that_this_hides()
if os.environ.get("BENCHLOG_PROFILE") == "command" and sys.version_info >= (3, 11):
    _probe("instruments").profile_whole_process()
if "BENCHLOG_SERVICE_SAMPLES" in os.environ and sys.version_info >= (3, 11):
    _probe("service_stacks").start(os.environ["BENCHLOG_SERVICE_SAMPLES"])
