import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.errors import BenchlogError
from benchlog.importers import source
from benchlog.importers.formats import jsonl
from benchlog.importers.source import open_source
from benchlog.model.export import lines
from benchlog.store import run_reader
from benchlog.store.database import open_store
from benchlog.store.tables import run_writer
from tests.support.project import one_line

LINE = {"benchmark": "modèle", "metric": "step", "value": 0.25, "time": "2026-12-25T06:00:00Z"}
TEXT = json.dumps(LINE, ensure_ascii=False) + "\n"


def test_an_export_comes_back_without_loss_and_only_once(project):
    project.commit()
    code = """
        for n in range(5000):
            with WallTimeEvent("step"): log_event_instant("rate", n / 7, unit="tok/s", better="higher")
        log_graph("Train", {"loss": float("nan")})
        BENCHMARK_LOG.value = "only curves"
        log_graph("Train", {"loss": 1})
        raise ValueError
    """
    project.python(code, 1, BEAM="2")
    bare, exported = (project.benchlog("export", *flag).stdout for flag in ([], ["--samples"]))
    other = {"BENCHLOG_DIR": "other"}
    project.benchlog("import", "-", input=bare, **other)
    assert project.benchlog("export", **other).stdout == bare
    assert "2 runs imported" in project.benchlog("import", "-", input=exported, **other).stdout
    assert "0 runs imported; 2 already here" in project.benchlog("import", "-", input=exported, **other).stdout
    assert project.benchlog("export", "--samples", **other).stdout == exported


def test_only_three_keys_are_needed(project):
    minimal = [{"benchmark": "b", "metric": "m", "value": 2}, {"benchmark": "b", "metric": "m", "samples": [9, 1, 1]}]
    project.load(minimal)
    project.load(minimal)
    given_value, from_samples = project.export()
    assert [given_value[key] for key in ("value", "unit", "better", "status", "commit")] == [2, "s", "lower", "ok", ""]
    assert given_value["commit_time"] == given_value["time"]
    assert (from_samples["value"], from_samples["warmup"], from_samples["samples"]) == (1, 1, [9, 1, 1])


@pytest.mark.parametrize(
    "content",
    [
        TEXT.encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.encode("utf-16-be"),
        TEXT.encode("cp1252"),
        f"\r\n{TEXT.strip()}\r\n\r\n".encode(),
        gzip.compress(TEXT.encode(), mtime=0),
        json.dumps(LINE, indent=2).encode(),
        json.dumps([LINE], indent=2).encode(),
        json.dumps(LINE | {"time": "2026-12-25 07:00:00+01:00", "value": "0.25", "more": [1]}).encode(),
        json.dumps({key.title(): value for key, value in LINE.items()} | {"Time": 1798178400}).encode(),
    ],
)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, content):
    (tmp_path / "runs").write_bytes(content)
    with open_source(str(tmp_path / "runs")) as opened:
        assert list(jsonl.read(opened)) == [jsonl.run_from(LINE)]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        ('{"benchmark": "b", "metric": "m", "val', "not JSON"),
        ('{"benchmark": "b", "value": 1}', 'no "metric"'),
        ('{"benchmark": "b", "metric": "m"}', 'neither "value" nor "samples"'),
        ('{"benchmark": "b", "metric": "m", "value": NaN}', "finite number"),
        ('{"benchmark": "b", "metric": "m", "value": 1, "better": "up"}', "lower or higher"),
        ('{"benchmark": "b", "metric": "m", "value": 1, "time": "01/02/2024"}', "write a time like"),
        ('{"format": 2}', "upgrade benchlog"),
        pytest.param("[" * 100_000, "nests too deeply", id="deep"),
    ],
)
def test_a_bad_line_is_named_and_nothing_of_its_file_goes_in(project, bad, words):
    line = one_line(project.benchlog("import", "-", status=2, input=f"{TEXT}\n{bad}\n").stderr)
    assert "line 3" in line and words in line and project.export() == []


def test_one_bad_file_does_not_stop_the_others(project):
    project.write("good.jsonl", TEXT)
    assert "cannot read absent.jsonl" in one_line(
        project.benchlog("import", "absent.jsonl", "good.jsonl", status=2).stderr
    )
    assert len(project.export()) == 1


def test_a_line_past_the_limit_is_refused(project):
    (project.folder / "bomb.gz").write_bytes(gzip.compress(b"0" * (1 << 20)) * 5000)
    assert "limit of 64 MiB" in one_line(project.benchlog("import", "bomb.gz", status=2).stderr)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(["min", "title", "a"]), inner),
)
KEYS = st.sampled_from([*next(lines(jsonl.run_from(LINE))), "samples", "offsets_ns", "curves"])


def test_fuzzed_lines_give_runs_that_export_or_a_clear_error():
    outcomes = set()

    @given(st.dictionaries(KEYS, JSON, max_size=3), st.integers(0, 400), st.text(max_size=2))
    def fuzz(changes, at, junk):
        text = json.dumps(LINE | {"samples": [1]} | changes)
        if at < 99:
            text = text[:at] + junk + text[at:]
        with open_store(None) as store:
            try:
                run_writer.add_all(store, jsonl.read(source.Source("fuzz", io.StringIO(text), 0, None, 0)))
            except BenchlogError as error:
                assert str(error).startswith("fuzz, line ") and "; " in str(error)
                outcomes.add("refused")
                return
            (run,) = run_reader.find(store, run_reader.Selection(), with_samples=True)
        assert json.loads(json.dumps(list(lines(run)), allow_nan=False))
        outcomes.add("imported")

    fuzz()
    assert outcomes == {"imported", "refused"}
