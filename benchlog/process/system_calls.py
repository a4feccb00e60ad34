"""Watches the system calls of a command and all its children, and turns writes to the user's files into its checkout.

Linux stops a process at each call that a seccomp filter picks, and asks the supervisor. That needs no privilege. It is
a guard against accidents, and not against a program that means harm. The supervisor loads this file.

Each entry of the log is a word, a space, a name and a null byte:

- `loaded`: a file that was opened or executed. `claimed`: a file that was overwritten, or an address that was bound.
- `called`: an address that was connected to. `unseen`: a process whose calls could not be read.
- `read`, `looked`, `wrote`, `ran`, `imported`, `started` and `benchmark`: the trace. A thread precedes each name.
- `redirected`: a write by a path of the user's. `unlisted`: a harmless write that Landlock would deny.
"""

import _socket
import ctypes
import errno
import fcntl
import os
import struct

from user_files import UserFiles, is_within, libc, system_call  # type: ignore[import-not-found]

# What a call does, its numbers on x86-64 and on ARM64, and its arguments: a path (p), the folder that the next path
# starts from (d), an open file (f), a text (t), an answer (a), flags of open (o), flags of a link (l), or a number (.).
# A capital P is a path whose last link is not followed.
_TABLE = """
open 2 - po. | open 85 - p. | open 257 56 dpo. | execute 59 221 p | connect 42 203 ... | bind 49 200 ...
look 4 - pa | look 6 - Pa | look 262 79 dpal | look 332 291 dpl.a | look 21 - p. | look 269 48 dp. | look 439 439 dp.l
change 83 - P. | change 258 34 dP. | change 84 - P | change 87 - P | change 263 35 dP. | change 76 45 p.
change 82 - PP | change 264 38 dPdP | change 316 276 dPdP. | change 86 - pP | change 265 37 dpdP.
change 88 - tP | change 266 36 tdP | change 133 - P.. | change 259 33 dP..
mark 90 - p | mark 91 52 f | mark 268 53 dp | mark 452 452 dp | mark 92 - p | mark 93 55 f | mark 94 - P
mark 260 54 dp..l | mark 132 - p | mark 235 - p | mark 261 - dp | mark 280 88 dp.l
mark 188 5 p | mark 189 6 P | mark 190 7 f | mark 197 14 p | mark 198 15 P | mark 199 16 f
refuse 425 425 . | refuse 437 437 .
"""  # A "mark" sets a mode, an owner, a time or an attribute. io_uring and openat2 are refused; programs do without.
_MACHINES = {"x86_64": (0, 0xC000003E, 317, 144), "aarch64": (1, 0xC00000B7, 277, 128)}
_COLUMN, _ARCHITECTURE, _SECCOMP, _STAT_BYTES = _MACHINES.get(os.uname().machine, (0, 0, 0, 0))
_CALLS = {
    int(numbers[_COLUMN]): (kind, shape)
    for kind, *numbers, shape in (row.split() for row in _TABLE.strip().replace("\n", "|").split("|"))
    if numbers[_COLUMN] != "-"
}
_WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_RECEIVE, _SEND, _ADD_FILE, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40182103, 0x40082104
_CURRENT_FOLDER, _NO_FOLLOW = -100, 0x100
_NOTE = "/benchlog-note/"
_GIT_QUESTIONS = {"describe", "rev-parse", "rev-list", "show", "log", "status", "diff", "config", "branch", "remote"}


def install_filter(with_reads: bool) -> int:
    """Make this process and its children stop at their calls. Return the descriptor on which those are answered."""
    if not _SECCOMP:
        raise OSError(errno.ENOSYS, "unknown processor")
    load, if_equal, if_any_bit, answer = 0x20, 0x15, 0x45, 0x06
    allow, ask = (answer, 0, 0, 0x7FFF0000), (answer, 0, 0, 0x7FC00000)
    program = [(load, 0, 0, 4), (if_equal, 1, 0, _ARCHITECTURE), ask, (load, 0, 0, 0)]
    for number, (kind, shape) in _CALLS.items():
        if kind == "refuse":
            steps = [(answer, 0, 0, 0x50000 | errno.ENOSYS)]
        elif with_reads or (kind not in ("look", "execute", "connect") and "o" not in shape):
            steps = [ask]
        elif "o" in shape:
            steps = [(load, 0, 0, 16 + 8 * shape.index("o")), (if_any_bit, 0, 1, _WRITING), ask, allow]
        else:
            continue
        program += [(if_equal, 0, len(steps), number), *steps]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in [*program, allow]))
    whole = struct.pack("HP", len(program) + 1, ctypes.addressof(code))
    # With a listener, with no slower speculation, and with signals held back while a call is answered (Linux 5.19).
    return int(system_call(_SECCOMP, 1, 8 | 4 | 32, whole))


class Call:
    """One call at which a thread has stopped."""

    def __init__(self, notice: bytes) -> None:
        self.id, self.thread, _, self.number, architecture, _, *self.arguments = struct.unpack("QIIiIQ6q", notice)
        self.kind, self.shape = _CALLS[self.number] if architecture == _ARCHITECTURE else ("foreign", "")
        self.flags = self.argument("o") if "o" in self.shape else os.O_WRONLY | os.O_CREAT | os.O_TRUNC

    def argument(self, letter: str) -> int:
        return int(self.arguments[self.shape.index(letter)]) if letter in self.shape else 0

    def copy(self, address: int, buffer: "ctypes.Array[ctypes.c_char]", is_writing: bool = False) -> bytes:
        """Read or write the thread's memory."""
        near, far = (struct.pack("qN", start, len(buffer)) for start in (ctypes.addressof(buffer), address))
        function = libc.process_vm_writev if is_writing else libc.process_vm_readv
        if function(self.thread, near, ctypes.c_long(1), far, ctypes.c_long(1), ctypes.c_long(0)) < 0:
            raise OSError(ctypes.get_errno(), "its memory cannot be read")
        return buffer.raw

    def text(self, index: int) -> str:
        address = self.arguments[index]
        return os.fsdecode(self.copy(address, ctypes.create_string_buffer(4096)).partition(b"\0")[0]) if address else ""

    def paths(self) -> dict[int, tuple[str, bool]]:
        """Return each path by its argument's position, made absolute, and whether its last link is followed."""
        paths = {}
        for index, letter in enumerate(self.shape):
            if letter == "f":
                paths[index] = self.absolute("", self.arguments[index]), True
            elif letter in "pP":
                start = self.arguments[index - 1] if "d" in self.shape else _CURRENT_FOLDER
                follows = letter == "p" and not self.argument("l") & _NO_FOLLOW
                paths[index] = self.absolute(self.text(index), start), follows
        return paths

    def absolute(self, path: str, start: int = _CURRENT_FOLDER) -> str:
        own = f"/proc/{self.thread}"
        if not path.startswith("/"):
            start = ctypes.c_int(start).value
            folder = os.readlink(f"{own}/cwd" if start == _CURRENT_FOLDER else f"{own}/fd/{start}")
            return f"{folder}/{path}".rstrip("/") or "/"
        for alias, place in (("/proc/self", own), ("/proc/thread-self", own), ("/dev/fd", f"{own}/fd")):
            if is_within(path, alias):
                return place + path.removeprefix(alias)
        return path.rstrip("/") or "/"

    def address(self) -> str:
        """Return a socket's address: a path, or a host and a port. It is "" for one that the kernel picks."""
        raw = self.copy(self.arguments[1], ctypes.create_string_buffer(min(max(self.arguments[2], 2), 128)))
        family, port = int.from_bytes(raw[:2], "little"), int.from_bytes(raw[2:4], "big")
        if family == _socket.AF_UNIX:
            name = os.fsdecode(raw[2:].partition(b"\0")[0])
            return name and self.absolute(name)
        if family not in (_socket.AF_INET, _socket.AF_INET6) or not port:
            return ""
        return f"{_socket.inet_ntop(family, raw[4:8] if family == _socket.AF_INET else raw[8:24])} {port}"


class Trace:
    """Logs in order which files are opened, and which of the checkout's are looked at, for `pairs/identical.py`.

    A Python program adds notes of its own, by looking for a file named `/benchlog-note/KIND NAME`. Those of the kinds
    `imported` and `excused` announce the thread's next call, which is then not one of the program's own.
    """

    def __init__(self, log: int, checkout: str) -> None:
        self._log, self._checkout = log, checkout
        self._noted: set[tuple[str, int, str]] = set()
        self._announced: dict[int, str] = {}

    def add(self, call: Call, path: str) -> None:
        if path.startswith(_NOTE):
            kind, _, name = path.removeprefix(_NOTE).partition(" ")
            if kind == "benchmark":
                self._noted.clear()
            if kind in ("imported", "excused"):
                self._announced[call.thread] = name
            if kind != "excused":
                self._note(kind, call.thread, name)
        elif self._announced.pop(call.thread, None) == os.path.normpath(path):
            return
        elif call.kind == "look":
            is_of_checkout = is_within(path, self._checkout) and call.text(call.shape.lower().index("p"))  # Or fstat.
            if is_of_checkout and not _asks_for_the_commit(call.thread):
                self._note("looked", call.thread, path)
        elif call.kind == "open" and call.flags & (os.O_TRUNC | os.O_EXCL):
            self._note("wrote", call.thread, path)
        elif (call.kind == "execute" or not call.flags & os.O_WRONLY) and not _asks_for_the_commit(call.thread):
            self._note("read", call.thread, path)

    def _note(self, kind: str, thread: int, name: str) -> None:
        if (kind, thread, name) not in self._noted:
            self._noted.add((kind, thread, name))
            os.write(self._log, os.fsencode(f"{kind} {thread} {name}\0"))


class Watcher:
    def __init__(self, listener: int, files: UserFiles, log: str, redirections: str) -> None:
        """`redirections` is a file in which the commands of one checkout list what they have written there."""
        self._listener, self._files = listener, files
        self._log = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self._noted: set[tuple[str, str]] = set()
        self._trace = None if log == os.devnull else Trace(self._log, files.checkout)
        self._redirections = os.open(redirections, os.O_RDWR | os.O_APPEND | os.O_CREAT)
        earlier = os.read(self._redirections, os.fstat(self._redirections).st_size)
        self._redirected = set(os.fsdecode(earlier).split("\0")[:-1])
        """The checkout's places that were written by a path of the user's, and so are read by it too."""
        if self._redirected:  # As by a set-up, whose files the command is to find.
            self._note("redirected", "earlier")

    def serve(self) -> None:
        """Answer calls until the command's last process has gone."""
        libc.ioctl(self._listener, ctypes.c_ulong(_SET_FLAGS), 1)  # Quicker switches, from Linux 6.6.
        while True:
            try:
                self._answer(Call(fcntl.ioctl(self._listener, _RECEIVE, bytes(80))))
            except OSError as error:  # The caller was killed or got a signal.
                if error.errno != errno.EINTR and _has_hung_up(self._listener):
                    return

    def _answer(self, call: Call) -> None:
        result, failure = None, 0
        try:
            result = self._handle(call)
        except OSError as error:
            failure = error.errno or errno.EACCES
        goes_on = result is None and not failure
        fcntl.ioctl(self._listener, _SEND, struct.pack("QqiI", call.id, result or 0, -failure, goes_on))

    def _handle(self, call: Call) -> int | None:
        """Return the call's result, or None to let the kernel carry it out as it stands."""
        if call.kind == "look" and not (self._redirected or self._trace):
            return None
        is_writing = call.kind in ("change", "mark") or (call.kind == "open" and bool(call.flags & _WRITING))
        try:
            if call.kind == "foreign":
                raise PermissionError
            if call.kind in ("bind", "connect"):
                self._note_address(call, call.address())
                return None
            paths = call.paths()
        except PermissionError:  # It hides its memory, or is a program of 32 bits.
            self._note("unseen", str(call.thread))
            if is_writing:
                raise
            return None
        except OSError:
            return None  # The kernel will find the same fault in the arguments.
        if self._trace and call.kind in ("look", "open", "execute"):
            self._trace.add(call, next(iter(paths.values()))[0])
        places = self._places_to_write(call, paths) if is_writing else self._places_to_read(paths)
        if call.kind == "mark":
            return 0 if places else None
        if call.kind in ("open", "execute"):
            ((index, (path, _)),) = paths.items()
            if not (is_writing and call.flags & os.O_TRUNC) and not _is_git(call.thread):
                self._note("loaded", places.get(index, path))
            if call.kind == "open" and call.flags & (os.O_TRUNC | os.O_EXCL):
                self._note("claimed", places.get(index, path))
        if not places or call.kind == "execute":
            return None
        return self._carry_out(call, {index: places.get(index, path) for index, (path, _) in paths.items()})

    def _note_address(self, call: Call, address: str) -> None:
        if address and call.kind == "connect":
            self._note("called", address)
        elif address.startswith("/"):
            if self._places_to_write(call, {0: (address, False)}):
                raise PermissionError(errno.EACCES, address)
            self._note("claimed", address)
        elif address:
            self._note("claimed", f"port {address.split()[1]}")

    def _places_to_write(self, call: Call, paths: dict[int, tuple[str, bool]]) -> dict[int, str]:
        """Make the checkout ready for a write. Return its place for each path that is still the user's."""
        places = {}
        for index, (path, follows) in paths.items():
            if (place := self._files.own_place(path, follows)) is None:
                is_there = call.kind == "mark" or (call.kind == "change" and os.path.isdir(path))  # As in mkdir -p.
                if not (is_there or self._files.landlock_allows(os.path.realpath(path))):
                    self._note("unlisted", "write")
            elif "/__pycache__" in path:
                raise OSError(errno.EROFS, path)  # Python goes on without the byte code.
            elif call.kind == "mark":
                self._note("unlisted", "mark")
                places[index] = place
            else:
                self._files.make_own(place, path, follows, call.kind != "open" or not call.flags & os.O_TRUNC)
                if self._files.own_place(path, follows):
                    self._note("redirected", path)
                    if place not in self._redirected:
                        self._redirected.add(place)
                        os.write(self._redirections, os.fsencode(f"{place}\0"))
                    places[index] = place
        return places

    def _places_to_read(self, paths: dict[int, tuple[str, bool]]) -> dict[int, str]:
        places = {}
        for index, path in paths.items():
            place = self._redirected and self._files.own_place(*path)
            if place and any(is_within(place, written) for written in self._redirected):
                places[index] = place
        return places

    def _carry_out(self, call: Call, paths: dict[int, str]) -> int:
        """Make the call here, with other paths, and hand over what it gives."""
        arguments: list[object] = list(call.arguments)
        answer = ctypes.create_string_buffer(256 if call.shape == "dpl.a" else _STAT_BYTES)
        for index, letter in enumerate(call.shape):
            if letter in "pPt":
                arguments[index] = os.fsencode(paths.get(index) or call.text(index))
            elif letter == "a":
                arguments[index] = answer
        result = int(system_call(call.number, *arguments))
        if "a" in call.shape:
            call.copy(call.argument("a"), answer, is_writing=True)
        if call.kind != "open":
            return result
        try:
            handed = bytearray(struct.pack("QIIII", call.id, 0, result, 0, call.flags & os.O_CLOEXEC))
            return int(fcntl.ioctl(self._listener, _ADD_FILE, handed))
        finally:
            os.close(result)

    def _note(self, kind: str, name: str) -> None:
        if (kind, name) not in self._noted:
            self._noted.add((kind, name))
            os.write(self._log, os.fsencode(f"{kind} {name}\0"))


def _is_git(thread: int) -> bool:
    """Say whether a thread is git's. That reads every file of a new checkout, to tell a run whether it is dirty."""
    return _fact_of(thread, "comm") == "git\n"


def _asks_for_the_commit(thread: int) -> bool:
    """Say whether a thread is git's, and only tells a tool such as benchlog or pytest-benchmark what is checked out."""
    program, *words = _fact_of(thread, "cmdline").split("\0")
    names_a_file = any(":" in word and word[0] not in "-:" for word in words)  # As in "git show HEAD:data".
    is_question = "benchlog.own=1" in words or not (_GIT_QUESTIONS.isdisjoint(words) or names_a_file)
    return os.path.basename(program) == "git" and is_question


def _fact_of(thread: int, name: str) -> str:
    try:
        with open(f"/proc/{thread}/{name}", "rb", buffering=0) as file:
            return os.fsdecode(file.read())
    except OSError:
        return ""


def _has_hung_up(listener: int) -> bool:
    import select

    (poll := select.poll()).register(listener)
    return any(events & select.POLLHUP for _, events in poll.poll(0))
