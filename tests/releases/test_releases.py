"""What each earlier release stored still opens whole. `record.sh` wrote the folders beside this file."""

import gzip
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import pytest

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/store.sql"))


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request, project):
    """The project now has that release's store and suite run."""
    folder = request.param
    suite = project.store / "suites" / json.loads((folder / "suite.json").read_text())["id"]
    suite.mkdir(parents=True)
    shutil.copy(folder / "suite.json", suite)
    shutil.copy(folder / "alerts-terminal.json", suite.parent)
    shutil.copy(folder / "benchlog.yaml", project.folder)
    with closing(sqlite3.connect(project.store / "store.sqlite")) as store:
        store.executescript((folder / "store.sql").read_text())
    return folder


def exported(release):
    return [json.loads(line) for line in (release / "export.jsonl").read_text().splitlines()]


def assert_holds(new, old):
    """All that `old` says is in `new`, which may have more keys."""
    if isinstance(old, dict):
        for key in old:
            assert_holds(new[key], old[key])
    elif isinstance(old, list):
        for new_item, old_item in zip(new, old, strict=True):
            assert_holds(new_item, old_item)
    else:
        assert new == old


def test_the_store_and_the_export_open_whole(project, release):
    expected = exported(release)
    for line in expected:
        if line["metric"] == "took" and not line["unit"]:  # Its "lower" was only a default, which a migration corrects.
            del line["better"]
    project.benchlog("import", release / "export.jsonl", BENCHLOG_DIR="imported")
    for lines in (project.export(), project.export(BENCHLOG_DIR="imported")):
        as_recorded = [line | {"benchmark": line["benchmark"].removesuffix(line.get("variant", ""))} for line in lines]
        assert_holds(as_recorded, expected)
        assert {(line["event"], line["kind"]) for line in lines if line["metric"] == "step_wall"} == {("step", "wall")}
    assert "0 runs imported" in project.benchlog("import", release / "export.jsonl").stdout


@pytest.mark.parametrize("release", [HERE / "9d99de5"], indirect=True, ids=["9d99de5"])
def test_the_files_that_a_release_imported_add_nothing(project, release):
    files = project.json("import", *sorted((HERE / "imported").iterdir()))["files"]
    assert [file["added"] for file in files] == [0] * 4 and all(file["known"] for file in files)


def test_the_journal_of_a_killed_program_is_taken_in(project, release):
    project.write(".benchlog/journals/old-1-1.journal", "").write_bytes(
        gzip.decompress((release / "journal.gz").read_bytes())
    )
    tokens, step = project.export("killed")
    assert (tokens["samples"], tokens["status"], step["event"], step["n"]) == ([3, 4], "interrupted", "step", 1)


def test_the_suite_run_is_reported(project, release):
    stored = json.loads((release / "suite.json").read_text())
    report = project.json("report", status=None)
    assert_holds(report["benchmarks"], stored["outcomes"])
    assert (report["id"], report["benchmarks"][0]["results"][0]["verdict"]) == (stored["id"], "regressed")


def test_the_store_is_read_with_no_write_access(project, release):
    code = """import benchlog; history = benchlog.History()
print(len(history.runs()), history.check(benchmark="gpt2", commit="c22").results[0].verdict)"""
    read_only = 'mount --bind -o ro .benchlog .benchlog && ! touch .benchlog/x 2>/dev/null && exec "$0" -c "$1"'
    done = project.execute(["unshare", "-rm", "sh", "-c", read_only, sys.executable, code], BENCHMARK_LOG="")
    assert (done.stdout, done.stderr) == (f"{len({line['id'] for line in exported(release)})} regressed\n", "")
