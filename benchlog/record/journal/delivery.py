"""Starts the processes that deliver, at the exit and while the program runs. Their code is in `api/delivery.py`.

That keeps SQLite and the network out of the measured program, and it is the one way to bound a stuck
name look-up at exit, where Python may refuse to start a thread.
"""

import json
import math
import os
import subprocess
import sys
from collections.abc import Mapping

from benchlog.record import clock
from benchlog.record.git_commands import OWN_MARK
from benchlog.record.journal import folders, process_tree
from benchlog.record.journal.process_tree import ProcessTree
from benchlog.record.journal.writer import STORAGE, Writer
from benchlog.record.problems import tell, was_told

DEFAULT_DEADLINE = 10.0
_GRACE_SECONDS = 1.0  # Time after the deadline in which the other process can say why it gave up.
# The program may have found benchlog by changing `sys.path`, so the first argument says where it is.
_START = "import sys; sys.path.append(sys.argv.pop(1)); from benchlog.api.delivery import main; main()"
_SAMPLES_ARE_KEPT = 'Samples are kept; run "benchlog push".'


def deadline_seconds(env: Mapping[str, str]) -> float:
    text = env.get("BENCHLOG_DEADLINE", "").strip()
    try:
        seconds = float(text.removesuffix("s") or DEFAULT_DEADLINE)
    except ValueError:
        seconds = math.nan
    if not 0 <= seconds <= 86400:
        tell(f"BENCHLOG_DEADLINE={text} is not 0 to 86400 seconds; using {DEFAULT_DEADLINE:g}.", once="deadline")
        return DEFAULT_DEADLINE
    return seconds


def unsaved(writer: Writer) -> dict[str, bytes]:
    """Return the content of each journal that has no file on disk, by the journal's name."""
    contents = {journal.name: journal.unsaved() for journal in writer.journals}
    return {name: content for name, content in contents.items() if content}


def send(tree: ProcessTree, unsaved: dict[str, bytes]) -> None:
    """Store and deliver the process tree's journals, and pass on any problem to the user."""
    deadline = deadline_seconds(os.environ)
    seconds = deadline or DEFAULT_DEADLINE
    if not _has_interpreter():
        tell(f"this program has no Python interpreter to deliver with. {_SAMPLES_ARE_KEPT}", once="interpreter")
        return
    order = {
        "family": tree.id,
        "root": tree.root,
        "folder": tree.folder,
        "until": clock.now() + seconds,
        "is_deferred": not deadline,
        "told_of_storage": was_told(STORAGE),
        "unsaved": {name: len(content) for name, content in unsaved.items()},
    }
    try:
        finished = subprocess.run(
            command("exit"),
            input=b"".join([json.dumps(order).encode(), b"\n", *unsaved.values()]),
            capture_output=True,
            timeout=seconds + _GRACE_SECONDS,
            env=environment(os.environ),
        )
    except subprocess.TimeoutExpired:
        tell(f"delivery took over {seconds:g} s (BENCHLOG_DEADLINE). {_SAMPLES_ARE_KEPT}")
    else:
        for line in finished.stdout.decode(errors="replace").splitlines():
            tell(line)
        if finished.returncode != 0:
            cause = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            tell(f"delivery stopped ({cause or f'status {finished.returncode}'}). {_SAMPLES_ARE_KEPT}")


def start_live_sender(tree: ProcessTree, env: Mapping[str, str]) -> None:
    """Start the process that follows the tree's journals, if that is asked for and no other process has done so."""
    if env.get("BENCHLOG_LIVE", "").strip() in ("", "0"):
        return
    if not env.get("INFLUXDB_HOST", "").strip():
        tell("BENCHLOG_LIVE needs INFLUXDB_HOST, so nothing is sent. The run is kept; set that variable.", once="live")
        return
    if not _has_interpreter():
        return  # The exit says so.
    try:
        os.makedirs(folder := folders.live_folder(tree.folder), exist_ok=True)
        os.close(os.open(os.path.join(folder, tree.id), os.O_CREAT | os.O_EXCL, 0o666))
        # Through a shell that leaves at once, it is no child of the program and holds none of its pipes.
        nowhere = subprocess.DEVNULL
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *command("live", tree.id, tree.root, tree.folder)],
            stdin=nowhere,
            stdout=nowhere,
            stderr=nowhere,
            env=environment(env),
            start_new_session=True,
            check=False,
        )
    except FileExistsError:
        return
    except OSError as error:
        tell(f"cannot send the run live ({error.strerror}). It is delivered at the exit.", once="live")


def _has_interpreter() -> bool:
    return bool(sys.executable) and not getattr(sys, "frozen", False)


def command(*arguments: str) -> list[str]:
    """Return the command line of one of these processes. The mark keeps valgrind out of it."""
    found_in = os.path.dirname(sys.modules["benchlog"].__path__[0])
    return [sys.executable, "-P", "-X", OWN_MARK, "-c", _START, found_in, *arguments]


def environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return the variables for one of these processes, which must not record."""
    switches = ("BENCHMARK_LOG", "TINYBOARD", "PYTHONINSPECT", "BENCHLOG_PROFILE", process_tree.VARIABLE)
    return {name: value for name, value in env.items() if name not in switches}
