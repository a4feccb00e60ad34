"""`benchlog time`."""

import json
import signal

import pytest

from tests.support.processes import left_in, wait_for
from tests.support.project import one_line


def test_streams_and_status_pass_through_and_the_first_failure_ends_it(project):
    done = project.benchlog("time", "--repeats", 3, "--", "sh", "-c", "cat; echo bad >&2; exit 7", input="in", status=7)
    assert done.stdout == "in" and done.stderr.startswith("bad\nbench  [failed]")
    assert (project.metrics()["command_wall"]["status"], project.metrics()["command_wall"]["n"]) == ("failed", 1)
    project.benchlog("time", "--", "sh", "-c", "kill -SEGV $$", status=139)
    assert "No such file" in one_line(project.benchlog("time", "--", "no-such-program", status=127).stderr)
    assert "nothing to time" in one_line(project.benchlog("time", status=2).stderr)


def test_it_measures_the_command_and_its_children_and_not_itself(project, influx):
    burn = "import time; block = b'x' * 200_000_000; time.sleep(0.3)\nwhile time.process_time() < 0.4: pass\nprint(1)"
    # Load can only lengthen the wall time, and the kernel rounds CPU time down to its ticks.
    command = ["sh", "-c", 'python -c "$0"; true', burn]
    done = project.benchlog(
        "time", "--name", "a b", "--warmup", 1, "--repeats", 2, "--json", "--", *command, **influx.env
    )
    wall, cpu, peak = json.loads(done.stdout)
    assert (wall["benchmark"], wall["n"], wall["warmup"], done.stderr) == ("a b", 3, 1, "1\n" * 3)
    assert 0.35 <= cpu["value"] < wall["value"] and wall["value"] >= 0.65 and 200e6 < peak["value"] < 260e6
    assert len(influx.values("a b", "command_wall")) == 3
    assert influx.query("SELECT value FROM benchlog_summary_machine WHERE part = 'RAM'")
    (*_, small) = json.loads(project.benchlog("time", "--json", "true", BENCHMARK_LOG=None).stdout)
    assert small["benchmark"] == "true" and small["value"] < 15e6  # benchlog itself takes twice that.


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_ends_the_command_and_keeps_the_samples(project, number):
    script = "if [ -e once ]; then touch twice; exec sleep 600; fi; touch once"
    with project.start(["setsid", "benchlog", "time", "--repeats", "5", "--", "sh", "-c", script]) as timing:
        wait_for((project.folder / "twice").exists)
        timing.send_signal(number)
        timing.wait(30)
    wait_for(lambda: not left_in(project))
    assert project.metrics()["command_wall"]["status"] == "interrupted"
