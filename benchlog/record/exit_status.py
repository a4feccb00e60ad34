"""Works out how the program ended. Python tells an exit handler neither the status nor its cause."""

from __future__ import annotations

import gc
import sys
from collections.abc import Callable

from benchlog.record.problems import tell

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from benchlog.model.runs import Status

_METH_VARARGS = 1
_final_exit: list[SystemExit] = []


def watch() -> None:
    """Start noting the `SystemExit` that ends the program. It costs nothing until one is raised.

    Python reads that exception's `code` with no frame of the program left. One that the program catches is never read
    in that way. So `code` becomes a property that behaves as the attribute did, and notes that one reading.
    """
    if sys.implementation.name != "cpython":
        return
    (attributes,) = gc.get_referents(vars(SystemExit))
    member = attributes["code"]

    def read(error: SystemExit) -> object:
        if sys._getframe().f_back is None:
            _final_exit.append(error)
        return member.__get__(error)

    attributes["code"] = property(read, member.__set__, member.__delete__, member.__doc__)
    (getattr(sys, "_clear_internal_caches", None) or sys._clear_type_cache)()
    if sys.version_info < (3, 12):
        _replace_sys_exit()


def _replace_sys_exit() -> None:
    """Make `sys.exit` create its exception. On Python 3.11 it passes on the bare status, and no `code` is read."""
    # More references than an unused function of `sys` has mean that the program holds this one. `sys.exit(main())`
    # does while `main` runs, and so does `from sys import exit`.
    is_held = sys.getrefcount(sys.exit) > sys.getrefcount(sys.getdlopenflags)
    original: Callable[[Any], object] = sys.exit

    def exit(status: object = None, /) -> None:
        try:
            original(status)
        except SystemExit:  # Catching it creates the object.
            raise

    exit.__doc__, exit.__module__, exit.__qualname__ = original.__doc__, "sys", "exit"
    if is_held and type(original) is type(len):
        try:
            original = _redirect(original, exit)
        except (ImportError, AttributeError):
            tell("without ctypes, sys.exit(main()) hides the exit status; import benchlog at the top of the script.")
    vars(sys)["exit"] = exit


def _redirect(built_in: object, function: object) -> Any:
    """Make a built-in function call `function` from now on, and return one that does what the built-in did.

    It makes a second built-in, whose C function calls `function`, and exchanges the contents of the two objects.
    Only Python 3.11 gets here, so their layout is fixed.
    """
    import ctypes
    import weakref

    if weakref.getweakrefcount(built_in):  # The list of those is among the contents, and must stay with its object.
        return built_in

    class MethodDefinition(ctypes.Structure):  # CPython's PyMethodDef.
        _fields_ = (
            ("name", ctypes.c_char_p),
            ("function", ctypes.c_void_p),
            ("flags", ctypes.c_int),
            ("doc", ctypes.c_char_p),
        )

    python = ctypes.PyDLL(None)
    definition = MethodDefinition(b"exit", ctypes.cast(python.PyObject_CallObject, ctypes.c_void_p), _METH_VARARGS)
    python.Py_IncRef(ctypes.py_object(definition))  # The built-in points into it for as long as Python runs.
    python.PyCFunction_NewEx.restype = ctypes.py_object
    other = python.PyCFunction_NewEx(ctypes.byref(definition), ctypes.py_object(function), ctypes.py_object("sys"))
    header = object.__basicsize__
    contents = ctypes.c_char * (type(other).__basicsize__ - header)
    first, second = (contents.from_address(id(each) + header) for each in (built_in, other))
    first.raw, second.raw = second.raw, first.raw
    return other


def of_program() -> Status:
    """Return the status of a run whose program is exiting."""
    return of_error(_final_exit[-1] if _final_exit else _uncaught_exception())


def of_error(error: BaseException | None) -> Status:
    """Return the status of a run whose program ended with this exception, or with none."""
    if error is None or (isinstance(error, SystemExit) and error.code in (None, 0)):
        return "ok"
    return "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"


def _uncaught_exception() -> BaseException | None:
    """Return the exception that ended the program.

    Test runners and prompts also set `last_value`, for ones they caught.
    """
    traceback = getattr(sys, "last_traceback", None)
    if traceback is None or traceback.tb_frame.f_back is not None or hasattr(sys, "ps1"):
        return None
    return getattr(sys, "last_value", None)
