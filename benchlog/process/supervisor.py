"""Starts one command, times it, and sees that nothing of it outlives it. `execution.py` runs this as a script.

It is a small process of its own for three reasons. Linux counts the memory of whoever starts a command in that
command's peak. Orphans come to it, wherever they hide. And it notices when the runner dies, even by `kill -9`.
"""

import _thread
import os
import resource
import sys
import time

try:
    import _signal as signal  # type: ignore[import-not-found]  # Without the megabyte that `enum` takes.
except ImportError:
    import signal

_GRACE = 2.0
_SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVILEGES = 36, 38


def main() -> None:
    orders, report, (contains, cpus, confinement, *command) = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3:]
    for descriptor in (orders, report):
        os.set_inheritable(descriptor, False)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda *_: None)  # The runner decides what a signal means.
    if contains and sys.platform == "linux":
        _switch_on(_SET_CHILD_SUBREAPER)
    guard = _Guard(*confinement.split("\n")) if confinement else None
    if not (child := os.fork()):
        _become(command, report, bool(contains), cpus, guard)
    if guard:
        guard.watch()
    _thread.start_new_thread(_stop_on_order, (orders, -child if contains else child))
    while (ended := os.wait4(-1, 0))[0] != child:
        pass
    end = time.monotonic()
    orphans = _clear_up(child) if contains else 0
    usage, everyone = ended[2], resource.getrusage(resource.RUSAGE_CHILDREN)
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cpu, all_cpu = usage.ru_utime + usage.ru_stime, everyone.ru_utime + everyone.ru_stime + time.process_time()
    status = os.waitstatus_to_exitcode(ended[1])
    _tell(report, f"end={end} status={status} cpu={cpu} all_cpu={all_cpu} peak={peak} orphans={orphans}")
    os._exit(0)


class _Guard:
    """Keeps the command from writing to the user's files, in the way that `confinement.py` has chosen."""

    def __init__(self, watch: str, rules: str, log: str) -> None:
        import _socket
        import marshal

        from user_files import UserFiles  # type: ignore[import-not-found]

        with open(rules, "rb") as file:
            self._files = UserFiles(*marshal.load(file))
        self._watch, self._logs = watch, (log, f"{rules}.redirected")
        self._ours, self._childs = _socket.socketpair()

    def confine(self) -> None:
        """Confine the child, which calls this, and send its parent the descriptor on which to answer its calls."""
        import _socket

        _switch_on(_SET_NO_NEW_PRIVILEGES)  # Linux lets a process confine itself only if it forgoes sudo.
        if self._watch == "nothing":
            self._files.forbid_writing()
            return
        import system_calls  # type: ignore[import-not-found]

        listener = system_calls.install_filter(with_reads=self._watch == "everything")
        self._childs.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, listener.to_bytes(4, sys.byteorder))])

    def watch(self) -> None:
        self._childs.close()
        if self._watch != "nothing":
            import system_calls

            for _, _, listener in self._ours.recvmsg(1, 64)[1]:
                watcher = system_calls.Watcher(int.from_bytes(listener, sys.byteorder), self._files, *self._logs)
                _thread.start_new_thread(watcher.serve, ())


def _switch_on(option: int) -> None:
    import ctypes

    ctypes.CDLL(None).prctl(option, 1, 0, 0, 0)


def _print_abilities() -> None:
    import system_calls
    import user_files

    print("landlock" * user_files.has_landlock(), flush=True)
    _switch_on(_SET_NO_NEW_PRIVILEGES)
    system_calls.install_filter(with_reads=False)
    print("seccomp", flush=True)
    os._exit(0)


def _become(command: list[str], report: int, contains: bool, cpus: str, guard: _Guard | None) -> None:
    try:
        if contains:
            os.setpgid(0, 0)
        if cpus:
            os.sched_setaffinity(0, map(int, cpus.split(",")))
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        places = [os.path.join(folder, command[0]) for folder in os.environ.get("PATH", os.defpath).split(os.pathsep)]
        programs = (path for path in places if os.path.isfile(path) and os.access(path, os.X_OK))
        program = command[0] if "/" in command[0] else next(programs, "")
        if guard:
            guard.confine()
        _tell(report, f"start={time.monotonic()}")
        os.execv(program, command)
    except OSError as error:
        _tell(report, f"errno={error.errno}")
    finally:
        os._exit(127)


def _stop_on_order(orders: int, target: int) -> None:
    """Stop the command when the runner says so. The order is the end of a pipe, which the runner's death gives too."""
    os.read(orders, 1)
    _send(target, signal.SIGTERM)
    if target < 0 and sys.platform == "linux":  # The runner may have frozen it, as one side of a pair.
        parents, family = _parents(), [os.getpid()]
        for parent in family:
            family += [pid for pid in parents if parents[pid] == parent]
        for pid in family[1:]:
            _send(pid, signal.SIGCONT)
    time.sleep(_GRACE)
    _send(target, signal.SIGKILL)


def _clear_up(group: int) -> int:
    """End what the command left behind, and count it. Killing an orphan makes its children ours in turn."""
    seen: set[int] = set()
    start = time.monotonic()
    while _reap():
        # The first moment is for those that are about to end anyway, such as a `tee` in a process substitution.
        if (waited := time.monotonic() - start) > 0.2:
            for pid in [pid for pid, parent in _parents().items() if parent == os.getpid()]:
                if pid not in seen or waited > _GRACE:
                    _send(pid, signal.SIGTERM if waited <= _GRACE else signal.SIGKILL)
                    _send(pid, signal.SIGCONT)
                seen.add(pid)
        if waited > 5 * _GRACE:
            break  # It belongs to another user, or is stuck in the kernel.
        time.sleep(0.01)
    _send(-group, signal.SIGKILL)
    return len(seen)


def _reap() -> bool:
    """Say whether a child is still alive."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def _parents() -> dict[int, int]:
    """Return the parent of every process."""
    parents = {}
    for name in filter(str.isdecimal, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as file:
                parents[int(name)] = int(file.read().rpartition(b")")[2].split()[1])
        except (OSError, IndexError):
            continue
    return parents


def _send(target: int, number: int) -> None:
    try:
        os.kill(target, number)
    except OSError:
        return


def _tell(report: int, facts: str) -> None:
    try:
        os.write(report, f"{facts} ".encode())
    except OSError:
        return


if __name__ == "__main__":
    sys.path.append(os.path.dirname(__file__))  # Importing benchlog itself would add to the command's memory.
    if sys.argv[1] == "abilities":
        _print_abilities()
    main()
