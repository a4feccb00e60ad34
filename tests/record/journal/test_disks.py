"""A disk that is full or read-only costs one line and no sample. The disks are real, in a mount namespace."""

import json
import shlex
import sys

import pytest

from tests.support.project import one_line

COUNT = 30_000
PROGRAM = f"for n in range({COUNT}): log_event_instant('n', n)\n"
READ_ONLY = "mount -t tmpfs -o ro none .benchlog"
FULL = "mount -t tmpfs -o size=64k none .benchlog && ! cat /dev/zero > .benchlog/filler 2> /dev/null"
FILLS_UP = "mount -t tmpfs -o size=200k none .benchlog"


def on_disk(project, mount, command, status=0, **env):
    project.store.mkdir(exist_ok=True)
    return project.execute(["unshare", "-rm", "sh", "-c", f"{mount} && {command}"], status, **env)


@pytest.mark.parametrize("mount", [READ_ONLY, FULL, FILLS_UP])
def test_influxdb_still_gets_every_sample(project, influx, mount):
    done = on_disk(project, mount, shlex.join(project.script(PROGRAM + "raise SystemExit(5)")), 5, **influx.env)
    assert "Samples are kept in" in one_line(done.stderr)
    assert influx.values("bench", "n") == list(range(COUNT))
    assert [row["status"] for row in influx.summaries()] == ["failed"]


@pytest.mark.parametrize("ending", ["", "import os; os.kill(os.getpid(), 9)"])
def test_with_no_server_the_samples_reach_the_store_once_there_is_room(project, ending):
    program = shlex.join(project.script(PROGRAM + ending))
    export = f"{sys.executable} -m benchlog export --samples"
    done = on_disk(project, FILLS_UP, f"({program} || true) && mount -o remount,size=9m .benchlog && {export}")
    assert "No space left" in done.stderr and done.stderr.count("benchlog:") == 1
    assert json.loads(done.stdout)["samples"] == list(range(COUNT))


def test_a_read_only_store_can_be_read_with_the_runs_that_it_could_not_take(project):
    project.python("log_event_instant('n', 1)")
    program = shlex.join(project.script("log_event_instant('n', 2)"))
    mount = "mount --bind -o ro .benchlog .benchlog"
    done = on_disk(project, mount, f"{program} && {sys.executable} -m benchlog export")
    assert "Read-only" in one_line(done.stderr)
    assert [json.loads(line)["value"] for line in done.stdout.splitlines()] == [1, 2]
    assert [line["value"] for line in project.export()] == [1, 2]


def test_with_no_disk_at_all_samples_go_from_memory_to_influxdb(project, influx):
    mount = f"{READ_ONLY} && mount -t tmpfs -o ro none $TMPDIR"
    command = shlex.join(project.script(PROGRAM + "write_events(); log_event_instant('n', -1)"))
    assert "held in memory" in one_line(on_disk(project, mount, command, **influx.env).stderr)
    assert influx.values("bench", "n") == [*range(COUNT), -1]
    assert "are lost" in on_disk(project, mount, command).stderr


def test_a_store_that_is_no_database_holds_up_neither_the_journal_nor_delivery(project, influx):
    project.write(".benchlog/store.sqlite", "not a database" * 100)
    assert "move it away" in one_line(project.python("log_event_instant('n', 1)", **influx.env).stderr)
    assert "move it away" in one_line(project.benchlog("show", status=2).stderr)
    (project.store / "store.sqlite").unlink()
    assert project.metrics()["n"]["samples"] == influx.values("bench", "n") == [1]
