"""Reads from a program's source what it could run or open on another path than the one that it took.

It goes by names alone, so it errs towards finding more.
"""

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import PurePosixPath

from benchlog.sides.edits import Function, functions_in

_PICKS = {"choice", "choices", "sample", "shuffle"}
_CHANCE = {
    *_PICKS,
    *("random", "Random", "SystemRandom", "default_rng", "rand", "randn", "randint", "randrange", "getrandbits"),
    *("uniform", "urandom", "secrets", "uuid1", "uuid4", "getpid", "hash", "getloadavg"),
    *("time", "time_ns", "monotonic", "monotonic_ns", "perf_counter", "perf_counter_ns", "now", "today"),
}

Sources = Mapping[str, ast.Module]
"""The files of the repository that a program imported, by their names."""


def mentioned(sources: Sources) -> set[str]:
    return set().union(*map(_names_in, sources.values()))


def inspected(sources: Sources, apart_from: Mapping[str, Collection[str]]) -> set[str]:
    """Return the names that the files ask for without calling them, and each `name.__doc__` that they read.

    `apart_from` has the functions of each file that do not count.
    """
    names = set()
    for file, tree in sources.items():
        skipped = (function for name, function in functions_in(tree) if name in apart_from.get(file, ()))
        left_out = {node for function in skipped for node in ast.walk(function)}
        left_out |= {node.func for node in ast.walk(tree) if isinstance(node, ast.Call)}
        for node in set(ast.walk(tree)) - left_out:
            match node:
                case ast.Name(id="__doc__"):
                    names.add(f"{PurePosixPath(file).stem}.__doc__")
                case ast.Attribute(value=owner, attr="__doc__"):
                    names.add(ast.unparse(owner).rpartition(".")[2] + ".__doc__")
                case ast.Call(func=ast.Name(id="getdoc") | ast.Attribute(attr="getdoc"), args=[owner]):
                    names.add(ast.unparse(owner).rpartition(".")[2] + ".__doc__")
                case ast.Attribute(attr=name) | ast.alias(name=name) | ast.Constant(value=str(name)):
                    names.add(name)
    return names


def reached_by_chance(sources: Sources) -> set[str]:
    """Return the names that the program can reach from a branch on a random number, a clock or a process id."""
    scopes = {file: list(_scopes_of(tree)) for file, tree in sources.items()}
    chance, reached = set(_CHANCE), set()
    for _ in range(2):  # The second time, a function that returns such a value is known in every file.
        for file, tree in sources.items():
            own = _holding_chance(tree, chance)
            chance |= own & {function.name for _, function in functions_in(tree)}
            for scope in scopes[file]:
                if any(own & _names_in(condition) for condition in _conditions_in(scope)):
                    reached |= _names_in(scope)
    leads_to = _definitions(sources) if reached else {}
    waiting = list(reached)
    while waiting:
        further = leads_to.get(waiting.pop(), set()) - reached
        reached |= further
        waiting += further
    return reached


def _names_in(code: ast.AST) -> set[str]:
    """Return the variables, attributes and modules that the code reads, and the words of its strings."""
    names, waiting = set(), [code]
    while waiting:
        match node := waiting.pop():
            case ast.Expr(value=ast.Constant()):
                continue
            case ast.Name(id=name, ctx=ast.Load()) | ast.Attribute(attr=name):
                names.add(name)
            case ast.alias(name=name) | ast.ImportFrom(module=str(name)):
                names.update(name.split("."))
            case ast.Constant(value=str(text)):
                names.update(re.findall(r"[\w.-]+", text), re.findall(r"\w+", text))
        waiting += ast.iter_child_nodes(node)
    return names


def _scopes_of(tree: ast.Module) -> Iterator[ast.stmt]:
    """Yield each function, and each other statement at the top of the file."""
    yield from (function for _, function in functions_in(tree))
    yield from (statement for statement in tree.body if not isinstance(statement, Function | ast.ClassDef))


def _conditions_in(scope: ast.AST) -> Iterator[ast.expr]:
    """Yield the expressions that choose what runs next. A loop's only says how often."""
    for node in ast.walk(scope):
        match node:
            case ast.If(test=chooser) | ast.IfExp(test=chooser) | ast.Match(subject=chooser):
                yield chooser
            case ast.BoolOp(values=[chooser, *_]) | ast.Subscript(slice=chooser):
                yield chooser
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name) as chooser) if name in _PICKS:
                yield chooser


def _holding_chance(tree: ast.Module, chance: set[str]) -> set[str]:
    """Return those names, and the file's variables and functions whose values come from them."""
    flows: list[tuple[set[str], set[str]]] = []
    for node in ast.walk(tree):
        match node:
            case ast.Assign(value=source) | ast.AugAssign(value=source) | ast.NamedExpr(value=source):
                flows.append((_names_in(source), _assigned_in(node)))
            case ast.AnnAssign(value=ast.expr() as source) | ast.If(test=source):
                flows.append((_names_in(source), _assigned_in(node)))
            case ast.alias(name=name, asname=str(other)):
                flows.append(({name}, {other}))
            case ast.FunctionDef(name=name):
                results = (each for each in ast.walk(node) if isinstance(each, ast.Return))
                flows.append((set().union(*map(_names_in, results)), {name}))
    held = set(chance)
    while further := set().union(*(targets for origins, targets in flows if origins & held)) - held:
        held |= further
    return held


def _assigned_in(statement: ast.AST) -> set[str]:
    stored = (node for node in ast.walk(statement) if isinstance(getattr(node, "ctx", None), ast.Store))
    return {getattr(node, "id", "") or getattr(node, "attr", "") for node in stored} - {""}


def _definitions(sources: Sources) -> dict[str, set[str]]:
    """Return for each function, class and global variable the names that using it leads to."""
    leads_to: dict[str, set[str]] = defaultdict(set)
    for tree in sources.values():
        for name, function in functions_in(tree):
            leads_to[function.name] |= _names_in(function)
            if function.name.endswith("__"):  # Such a method runs without being named.
                leads_to[name.rpartition(".")[0].rpartition(".")[2]].add(function.name)
        for statement in tree.body:
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                for name in _assigned_in(statement):
                    leads_to[name] |= _names_in(statement)
    return leads_to
