"""What lies in a real influxd after a push, and what a pull makes of it."""

import itertools
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlog.errors import BenchlogError
from benchlog.influx import line_names, server_settings
from benchlog.influx.client import Server
from benchlog.influx.pull import pull
from benchlog.influx.push import push
from benchlog.model.http import Deadline
from benchlog.model.runs import Metric, RawMetric, Run
from benchlog.store import run_reader
from benchlog.store.database import open_store
from benchlog.store.tables import run_writer

AWKWARD = st.text(st.sampled_from([*" ,=\"'\\#\n\r\t%/_é世😀\x00\u2028", *"025ACx", "a"]), min_size=1, max_size=7)
_IDS = itertools.count()


def deliver(store, influx):
    outcome = push(store, server_settings.required(influx.env), Deadline(60))
    assert outcome.problem == ""


def pulled(influx, tags=(), **options):
    with open_store(None) as store:
        pull(store, Server(server_settings.required(influx.env), Deadline(60)), dict(tags), **options)
        return list(run_reader.find(store, run_reader.Selection()))


def test_samples_and_summaries_lie_as_documented(project, influx):
    env = {"GITHUB_SHA": "1234", "GITHUB_REF_NAME": "main", "GITHUB_RUN_NUMBER": "42", "GITHUB_RUN_ATTEMPT": "1"}
    before = project.python("import time; print(time.time_ns())").stdout
    project.python("for v in (9, 3, 3.5, 3): log_event_instant('rate', v)", BEAM="2", **env, **influx.env)
    line = project.metrics()["rate"]
    rows = influx.query("SELECT * FROM bench")
    assert [row.pop("time") > int(before) for row in rows] == [True] * 4
    tags = {"device": "CPU", "commit": "1234", "ref": "main", "run": "42", "attempt": "1", "id": line["id"]}
    assert rows == [
        {"_name": "bench", "rate": v, "x": "42", "position": n} | tags for n, v in enumerate((9, 3, 3.5, 3))
    ]
    keys = {(row["_name"], row["tagKey"]) for row in influx.query("SHOW TAG KEYS")}
    summary_tags = {key for name, key in keys if name == "benchlog_summary"}
    assert summary_tags == {"benchmark", "metric", "device", "machine", "ref"}
    assert {key for name, key in keys if name == "bench"} == set(tags)
    (summary,) = influx.summaries()
    assert [summary[key] for key in ("value", "n", "warmup", "run_number", "knobs")] == [3, 4, 1, 42, '{"BEAM": "2"}']


def test_the_index_tag_is_written_on_request(project, influx):
    project.python("for v in (5, 6): log_event_instant('rate', v)", BENCHLOG_INDEX_TAG="1", **influx.env)
    assert [(row["index"], row["rate"]) for row in influx.query("SELECT * FROM bench")] == [("0", 5), ("1", 6)]


@pytest.mark.parametrize(
    "name",
    ["a b", "a,b=c", 'say "hi"', "it's", r"fix\win path,v=2", "a#b", "modèle 世界", "100%", "gpt2[BEAM=2]", "a/b"],
)
def test_most_awkward_names_lie_in_influxdb_as_they_are(project, influx, name):
    project.python(f"log_event_instant({name!r}, 1.5)", BENCHMARK_LOG=name, GITHUB_REF_NAME=name, **influx.env)
    (row,) = (row for row in influx.query("SELECT * FROM /.*/") if not row["_name"].startswith(line_names.SUMMARY))
    assert (row["_name"], row["ref"], row[name]) == (name, name, 1.5)


@pytest.mark.parametrize(
    ("name", "stored"),
    [("#1", "%231"), ("a\nb", "a%0Ab"), ('q"\\', 'q"%5C'), ("time", "%74ime"), ("_x", "%5Fx"), ("%0A", "%250A")],
)
def test_the_rest_have_one_documented_spelling(name, stored):
    assert line_names.stored_measurement(name) == stored and line_names.original(stored) == name


@given(st.text())
def test_every_spelling_can_be_reversed(text):
    for spell in (line_names.stored_tag, line_names.stored_field, line_names.stored_measurement):
        assert line_names.original(spell(text or "x")) == (text or "x")


RESERVED = st.sampled_from(["time", "x", "position", "id", "device", "run", "index", "benchlog_summary", "_field"])
NAMES = st.tuples(AWKWARD | RESERVED, AWKWARD | RESERVED, AWKWARD, AWKWARD)


@settings(max_examples=16)
@given(st.lists(NAMES, min_size=10, max_size=10, unique=True))
def test_any_name_comes_back_from_a_real_server(influx, names):
    runs = []
    for benchmark, metric, ref, text in names:
        number, metrics = next(_IDS), (RawMetric(metric, [1.5, 1.25, 1e-300], unit=text),)
        run = Run(f"id{number}", benchmark, 1e9 + number, 5.0, ref=ref, run=text, commit=text, knobs={text: text})
        runs.append(replace(run, metrics=metrics))
    with open_store(None) as store:
        run_writer.add_all(store, runs)
        deliver(store, influx)
        stored = list(run_reader.find(store, run_reader.Selection()))
    assert pulled(influx, since=runs[0].time) == stored
    for run, (benchmark, metric, ref, text) in zip(runs, names, strict=True):
        where = f"{line_names.equals('benchmark', benchmark)} AND {line_names.equals('ref', ref)}"
        quoted = line_names.stored_measurement(benchmark).replace("\\", "\\\\").replace('"', '\\"')
        within = f"time >= {run.time_ns} AND time < {run.time_ns + 10**9}"
        (summary,) = influx.query(f"SELECT id FROM benchlog_summary WHERE {where} AND {within}")
        assert summary["id"] == run.id
        rows = influx.query(f'SELECT * FROM "{quoted}" WHERE {within}')
        assert [row[line_names.stored_field(metric)] for row in rows] == [1.5, 1.25, 1e-300]
        tags = {tuple(line_names.original(row[key]) for key in ("ref", "x", "commit")) for row in rows}
        assert tags == {(ref, text, text)}
    assert pulled(influx, {"benchmark": benchmark, "ref": ref}, since=run.time) == stored[-1:]


def test_runs_that_start_together_on_two_machines_or_one_are_all_kept(store, influx):
    machines = ["a"] * 30 + ["b"]
    runs = [Run(f"r{n}", "bench", 1e9, 1e9, machine=m, metrics=(Metric("m", n),)) for n, m in enumerate(machines)]
    run_writer.add_all(store, runs)
    deliver(store, influx)
    assert sorted(pulled(influx), key=lambda run: run.metrics[0].value) == runs
    assert len(influx.query("SHOW SERIES FROM benchlog_summary")) == 2


@pytest.mark.parametrize("page", [1, 7, 1000])
def test_pull_pages_through_rows_that_share_a_time(store, influx, page, monkeypatch):
    monkeypatch.setattr("benchlog.influx.pull.PAGE", page)
    metrics = tuple(Metric(name, 1.0) for name in "abcde")
    runs = [Run(f"r{n}", f"bench{n % 2}", 1e9 + n * 86400, 1e9, metrics=metrics) for n in range(12)]
    run_writer.add_all(store, runs)
    deliver(store, influx)
    found = pulled(influx)
    assert [replace(run, metrics=tuple(sorted(run.metrics, key=lambda m: m.name))) for run in found] == runs
    assert len(pulled(influx, {"benchmark": "bench1"}, since=1e9 + 6 * 86400)) == 3


def test_pull_fills_an_empty_store_once_and_sends_nothing_back(project, influx, faulty):
    project.python("for v in (9, 1, 1.1): log_event_instant('rate', v)", BEAM="2")
    influx.write("benchlog_summary,benchmark=foreign value=1")
    other = {"BENCHLOG_DIR": "other"}
    assert project.json("pull", **other) == {"seen": 1, "added": 1, "skipped": 1}
    assert project.json("pull", **other)["added"] == project.json("pull")["added"] == 0
    assert project.benchlog("export", **other).stdout == project.benchlog("export").stdout
    assert project.metrics()["rate"]["samples"] == [9, 1, 1.1]
    assert project.json("push", **other)["delivered"] == 0 and len(faulty.requests) == 1


def test_pull_says_what_is_wrong(project, influx):
    assert "INFLUXDB_HOST is not set" in project.benchlog("pull", status=2).stderr
    assert (
        "create the database" in project.benchlog("pull", status=2, **influx.env | {"INFLUXDB_DATABASE": "no"}).stderr
    )
    influx.write("benchlog_summary,benchmark=b format=2i")
    assert "upgrade" in project.benchlog("pull", status=2, **influx.env).stderr


@pytest.mark.parametrize("form", ["localhost:{port}", "http://127.0.0.1:{port}/", " 127.0.0.1:{port}/\n"])
def test_host_forms_reach_the_server(project, influx, form):
    env = influx.env | {"INFLUXDB_HOST": form.format(port=influx.url.rpartition(":")[2])}
    assert project.python("log_event_instant('n', 1)", **env).stderr == ""
    assert project.json("pull", BENCHLOG_DIR="other", **env)["added"] == 1


def test_a_path_in_the_host_is_kept(project, faulty):
    faulty.prefix = "/under/a/path"
    project.env["INFLUXDB_HOST"] += "/under/a/path/"
    assert project.python("log_event_instant('n', 1)").stderr == ""
    assert project.json("pull", BENCHLOG_DIR="other")["added"] == 1


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("localhost", "http://localhost:8086"),
        ("influxdb:8181", "http://influxdb:8181"),
        ("db.example", "https://db.example"),
        ("db.example:9999", "https://db.example:9999"),
        ("http://db.example", "http://db.example"),
        ("[::1]:8086", "http://[::1]:8086"),
        ("https://db.example/influx/api/v2/write", "https://db.example/influx"),
    ],
)
def test_host_forms(host, url):
    assert server_settings.required({"INFLUXDB_HOST": host}).url == url


@pytest.mark.parametrize(
    "host", ["ftp://db", "db:secret", "http://", "https://me:secret@db", "db?p=secret", "a b", "[x"]
)
def test_a_bad_host_is_refused_without_being_repeated(host):
    with pytest.raises(BenchlogError, match="INFLUXDB_HOST") as raised:
        server_settings.required({"INFLUXDB_HOST": host})
    assert "secret" not in str(raised.value)
