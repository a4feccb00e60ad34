"""Says what a side's commands may write, and asks the kernel which ways it has to enforce that."""

import functools
import marshal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

SUPERVISOR = (sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py")))


class Watch(Enum):
    """Which of a command's system calls stop for the supervisor, at about a tenth of a millisecond each."""

    NOTHING = "nothing"
    """Landlock denies the writes, which costs no time."""
    WRITES = "writes"
    EVERYTHING = "everything"


@functools.cache
def _abilities() -> list[str]:
    if sys.platform != "linux":
        return []
    return subprocess.run([*SUPERVISOR, "abilities"], capture_output=True, text=True).stdout.split()


def can_watch() -> bool:
    """Say whether system calls can be watched, and writes turned into the checkout."""
    return "seccomp" in _abilities()


def can_deny() -> bool:
    return "landlock" in _abilities()


@dataclass(frozen=True)
class Confinement:
    rules: Path
    """The file that `write_rules` has made."""
    log: Path
    """`system_calls.py` describes its entries."""
    watch: Watch

    def option(self) -> str:
        """Return it for the supervisor, in the nearest way that this system has, or "" if it has none."""
        if can_deny() and (self.watch is Watch.NOTHING or not can_watch()):
            watch = Watch.NOTHING
        elif can_watch():
            watch = Watch.WRITES if self.watch is Watch.NOTHING else self.watch
        else:
            return ""
        return "\n".join([watch.value, str(self.rules), str(self.log)])


def write_rules(file: Path, checkout: Path, places: Mapping[Path, Path], exempt: Sequence[Path]) -> None:
    """Write down the checkout's own place for each of the user's, and the folders in those that may be written."""
    by_name = {str(users.resolve()): str(own) for users, own in places.items()}
    file.write_bytes(marshal.dumps((str(checkout), by_name, [str(folder.resolve()) for folder in exempt])))
