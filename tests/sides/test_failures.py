"""A note says why a side failed, and blames nothing else."""

import pytest

from benchlog.process.logs import HEAD, TAIL, Log, cause_in
from tests.support import library

PIP = """
  error: subprocess-exited-with-error
      cost.c:1:10: fatal error: zlib.h: No such file or directory
      error: command '/usr/bin/gcc' failed with exit code 1
  note: This error originates from a subprocess, and is likely not a problem with pip.
ERROR: Failed to build one or more wheels
"""


@pytest.mark.parametrize(
    ("printed", "cause"),
    [
        (PIP, "cost.c:1:10: fatal error: zlib.h: No such file or directory"),
        ("error: two packages\n\nSee the docs.", "error: two packages"),
        ("KeyError: 'a'\nDuring handling:\nlib.ShapeError: 3 is not 4\nShutting down", "lib.ShapeError: 3 is not 4"),
        ("mean error: 0.1\nno data", "no data"),
    ],
)
def test_the_error_is_found_in_the_output(printed, cause):
    assert cause_in(printed) == cause


@pytest.mark.parametrize("size", [HEAD // 2, HEAD + TAIL // 2, HEAD + 3 * TAIL])
def test_a_log_keeps_its_start_and_its_end_and_neither_has_the_secret(tmp_path, size):
    log = Log(path := tmp_path / "run.log", {"API_TOKEN": "hunter2-hunter2"})
    numbers = range(size // 10_000)
    for number in numbers:
        log(f"{number} hunter2-hunter2".ljust(9_999, ".").encode() + b"\n")
    assert "hunter2" not in log.close() + (text := path.read_text())
    assert text.startswith("0 ") and text.splitlines()[-1].startswith(f"{numbers[-1]} ")
    if size > HEAD + TAIL:
        assert "left out" in text and len(text) == pytest.approx(HEAD + TAIL, rel=0.01)
    else:
        assert [int(line.split()[0]) for line in text.splitlines()] == list(numbers)


def test_a_failed_setup_quotes_its_error(project, suite):
    suite({"b": {"setup": "echo 'error: two' packages; echo See the docs.; false", "run": "true"}})
    assert "error: two packages" in project.benchlog("run", status=1).stdout


def test_only_a_variable_that_the_program_was_given_is_called_missing(project):
    project.git("init", "-b", "main")
    project.write("bench.py", f"import os\nos.environ['ITS_OWN'] = '1'{library.BENCH}")
    project.git("add", "bench.py")
    for _ in range(2):
        library.commit(project, 1)
    project.execute(library.COMMAND, GIVEN="1")
    (result,) = project.json("check", "--confirm")["results"]
    assert "it ran again without GIVEN;" in str(result["notes"])


def test_a_side_that_is_killed_once_is_not_said_to_fail_beside_the_other(project, tmp_path):
    tally = tmp_path / "tally"
    killed = f"import os\nwith open({str(tally)!r}, 'a') as file: file.write('x')\n"
    killed += f"if os.path.getsize({str(tally)!r}) > 3 and not os.path.exists({f'{tally}.done'!r}):\n"
    killed += f"    os.mkdir({f'{tally}.done'!r}), os.kill(os.getpid(), 9)\nSECONDS = {{}}"
    for _ in range(2):
        library.commit(project, 1, text=killed)
    project.execute(library.COMMAND)
    (result,) = project.json("check", "--confirm")["results"]
    assert "Killed" in str(result["notes"]) and "both sides are running" not in str(result["notes"])
