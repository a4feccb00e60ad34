"""Keeps a side's writes away from the user's files. The supervisor loads this, so it imports very little."""

import ctypes
import os
import stat
import struct

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_OF_FILE = 1 << 1 | 1 << 14  # Landlock's rights to write and to truncate.
_OF_FOLDER = _OF_FILE | 0b11_1111_1111 << 4  # And to make, remove and move each kind of entry.
_MOST_LINKS = 40

libc = ctypes.CDLL(None, use_errno=True)


def system_call(number: int, *arguments: object) -> int:
    """Make a system call. Raises OSError if it fails."""
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in (number, *arguments)]
    if (result := int(libc.syscall(*words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def has_landlock() -> bool:
    """Say whether the kernel has Landlock in a version that also stops a file from being truncated (Linux 6.2)."""
    try:
        return system_call(_CREATE_RULESET, None, 0, 1) >= 3
    except OSError:
        return False


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder.rstrip('/')}/")


class UserFiles:
    """The working tree and what its links lead to, and the places in a checkout that stand for them."""

    def __init__(self, checkout: str, places: dict[str, str], exempt: list[str]) -> None:
        """`places` has the checkout's own place for each of the user's. What is in `exempt` may be written."""
        self.checkout, self._places, self._exempt = checkout, places, exempt
        self._writable: set[str] | None = None

    def own_place(self, path: str, follows_link: bool) -> str | None:
        """Return the checkout's place for a path that leads into or through the user's files, and else None."""
        folder, rest, links = "/", path.split("/")[::-1], 0
        while rest and links < _MOST_LINKS:
            step = os.path.normpath(os.path.join(folder, rest.pop()))
            if step in self._places and is_within(whole := os.path.normpath(os.path.join(step, *rest[::-1])), step):
                if any(is_within(whole, folder) for folder in self._exempt if is_within(folder, step)):
                    return None
                inner = (other for other in self._places if other != step and is_within(other, step))
                if not any(is_within(whole, other) for other in inner):
                    return self._places[step] + whole.removeprefix(step)
            if (rest or follows_link) and os.path.islink(step):
                target, links = os.readlink(step), links + 1
                rest += target.split("/")[::-1]
                folder = "/" if target.startswith("/") else folder
            else:
                folder = step
        return None

    def make_own(self, place: str, original: str, follows_link: bool, keeps_content: bool) -> None:
        """Replace each link out of the checkout on the way to a place: by a folder of links, or by a file's copy."""
        path = self.checkout
        for name in place.removeprefix(path).split("/")[1:]:
            path = os.path.join(path, name)
            is_followed = os.path.islink(path) and (follows_link or path != place)
            if is_followed and not is_within(target := os.path.realpath(path), self.checkout):
                os.unlink(path)
                _copy_one_level(target, path, keeps_content)
        if os.path.isdir(os.path.dirname(original)):  # It may be empty, or one that this commit lacks.
            os.makedirs(os.path.dirname(place), exist_ok=True)

    def forbid_writing(self) -> None:
        """Have Landlock deny this process and its children every write to the user's files."""
        rules = system_call(_CREATE_RULESET, struct.pack("Q", _OF_FOLDER), 8, 0)
        for path in self.writable():
            try:
                entry = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            except OSError:
                continue  # It has just gone.
            if not stat.S_ISLNK(mode := os.fstat(entry).st_mode):
                rights = _OF_FOLDER if stat.S_ISDIR(mode) else _OF_FILE
                libc.syscall(_ADD_RULE, rules, 1, struct.pack("=Qi", rights, entry), 0)
            os.close(entry)
        system_call(_RESTRICT_SELF, rules, 0)
        os.close(rules)

    def landlock_allows(self, path: str) -> bool:
        """Say whether an entry could be made here under `forbid_writing`. None can in a folder above the user's."""
        folder = path if os.path.isdir(path) else os.path.dirname(path)
        while folder != "/" and folder not in self.writable():
            folder = os.path.dirname(folder)
        return folder != "/"

    def writable(self) -> set[str]:
        """Return all that lies beside the user's files. Landlock takes only a list of what is allowed."""
        if self._writable is None:
            self._writable, folders = set(self._exempt), ["/"]
            while folders:
                folder = folders.pop()
                for name in os.listdir(folder) if os.access(folder, os.R_OK) else ():
                    if (path := os.path.join(folder, name)) in self._places:
                        continue
                    if any(is_within(place, path) for place in self._places) and os.path.isdir(path):
                        folders.append(path)
                    else:
                        self._writable.add(path)
        return self._writable


def _copy_one_level(source: str, copy: str, keeps_content: bool) -> None:
    if os.path.isdir(source):
        os.mkdir(copy)
        for name in os.listdir(source):
            os.symlink(os.path.join(source, name), os.path.join(copy, name))
    elif os.path.isfile(source):
        import shutil

        if keeps_content:
            shutil.copy2(source, copy)
        else:
            os.close(os.open(copy, os.O_CREAT, os.stat(source).st_mode & 0o777))
