"""Finds the processes that record into the same runs.

Those are a process and its descendants, and the ranks that torchrun, Slurm or MPI started together on this host.
"""

from __future__ import annotations

import os
from collections.abc import Mapping

from benchlog.record import clock
from benchlog.record.journal import folders

VARIABLE = "BENCHLOG_PARENT"
# A child that was given other values for these is a benchmark of its own, not a part of its parent.
_SHARED_VARIABLES = ("BENCHMARK_LOG", "BENCHLOG_DIR", "GITHUB_SHA", "GITHUB_RUN_NUMBER")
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


class ProcessTree:
    """The root process, which turned recording on, and every process that it has started since.

    `root` is the repository's root folder, and `folder` is the store's.
    """

    def __init__(self, id: str, root_pid: int, root: str, folder: str) -> None:
        self.id = id
        self.root_pid = root_pid
        self.root = root
        self.folder = folder
        self.started_in: tuple[str, dict[str, str]] | None = None
        """The working directory and the environment of a program that turned recording on itself."""
        self.rank: Rank | None = None
        """Set if the root process is one of a launch's several, which then share the tree's id."""

    @classmethod
    def for_working_directory(cls) -> ProcessTree:
        root = folders.repository_root()
        tree = cls.rooted_here(root, folders.store_folder(os.environ, root))
        tree.started_in = folders.working_directory(), dict(os.environ)
        if rank := rank_of(os.environ):
            tree.rank, tree.id = rank, rank.join(tree.folder, _shared_settings(os.environ))
        return tree

    def following(self) -> ProcessTree:
        """Return the tree for this process's next runs. The ranks of a launch all come to the same one."""
        tree = self.rooted_here(self.root, self.folder)
        if self.rank and self.is_root_process():
            tree.rank, tree.id = self.rank, f"{int(self.id, 16) + 1:024x}"
        return tree

    @classmethod
    def rooted_here(cls, root: str, folder: str) -> ProcessTree:
        """Return a new tree, with this process as its root process."""
        return cls(os.urandom(12).hex(), os.getpid(), root, folder)

    @classmethod
    def inherited(cls) -> tuple[ProcessTree, str] | None:
        """Return the tree of this process's parent, with the parent's label when it started this process."""
        try:
            parts = [os.fsdecode(bytes.fromhex(part)) for part in os.environ[VARIABLE].split(":")]
            id, root_pid, root, folder, label, *shared = parts
            tree = cls(id, int(root_pid), root, folder)
        except (KeyError, ValueError):
            return None
        return (tree, label) if shared == _shared_settings(os.environ) else None

    def pass_on(self, label: str) -> None:
        """Make children that start from now on record under `label`; none join while it is empty."""
        if not label and not os.environ.get("BENCHMARK_LOG"):
            os.environ.pop(VARIABLE, None)
            return
        os.environ[VARIABLE] = self.variable(label, os.environ)

    def variable(self, label: str, env: Mapping[str, str]) -> str:
        """Return the value that makes a process with this environment join the tree."""
        parts = [self.id, str(self.root_pid), self.root, self.folder, label, *_shared_settings(env)]
        return ":".join(os.fsencode(part).hex() for part in parts)

    def is_root_process(self) -> bool:
        return self.root_pid == os.getpid()

    def journals(self) -> list[str]:
        readable = (folder for folder in folders.journal_folders(self.folder) if os.access(folder, os.R_OK | os.X_OK))
        return [
            os.path.join(folder, name) for folder in readable for name in os.listdir(folder) if name.startswith(self.id)
        ]

    def delivers(self) -> bool:
        """Say whether this process delivers at its end.

        Another's delivery would compete with what is still being measured.
        """
        if not self.is_root_process():
            return not _is_alive(self.root_pid)
        return self.rank is None or self.rank.is_last(self.journals())


def _shared_settings(env: Mapping[str, str]) -> list[str]:
    return [env.get(name, "") for name in _SHARED_VARIABLES]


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
                is_late = roster and clock.now() > roster["time"] + _LATEST_ARRIVAL
                is_over = is_late and not any(map(_is_alive, roster["ranks"].values()))
                if not roster or is_over or str(self.number) in roster["ranks"]:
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


def rank_of(env: Mapping[str, str]) -> Rank | None:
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
    folders.prepare(folder)
    os.makedirs(rosters := os.path.join(folder, "launches"), exist_ok=True)
    for entry in os.scandir(rosters):
        try:
            if entry.stat().st_mtime < clock.now() - _KEPT_SECONDS:
                os.unlink(entry.path)
        except FileNotFoundError:
            continue  # Another rank was first.
    return rosters


def _is_alive(pid: int) -> bool:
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
