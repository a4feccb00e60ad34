"""Runs `benchlog.api.handoff` in a process of its own, and waits no longer than the deadline.

That keeps SQLite, pyarrow and the network out of the measured program, and it is the one way to bound a stuck
name look-up at exit, where Python may refuse to start a thread.
"""

import json
import math
import os
import subprocess
import sys
from collections.abc import Mapping

from benchlog.record import clock, process_tree
from benchlog.record.problems import tell, was_told
from benchlog.record.process_tree import ProcessTree
from benchlog.record.writer import STORAGE, Writer

DEFAULT_DEADLINE = 10.0
_GRACE_SECONDS = 1.0  # Time after the deadline in which the other process can say why it gave up.
_HANDOFF_PROGRAM = "import sys; sys.path.append(sys.argv[1]); from benchlog.api.handoff import main; main()"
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
    """The content of each journal that has no file on disk, by the journal's name."""
    contents = {journal.name: journal.unsaved() for journal in writer.journals}
    return {name: content for name, content in contents.items() if content}


def send(tree: ProcessTree, unsaved: dict[str, bytes]) -> None:
    """Store and deliver the process tree's journals, and pass on any problem to the user."""
    deadline = deadline_seconds(os.environ)
    seconds = deadline or DEFAULT_DEADLINE
    if getattr(sys, "frozen", False) or not sys.executable:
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
    package_parent = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    switches = ("BENCHMARK_LOG", "TINYBOARD", "PYTHONINSPECT", "BENCHLOG_PROFILE", process_tree.VARIABLE)
    try:
        finished = subprocess.run(
            [sys.executable, "-P", "-c", _HANDOFF_PROGRAM, package_parent],
            input=b"".join([json.dumps(order).encode(), b"\n", *unsaved.values()]),
            capture_output=True,
            timeout=seconds + _GRACE_SECONDS,
            env={name: value for name, value in os.environ.items() if name not in switches},
        )
    except subprocess.TimeoutExpired:
        tell(f"delivery took over {seconds:g} s (BENCHLOG_DEADLINE). {_SAMPLES_ARE_KEPT}")
    else:
        for line in finished.stdout.decode(errors="replace").splitlines():
            tell(line)
        if finished.returncode != 0:
            cause = finished.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            tell(f"delivery stopped ({cause or f'status {finished.returncode}'}). {_SAMPLES_ARE_KEPT}")
