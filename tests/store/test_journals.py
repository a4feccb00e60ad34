import math
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.errors import BenchlogError
from benchlog.store import assembly, journal_reader
from tests.support.project import Project, one_line

KILLED = """
import os
for n in range(3000):
    log_event_instant("n", n)
    if n % 100 == 0: log_graph("g", {"loss": n})
os._exit(0)
"""


def killed(project):
    project.python(KILLED)
    (path,) = project.store.glob("journals/*.journal")
    return path


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    return killed(Project(tmp_path_factory.mktemp("journal"))).read_bytes()


@pytest.mark.parametrize(
    ("damage", "least"),
    [
        (lambda data: data[:30_001], 1500),
        (lambda data: data[:8192], 300),
        (lambda data: data[:5000] + b"\xff" * 64 + data[5064:], 2700),
        (lambda data: data[:5000] + bytes(3000) + data[8000:], 2400),
        (lambda data: b"\xff" * 400 + data[400:], 3000),
        (lambda data: data + b"junk", 3000),
    ],
    ids=["torn", "torn at a page", "overwritten", "zeroed", "no header", "junk after"],
)
def test_a_damaged_journal_gives_one_line_and_its_sound_samples(project, damage, least):
    path = killed(project)
    path.write_bytes(damage(path.read_bytes()))
    assert "torn or corrupt" in one_line(project.benchlog("show").stderr)
    samples = project.metrics()["n"]["samples"]
    assert len(set(samples)) == len(samples) >= least and set(samples) <= set(range(3000))
    assert project.benchlog("show").stderr == "" and path.with_suffix(".damaged").exists()


@pytest.mark.parametrize("content", [b"", b"\x00" * 100, b"junk" * 9000])
def test_a_journal_with_nothing_sound_does_not_hold_up_the_next_run(project, content):
    killed(project).write_bytes(content)
    assert "torn or corrupt" in one_line(project.python("log_event_instant('m', 1)").stderr)
    assert list(project.metrics()) == ["m"]


def test_a_newer_journal_is_left_for_a_newer_benchlog(project):
    path = killed(project)
    path.write_bytes(path.read_bytes()[:16] + b"\x02" + path.read_bytes()[17:])
    assert "upgrade benchlog" in one_line(project.benchlog("show").stderr)
    assert path.exists()


def test_a_crash_between_storing_a_journal_and_removing_it_doubles_nothing(project, monkeypatch):
    from benchlog.config.settings import Config
    from benchlog.store import intake
    from benchlog.store.database import open_store

    path = killed(project)
    monkeypatch.setattr(intake, "_retire", lambda *arguments: [])
    with open_store(project.store) as store:
        intake.take_in(store, [path.parent], Config())
    assert path.exists()
    assert project.metrics()["n"]["samples"] == list(range(3000)) and not path.exists()


def test_a_journal_that_comes_back_from_a_cache_doubles_nothing(project, tmp_path):
    path = killed(project)
    shutil.copy(path, tmp_path / "copy")
    project.benchlog("show")
    shutil.copy(tmp_path / "copy", path)
    assert project.metrics()["n"]["n"] == 3000


def test_samples_of_one_clock_tick_get_times_of_their_own():
    tracks = [journal_reader.Track({"name": name, "clock_ns": 0}) for name in "aab"]
    for track in tracks:
        track.times.extend([1.0, 1.0])
        track.values.extend([1.0, 2.0])
    found = assembly.timed_samples(tracks, used={10**9 + 1})
    assert sorted([*found["a"][0], *found["b"][0]]) == [10**9 + n for n in (0, 2, 3, 4, 5, 6)]


@given(st.lists(st.tuples(st.integers(0, 70_000), st.binary(min_size=1, max_size=40)), max_size=4), st.integers(0))
def test_any_damage_gives_finite_samples_or_a_clear_error(sound, edits, cut):
    data = bytearray(sound)
    for at, junk in edits:
        data[at : at + len(junk)] = junk
    try:
        contents = journal_reader.Reader(bytes(data[: len(data) - cut % len(data)])).read()
    except BenchlogError as error:
        assert "upgrade" in str(error)
        return
    for recording in assembly.recordings([contents], "interrupted"):
        for _, values in assembly.timed_samples(recording.metrics, ()).values():
            assert len(values) <= 3000 + len(edits) * 3 and all(map(math.isfinite, values))
