"""Counts instructions with valgrind's callgrind, from inside a process that runs under it.

Callgrind is told to write a dump, with all that it has counted since the last one, whenever the program calls the C
function getpgid. So a call of that marks an edge of a block, and no compiled code is needed. A call that the program
makes itself only splits a dump in two. Callgrind's --zero-before would save a dump, but miscounts other threads.
"""

import os
import re
from collections import Counter, deque
from collections.abc import Iterable

from benchlog.model.plain import plain
from benchlog.model.profiles import ROOT, Call, Function, Profile
from benchlog.record.block_observer import Step
from benchlog.record.git_commands import OWN_MARK
from benchlog.record.problems import tell
from benchlog.record.recorder import recorder

_MOST_DUMPS_KEPT = 64
_MOST_FUNCTIONS = 300
_TOTAL = re.compile(rb"^totals: (\d+)", re.M)
# The format is in valgrind's manual. A name is given once, as "fn=(7) main", and after that as "fn=(7)".
_NAME = re.compile(rb"\nc?(fn|ob)=\((\d+)\) (.*)")
_CALL = re.compile(rb"\ncalls=.*\n.*")  # The second line is the cost of the callee, and not the caller's own.
_SECTION = re.compile(rb"\n(fn|ob)=\((\d+)\)")
_COST = re.compile(rb"\n[\d+*-]\S* (\d+)")


def options(folder: str) -> list[str]:
    """Return the options that make valgrind write its dumps into the folder."""
    escaped = folder.replace("%", "%%")
    return [
        "--tool=callgrind",
        f"--callgrind-out-file={escaped}/%p.dump",
        f"--log-file={escaped}/%p.log",
        "--vgdb=no",
        "--trace-children=yes",
        f"--trace-children-skip-by-arg={OWN_MARK}",
        "--dump-before=getpgid",
        "--dump-before=fork",  # Or the child would report its parent's instructions a second time.
        "--dump-line=no",
        "--skip-plt=no",
    ]


class CallgrindCounter:
    def __init__(self, name: str, folder: str) -> None:
        self.name, self._folder = name, folder
        self._total: int | None = 0
        self._is_counting = False
        self._recent: deque[tuple[int, bytes]] = deque(maxlen=_MOST_DUMPS_KEPT)
        """Each dump, with the total before it."""

    def pause(self) -> int | None:
        if self._is_counting:
            os.getpgid(0)
            self._is_counting = False
            self._add(self._take_dumps()[1:])  # The first is of the time between two blocks.
        return self._total

    def resume(self) -> None:
        self._take_dumps()
        self._is_counting = True
        os.getpgid(0)

    def note_block(self, step: Step, start: int) -> None:
        if self._recent and self._recent[0][0] <= start:
            dumps = [dump for before, dump in self._recent if before >= start]
            recorder.attach(step.benchmark, "native", step.event, _LastBlock, step.event, dumps)

    def _add(self, dumps: list[bytes]) -> None:
        for dump in dumps or [b""]:
            count = total_of(dump)
            if count is None or self._total is None:
                cure = 'start the program with "benchlog time --count", and check the space in TMPDIR'
                tell(f"valgrind gave no count, so counts are left out; {cure}.", once="counter")
                self._total = None
                return
            self._recent.append((self._total, dump))
            self._total += count

    def _take_dumps(self) -> list[bytes]:
        """Return this process's dumps, oldest first. They are removed."""
        start = f"{os.getpid()}.dump."
        parts = sorted(int(name.removeprefix(start)) for name in os.listdir(self._folder) if name.startswith(start))
        dumps = []
        for path in (os.path.join(self._folder, f"{start}{part}") for part in parts):
            with open(path, "rb") as file:
                dumps.append(file.read())
            os.unlink(path)
        return dumps


class _LastBlock:
    """The dumps of an event's last block. They are read only at the hand-off, since under valgrind that is slow."""

    _steps = 0

    def add(self, event: str, dumps: list[bytes]) -> None:
        self._event, self._dumps = event, dumps
        self._steps += 1

    def snapshot(self) -> dict[str, object]:
        return snapshot_of(self._event, self._dumps, self._steps)


def total_of(dump: bytes) -> int | None:
    """Return a dump's instructions, or None if it was cut short."""
    total = _TOTAL.search(dump[-200:])
    return int(total[1]) if total else None


def snapshot_of(event: str, dumps: Iterable[bytes], steps: int = 1) -> dict[str, object]:
    """Return the dumps' instructions by compiled function, as an attachment of the journal."""
    costs: Counter[Function] = Counter()
    for dump in dumps:
        costs.update(_by_function(dump))
    total, listed = float(costs.total()), costs.most_common(_MOST_FUNCTIONS)
    calls = [Call(ROOT, index, 1, float(cost), float(cost)) for index, (_, cost) in enumerate(listed, 1)]
    profile = Profile(
        event,
        "instructions",
        steps=1,
        functions=(Function(event), *(function for function, _ in listed)),
        calls=(Call(ROOT, ROOT, 1, 0.0, total), *calls),
        language="native",
        cutoff=calls[-1].total if len(costs) > len(listed) else 0.0,
    )
    return {"steps": steps, "profile": plain(profile)}


def _by_function(dump: bytes) -> Counter[Function]:
    names = {(kind, number): name.decode(errors="replace") for kind, number, name in _NAME.findall(dump)}
    _, *sections = _SECTION.split(_CALL.sub(b"", dump))
    costs: Counter[Function] = Counter()
    library = ""
    for kind, number, lines in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        name = names.get((kind, number), "???")
        if kind == b"ob":
            library = os.path.basename(name)
        elif cost := sum(map(int, _COST.findall(lines))):
            # An address stands for a function that has no symbol, and main'2 for a recursive call of main.
            name = "code with no symbols" if name.startswith("0x") else name.partition("'")[0]
            costs[Function(name, library)] += cost
    return costs
