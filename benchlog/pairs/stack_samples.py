"""Makes a profile from py-spy's samples: whole stacks of every thread and process, compiled functions included."""

import functools
import re
import shutil
import sys
import sysconfig
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from benchlog.model.profiles import MOST_CALLS, ROOT, Call, Function, Profile, ProfileKind, SampledStack
from benchlog.model.pytest_names import LOOP_FILE
from benchlog.probes import places
from benchlog.sides.commit_checkout import Files

RATE = 300
"""Samples a second. py-spy stops the program for each, for about a tenth of that time."""
_MOST_STACKS, _DEEPEST = 1000, 80
_LINE = re.compile(r"(.*?thread \([^;]*);(.*) (\d{1,9})")
_FRAME = re.compile(r"(.+?) \(([^()]*?)(?::(\d{1,9}))?\)")
_SYSTEM = re.compile(
    r"/(libc|libm|libpthread|libdl|librt|libgcc_s|libstdc\+\+|libffi|ld-linux[\w-]*|libpython[\w.]*)[.-][^/]*$|/python[\d.]*$"
    r"|/lib-dynload/|(^|/)(Modules|Objects|Python|Include|Parser|sysdeps|nptl|malloc)/|/include/python\d|^/rustc/|^\?*$"
)
_WAITING_FILES = re.compile(r"/lib/python[\d.t]+/(threading|queue|selectors|subprocess|multiprocessing/|concurrent/)")
_WAITING = re.compile(
    r"nanosleep|time_sleep|pysleep|take_gil|pthread_cond|futex|PyThread_acquire|sem_(timed|clock)?wait"
)
_PREPARING = re.compile(r"importlib\._bootstrap|/_pytest/|/benchlog/compat/asv_")
_OURS = re.compile(r"/benchlog/(record|probes|pytest_plugin|model|compat)/")
_INSTALLED = re.compile(r".*/(?:(?:site|dist)-packages|lib/python[\d.t]+)/")


class Frame(NamedTuple):
    name: str
    path: str
    line: int

    @property
    def is_python(self) -> bool:
        return self.path.endswith(".py") or self.path.startswith("<")


def command(output: Path) -> list[str] | None:
    """Return the words that start a command under py-spy, or None if that is not installed."""
    if not (program := shutil.which("py-spy", path=sysconfig.get_path("scripts")) or shutil.which("py-spy")):
        return None
    options = ["--subprocesses", "--threads", "--full-filenames", "--format", "raw", "--rate", str(RATE)]
    return [program, "record", *options, *["--native"] * (sys.platform == "linux"), "--output", str(output), "--"]


class Samples:
    """Gathers those of one side's executions."""

    def __init__(self, block: Function, files: Files, is_call: bool = False) -> None:
        """Begin with no samples. `block` has the lines of the `with` statement. For a whole command it has no file.

        If it `is_call` of a test's function, only the loop that calls it counts, and not the set-up between rounds.
        """
        self._block, self._files, self._is_call = block, files, is_call
        self._stacks: Counter[tuple[Function, ...]] = Counter()
        self._lines: dict[Function, set[int]] = defaultdict(set)

    @property
    def count(self) -> int:
        return self._stacks.total()

    def add(self, collapsed: str) -> None:
        """Take in an execution. Of the block's thread only the block counts, and of any other all its work."""
        threads: dict[str, list[tuple[list[Frame], int]]] = defaultdict(list)
        for line in collapsed.splitlines():
            if match := _LINE.fullmatch(line):
                parts = filter(None, map(_FRAME.fullmatch, match[2].split(";")))
                frames = [Frame(part[1], part[2], int(part[3] or 0)) for part in parts]
                threads[match[1]].append((_after_fork(frames), int(match[3])))
        for stacks in threads.values():
            starts = [self._start_of_block(frames) for frames, _ in stacks]
            for (frames, count), start in zip(stacks, starts, strict=True):
                is_outside = not start and bool(self._block.file) and (any(starts) or _is_preparing(frames))
                if not is_outside and _is_working(frames[start:], is_in_block=bool(start)):
                    self._stacks[tuple(self._functions(frames[start:]))[-_DEEPEST:]] += count

    def profile(self, event: str, seconds_each: float) -> Profile | None:
        """Return the profile, in which a sample stands for that part of a step."""
        costs = [(stack, count * seconds_each) for stack, count in self._stacks.most_common()]
        if (profile := profile_of(event, "sampled", self._block, costs, self.count)) is None:
            return None
        return replace(profile, functions=(self._block, *map(self._with_lines, profile.functions[1:])))

    def _start_of_block(self, frames: Sequence[Frame]) -> int:
        """Return how many frames lead up to the block and hold it, or 0 if the thread is not in it."""
        block = self._block
        for depth, frame in enumerate(frames, 1):
            if self._is_call:
                if frame.path.endswith(LOOP_FILE):
                    return depth
            elif block.file and frame.path.endswith(block.file) and block.line <= frame.line <= block.last_line:
                return depth
        return 0

    def _functions(self, frames: Sequence[Frame]) -> Iterator[Function]:
        last = None
        for frame in frames:
            if _OURS.search(frame.path) or (not frame.is_python and _SYSTEM.search(frame.path)):
                continue
            function = python_function(frame, self._files.root) if frame.is_python else self._compiled_function(frame)
            if frame.line and not function.line:
                self._lines[function].add(frame.line)
            if function != last:
                yield (last := function)

    def _compiled_function(self, frame: Frame) -> Function:
        """Return it with its source file, or with its library if that has no debugging information."""
        own, library = self._files.compiled_from(frame.path), PurePosixPath(frame.path).name
        is_built_here = Path(frame.path).is_relative_to(self._files.root) and "-packages/" not in frame.path
        name = library if frame.name.startswith("0x") else re.sub(r"::h[0-9a-f]{16}$", "", frame.name)
        if own.endswith(".pyx"):
            name = _cython_name(name, self._files.root / own)
        return Function(name, own or library, is_project=bool(own) or is_built_here)

    def _with_lines(self, function: Function) -> Function:
        """Give a compiled function the first and the last of its lines that were sampled."""
        lines = self._lines.get(function)
        return replace(function, line=min(lines), last_line=max(lines)) if lines else function


def profile_of(
    event: str, kind: ProfileKind, block: Function, costs: Sequence[tuple[Sequence[Function], float]], samples: int
) -> Profile | None:
    """Return the profile of these stacks, or None if there are none. Each comes with its cost, the largest first."""
    indexes: dict[Function, int] = {}
    stacks, rows = [], defaultdict[tuple[int, int], list[float]](lambda: [0.0, 0.0])
    for functions, cost in costs[:_MOST_STACKS]:
        stack = (ROOT, *(indexes.setdefault(function, len(indexes) + 1) for function in functions))
        edges = [(ROOT, ROOT), *pairwise(stack)]
        if len(rows) + len(edges) > MOST_CALLS:
            break
        stacks.append(SampledStack(stack, cost))
        rows[edges[-1]][0] += cost
        for edge in set(edges):
            rows[edge][1] += cost
    if not stacks:
        return None
    calls = tuple(Call(*edge, 1, *row) for edge, row in rows.items())
    return Profile(event, "s", samples, (block, *indexes), calls, kind, stacks=tuple(stacks))


def python_function(frame: Frame, root: Path) -> Function:
    """Return the function that a frame is in. `root` is the checkout's."""
    path = Path(frame.path)
    is_project = path.is_relative_to(root) and "-packages/" not in frame.path
    file = str(path.relative_to(root)) if is_project else _INSTALLED.sub("", frame.path)
    name, first, last = places.function_at(frame.path, frame.line) or (frame.name, 0, 0)
    return Function(name, file, first, last, is_project=is_project)


@functools.cache
def _cython_name(name: str, source: Path) -> str:
    """Return a method's name as in the source. py-spy gives `Packer._pack` as `Packer__pack`."""
    for owner in re.findall(r"^cdef class (\w+)", source.read_text(errors="replace"), re.MULTILINE):
        if name.startswith(f"{owner}_"):
            return name.replace(f"{owner}_", f"{owner}.", 1)
    return name


def _after_fork(frames: list[Frame]) -> list[Frame]:
    """Leave out the frames that a forked worker has from its parent."""
    starts = (depth for depth, frame in enumerate(frames) if frame.path.endswith("multiprocessing/popen_fork.py"))
    start = max(starts, default=0)
    is_worker = start and any(frame.name.endswith("_bootstrap") for frame in frames[start:])
    return frames[start + 1 :] if is_worker else frames


def _is_preparing(frames: Sequence[Frame]) -> bool:
    """Say whether a thread is importing, or going through a suite of pytest or asv."""
    return any(_PREPARING.search(frame.path) for frame in frames)


def _is_working(frames: Sequence[Frame], is_in_block: bool) -> bool:
    """Say whether the thread is doing the program's work. Not every kernel tells py-spy which threads are idle."""
    python = [frame for frame in frames if frame.is_python]
    if any(_WAITING.search(frame.name) for frame in frames if not frame.is_python):
        return False
    if any(frame.path.endswith("/benchlog/record/recorder.py") for frame in python):
        return False
    return not _WAITING_FILES.search(python[-1].path) if python else is_in_block
