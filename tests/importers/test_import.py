"""What holds for every format: encodings, noise, identity, limits, and fuzzing."""

import csv
import gzip
import io
import json
import os
import re
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlog.errors import BenchlogError
from benchlog.importers.detection import NAMES
from benchlog.model import export
from tests.importers import samples
from tests.support.imports import RECORDED, figures, imported
from tests.support.project import one_line

STATS = {"median": 2, "min": 1, "max": 3, "q1": 1.5, "q3": 2.5, "rounds": 3, "data": [1, 2, 3]}
_RECORDED = ("go-faults.txt", "go-faults.jsonl", "catch2-v3.txt", "benchmark-js.txt", "vitest.json", "ruby.txt")
_RECORDED += ("asv2.report", "google-rates.csv")
_WRITTEN = ("JMH", "JMH_CSV", "DOTNET", "DOTNET_CSV", "JULIA", "HYPERFINE_2", "BENCHER_LIST", "CODSPEED", "IAI")
_WRITTEN += ("IAI_JSON", "LUAU", "DART", "FIREFOX")
TABLES = ("WIDE", "LONG", "JMH_CSV", "DOTNET_CSV", "google-rates.csv")
FILES = {
    **{name: (RECORDED / name).read_text() for name in ("go.txt", "cargo.txt", "criterion.txt", "google.json")},
    **{f"asv{n}": (RECORDED / f"asv{n}/box/commit-existing.json").read_text() for n in (1, 2)},
    **{name: getattr(samples, name) for name in ("BENCHER", "CUSTOM", "DATA_JS", "WIDE", "LONG", "JOB")},
    **{name: (RECORDED / name).read_text() for name in _RECORDED},
    **{name: getattr(samples, name) for name in _WRITTEN},
    "pytest": json.dumps(
        {
            "machine_info": {"cpu": {"brand_raw": "X", "count": 2}},
            "commit_info": {"id": "a"},
            "benchmarks": [{"name": "a", "stats": STATS}],
        }
    ),
    "pyperf": json.dumps(
        {
            "metadata": {"name": "a", "date": "2026-01-01", "cpu_model_name": "X"},
            "benchmarks": [{"runs": [{"values": [1, 2]}]}],
        }
    ),
    "hyperfine": json.dumps(
        {
            "results": [
                {
                    "command": "a",
                    "times": [1, 2],
                    "exit_codes": [0, 0],
                    "user": 1,
                    "system": 1,
                    "parameters": {"n": "1"},
                }
            ]
        }
    ),
}
NOISE = '+ make bench\n[ 50%] Building {x}\n{"reason": "compiled"}\nBenchmarks took 3 s\n'


@pytest.mark.parametrize("name", FILES)
def test_encodings_gzip_and_build_noise_change_nothing(tmp_path, name):
    text, path = FILES[name], tmp_path / "a"
    clean = imported(path, text)
    saved = [text.replace("\n", "\r\n").encode("utf-16"), gzip.compress(text.encode("utf-8-sig"))]
    if name not in TABLES:
        saved.append(f"{NOISE}{text}\n{NOISE}")
    for content in saved:
        assert [run.id for run in imported(path, content)] == [run.id for run in clean] != []
    if name not in (*TABLES, "JOB"):
        assert figures(imported(path, re.sub(r"(?m)^", "2026-03-04T05:06:07.1234567Z ", text))) == figures(clean)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("dialect", [{"delimiter": ";"}, {"delimiter": "\t"}, {"quoting": csv.QUOTE_ALL}])
def test_a_table_as_a_spreadsheet_saves_it_gives_the_same_figures(tmp_path, name, dialect):
    rows = list(csv.reader(io.StringIO(FILES[name])))
    csv.writer(saved := io.StringIO(), **dialect).writerows([*row, *[""] * (14 - len(row))] for row in [*rows, []])
    assert figures(imported(tmp_path / "a", saved.getvalue())) == figures(imported(tmp_path / "a", FILES[name]))


def test_a_folder_goes_in_but_for_its_bad_file_and_only_once(project):
    project.write("old/a/go.txt", FILES["go.txt"])
    project.write("old/b.json", FILES["google.json"][:-200])
    project.write("old/c.json", json.dumps([*json.loads(samples.CUSTOM), {"name": "late", "value": "soon"}]))
    dry = project.benchlog("import", "old/a", "--dry-run")
    assert "BenchmarkChatty" in dry.stdout and not project.store.exists()
    done = project.benchlog("import", "old", status=2)
    assert "b.json, line" in done.stderr and "c.json" in done.stderr and "4 runs imported" in done.stdout
    os.utime(project.folder / "old/a/go.txt", (1e9, 1e9))
    assert "0 runs imported; 4 already here" in project.benchlog("import", "old", status=2).stdout
    assert "no results in the format cargo" in project.benchlog("import", "old/a", "--format", "cargo", status=2).stderr


def test_the_checkout_is_used_only_when_it_is_named(project):
    head = project.commit()
    project.git("checkout", "-b", "work")
    os.utime(path := project.write("old.json", samples.CUSTOM), (1e9, 1e9))

    def identity(*options):
        said = project.benchlog("import", path, *options, BENCHLOG_DIR=f"store{len(options)}").stderr
        line = project.export(BENCHLOG_DIR=f"store{len(options)}")[0]
        return said, [line[key] for key in ("commit", "ref", "time", "commit_time", "machine")]

    said, found = identity()
    assert "no commit or time or ref" in said and found == ["", "main", *["2001-09-09T01:46:40Z"] * 2, "unknown"]
    assert identity("--commit", "HEAD") == ("", [head, "work", *["2026-01-02T03:04:05Z"] * 2, "unknown"])
    path = project.write("old.json", FILES["asv2"])
    options = ("--commit", "abc", "--time", "2020-01-02", "--ref", "v1", "--machine", "m", "--better", "lower")
    assert identity(*options) == ("", ["abc", "v1", *["2020-01-02T00:00:00Z"] * 2, "m"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda: gzip.compress(b"time,a\n" + b"2026-01-01,1\n" * 80_000) * 2000, "expands over 200 times"),
        (lambda: b'{"a": [' + b"{}," * 15_000_000 + b"{}]}", "2,000,000 lists"),
        (lambda: b'{"a":' * 100_000, "limit of about 1,000 levels"),
        (lambda: b"[" * 100_000 + b"]" * 100_000, "limit of about 1,000 levels"),
        (lambda: b"date,took,note\n2026-01-01,1," + b"x" * 200_000, "limit of 131,072 characters"),
        (lambda: b"date;took;note\n2026-01-01;1;a\n2026-01-02;1;" + b"x" * 200_000, "limit of 131,072 characters"),
        (lambda: b'window.BENCHMARK_DATA = {"a": "' + b"x" * (65 << 20), "64 MiB"),
        (lambda: b"PK\x03\x04\x14\x00\x06\x00" * 9, "not text"),
    ],
)
def test_what_is_past_a_limit_is_refused_under_a_memory_cap(project, content, message):
    (project.folder / "big").write_bytes(content())
    done = project.execute(["sh", "-c", "ulimit -v 500000; exec benchlog import big"], status=2)
    assert message in one_line(done.stderr)


def runs_or_clear_error(path, content, **given):
    """Return runs that can be exported, or None after one line that names the file, the cause and the cure."""
    try:
        runs = imported(path, content, **given)
    except BenchlogError as error:
        assert str(error).startswith(str(path)) and "; " in str(error), error
        return None
    for run in runs:
        assert run.benchmark and run.id and (run.metrics or run.status != "ok")
        json.dumps(list(export.lines(run)), allow_nan=False)
    return runs


PIECES = [*'\n\t ,;"{}[]:-.e0\0\\\ud800é', "1e999", "9" * 400, "NaN", "null", "-1", "1e308 h/op", "32/13/2026", " ms"]


@pytest.mark.parametrize("name", FILES)
def test_fuzzed_text_gives_runs_or_a_clear_error(tmp_path, name):
    outcomes = []

    @settings(max_examples=60)
    @given(st.data())
    def fuzz(data):
        text = FILES[name]
        for _ in range(data.draw(st.integers(1, 4))):
            at = data.draw(st.integers(0, len(text)))
            piece, removed = data.draw(st.sampled_from(PIECES)), data.draw(st.sampled_from([0, 1, 5, 99_999]))
            text = text[:at] + piece + text[at + removed :]
        chosen_format = data.draw(st.just("") | st.sampled_from(NAMES))
        outcomes.append(runs_or_clear_error(tmp_path / "a", text.encode(errors="surrogatepass"), format=chosen_format))

    # Random damage seldom leaves JSON valid, so each file also gets damage that must do no harm.
    clean = figures(imported(tmp_path / "a", FILES[name]))
    assert figures(runs_or_clear_error(tmp_path / "a", f"\n\n{FILES[name]}\n \n")) == clean != {}
    fuzz()
    assert None in outcomes


ODD = [None, True, 0, -1, 1e308, 10**30, float("nan"), "", "x", "\ud800", "1" * 2000, [], [None], [[1]], {}, {"a": 1}]

TRIES = 160
"""For each file. A small one gets every odd value in every place, and a large one a few in each."""


def places(node):
    """Each container and key in a JSON document. Of a long list, only the first entries."""
    if isinstance(node, dict):
        keys = list(node)[:20]
    else:
        keys = range(len(node))[: 1 if all(isinstance(entry, dict) for entry in node) else 5]
    for key in keys:
        yield node, key
        if isinstance(node[key], dict | list):
            yield from places(node[key])


@pytest.mark.parametrize("name", [name for name, text in FILES.items() if text[0] in "{[w" and "jsonl" not in name])
def test_odd_values_in_each_place_give_runs_or_a_clear_error(tmp_path, name):
    document = json.loads(FILES[name].removeprefix("window.BENCHMARK_DATA = "))

    path, outcomes = tmp_path / "a", []
    clean = figures(imported(path, json.dumps(document)))
    everywhere, random = list(places(document)), Random(0)
    for node, key in everywhere:
        original = node[key]
        for odd_value in random.sample(ODD, min(len(ODD), TRIES // len(everywhere) + 1)):
            node[key] = odd_value
            runs = runs_or_clear_error(path, json.dumps(document))
            outcomes.append("refused" if runs is None else "same" if figures(runs) == clean else "different")
        node[key] = original
    # Some values are nonsense, some are other valid figures or names, and some are in places that no figure needs.
    assert clean and set(outcomes) == {"refused", "different", "same"}


def test_one_export_given_two_commits_is_two_runs(project):
    lines = "".join(json.dumps({"id": "x", "benchmark": "a", "metric": name, "value": 1}) + "\n" for name in "mn")
    for commit in ("aaaa", "bbbb", "bbbb"):
        project.benchlog("import", "-", "--commit", commit, input=lines)
    assert [line["commit"] for line in project.export()] == ["aaaa"] * 2 + ["bbbb"] * 2
