"""A side leaves the caller's repository alone, and keeps no secret and no more output than is bounded."""

from benchlog.suite.process.logs import MOST_BYTES
from tests.support import library


def test_a_pre_commit_hook_keeps_the_staged_changes_and_no_side_gets_its_variables(project, suite):
    suite({"b": {"run": "git reset -q --hard; test -z $GIT_INDEX_FILE"}})
    project.write("notes", "one")
    project.commit()
    project.git("add", ".")
    project.commit()
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nbenchlog run --commits HEAD~1..HEAD\n").chmod(0o755)
    project.write("notes", "two")
    project.write("added", "new")
    project.git("add", "added")
    project.git("commit", "-am", "second")
    assert project.git("show", "--format=", "--name-only").split() == ["added", "notes"]
    assert {(line["status"], line["dirty"]) for line in project.export()} == {("ok", False)}


def test_a_secret_that_a_failing_side_prints_is_kept_nowhere(project):
    library.commit(project, 1, text="import os; raise SystemExit('bad key ' + os.environ['OPENAI_KEY'])")
    library.commit(project, 2)
    project.env["OPENAI_KEY"] = "madeupvalue0123456789"
    project.execute(library.COMMAND)
    printed = project.benchlog("check", "--confirm", status=None).stdout
    assert "bad key ***" in printed and "madeup" not in printed + project.benchlog("export").stdout
    assert not any(b"madeup" in path.read_bytes() for path in project.store.rglob("*") if path.is_file())


def test_the_logs_of_a_chatty_benchmark_have_one_limit_and_keep_their_ends(project, suite):
    suite({"b": {"run": "head -c 5000000 /dev/zero; echo the end", "repeats": 9}})
    project.benchlog("run")
    logs = [path.read_bytes() for path in project.store.rglob("run-*.log")]
    assert len(logs) == 9 and sum(map(len, logs)) <= MOST_BYTES and all(log.endswith(b"the end\n") for log in logs)
