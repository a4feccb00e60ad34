"""Notes each file that a Python program loads, for `loaded_files.py` to tell whose code it ran. Or profiles it all.

Python imports this file by its name as it starts, from PYTHONPATH. That is only in an execution that is not timed.
Files are noted here only where the kernel cannot be asked, as on macOS.
"""

from __future__ import annotations  # The measured program may run on an older Python.

import atexit
import os
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from types import ModuleType

_noted: set[object] = set()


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


def _note_modules() -> None:
    """Note the file of each loaded module. Those that a .pth file imported came before the audit."""
    for module in list(sys.modules.values()):
        _note(vars(module).get("__file__") if type(module) is type(sys) else None)


def _run_the_one_that_this_hides() -> None:
    others = [folder for folder in sys.path if folder != os.path.dirname(__file__)]
    if (spec := PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


def _probe(name: str) -> ModuleType:
    """Import one of benchlog's profilers.

    The program's own Python need not have benchlog installed, since recording uses only the standard library.
    """
    sys.path.append(os.path.abspath(os.path.join(__file__, *[os.pardir] * 5)))
    try:
        return import_module(f"benchlog.probes.python.{name}")
    finally:
        sys.path.pop()


if "BENCHLOG_WITNESS" in os.environ:
    _log = os.open(os.environ["BENCHLOG_WITNESS"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    _note(__file__)
    sys.addaudithook(_audit)
    atexit.register(_note_modules)
if __name__ == "sitecustomize":
    _run_the_one_that_this_hides()
if os.environ.get("BENCHLOG_PROFILE") == "command" and sys.version_info >= (3, 11):
    _probe("whole_process").profile()
if "BENCHLOG_SERVICE_SAMPLES" in os.environ and sys.version_info >= (3, 11):
    _probe("service_stacks").start(os.environ["BENCHLOG_SERVICE_SAMPLES"])
