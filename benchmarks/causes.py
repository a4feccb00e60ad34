"""How often `run --against` puts the right function, line or module first, for regressions planted in real libraries.

Usage: python -m benchmarks.causes FOLDER_FOR_LIBRARIES [functions] [memory] [imports]
It runs on the Python that starts it, and needs a C compiler and Cython.
"""

import ast
import json
import os
import shutil
import subprocess
import sys
import sysconfig
from collections import Counter
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from benchlog.pairs import stack_samples
from benchmarks import planted, slowdowns
from benchmarks.harness import Targets, python
from benchmarks.planted import Insertion
from benchmarks.repository import commit, git, in_new_repository
from benchmarks.slowdowns import Planted, Workload

_TOOLS = {
    "COMPILE": f"cc -O2 -g -fno-inline -shared -fPIC -w -I{sysconfig.get_path('include')}",
    "CYTHON": f"{sys.executable} -m cython -3",
}


def main() -> None:
    libraries, parts = Path(sys.argv[1]).resolve(), sys.argv[2:] or ["functions", "memory", "imports"]
    _fetch(libraries)
    targets = Targets("The right cause comes first")
    if "functions" in parts:
        cases = (*slowdowns.PLANTED[:10], *planted.CONCURRENT, *planted.NATIVE)
        ours, plain = map(sum, zip(*(_of_function(case, libraries) for case in cases), strict=True))
        print(f"  py-spy's self time puts it first in {plain} of {len(cases)}")
        targets.at_least(f"functions, of {len(cases)}", ours, 18)
    for part, insertions in (("memory", planted.MEMORY), ("imports", planted.IMPORTS)):
        if part in parts:
            targets.at_least(f"{part}, of 10", sum(_of_insertion(case, libraries) for case in insertions), 9)
    targets.finish()


def _fetch(libraries: Path) -> None:
    pip = [sys.executable, "-m", "pip", "--quiet"]
    if not libraries.exists():
        subprocess.run([*pip, "install", "--no-deps", "--target", libraries, *slowdowns.LIBRARIES.values()], check=True)
    if not (libraries / "msgpack").exists():
        archives = libraries / "archives"
        subprocess.run(
            [*pip, "download", "--no-deps", "--no-binary", ",".join(planted.BUILDS), "-d", archives, *planted.COMPILED],
            check=True,
        )
        for name in planted.BUILDS:
            shutil.unpack_archive(next(archives.glob(f"{name}-*.tar.gz")), archives)
            shutil.copytree(next(archives.glob(f"{name}-*/**/{name}/__init__.py")).parent, libraries / name)


def _proven(file: str, workload: Workload, edit: Callable[[str], str], metric: str, libraries: Path) -> list[Any]:
    """Commit the libraries and then the edit, and return the functions of the metric's explanation."""
    for name in (*slowdowns.LIBRARIES.keys() - {"six"}, *planted.BUILDS):
        shutil.copytree(libraries / name, name, ignore=shutil.ignore_patterns("*.so", "_cmsgpack.c", "__pycache__"))
    shutil.copy(libraries / "six.py", ".")
    entry = {"run": f"{sys.executable} bench.py", "setup": planted.BUILDS.get(file.partition("/")[0], "")}
    suite = {"benchmarks": {"library": entry}, "suite": {"env": _TOOLS}}
    suite |= {"rules": [{"mute": True}, {"metric": metric, "mute": False}]}  # type: ignore[dict-item]
    files = {
        "bench.py": slowdowns.BENCH.format(**vars(workload)),
        "benchlog.yaml": json.dumps(suite),
        ".gitignore": "__pycache__\n",
    }
    for text in (Path(file).read_text(), edit(Path(file).read_text())):
        git("add", "--all")
        commit(files | {file: text})
    results = json.loads(python(["-m", "benchlog", "run", "--against", "HEAD^", "--json"], {}).printed)["results"]
    why = next((result["why"] for result in results if result["metric"] == metric), None)
    functions: list[Any] = why["functions"] if why else []
    return functions


def _of_function(case: Planted, libraries: Path) -> tuple[bool, bool]:
    """Return whether benchlog puts the right function first, and whether py-spy's self time does."""

    def edit(text: str) -> str:
        assert text.count(case.old) == 1, f"{case.file} has the text to edit {text.count(case.old)} times"
        return text.replace(case.old, case.new)

    def is_right(name: str) -> bool:
        return any(name.rpartition(".")[2] == answer.rpartition(".")[2] for answer in case.answers)

    with in_new_repository():
        functions = _proven(case.file, case.workload, edit, "step_wall", libraries)
        subprocess.run(
            planted.BUILDS.get(case.file.partition("/")[0], ":"), shell=True, env=os.environ | _TOOLS, check=True
        )
        ours, plain = functions[0]["name"] if functions else "unexplained", _most_sampled()
    print(f"  {'right' if is_right(ours) else 'WRONG'} {case.kind}: {ours}; py-spy: {plain}", flush=True)
    return is_right(ours), is_right(plain)


def _most_sampled() -> str:
    """Return the function with the most samples of its own. To be fair to it, only the project's count."""
    subprocess.run(
        [*(stack_samples.command(Path("samples")) or ()), sys.executable, "bench.py"], capture_output=True, check=False
    )
    own: Counter[str] = Counter()
    for line in Path("samples").read_text().splitlines():
        stack, _, count = line.rpartition(" ")
        for name, _, place in (frame.partition(" (") for frame in reversed(stack.split("thread (")[-1].split(";")[1:])):
            if (
                Path(place.split(":")[0]).resolve().is_relative_to(Path.cwd())
                and ":" in place
                and "<" not in name + place
            ):
                own[name] += int(count) * ("importlib" not in stack)
                break
    return max(own, key=own.__getitem__, default="nothing")


def _of_insertion(case: Insertion, libraries: Path) -> bool:
    place = 0

    def edit(text: str) -> str:
        nonlocal place
        lines, place, indent = text.split("\n"), text.count("\n") + 1, 0
        for node in ast.walk(ast.parse(text)):
            if isinstance(node, ast.FunctionDef) and node.name == case.function:
                place, indent = node.body[0].lineno - 1, node.body[0].col_offset
        return "\n".join([*lines[:place], " " * indent + case.line, *lines[place:]])

    with in_new_repository():
        functions = _proven(
            case.file, case.workload, edit, "command_wall" if case.answer else "command_peak_memory", libraries
        )
    first: Mapping[str, Any] = functions[0] if functions else {"name": "unexplained", "file": "", "line": 0}
    is_right = first["name"] == case.answer if case.answer else (first["file"], first["line"]) == (case.file, place + 1)
    print(
        f"  {'right' if is_right else 'WRONG'} {case.file}: {first['name']} at {first['file']}:{first['line']}",
        flush=True,
    )
    return bool(is_right)


if __name__ == "__main__":
    main()
