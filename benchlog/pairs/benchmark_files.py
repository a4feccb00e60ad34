"""Tells the files of a suite of pytest or asv from the code that it measures, and says how a commit changed them."""

import ast
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import PurePosixPath

from benchlog.model.pytest_names import is_test
from benchlog.model.text import listed

_FILE_OF_TESTS = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
_FOLDER_OF_TESTS = re.compile(r"_*(tests?|testing|bench(es|marks?)?|perf(ormance)?)_*", re.I)
_BENCHMARK = re.compile(r"test|bench|(time|timeraw|mem|peakmem|track)_")


def of_pytest(benchmarks: Collection[str], files: Collection[str]) -> list[str]:
    """Return those of the files that belong to these tests: files of tests, and all in a folder of tests."""
    own = {PurePosixPath(name.partition("::")[0]) for name in benchmarks if is_test(name)}
    folders = {folder for path in own for folder in path.parents if _FOLDER_OF_TESTS.fullmatch(folder.name)}

    def belongs(path: PurePosixPath) -> bool:
        # A test's name begins at pytest's root, which may lie below the repository's.
        is_inside = any(f"/{folder}/" in f"/{path}" for folder in folders)
        return is_inside or bool(_FILE_OF_TESTS.fullmatch(path.name)) or any(f"/{path}".endswith(f"/{f}") for f in own)

    return sorted(name for name in files if own and belongs(PurePosixPath(name)))


def changes(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
    """List the benchmarks that were added, edited, moved and removed, given the two versions of the files that differ.

    A file is listed itself if none of its benchmarks accounts for its change.
    """
    old, new = _benchmarks(before), _benchmarks(after)
    added, removed = new.keys() - old.keys(), old.keys() - new.keys()
    moved = []
    for name in sorted(added):
        if source := next((other for other in sorted(removed) if old[other] == new[name]), None):
            moved.append(f"{source} to {name}")
            added.remove(name)
            removed.remove(source)
    edited = [name for name in old.keys() & new.keys() if old[name] != new[name]]
    explained = {name.partition("::")[0] for name in [*edited, *old.keys() ^ new.keys()]}
    edited += [file for file in before if file not in explained and before[file] != after.get(file)]
    groups = {"added": added, "edited": edited, "moved": moved, "removed": removed}
    return "; ".join(f"{word} {listed(sorted(names), 10)}" for word, names in groups.items() if names)


def _benchmarks(files: Mapping[str, bytes]) -> dict[str, str]:
    """Return the code of each benchmark, without its name, its layout and its comments."""
    found = {}
    for file, text in files.items():
        with suppress(SyntaxError, ValueError):
            for top in ast.parse(text).body if file.endswith(".py") else ():
                prefix, nodes = (f"{top.name}::", top.body) if isinstance(top, ast.ClassDef) else ("", [top])
                for node in nodes:
                    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and _BENCHMARK.match(node.name):
                        parts = [node.args, *node.decorator_list, *node.body]
                        found[f"{file}::{prefix}{node.name}"] = "".join(map(ast.dump, parts))
    return found
