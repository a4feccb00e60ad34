"""Says what a side's commands may write, and asks the kernel which ways it has to enforce that."""

import functools
import marshal
import subprocess
import sys
from collections.abc import Mapping, Sequence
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


def option(rules: Path, log: str, watch: Watch) -> str:
    """Return the supervisor's option for confining a command in the nearest way that this system has, or "".

    `rules` is the file that `write_rules` has made. `system_calls.py` describes the entries of the `log`.
    """
    if not (can_watch() or can_deny()):
        return ""
    if not can_watch():
        watch = Watch.NOTHING
    elif watch is Watch.NOTHING and not can_deny():
        watch = Watch.WRITES
    return "\n".join([watch.value, str(rules), log])


def write_rules(file: Path, checkout: Path, places: Mapping[Path, Path], exempt: Sequence[Path]) -> None:
    """Write down the checkout's own place for each of the user's, and the folders in those that may be written."""
    by_name = {str(users.resolve()): str(own) for users, own in places.items()}
    file.write_bytes(marshal.dumps((str(checkout), by_name, [str(folder.resolve()) for folder in exempt])))
