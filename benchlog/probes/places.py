"""Names files and functions in the same way in every checkout and environment."""

import functools
import os
import sys
import tokenize
from types import CodeType

from benchlog.record.recorder import recorder

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
"""Begins the path of each of benchlog's own files."""


@functools.cache
def relative(filename: str) -> tuple[str, bool]:
    """Return the name of a file of this process, and whether it is the project's."""
    if filename.startswith("<"):
        return filename, False
    path = os.path.realpath(filename)
    if recorder.tree and _is_in(path, root := os.path.realpath(recorder.tree.root)):
        prefixes = map(os.path.realpath, (sys.prefix, sys.base_prefix))
        is_of_python = any(_is_in(path, prefix) and _is_in(prefix, root) for prefix in prefixes)
        if not is_of_python and f"-packages{os.sep}" not in path:
            return os.path.relpath(path, root), True
    folders = [folder for folder in map(os.path.realpath, sys.path) if _is_in(path, folder)]
    return os.path.relpath(path, max(folders, key=len, default=os.path.dirname(path))), False


def _is_in(path: str, folder: str) -> bool:
    return path.startswith(os.path.join(folder, ""))


def function_at(path: str, line: int) -> tuple[str, int, int] | None:
    """Return the name, first line and last line of the innermost function around a line of a Python file."""
    around = [function for function in _functions_in(path) if function[1] <= line <= function[2]]
    return around[-1] if around else None


@functools.lru_cache(maxsize=512)
def _functions_in(path: str) -> list[tuple[str, int, int]]:
    """List a file's functions, each before those inside it. A comprehension is a part of its function."""
    try:
        with tokenize.open(path) as file:
            codes = [compile(file.read(), path, "exec", dont_inherit=True)]
    except (OSError, SyntaxError, ValueError):
        return []
    for code in codes:  # It grows meanwhile.
        codes += [constant for constant in code.co_consts if isinstance(constant, CodeType)]
    named = (code for code in codes if code.co_name == "<module>" or not code.co_name.startswith("<"))
    return [(code.co_qualname, code.co_firstlineno, last_line(code)) for code in named]


def last_line(code: CodeType) -> int:
    return max((line for *_, line in code.co_lines() if line), default=code.co_firstlineno)
