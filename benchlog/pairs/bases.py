"""Opens the base so that both sides run the same benchmark, and says why a benchmark has no such pair of sides."""

import ast
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath

from benchlog.config import config_loader
from benchlog.errors import BenchlogError
from benchlog.judging.paired_series import PairedTest
from benchlog.judging.series_cases import by_series
from benchlog.model import asv_names
from benchlog.model.pytest_names import is_test
from benchlog.model.text import listed
from benchlog.pairs.methods import Look
from benchlog.pairs.pair import look_at
from benchlog.pairs.player import Behaviour
from benchlog.sides.commit_checkout import copy_from_working_tree
from benchlog.sides.pool import Borrowing, Sides
from benchlog.sides.side import Side
from benchlog.sides.tasks import CannotRunError, LeakError, Task

_FILE_OF_TESTS = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py")
_FOLDER_OF_TESTS = re.compile(r"_*(tests?|testing|bench(es|marks?)?|perf(ormance)?)_*", re.I)
_BENCHMARK = re.compile(r"test|bench|(time|timeraw|mem|peakmem|track)_")


_FAILS = "it fails at the base"


class NotAtBaseError(CannotRunError):
    """The base does not have the benchmark, and cannot run this commit's either."""


class Matching:
    """Finds, for each series of a task, two sides that run one version of its benchmark.

    Under pytest and asv that is this commit's version, or else the base's. Any other script is a part of what is
    measured, and the base borrows it only if it has none that works.
    """

    def __init__(
        self, sides: Sides, commit: str, task: Task, head: Look, open_head: Callable[[str], Side], ref: str | None
    ) -> None:
        """`open_head` makes another side like the head, in a checkout of the name that it is given."""
        self._sides, self._commit, self._task, self._ref = sides, commit, task, ref
        self._head, self._open_head = head, open_head
        self._files: list[str] = []
        """The files of benchmarks that differ between the sides."""
        self._old_texts: dict[str, bytes] = {}
        self.remark = ""
        """What the commit has changed in the benchmarks, if anything."""

    def open_base(self, may_borrow: bool) -> Look:
        """Return the base with this commit's benchmarks. It reports nothing if it cannot run those."""
        base = self._open("base", "absent scripts" if may_borrow else "nothing")
        self._take_benchmarks(base)
        try:
            return look_at(base)
        except CannotRunError as error:
            if not _is_failure(error):
                raise
            if self._old_texts:
                return Look(base, [], Behaviour())
            if self._task.variant.asv or not (may_borrow or self._files):
                raise
            if base.borrowed or not _is_in_its_suite(base):
                raise NotAtBaseError(self._commit, f"the base does not have it, and cannot run it: {error}") from None
            if not (other := self._open("base", "changed scripts")).borrowed:
                raise
            return look_at(other)

    def pairs_of_sides(
        self, base: Look, tests: Sequence[PairedTest], may_borrow: bool
    ) -> Iterator[tuple[Look, Look, list[PairedTest]]]:
        """Yield each base and head with the tests that they serve. End the other tests, as new or as unproven."""
        head, left = self._head, [test for test in tests if test.is_open]
        served = reported(base, left)
        yield base, head, _noted(served, _borrowed_note(base.side))
        left = [test for test in left if test not in served]
        if left and self._old_texts:
            base = self._with_its_own_benchmarks()
            if known := reported(base, left):
                head = self._with_old_benchmarks(base.side)
                served = reported(head, known)
                yield base, head, _noted(served, "both sides ran the base's version of it")
                for test in set(known) - set(served):
                    test.give_up("no version of it runs on both sides; change it apart from the code that it measures")
                left = [test for test in left if test not in known]
        elif left and may_borrow and not base.side.borrowed and (other := self._with_our_scripts()):
            served = reported(other, left)
            yield other, head, _noted(served, _borrowed_note(other.side))
            left = [test for test in left if test not in served]
        for test in left:
            # Asked for a benchmark that it lacks, an asv suite reports a failure.
            if _fails_by_itself(base, test.key.benchmark) and not (self._task.variant.asv and self._files):
                test.give_up(_FAILS)
            elif test.case.history:
                test.give_up("the base does not report it")
            else:
                test.mark_new("the base does not have it")

    def _open(self, name: str, borrowing: Borrowing) -> Side:
        return self._sides.open(self._commit, self._task, name, ref=self._ref, borrowing=borrowing)

    def _take_benchmarks(self, base: Side) -> None:
        """Give the base this commit's files of benchmarks. An asv side has taken them already."""
        head, git = self._head.side.checkout, base.context.workspace.git()
        if self._task.variant.asv:
            self._files = list(base.borrowed)
        else:
            names = {run.benchmark for run in self._head.runs}
            self._files = files_of_tests(names, base.checkout.differing | head.differing)
            copy_from_working_tree(head.root, base.checkout.root, self._files)
            base.borrowed = sorted({*base.borrowed, *self._files})
        self._old_texts = {name: text for name in self._files if (text := git.file_at(self._commit, name)) is not None}
        new_texts = {name: (head.root / name).read_bytes() for name in self._files if (head.root / name).is_file()}
        self.remark = changed_benchmarks(self._old_texts, new_texts)

    def _with_its_own_benchmarks(self) -> Look:
        """Return the base with its own version of the files that it has. The command may name the others."""
        base = self._open("base-own", "no benchmarks")
        absent = [name for name in self._files if name not in self._old_texts and not name.endswith("conftest.py")]
        copy_from_working_tree(self._head.side.checkout.root, base.checkout.root, absent)
        base.borrowed = sorted({*base.borrowed, *absent})
        return look_at(base)

    def _with_old_benchmarks(self, base: Side) -> Look:
        head = self._open_head("head-old")
        copy_from_working_tree(base.checkout.root, head.checkout.root, self._old_texts)
        with _unless_it_fails():
            return look_at(head)
        return Look(head, [], Behaviour())

    def _with_our_scripts(self) -> Look | None:
        """Return the base with the working tree's version of the files that the command names, if any differs."""
        with _unless_it_fails():
            if (base := self._open("base", "changed scripts")).borrowed:
                return look_at(base)
        return None


def reported(look: Look, tests: Sequence[PairedTest]) -> list[PairedTest]:
    """List the tests whose series the execution gave. It counted nothing, so for a count its benchmark will do."""
    series = by_series(look.runs)
    benchmarks = {key.benchmark for key in series}
    return [test for test in tests if test.key in series or (test.case.is_count and test.key.benchmark in benchmarks)]


def _is_failure(error: CannotRunError) -> bool:
    """Say whether the command itself failed, as against being killed or running the wrong code."""
    return error.state == "failed" and not isinstance(error, LeakError)


@contextmanager
def _unless_it_fails() -> Iterator[None]:
    try:
        yield
    except CannotRunError as error:
        if not _is_failure(error):
            raise


def _fails_by_itself(base: Look, benchmark: str) -> bool:
    """Say whether the base failed to run a benchmark of its own. One that it has borrowed may be too new for it."""
    side = base.side
    failed = {run.benchmark for run in base.runs if run.status != "ok"}
    if side.task.variant.asv:
        return not side.borrowed and not failed.isdisjoint([benchmark, asv_names.IMPORT])
    return benchmark in failed and not any(name.endswith(benchmark.partition("::")[0]) for name in side.borrowed)


def _noted(tests: list[PairedTest], note: str) -> list[PairedTest]:
    for test in tests:
        test.notes.append(note)
    return tests


def _borrowed_note(base: Side) -> str:
    if not base.borrowed:
        return ""
    return f"the base ran this commit's {listed(list(base.borrowed), 1)} against its own library"


def _is_in_its_suite(base: Side) -> bool:
    """Return False only if the task is of a tracked benchlog.yaml, and the base's own file does not list it."""
    workspace = base.context.workspace
    if base.task.command or not workspace.config_path.is_relative_to(workspace.root):
        return True
    path = base.checkout.root / workspace.config_path.relative_to(workspace.root)
    if not path.exists():
        return False
    with suppress(BenchlogError):
        return base.task.variant.entry in config_loader.load(path.parent, {"BENCHLOG_CONFIG": str(path)}).benchmarks
    return True


def files_of_tests(benchmarks: Collection[str], files: Collection[str]) -> list[str]:
    """Return those of the files that belong to these tests: files of tests, and all in a folder of tests."""
    own = {PurePosixPath(name.partition("::")[0]) for name in benchmarks if is_test(name)}
    folders = {folder for path in own for folder in path.parents if _FOLDER_OF_TESTS.fullmatch(folder.name)}

    def belongs(path: PurePosixPath) -> bool:
        # A test's name begins at pytest's root, which may lie below the repository's.
        is_inside = any(f"/{folder}/" in f"/{path}" for folder in folders)
        return is_inside or bool(_FILE_OF_TESTS.fullmatch(path.name)) or any(f"/{path}".endswith(f"/{f}") for f in own)

    return sorted(name for name in files if own and belongs(PurePosixPath(name)))


def changed_benchmarks(before: Mapping[str, bytes], after: Mapping[str, bytes]) -> str:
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
