"""Runs a command of benchlog in a process that is forked from one with all of it loaded.

The tests run thousands of commands, and loading Python and benchlog takes longer than most of them do.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from importlib import import_module
from pathlib import Path

from benchlog import cli
from tests.support import few_pairs

# Not `time`, whose tests measure memory that a child would inherit from this larger process, nor `doctor`.
COMMANDS = ("show", "export", "import", "push", "pull", "prune", "check", "changes", "compare", "report", "site")
COMMANDS += ("run", "bisect", "ab")
_READ_AT_START = ("PYTHON", "LC_", "TZ")
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(["pytest", "tests.support.preloaded"])


def can_run(arguments, env):
    names = env.keys() - {"PYTHONPATH"}  # The tests set that one for the measured programs alone.
    is_usual = env.get("LANG") == os.environ.get("LANG") and not any(name.startswith(_READ_AT_START) for name in names)
    return is_usual and bool(arguments) and arguments[0] in COMMANDS


def run(arguments, folder, env, input, has_few_pairs):
    with tempfile.TemporaryDirectory() as streams:
        paths = [Path(streams, name) for name in ("stdin", "stdout", "stderr")]
        for path, text in zip(paths, (input or "", "", ""), strict=True):
            path.write_text(text)
        process = _context.Process(target=_main, args=(arguments, folder, env, paths, has_few_pairs))
        process.start()
        process.join(300)
        if process.is_alive():
            process.kill()
            process.join()
        return subprocess.CompletedProcess(arguments, process.exitcode, paths[1].read_text(), paths[2].read_text())


def _main(arguments, folder, env, paths, has_few_pairs):
    import_module("tests.support.preloaded")  # The server says nothing if it could not load this.
    if has_few_pairs:
        few_pairs.allow()
    for number, path in enumerate(paths):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND if number else os.O_RDONLY), number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    few_pairs.skip_profiles()
    tempfile.tempdir = None
    with open(0) as sys.stdin:
        sys.exit(cli.main(arguments))
