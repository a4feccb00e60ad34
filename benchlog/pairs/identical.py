"""Finds the benchmarks that run no code and read no file that differs between two sides. Those need no pairs.

It goes by each side's first execution, which the kernel watched. Whatever that could not show counts as a difference.
"""

import ast
import filecmp
import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath

from benchlog.judging.paired_series import PairedTest
from benchlog.model.pytest_names import is_test
from benchlog.pairs import pair
from benchlog.sides import references
from benchlog.sides.edits import UNREADABLE, Edits
from benchlog.sides.environment.dependency_changes import Changes
from benchlog.sides.loaded_files import Audit, Use
from benchlog.sides.side import Side
from benchlog.sides.tasks import CannotRunError, Task

_MOST_RETRIES = 2
_LARGEST_SCRIPT = 1 << 20
_OF_TOOLS = {"__pycache__", ".pytest_cache"}


def may_be(test: PairedTest) -> bool:
    """Say whether a series may pass with no pairs. One whose own run looks slow is measured in any case.

    So is an output, which the sides' first executions have given already.
    """
    return not (test.history.judgement.suspect or test.case.metric.output)


def with_edits(task: Task, changes: Changes, base: str, head: str) -> Task:
    """Return the task so that its sides report which of the differences between two commits they touch."""
    edits = Edits(changes.files, lambda name: [changes.content(commit, name) for commit in (base, head)])
    return replace(task, edits=edits)


def among(tests: Sequence[PairedTest], base: Side, head: Side) -> list[PairedTest]:
    """Return those of the tests whose benchmarks are identical on the two sides. See also `shared_inputs.py`."""
    candidates = list(filter(may_be, tests))
    if not (candidates and head.task.edits and _are_set_up_alike(base, head)):
        return []
    comparison = _Comparison(base, head, head.task.edits)
    names = {test.key.benchmark for test in candidates}
    if comparison.may_differ_on_another_path():
        return []
    with suppress(CannotRunError):
        untouched = _untouched(comparison, names, base, head)
        return [test for test in candidates if test.key.benchmark in untouched]
    return []


def _are_set_up_alike(base: Side, head: Side) -> bool:
    """Say whether the sides have the same Python, packages and build, and all that they did could be seen."""
    environments = (base.environment, head.environment)
    packages = {"python", *base.environment.packages, *head.environment.packages}
    setup = head.task.variant.about.setup
    return not (
        base.blind_spot(head)
        or any(side.checkout.compiled_sources or not side.audit.is_traced for side in (base, head))
        or any(environment.is_built for environment in environments)
        or any(base.environment.version_of(name) != head.environment.version_of(name) for name in packages)
        or any(PurePosixPath(name).name in setup for name in base.checkout.differing)
        or head.task.lost_variables
    )


def _untouched(comparison: "_Comparison", names: set[str], base: Side, head: Side) -> set[str]:
    """Leave out the benchmarks that touched a difference, and run the rest again until they touch none.

    Only the first test to need a shared fixture or a cached value runs its code. Without that test, the next one does.
    """

    def runs_alone(benchmark: str) -> bool:
        variant = head.task.variant
        return benchmark not in ("", variant.name) if variant.asv else is_test(benchmark)

    audits, retries = (base.audit, head.audit), 0
    while touched := comparison.touched(*audits):
        if retries == _MOST_RETRIES or not all(map(runs_alone, touched)):
            return set()
        names = set(filter(runs_alone, names - touched))
        if retries:  # They share something, as the tests of one file often do.
            names = {name for name in names if _file_of(name) not in map(_file_of, touched)}
        if not names:
            break
        env = pair.test_time(len(names))
        audits, retries = (base.trace(names, env), head.trace(names, env)), retries + 1
    return names


def _file_of(benchmark: str) -> str:
    return benchmark.partition("::")[0] if is_test(benchmark) else benchmark.partition(".")[0]


class _Comparison:
    def __init__(self, base: Side, head: Side, edits: Edits) -> None:
        self._base, self._head, self._edits = base, head, edits
        self._tracked = set(base.context.workspace.git().tracked_files(with_submodules=True))
        self._differing = base.checkout.differing | head.checkout.differing
        self._tracked |= self._differing

    def touched(self, base: Audit, head: Audit) -> set[str]:
        """Return the benchmarks during which either side used something that differs. "" is for any other time."""
        if any(self._has_other_environment(*each) for each in ((self._base, base), (self._head, head))):
            return {""}
        touched = set()
        for benchmark in base.uses.keys() | head.uses.keys():
            olds, news = (audit.uses.get(benchmark, set()) for audit in (base, head))
            takes_other_paths = any(use.name in self._tracked for use in olds ^ news)
            if takes_other_paths or any(map(self._differs, olds | news)):
                touched.add(benchmark)
        return touched

    def _differs(self, use: Use) -> bool:
        path = PurePosixPath(use.name)
        if use.kind == "ran" or any(str(folder) in self._differing for folder in path.parents):
            return True
        if not _OF_TOOLS.isdisjoint(path.parts) or use == Use("looked", ".git"):
            return False
        old, new = (side.checkout.root / path for side in (self._base, self._head))
        if use.name in self._differing:
            if use.kind != "imported":
                return True
            edit = self._edits.of(use.name)
            return edit.at_import or (bool(edit.functions) and not self._head.has_marks)
        if old.is_dir() and new.is_dir():
            return use.kind == "read" and set(os.listdir(old)) - _OF_TOOLS != set(os.listdir(new)) - _OF_TOOLS
        if old.resolve() != old and self._target_of(self._base, old) != self._target_of(self._head, new):
            return True
        if old.resolve() != old and (target := self._target_of(self._base, old)) in self._differing:
            return use.kind != "imported" or self._differs(Use("imported", target))
        return use.name not in self._tracked and not self._is_same_file(old, new)

    @staticmethod
    def _target_of(side: Side, link: Path) -> str:
        return str(link.resolve()).removeprefix(f"{side.checkout.root}/")

    def _has_other_environment(self, side: Side, audit: Audit) -> bool:
        """Say whether the side read a file of its own virtual environment that is not the same in the other's."""
        old, new, own = (each.environment.folder for each in (self._base, self._head, side))
        if not (old and new and own):
            return bool(old or new)
        files = (path.relative_to(own) for path in audit.read if path.is_relative_to(own))
        return not all(self._is_same_file(old / name, new / name) for name in files)

    def _is_same_file(self, old: Path, new: Path) -> bool:
        """Compare a file that was copied or made for each side. Each side's own folders may be written in it."""
        if not (old.is_file() and new.is_file()):
            return old.is_dir() == new.is_dir() and old.exists() == new.exists()
        if filecmp.cmp(old, new):
            return True
        is_small = max(old.stat().st_size, new.stat().st_size) < _LARGEST_SCRIPT
        return is_small and _without_folders(old, self._base) == _without_folders(new, self._head)

    def may_differ_on_another_path(self) -> bool:
        """Say whether the program could meet a difference that it did not run into: by chance, or by looking for it."""
        imported = {use.name for uses in self._head.audit.uses.values() for use in uses if use.kind == "imported"}
        edits = {name: self._edits.of(name) for name in imported & self._differing}
        unseen = {name.rpartition(".")[2] for edit in edits.values() for name in edit.functions}
        unseen |= set(self._names_of_files(self._differing - imported))
        observable = {name for edit in edits.values() for name in edit.observable}
        if not (unseen or observable):
            return False
        try:
            paths = {name: self._head.checkout.root / name for name in imported & self._tracked if name.endswith(".py")}
            sources = {name: ast.parse(path.read_bytes()) for name, path in paths.items() if path.is_file()}
        except UNREADABLE:
            return True
        functions = {name: edit.functions for name, edit in edits.items()}
        if observable and observable & references.inspected(sources, functions):
            return True
        if self._can_be_steered():
            return bool(unseen & references.mentioned(sources)) or any(name.endswith("__") for name in unseen)
        return bool(unseen & references.reached_by_chance(sources))

    def _names_of_files(self, files: Collection[str]) -> Iterator[str]:
        """Yield the word by which a program would open or import each file."""
        for path in map(PurePosixPath, files):
            if path.suffix != ".py":
                yield path.name
            elif (edit := self._edits.of(str(path))).at_import or edit.functions:
                yield path.parent.name if path.stem == "__init__" else path.stem

    def _can_be_steered(self) -> bool:
        """Say whether the program uses the network, or has changed a file that it read, as for its next run."""
        audit, context = self._head.audit, self._head.context
        if any(not address.startswith("/") for address in audit.called):
            return True
        ours = (context.scratch.folder, Path("/dev"), Path("/proc"), Path("/sys"))
        files = (path for path in audit.read if not any(map(path.is_relative_to, ours)))
        return any(_OF_TOOLS.isdisjoint(path.parts) and _was_changed(path, audit.started) for path in files)


def _without_folders(path: Path, side: Side) -> bytes:
    content = path.read_bytes()
    for folder in filter(None, (side.environment.folder, side.checkout.root)):
        content = content.replace(bytes(folder), b"")
    return content


def _was_changed(path: Path, since: float) -> bool:
    with suppress(OSError):
        return path.suffix != ".py" and path.is_file() and path.stat().st_mtime >= since
    return False
