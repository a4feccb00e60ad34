"""A secret and a literal of source code go in by every way, and every way out is searched for them."""

import base64
import json
import sqlite3
import zlib
from contextlib import closing

import pytest

from benchlog.influx import layout
from benchlog.model import secrets
from benchlog.model.kernels import Inspection, Kernel, KernelTable, SourceLine
from benchlog.model.plain import plain
from benchlog.model.runs import Metric, Run
from benchlog.store.migrations import MIGRATIONS
from tests.support.commits import line, lines, noisy
from tests.support.github_api import GitHubApi
from tests.support.slack_api import SlackApi

# The first is known by its variable, and the second by where it stands.
TOKEN, SIGNED = "planted0token0value", "planted0signature"
MODEL = f"https://example.invalid/w.bin?token={SIGNED}"
LITERAL, KERNEL = "literal_of_python", "literal_of_kernel"
PROGRAM = f"""
import os
from tinygrad import Tensor
token = os.environ["HF_TOKEN"]
@inspect(show=False)
def layer(x):
    note = "{LITERAL}"
    return (x + 1).realize()
with WallTimeEvent("step"), KernelTimeEvent("step"): layer(Tensor.ones(8).contiguous())
log_event_instant(f"metric {{token}}", 1, unit=token)
log_graph(f"title {{token}}", {{token: 1}})
"""


def imported(name):
    """Return a history that ends in a regression, with a recompiled kernel and the secrets in each kind of text."""
    about = {"benchmark": name, "machine": TOKEN, "knobs": {"MODEL": MODEL, "WEIGHTS": "/home/someone/w.bin"}}
    for number, value in enumerate([*noisy(10), 1.5]):
        id = "new" if number == 10 else "old"
        kernel = Kernel(id, "E_4", "compute", 1, value, 4, 8, "f[4]", "E", value)
        code = {id: f"void {KERNEL}_{id}()"}
        inspection = Inspection("layer", "model.py", 1, (SourceLine(2, f"{LITERAL}('{TOKEN}')"),), (kernel,), code)
        parts = {"kernel_tables": plain([KernelTable("step", 1, (kernel,), code=code)])}
        parts |= {"inspections": plain([inspection]), "versions": {"library": MODEL}, "id": f"imported{number}"}
        for metric in ("step_wall", "step_kernel"):
            yield line(number, None, metric=metric, samples=[value] * 5, **about, **parts)


def files(folder):
    """Return their names and contents, but for a suite's copy of the user's own benchlog.yaml."""
    paths = [path for path in folder.rglob("*") if path.is_file() and path.name != "benchlog.yaml"]
    return "".join(f"{path.relative_to(folder)} {path.read_bytes().decode('latin-1')}" for path in paths)


def ways_out(project, influx, **env):
    """Return the text of each."""
    with GitHubApi(project) as github:
        commands = [("check", "--comment", "--commit", "c0010"), ("push", "--all"), ("site", "public")]
        done = [project.benchlog(*words, status=None, **github.env, **influx.env, **env) for words in commands]
        assert [each.returncode for each in done] == [1, 0, 0], done
        found = {"comment": github.comments[0]["body"] + (project.folder / "summary.md").read_text()}
    done += [project.benchlog("show", "--code"), project.benchlog("compare", "c0009", "c0010", "--json")]
    rows = influx.query("SELECT * FROM /.*/")
    documents = [zlib.decompress(base64.b64decode(row["text"])).decode() for row in rows if row.get("text")]
    return found | {
        "terminal": "".join(each.stdout + each.stderr for each in done),
        "export": json.dumps(project.export()) + project.benchlog("export", "--format", "csv").stdout,
        "site": files(project.folder / "public"),
        "InfluxDB": f"{rows}{documents}",
    }


def holding(text, found):
    return {way for way, content in found.items() if text in content}


def test_what_is_recorded_imported_pulled_or_printed_is_redacted_and_source_stays_here(project, influx):
    project.env["HF_TOKEN"] = TOKEN
    knobs = {"BENCHLOG_KNOBS": "ARGS", "ARGS": f"--hub {TOKEN}", "MODEL": MODEL, "GITHUB_REF_NAME": f"ref-{TOKEN}"}
    project.python(PROGRAM, BENCHMARK_LOG=f"recorded {TOKEN}", DEV="NULL", NULL="1", **knobs)
    project.python("import os; log_event_instant('m', 1); os._exit(0)", **knobs)
    journals = files(project.store)
    project.load(imported(f"imported {TOKEN}"))
    project.benchlog("import", project.write("runs.csv", f"benchmark,date,time\ncsv {TOKEN},2026-01-02,1.5\n"))
    pushed = Run("pulled", f"pulled {TOKEN}", 1.7e9, 1.7e9, ref="main", knobs={"MODEL": MODEL})
    influx.write(layout.summary_line(pushed, Metric("step_wall", 1.0), layout.summary_time_ns(pushed)))
    project.benchlog("pull", **influx.env)
    influx.query("DROP SERIES FROM benchlog_summary")
    entry = {"run": 'echo "$HF_TOKEN $MODEL"; false', "matrix": {"MODEL": [MODEL]}}
    project.write("benchlog.yaml", json.dumps({"benchmarks": {"suite": entry}}))
    with SlackApi() as slack:
        printed = project.benchlog("run", "--slack", status=1, **slack.webhook)
        found = {"Slack": slack.said(), "run": printed.stdout + printed.stderr}
    found |= ways_out(project, influx) | {"store and logs": journals + files(project.store)}

    assert all(f"{way} ***" in found["export"] for way in ("recorded", "imported", "csv", "pulled"))
    assert holding("***", found) == set(found)
    assert holding(TOKEN, found) == holding(SIGNED[:12], found) == set()  # A file's name may cut it short.
    for source in (LITERAL, KERNEL):
        assert holding(source, found) == {"store and logs", "export", "terminal"}
    assert "/home/someone" not in found["site"] and str(project.folder) not in found["site"]

    shared = ways_out(project, influx, BENCHLOG_PUSH_SOURCE="1")
    assert holding(LITERAL, shared) == holding(KERNEL, shared) == {"export", "terminal", "site", "InfluxDB"}
    assert f"-void {KERNEL}_old" in shared["site"] and not holding(TOKEN, shared)
    project.benchlog("site", "public")
    assert KERNEL not in files(project.folder / "public")


def test_what_was_stored_with_a_secret_leaves_without_it(project, influx):
    project.load(imported(f"imported {TOKEN}"))
    project.python(f"log_graph('{TOKEN}', {{'{TOKEN}': 1}}); log_event_instant('{TOKEN}', 1)")
    assert TOKEN in json.dumps(project.export())
    project.env["HF_TOKEN"] = TOKEN
    found = ways_out(project, influx)
    assert holding("***", found) == set(found) and not holding(TOKEN, found)


def test_an_earlier_stores_variants_lose_their_secret_and_go_on(project):
    models = [MODEL.replace(SIGNED, "***"), "small"]
    project.load([own for model in models for own in lines(noisy(3), knobs={"MODEL": model})])
    before = project.export()
    with closing(sqlite3.connect(project.store / "store.sqlite")) as store:
        planted = (f"{name} = replace({name}, '***', '{SIGNED}')" for name in ("knobs", "benchmark", "variant"))
        store.executescript(f"UPDATE runs SET {', '.join(planted)}")
    with closing(sqlite3.connect(path := project.folder / "old.sqlite")) as old:
        old.create_function("direction_of", 2, max)
        old.executescript(";".join(statement for step in MIGRATIONS[:8] for statement in step))
        old.execute("ATTACH ? AS new", (str(project.store / "store.sqlite"),))
        for table in ("runs", "metrics", "variant_knobs"):
            columns = ", ".join(f'"{row[1]}"' for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.executescript(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        old.executescript("PRAGMA main.user_version = 8")
    assert SIGNED.encode() in path.read_bytes()
    path.replace(project.store / "store.sqlite")
    assert project.export() == before and SIGNED not in files(project.store)


@pytest.mark.parametrize(
    "text",
    [
        "hf_Bert_large_inference",
        "sk-learn-random-forest-classifier-on-digits",
        "basic matrix_multiplication",
        "sort[key=random_strings,max_tokens=100000,token=identifier]",
        "postgres_insert benchmark-resnet50",
        "GET /search?key=name&max_tokens=5",
    ],
)
def test_ordinary_names_stay(text):
    env = {"POSTGRES_PASSWORD": "postgres", "BUILDKITE_STEP_KEY": "benchmark-resnet50", "MAX_TOKENS": "100000"}
    assert secrets.Redactor(env).text(text) == text


@pytest.mark.parametrize(
    "form",
    ["b[M=s3://w?X-Amz-Signature={},B=1]", "--api-key {} -v", '{{"password": "{}"}}', "Bearer {}", "ftp://{}@host/"],
)
def test_a_secret_is_known_by_where_it_stands(form):
    redactor, hidden = secrets.Redactor({}), form.format("***")
    assert redactor.text(form.format(SIGNED)) == redactor.text(hidden) == hidden
    assert json.loads(redactor.as_json([form.format(SIGNED)])) == [hidden]
