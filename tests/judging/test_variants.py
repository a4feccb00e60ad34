"""Runs of one commit that differ in a knob are variants, and each is judged against its own setting."""

import json
import sqlite3
import sys
from contextlib import closing

import pytest

from benchlog.store.migrations import MIGRATIONS
from tests.support import library
from tests.support.board import listed_runs, serving
from tests.support.commits import line, noisy
from tests.support.library import BENCH, COMMAND


def job(number, seconds, **fields):
    """A commit's runs, from the seconds that each value of BS takes."""
    return [line(number, value, **{"knobs": {"BS": size}} | fields) for size, value in seconds.items()]


def history(seconds, commits=8):
    noise = enumerate(noisy(commits))
    return [run for n, factor in noise for run in job(n, {size: factor * value for size, value in seconds.items()})]


def verdicts(project, *options, **env):
    results = project.json("check", *options, status=None, **env)["results"]
    return {result["benchmark"]: result["verdict"] for result in results}


def names(project, *options, **env):
    return {run["benchmark"] for run in project.export(*options, **env)}


def test_every_command_and_the_board_keep_the_settings_apart(project):
    project.load(history({"1": 1, "8": 8}) + job(8, {"1": 3, "8": 8}))
    expected = {"gpt2[BS=1]": "regressed", "gpt2[BS=8]": "unchanged"}
    assert verdicts(project) == verdicts(project, "gpt2") == expected
    compared = project.json("compare", "c0007", "c0008", status=None)["results"]
    assert {result["benchmark"]: result["verdict"] for result in compared} == expected
    assert all(name in project.benchlog("show", "gpt2").stdout for name in expected)
    assert names(project, "gpt2[BS=1]") == {"gpt2[BS=1]"}
    with serving(project) as server:
        project.python("log_event_instant('step_wall', 1)", BENCHMARK_LOG="gpt2", BS="64")
        listed = json.dumps(listed_runs(server))
    assert all(f'"{name}"' in listed for name in [*expected, "gpt2[BS=64]"]) and '"gpt2"' not in listed


def test_a_job_with_one_of_the_settings_is_judged_against_that_one(project):
    project.load(history({"1": 1, "8": 8}))
    project.load(job(8, {"1": 3}))
    assert verdicts(project) == {"gpt2[BS=1]": "regressed", "gpt2[BS=8]": "missing"}
    assert verdicts(project, BENCHLOG_PARTIAL="1") == {"gpt2[BS=1]": "regressed"}


def test_a_second_setting_leaves_the_first_its_history(project):
    project.load(history({"1": 1}))
    assert names(project) == {"gpt2"}
    project.load(job(8, {"1": 3, "8": 8}))
    assert verdicts(project) == {"gpt2[BS=1]": "regressed", "gpt2[BS=8]": "new"}


def test_a_benchmark_that_begins_to_set_the_knob_is_not_missing(project):
    project.load(run | {"knobs": {}} for run in history({"1": 1}))
    project.load(job(8, {"1": 1, "8": 8}))
    assert verdicts(project) == {"gpt2[BS=1]": "new", "gpt2[BS=8]": "new"}


def test_a_changed_knob_is_a_change_of_the_one_series(project):
    project.load(history({"1": 1}) + job(8, {"2": 2}))
    assert verdicts(project) == {"gpt2": "regressed"}


def test_a_variant_whose_knob_is_changed_is_judged_against_its_old_value(project):
    project.load(history({"1": 1, "8": 8}) + job(8, {"1": 1, "16": 16}))
    assert verdicts(project) == {"gpt2[BS=1]": "unchanged", "gpt2[BS=16]": "regressed"}
    compared = project.json("compare", "c0007", "c0008", status=None)["results"]
    assert {result["benchmark"]: round(result["ratio"]) for result in compared} == {"gpt2[BS=1]": 1, "gpt2[BS=16]": 2}
    project.load(job(9, {"1": 1, "16": 16}))
    later = verdicts(project)
    assert later.keys() == {"gpt2[BS=1]", "gpt2[BS=16]"} and later["gpt2[BS=16]"] != "new"


def test_a_setting_that_fails_is_not_made_good_by_another(project):
    project.load(history({"1": 1}) + job(8, {"1": 1}) + job(8, {"8": 8}, status="failed"))
    results = project.json("check", status=1)["results"]
    assert {result["benchmark"]: result["status"] for result in results} == {"gpt2[BS=1]": "ok", "gpt2[BS=8]": "failed"}


@pytest.mark.parametrize(
    "other",
    [
        {"knobs": {"BS": "1", "jax.recompiled": "step"}},
        {"knobs": {"BS": "1", "not_finite.loss": "nan at the end"}},
        {"knobs": {"BS": "1", "pytest.extra_info.rows": "7"}},
        {"knobs": {"BS": "1", "BENCHLOG_PARTIAL": "1"}},
        {"knobs": {"BS": "8"}, "machine": "larger"},
        {"knobs": {"BS": "8"}, "device": "AMD"},
        {"knobs": {"BS": "8"}, "dirty": True, "edits": "abc"},
        {"knobs": {}, "status": "failed"},
    ],
)
def test_what_makes_no_variant(project, other):
    project.load([*job(0, {"1": 1}), line(0, 2, **other)])
    assert names(project) == {"gpt2"}


def test_runs_with_no_commit_are_variants_once_a_setting_returns(project):
    project.load(job(0, {"1": 1}, commit="") + job(1, {"8": 8}, commit=""))
    assert names(project) == {"gpt2"}
    project.load(job(2, {"1": 1}, commit=""))
    assert names(project) == {"gpt2[BS=1]", "gpt2[BS=8]"}


def test_rules_and_renames_of_a_benchmark_hold_for_its_variants(project):
    project.load(history({"1": 1, "8": 8}) + job(8, {"1": 1, "8": 8}, benchmark="llm"))
    project.write("benchlog.yaml", "renamed: {gpt2: llm}\nrules: [{benchmark: llm, limit: 5}]")
    assert verdicts(project) == {"llm[BS=1]": "unchanged", "llm[BS=8]": "regressed"}


def test_variants_survive_export_push_and_pull(project, influx):
    project.load(history({"1": 1, "8": 8}) + job(8, {"1": 3, "8": 8}))
    exported = project.export()
    assert "0 runs imported" in project.load(exported).stdout
    project.load(exported, BENCHLOG_DIR="imported")
    assert project.export(BENCHLOG_DIR="imported") == exported
    project.benchlog("push", **influx.env)
    assert {row["benchmark"] for row in influx.query("SELECT * FROM benchlog_summary")} == {"gpt2"}
    for _ in range(2):
        assert "skipped" not in project.benchlog("pull", BENCHLOG_DIR="pulled", **influx.env).stdout
        assert verdicts(project, BENCHLOG_DIR="pulled") == {"gpt2[BS=1]": "regressed", "gpt2[BS=8]": "unchanged"}


def test_a_store_of_format_5_gets_its_variants(project):
    project.load(history({"1": 1, "8": 8}) + job(8, {"1": 3, "8": 8}), BENCHLOG_DIR="new")
    project.store.mkdir()
    with closing(sqlite3.connect(project.store / "store.sqlite", isolation_level=None)) as old:
        old.executescript(";".join(statement for step in MIGRATIONS[:5] for statement in step))
        old.execute("ATTACH ? AS new", (str(project.folder / "new" / "store.sqlite"),))
        for table in ("runs", "metrics"):
            columns = ", ".join(f'"{row[1]}"' for row in old.execute(f"PRAGMA main.table_info({table})"))
            old.execute(f"INSERT INTO main.{table} SELECT {columns} FROM new.{table}")
        old.executescript("UPDATE main.runs SET benchmark = 'gpt2'; PRAGMA main.user_version = 5")
    assert verdicts(project) == {"gpt2[BS=1]": "regressed", "gpt2[BS=8]": "unchanged"}


def slower_at_one(project):
    """Make a commit at which only BS=1 is three times slower. Gives its base."""
    text = "import os\nSECONDS = {{'1': {}, '8': 8.0}}[os.environ['BS']]"
    base = library.commit(project, 1.0, text=text)
    project.git("checkout", "-b", "work")
    library.commit(project, 3.0, text=text)
    return base


@pytest.mark.parametrize("in_suite", [False, True])
def test_each_variant_is_confirmed_with_its_own_knobs(project, few_pairs, no_profiles, in_suite):
    slower_at_one(project)
    if in_suite:
        project.write("benchlog.yaml", f"benchmarks: {{bench: {{run: {sys.executable} bench.py}}}}")
    for size in ("1", "8"):
        if in_suite:
            project.benchlog("run", status=None, BS=size)
        else:
            project.execute(COMMAND, BS=size)
    if in_suite:  # The whole command's time and memory are noisy, and would take many pairs.
        rules = "\nrules: [{metric: 'command_*', mute: true}]"
        project.write("benchlog.yaml", (project.folder / "benchlog.yaml").read_text() + rules)
    results = project.json("check", "--confirm", status=1)["results"]
    found = {own["benchmark"]: (own["evidence"], own["change"]) for own in results if own["metric"] == "step_wall"}
    assert found == {"bench[BS=1]": ("paired", pytest.approx(2)), "bench[BS=8]": ("paired", 0)}


def test_pairs_of_another_setting_prove_nothing(project):
    slower_at_one(project)
    size = project.write("../size", "1")
    reads_size = f"os.environ['BS'] = open({str(size)!r}).read()\nimport library"
    project.write("bench.py", BENCH.replace("import library", reads_size))
    project.git("commit", "-am", "read the size from a file")
    project.git("branch", "-f", "main")
    project.commit()
    project.execute(COMMAND)
    size.write_text("8")
    project.execute(COMMAND)
    results = project.json("check", "--confirm", "--strict", status=2)["results"]
    notes = {result["benchmark"]: " ".join(result["notes"]) for result in results}
    assert "running its command again gives BS=8" in notes["bench[BS=1]"]


def test_bisect_follows_the_variant_that_is_named(project, few_pairs, no_profiles):
    base = slower_at_one(project)
    for size in ("1", "8"):
        project.execute(COMMAND, BS=size)
    assert "several settings" in project.benchlog("bisect", base, "HEAD", "--only", "bench", status=2).stderr
    found = project.json("bisect", base, "HEAD", "--only", "bench[BS=1]", status=None)
    assert found["commit"] == project.git("rev-parse", "HEAD")
