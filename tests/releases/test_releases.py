"""What each earlier release stored still opens whole, and what it printed and took is still there."""

import gzip
import json
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from urllib.request import urlopen

import pytest

from benchlog import cli
from tests.support.board import serving

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/store.sql"))
VIEWS = ["stamp", "board", "overview?a=main", "scores?a=main", "card?a=main&a=gpt2", "benchmark?a=main&a=gpt2"]
VIEWS += ["compare?a=c21&a=c22", "comparisons", "runs", "run?a={id}", "news?a={id}&a=&a="]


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


def assert_has_every_key(new, old):
    if isinstance(old, dict):
        assert old.keys() <= new.keys()
        for key in old.keys() - {"runs"}:  # A comparison's two counts are now `runs_of_sides`.
            assert_has_every_key(new[key], old[key])
        assert [new[key] for key in ("verdict", "outcome", "commit") if key in old] == [
            old[key] for key in ("verdict", "outcome", "commit") if key in old
        ]
    elif isinstance(old, list) and old and isinstance(old[0], dict):
        for new_item, old_item in zip(new, old, strict=True):
            assert_has_every_key(new_item, old_item)
    else:
        assert type(new) is type(old)


def test_the_store_and_the_export_open_whole(project, release):
    project.benchlog("import", release / "export.jsonl", BENCHLOG_DIR="imported")
    for lines in (project.export(), project.export(BENCHLOG_DIR="imported")):
        assert [{key: new[key] for key in old} for new, old in zip(lines, exported(release), strict=True)] == exported(
            release
        )
        assert (lines[0]["event"], lines[0]["kind"]) == ("step", "wall")
    assert "0 runs imported" in project.benchlog("import", release / "export.jsonl").stdout


def test_the_journal_of_a_killed_program_is_taken_in(project, release):
    project.write(".benchlog/journals/old-1-1.journal", "").write_bytes(
        gzip.decompress((release / "journal.gz").read_bytes())
    )
    tokens, step = project.export("killed")
    assert (tokens["samples"], tokens["status"], step["event"], step["n"]) == ([3, 4], "interrupted", "step", 1)


def test_every_option_and_json_key_remains_and_the_suite_run_is_reported(project, release):
    printed = json.loads((release / "printed.json").read_text())
    for command, old in printed["json"].items():
        assert_has_every_key(project.json(*command.split(), status=None), old)
    parser = cli.build_parser(list(cli.COMMANDS))
    for *words, option in map(str.split, printed["options"]):
        command = parser
        for word in words:
            command = next(action for action in command._actions if isinstance(action.choices, dict)).choices[word]
        assert option in command._option_string_actions


def test_the_boards_addresses_answer(project, release):
    with serving(project) as server:
        for view in VIEWS:
            with urlopen(f"{server.url}api/{view.format(id=exported(release)[0]['id'])}") as answer:
                assert "error" not in json.load(answer), view


def test_the_store_is_read_with_no_write_access(project, release):
    code = (
        "import benchlog; history = benchlog.History(); print(len(history.runs()), history.check().results[0].verdict)"
    )
    read_only = 'mount --bind -o ro .benchlog .benchlog && ! touch .benchlog/x 2>/dev/null && exec "$0" -c "$1"'
    done = project.execute(["unshare", "-rm", "sh", "-c", read_only, sys.executable, code], BENCHMARK_LOG="")
    assert (done.stdout, done.stderr) == ("13 regressed\n", "")
