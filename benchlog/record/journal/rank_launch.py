"""Finds the processes that torchrun, Slurm or MPI started together on this host, so that they make one run."""

from __future__ import annotations

import os
from collections.abc import Mapping

from benchlog.record import clock

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# Each launcher's variables for the rank, the number of ranks and the number on this host. The innermost comes first.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE"),
    ("PMI_RANK", "PMI_SIZE", "MPI_LOCALNRANKS"),
    ("SLURM_PROCID", "SLURM_NTASKS", "SLURM_STEP_TASKS_PER_NODE"),
)
_LAUNCH_IDS = ("TORCHELASTIC_RUN_ID", "TORCHELASTIC_RESTART_COUNT", "SLURM_JOB_ID", "SLURM_STEP_ID", "PMIX_NAMESPACE")
_LATEST_ARRIVAL = 60
"""For how many seconds a rank is still expected after the others have ended."""
_KEPT_SECONDS = 7 * 86400


class Rank:
    """This process's place in a launch."""

    def __init__(self, variable: str, number: int, world_size: int, local_size: int) -> None:
        self.variable, self.number, self.world_size, self.local_size = variable, number, world_size, local_size
        self._roster = ""

    def join(self, folder: str, settings: list[str]) -> str:
        """Enter the launch's roster in the store's folder, and return the id that all its ranks get.

        One launcher can start launch after launch with no id. A rank that the roster already has begins the next.
        """
        import fcntl
        import hashlib
        import json

        facts = [os.uname().nodename, _launcher(self.variable), *settings, *map(os.environ.get, _LAUNCH_IDS)]
        key = hashlib.sha256(ascii(facts).encode()).hexdigest()[:24]
        try:
            self._roster = os.path.join(_rosters(folder), key)
            with open(os.open(self._roster, os.O_RDWR | os.O_CREAT, 0o666), "r+") as file:
                fcntl.flock(file, fcntl.LOCK_EX)
                roster = json.loads(file.read() or "null")
                if not roster or str(self.number) in roster["ranks"] or _is_over(roster):
                    roster = {"id": os.urandom(12).hex(), "time": clock.now(), "ranks": {}}
                roster["ranks"][str(self.number)] = os.getpid()
                file.seek(0)
                file.truncate()
                json.dump(roster, file)
                return str(roster["id"])
        except (OSError, ValueError):
            return key  # The journal says what is wrong with the folder.

    def is_last(self, journals: list[str]) -> bool:
        """Say whether no other rank is recording or still to come. This process must have closed its own journal."""
        import fcntl
        import json

        try:
            with open(self._roster) as file:
                fcntl.flock(file, fcntl.LOCK_SH)
                roster = json.load(file)
        except (OSError, ValueError):
            return True
        if len(roster["ranks"]) < self.local_size and clock.now() < roster["time"] + _LATEST_ARRIVAL:
            return False
        ends = tuple(f"-{pid}.journal" for pid in roster["ranks"].values())
        return not any(_is_locked(path) for path in journals if path.endswith(ends))


def of(env: Mapping[str, str]) -> Rank | None:
    """Return this process's rank, or None unless there are several.

    A Slurm batch script has Slurm's variables too, but no step.
    """
    for variable, world, local in _LAUNCHERS:
        number, size = env.get(variable, ""), env.get(world, "")
        if number.isdecimal() and size.isdecimal() and (variable != "SLURM_PROCID" or "SLURM_STEP_ID" in env):
            if int(size) < 2:
                return None
            here = _ranks_here(env.get(local, ""), env.get("SLURM_NODEID", ""))
            return Rank(variable, int(number), int(size), here or int(size))
    return None


def _ranks_here(counts: str, node: str) -> int:
    """Return the number of ranks on this host, or 0 if that is not given.

    Slurm lists every node's: "2(x3),1" is three nodes with two tasks each, and then one with one.
    """
    position = int(node) if node.isdecimal() else 0
    for entry in counts.split(","):
        count, _, repeats = entry.removesuffix(")").partition("(x")
        if not count.isdecimal() or not (repeats or "1").isdecimal():
            return 0
        position -= int(repeats or 1)
        if position < 0 or entry == counts:
            return int(count)
    return 0


def _launcher(variable: str) -> int:
    """Return the nearest ancestor without this rank, since a script may stand between it and this process."""
    pid, own = os.getppid(), os.fsencode(f"{variable}={os.environ[variable]}")
    try:
        while True:
            with open(f"/proc/{pid}/environ", "rb") as environment, open(f"/proc/{pid}/stat", "rb") as status:
                if own not in environment.read().split(b"\0"):
                    return pid
                pid = int(status.read().rpartition(b")")[2].split()[1])
    except OSError:  # It is another user's, or there is no /proc.
        return pid


def _rosters(folder: str) -> str:
    from benchlog.record.journal.folders import prepare

    prepare(folder)
    os.makedirs(rosters := os.path.join(folder, "launches"), exist_ok=True)
    for entry in os.scandir(rosters):
        try:
            if entry.stat().st_mtime < clock.now() - _KEPT_SECONDS:
                os.unlink(entry.path)
        except FileNotFoundError:
            continue  # Another rank was first.
    return rosters


def _is_over(roster: dict[str, Any]) -> bool:
    return clock.now() > roster["time"] + _LATEST_ARRIVAL and not any(map(is_alive, roster["ranks"].values()))


def is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError:
        return False
    return True


def _is_locked(journal: str) -> bool:
    import fcntl

    try:
        with open(journal, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
