"""What a person sees on a terminal while pairs run, and at Ctrl-C."""

import json
import re
import sys

import pexpect
import pytest

from benchlog.record import run_identity
from tests.support import library
from tests.support.library import COMMAND

# A side hangs at its seventh execution, so that Ctrl-C always comes before the proof.
HANGS = """
import os, time
with open(os.path.join(os.path.dirname(__file__), "executions"), "a") as executions:
    if executions.tell() >= 6:
        time.sleep(300)
    executions.write("." * ("BENCHLOG_TURNS" in os.environ))
SECONDS = {}
"""
TEST = """
import library
clock = [0.0]
def step():
    clock[0] += library.SECONDS
@__import__("pytest").mark.benchmark(timer=lambda: clock[0])
def test_step(benchmark):
    benchmark.pedantic(step, rounds=5)
"""


def on_terminal(project, *arguments, columns=200):
    env = project.env | {"TERM": "xterm"}
    words = ["-m", *arguments]
    return pexpect.spawn(
        sys.executable, words, 120, cwd=project.folder, env=env, encoding="utf-8", dimensions=(24, columns)
    )


def what_stays(output):
    """Return the lines that are on the screen in the end."""
    return [line.rpartition("\r\x1b[K")[2] for line in output.split("\r\n")]


@pytest.mark.parametrize(
    ("command", "status"),
    [
        (["benchlog", "check", "--base", "HEAD"], 130),
        (["benchlog", "run", "--against", "HEAD"], 130),
        (["pytest", "--benchlog-confirm", "--benchlog-base", "HEAD", "--color=no"], 2),
    ],
)
def test_the_estimate_runs_from_the_first_pair_and_ctrl_c_prints_what_is_known(project, command, status):
    library.commit(project, 1, text=HANGS)
    project.write("test_step.py", TEST)
    suite = {"benchmarks": {"bench": {"run": "python bench.py"}}, "rules": [{"metric": "command_*", "mute": True}]}
    project.write("benchlog.yaml", json.dumps(suite))
    project.write("library.py", HANGS.format(2))
    if "check" in command:
        project.execute(COMMAND)
    with on_terminal(project, *command) as terminal:
        terminal.expect(r"\+100\.0% \([^)]+\) in [^,]+, by 1 pair")
        terminal.expect(r"\+100\.0% \(\+100\.0% to \+100\.0%\) in [^,]+, by 3 pairs")
        terminal.sendintr()
        screen = "\n".join(what_stays(terminal.read()))
    assert terminal.exitstatus == status and "by 3 pairs" not in screen
    assert re.search(r"unproven .*it was interrupted; \d pairs .* gave \+100.0% \(\+100.0% to \+100.0%\)", screen)
    assert len(project.git("worktree", "list").splitlines()) == 1


def test_a_speed_up_is_announced_and_explained_and_no_status_wraps(project):
    work = "def work():\n    for _ in range({}):\n        sum(range(2000))"
    library.commit(project, 40, text=work)
    project.write("library.py", work.format(4))
    project.python("import library\nfor _ in range(30):\n    with WallTimeEvent('step'): library.work()")
    with on_terminal(project, "benchlog", "check", "--base", "HEAD", columns=40) as terminal:
        output = terminal.read()
    assert max(map(len, re.findall(r"\x1b\[\?7l(.*?)\x1b", output))) == 39
    screen = "\n".join(what_stays(output))
    assert "benchlog: proven faster: -" in screen and "1. `work` (library.py:1): -" in screen


def test_a_side_takes_its_identity_from_the_runner_unless_it_has_other_settings(project):
    first, root = project.commit(), str(project.folder)
    env = {run_identity.KNOWN: run_identity.passed_on(root, {})}
    second = project.commit("later")
    assert run_identity.identity_in(root, env)["commit"] == first
    other = run_identity.identity_in(root, env | {"BENCHLOG_MACHINE": "mine"})
    assert (other["commit"], other["machine"]) == (second, "mine")
