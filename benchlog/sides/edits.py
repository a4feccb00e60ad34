"""Compares two versions of Python files by function, and makes each function that differs say when it runs.

The marks are put into a side's own checkout for an execution that is not timed. Unlike a tracer, they slow no other
function, and work in every thread and child process. A compiler such as Numba fails on one, and does not pass it by.
"""

import ast
import configparser
import functools
import tomllib
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

Function = ast.FunctionDef | ast.AsyncFunctionDef
UNREADABLE = (SyntaxError, ValueError, RecursionError)

# The kernel sees the call of `access`, and `startup/sitecustomize.py` clears the record at each new benchmark.
_MARK = "{0!r} in __import__('posix').__dict__ or __import__('posix').__dict__.update({{{0!r}: __import__('posix').access({0!r}, 0)}})"  # noqa: E501
_PLAIN_DECORATORS = {"staticmethod", "classmethod", "property"}
_PLAIN_DEFAULTS = (ast.Constant, ast.Name, ast.Attribute, ast.UnaryOp, ast.Tuple, ast.expr_context, ast.unaryop)


@dataclass(frozen=True)
class Edit:
    """How two versions of one file differ, apart from comments and layout."""

    at_import: bool
    """Whether importing it runs other code: an import, a constant, a class, a decorator or a default."""
    functions: frozenset[str] = frozenset()
    """Those that were edited, added or removed, each as `name` or `Class.name`."""
    observable: frozenset[str] = frozenset()
    """What a program could notice with no call: the name of a function that one version lacks, or `name.__doc__`."""


class Edits:
    """The edits of the Python files that differ between two commits."""

    def __init__(self, files: Collection[str], versions_of: Callable[[str], list[bytes | None]]) -> None:
        self._files = {name for name in files if name.endswith((".py", "pyproject.toml", "tox.ini", "setup.cfg"))}
        self._versions_of = versions_of
        self.of = functools.cache(self._of)

    def _of(self, name: str) -> Edit:
        """Return the edit of a file. One that cannot be compared by function differs as a whole."""
        old, new = self._versions_of(name) if name in self._files else (None, None)
        if old is None or new is None:
            return Edit(at_import=True)
        try:
            if not name.endswith(".py"):
                return Edit(at_import=_settings_of_pytest(name, old) != _settings_of_pytest(name, new))
            return compare(ast.parse(old), ast.parse(new), PurePosixPath(name).stem)
        except (*UNREADABLE, configparser.Error):
            return Edit(at_import=True)

    @contextmanager
    def marked_in(self, root: Path) -> Iterator[None]:
        """Mark the functions that differ in a checkout, and put its files back afterwards."""
        with ExitStack() as restoring:
            for name in sorted(self._files):
                path, edit = root / name, self.of(name)
                if edit.functions and path.is_file() and path.resolve() == path:
                    source = path.read_bytes()
                    restoring.callback(path.write_bytes, source)
                    path.write_bytes(_with_marks(source, edit.functions, f"/benchlog-note/ran {path}"))
            yield


def _settings_of_pytest(name: str, content: bytes) -> object:
    if name.endswith(".toml"):
        return tomllib.loads(content.decode()).get("tool", {}).get("pytest")
    parser = configparser.RawConfigParser()
    parser.read_string(content.decode())
    return {section: parser.items(section) for section in ("pytest", "tool:pytest") if section in parser}


def compare(old: ast.Module, new: ast.Module, module: str) -> Edit:
    """Compare two versions of a module. Their trees are taken apart on the way."""
    old_docstrings, new_docstrings = _take_docstrings(old, module), _take_docstrings(new, module)
    old_code, new_code = _code_of_functions(old), _code_of_functions(new)
    functions = {name for name in old_code.keys() | new_code.keys() if old_code.get(name) != new_code.get(name)}
    one_sided = old_code.keys() ^ new_code.keys()
    observable = {name.rpartition(".")[2] for name in one_sided}
    observable |= {f"{owner}.__doc__" for owner, _ in old_docstrings ^ new_docstrings}
    at_import = _outline(old, one_sided) != _outline(new, one_sided)
    return Edit(at_import, frozenset(functions), frozenset(observable))


def functions_in(node: ast.AST, prefix: str = "") -> Iterator[tuple[str, Function]]:
    """Yield each function and method with its name. One that is defined inside another is a part of that."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function):
            yield prefix + child.name, child
        elif isinstance(child, ast.ClassDef):
            yield from functions_in(child, f"{prefix}{child.name}.")
        elif not isinstance(child, ast.expr):
            yield from functions_in(child, prefix)


def _take_docstrings(tree: ast.Module, module: str) -> set[tuple[str, str]]:
    """Remove each statement that is only a string. Return the docstrings, each with the name of its owner."""
    docstrings = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | Function):
            if text := ast.get_docstring(node, clean=False):
                docstrings.add((getattr(node, "name", module), text))
            node.body = [statement for statement in node.body if not _is_text(statement)]
    return docstrings


def _is_text(statement: ast.stmt) -> bool:
    value = statement.value if isinstance(statement, ast.Expr) else None
    return isinstance(value, ast.Constant) and isinstance(value.value, str)


def _code_of_functions(tree: ast.Module) -> dict[str, list[str]]:
    code = defaultdict(list)  # A property's getter and setter have one name.
    for name, function in functions_in(tree):
        code[name].append(ast.dump(function))
    return dict(code)


def _outline(tree: ast.Module, one_sided: Collection[str]) -> str:
    """Return what importing the module runs. Of a plain function that is only the binding of its name."""
    left_out = set()
    for name, function in functions_in(tree):
        function.body = []
        if _is_plain(function):
            function.args, function.returns = ast.arguments([], [], None, [], [], None, []), None
            if name in one_sided:
                left_out.add(function)
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef):
            node.body = [statement for statement in node.body if statement not in left_out]
    return ast.dump(tree)


def _is_plain(function: Function) -> bool:
    """Say whether defining the function runs no code, and changes nothing until it is called."""
    defaults = filter(None, [*function.args.defaults, *function.args.kw_defaults])
    return (
        not function.name.endswith("__")
        and all(ast.unparse(decorator) in _PLAIN_DECORATORS for decorator in function.decorator_list)
        and all(isinstance(node, _PLAIN_DEFAULTS) for default in defaults for node in ast.walk(default))
        and not any(isinstance(node, ast.Call) for node in ast.walk(function))
    )


def _with_marks(source: bytes, names: Collection[str], note: str) -> bytes:
    tree = ast.parse(source)
    for name, function in functions_in(tree):
        if name in names:
            function.body.insert(_is_text(function.body[0]), ast.parse(_MARK.format(f"{note}/{name}")).body[0])
    shebang = source.partition(b"\n")[0] + b"\n" if source.startswith(b"#!") else b""
    return shebang + ast.unparse(tree).encode()
