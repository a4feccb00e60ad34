"""Finds the folders in which journals and the store live."""

import os
import stat
from collections.abc import Mapping


def working_directory() -> str:
    try:
        return os.getcwd()
    except OSError:
        return os.environ.get("PWD", os.sep)  # The working directory was deleted.


def repository_root() -> str:
    """Return the nearest folder at or above the working directory that holds `.git`, else the working directory."""
    start = working_directory()
    folder = start
    while not os.path.exists(os.path.join(folder, ".git")):
        if (parent := os.path.dirname(folder)) == folder:
            return start
        folder = parent
    return folder


def store_folder(env: Mapping[str, str], root: str) -> str:
    chosen = env.get("BENCHLOG_DIR")
    return os.path.abspath(os.path.expanduser(chosen)) if chosen else os.path.join(root, ".benchlog")


def spare_folder(folder: str) -> str:
    """Return where journals go while `folder` is full or read-only. The name lets later commands find them."""
    import zlib

    temporary = os.environ.get("TMPDIR") or "/tmp"
    return os.path.join(temporary, f"benchlog-{os.getuid()}-{zlib.crc32(os.fsencode(folder)):08x}")


def is_private(folder: str) -> bool:
    """Say whether this user owns the spare folder. Anyone could create one of that name in the temporary directory."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    return stat.S_ISDIR(status.st_mode) and status.st_uid == os.getuid()


def journal_folders(folder: str) -> list[str]:
    """Return every folder that may hold journals for the store in `folder`."""
    spare = spare_folder(folder)
    parents = [folder, spare] if is_private(spare) else [folder]
    return [os.path.join(parent, "journals") for parent in parents]


def live_folder(folder: str) -> str:
    """Return where the processes that send runs live keep their notes."""
    return os.path.join(folder, "live")


def backup_folder(folder: str) -> str | None:
    """Return where a repository's own store keeps a second name for each journal. `git clean` never enters `.git`."""
    root, name = os.path.split(folder)
    git_folder = os.path.join(root, ".git")
    return os.path.join(git_folder, "benchlog") if name == ".benchlog" and os.path.isdir(git_folder) else None


def back_up(journal: str, folder: str, env: Mapping[str, str]) -> None:
    """Give a journal a second name, where its run may have to wait for InfluxDB.

    A hard link takes no room, and has all that is written later.
    """
    is_self_hosted = bool(env.get("GITHUB_ACTIONS")) and env.get("RUNNER_ENVIRONMENT") != "github-hosted"
    if (env.get("INFLUXDB_HOST") or is_self_hosted) and (backups := backup_folder(folder)):
        try:
            os.makedirs(backups, exist_ok=True)
            os.link(journal, os.path.join(backups, os.path.basename(journal)))
        except OSError:
            return  # The journal itself is written all the same.


def prepare(folder: str) -> str:
    """Create a store's folder, hidden from git, and return its folder of journals."""
    # BENCHLOG_DIR may name a folder with the user's own files, which must not vanish from git.
    is_new = not os.path.isdir(folder) or not os.listdir(folder)
    journals = os.path.join(folder, "journals")
    os.makedirs(journals, exist_ok=True)
    if is_new:
        with open(os.path.join(folder, ".gitignore"), "w") as ignore:
            ignore.write("*\n")
    return journals
