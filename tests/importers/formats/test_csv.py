"""CSV as people and spreadsheets save it, in and out."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.errors import BenchlogError
from benchlog.store.database import open_store
from tests.importers.samples import LONG, WIDE
from tests.support.imports import add, figures, imported, notes, runs_in, values


def test_wide(tmp_path):
    first, second = imported(tmp_path / "local.csv", WIDE)
    assert figures([first]) == {
        ("local", "throughput"): (154023, "", "higher"),
        ("local", "latency"): (0.01043, "s", "lower"),
    }
    assert (first.time, first.commit_time, second.commit, len(second.metrics)) == (1767232800, 1767232800, "1234e56", 1)


def test_long(tmp_path):
    cafe, gpt2 = imported(tmp_path / "a", LONG)
    assert figures([gpt2]) == {
        ("gpt2", "step_wall"): (0.2125, "s", "lower"),
        ("gpt2", "tokens"): (1039.8, "tok/s", "higher"),
    }
    assert (cafe.benchmark, cafe.ref, cafe.commit) == ("café", "fix", "aaa1")


def dated(first, second):
    return LONG.replace("2026-01-13T02:00:00Z", f'"{first}"').replace("2026-01-02T02:00:00Z", f'"{second}"')


SAVED = {
    "bom": LONG.encode("utf-8-sig"),
    "utf-16 with tabs": LONG.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "windows": LONG.encode("cp1252"),
    "old mac": LONG.replace("\n", "\r"),
    "german": "sep=;\n" + LONG.replace(",", ";").replace(".", ",").replace("1039", "1.039"),
    "thousands": LONG.replace("1039.8", '"1,039.8"'),
    "spaces": LONG.replace(",", ", ").replace("1039", "1\u202f039"),
    "title": "Benchmark results,,,\nDate:,2026-01-20\n\n" + LONG,
    "empty rows": LONG.replace("\n", "\n,,,,,,\n\n"),
    "letter case": LONG.replace("benchmark,metric,value,unit", "Benchmark,METRIC, Value ,Units"),
    "total": LONG + "Total,,1252.8,,,,",
    "error": LONG + "x,y,#DIV/0!,s,a,2026-01-01,main",
    "wide letters": LONG.replace("212.5,ms", "２１２．５,ｍｓ."),
    "header again": LONG + LONG.splitlines()[0],
    "day first": dated("13/01/2026 02:00", "02/01/2026 02:00"),
    "month first": dated("1/13/26 2:00 AM", "1/2/26 2:00 AM"),
    "dots": dated("13.01.2026 03:00 CET", "02.01.2026 03:00 CET"),
    "words": dated("Jan 13, 2026 02:00", "Fri Jan 2 03:00:00 2026 +0100"),
    "epoch": dated("1768269600000", "1767319200"),
    "serial": dated("46035.0833333", "46024.0833333"),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_as_people_save_it_reads_as_a_clean_one(tmp_path, way):
    assert imported(tmp_path / "a", SAVED[way]) == imported(tmp_path / "a", LONG)


@pytest.mark.parametrize(
    ("text", "message", "cure", "expected"),
    [
        ("date,a\n01/02/2026,1", "line 2: .*--dates", {"dates": "dmy"}, (1769904000, 1)),
        ('date,a\n2026-02-01,"1,234"', "line 2: .*--decimal", {"decimal": ","}, (1769904000, 1.234)),
    ],
)
def test_what_is_ambiguous_is_asked_about(tmp_path, text, message, cure, expected):
    with pytest.raises(BenchlogError, match=message):
        imported(tmp_path / "a", text)
    (run,) = imported(tmp_path / "a", **cure)
    assert (run.time, run.metrics[0].value) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("commit,a\nx,1\ny,2\nz,oops", 'line 4: a is "oops"'),
        ("commit,a\nx,1,5", "line 2: it has more cells"),
        ("commit,a,a\nx,1,2", 'two columns are named "a"'),
        ('commit,a\n"x,1\ny,2', "quotes|no results"),
        ("date,a\n2026-01-01,1\n,1", "line 3: it has no time"),
        ("date,a\n2026-01-01 10:00 XYZ,1", "write a time"),
        ("commit,test,lint\nx,95,4\ny,96,4", "may be names or figures"),
        ("timestamp,a\n2.02601E+11,1", "write a time"),
        ("timestamp,a\n202613010300,1", "write a time"),
    ],
)
def test_a_wrong_row_is_named(tmp_path, text, message):
    with pytest.raises(BenchlogError, match=message):
        imported(tmp_path / "a", text)


def test_rows_with_no_date_keep_their_order_and_a_time_may_be_a_duration(tmp_path):
    runs = imported(tmp_path / "a", "name,time (ms)\nsort,3\nsort,3\nsort,1\n")
    assert [run.metrics[0].value for run in runs] == [0.003, 0.003, 0.001]


@pytest.mark.parametrize(
    ("header", "expected"),
    [
        ("build (s),test (s),run (ms)", {"build": 312.5, "test": 95.2, "run": 0.004}),
        ("build,test,hash (ms)", {"build": 312.5, "test": 95.2, "hash": 0.004}),
        ('"build\n(s)",lint,run (cycles)', {"build": 312.5, "lint": 95.2, "run (cycles)": 4}),
        ("compile,lint,build (#)", {"compile": 312.5, "lint": 95.2}),
    ],
)
def test_a_column_of_figures_is_a_metric_whatever_its_name(tmp_path, header, expected):
    assert values(imported(tmp_path / "ci.csv", f"date,{header}\n2026-01-13,312.5,95.2,4"), "ci") == expected


@pytest.mark.parametrize("time", ["202601130300", "20260113030000", "2026011303", "1768273200"])
def test_a_time_that_is_all_digits(tmp_path, time):
    line = f'{{"benchmark": "a", "metric": "m", "value": 1, "time": {time}}}'
    for text in (f"timestamp,a\n{time},1", f"timestamp (s),a\n{time},1", line):
        assert imported(tmp_path / "a", text)[0].time == 1768273200
    assert imported(tmp_path / "a", line.replace(time, "20260113"))[0].time == 1768262400


def test_a_quoted_newline_in_the_first_row(tmp_path):
    (run,) = imported(tmp_path / "a", 'benchmark,value,date\n"gpt\n\ntwo",0.2,2026-01-13\n')
    assert run.benchmark == "gpt\n\ntwo"


@pytest.mark.parametrize(
    ("column", "cells", "names"),
    [
        ("threads", "1 8 1 8", ["a[threads=1]", "a[threads=8]"]),
        ("size", "16 64 16 256", ["a[size=16]", "a[size=64]", "a[size=256]"]),
        ("codec", "zip xz zip xz", ["a[codec=zip]", "a[codec=xz]"]),
        ("repeat", "1 2 1 2", ["a"]),
        ("size", "501 502 503 504", ["a"]),
    ],
)
@pytest.mark.parametrize("figure", ["value", "took (s)"])
def test_a_column_that_tells_variants_apart_is_a_parameter(tmp_path, figure, column, cells, names):
    rows = [f"a,c{at // 2},{cell},{at}.5" for at, cell in enumerate(cells.split())]
    text = "\n".join([f"benchmark,commit,{column},{figure}", *rows])
    assert list(dict.fromkeys(run.benchmark for run in imported(tmp_path / "a", text))) == names
    assert {run.benchmark for run in imported(tmp_path / "a", parameters=())} == {"a"}
    assert len({run.benchmark for run in imported(tmp_path / "a", parameters=(column,))}) == len(set(cells.split()))


def test_what_is_left_out_or_guessed_is_named(tmp_path):
    said = notes(tmp_path / "a", "name,metric,value,unit,peak (MB),remark,\na,hits,1,%,512,fine,7\na,hits,#REF!")
    for words in (
        "columns peak;",
        "columns remark,",
        "have no figure",
        "column 7, which has no name",
        "cannot tell which way is better for hits (%)",
    ):
        assert words in said


def test_equal_runs_of_one_date_and_numbered_rows_are_all_kept_once(tmp_path):
    with open_store(None) as store:
        equal = "date,name,took\n" + "2026-01-13,a,8\n" * 3
        numbered = [f"id,commit,name,took\n1,{commit},b,1\n2,{commit},c,2" for commit in ("aaa", "bbb")]
        assert [add(store, tmp_path / "a", text)[0] for text in (equal, *numbered) * 2] == [3, 2, 2, 0, 0, 0]
        assert len(runs_in(store)) == 7


def test_a_wide_file_from_a_pipe_says_what_it_is_called(project):
    assert '"imported"; see --name' in project.benchlog("import", "-", input=WIDE).stderr
    assert {line["benchmark"] for line in project.export()} == {"imported"}


def test_an_export_keeps_formulas_as_text_and_imports_again(project):
    names = ["=1+1", "+a", "-b", "@c", "'d", 'é, "e"\nf']
    project.load(
        [{"benchmark": name, "metric": name, "samples": [-1, -1], "time": 1.7e9 + n} for n, name in enumerate(names)]
    )
    printed = project.benchlog("export", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed.removeprefix("\ufeff"))))
    assert (
        printed[0] == "\ufeff" and [row["benchmark"] for row in rows] == [f"'{name}" for name in names[:5]] + names[5:]
    )
    assert (rows[0]["value"], rows[0]["time"]) == ("-1.0", "2023-11-14 22:13:20")
    assert "0 runs imported; 6 already" in project.benchlog("import", "-", input=printed).stdout
    project.benchlog("import", "-", input=printed, BENCHLOG_DIR="other")
    assert [line["benchmark"] for line in project.export(BENCHLOG_DIR="other")] == names
    assert project.benchlog("export", "--format", "csv", "--samples", "=*").stdout.count(",-1.0\n") == 2


CELLS = {
    "benchmark": ["a", "a", "é", "'=b"],
    "metric": ["step_wall", "m", "throughput", ""],
    "value": ["1", "0.25", "3 ms", "n/a", "1e3"],
    "unit": ["", "ms", "tok/s"],
    "commit": ["aaa", "aaa", ""],
    "machine": ["", "box"],
    "status": ["ok"] * 9 + ["failed", "skipped"],
    "better": ["", "higher"],
    "commit_time": ["2026-01-01", "2026-01-02"],
}


@given(st.data(), st.sets(st.sampled_from(list(CELLS))))
def test_each_figure_of_any_rows_is_stored_once(tmp_path, data, names):
    columns = {"value": CELLS["value"]} | {name: CELLS[name] for name in sorted(names)}
    rows = data.draw(st.lists(st.fixed_dictionaries({name: st.sampled_from(own) for name, own in columns.items()})))
    text = "\n".join(
        [",".join(["date", *columns]), *(",".join(["2026-01-13", *map(row.get, columns)]) for row in rows)]
    )
    with open_store(None) as store:
        assert [add(store, tmp_path / "a", text, parameters=())[0] for _ in range(2)] == [len(runs_in(store)), 0]
        stored = sum(len(run.metrics) for run in runs_in(store))
    assert stored == sum(row["value"] != "n/a" and row.get("status") != "skipped" for row in rows)
