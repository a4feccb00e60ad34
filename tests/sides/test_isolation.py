"""A side leaves the caller's repository alone, and keeps no secret and no more output than is bounded."""

from benchlog.process.logs import MOST_BYTES
from tests.support import library
from tests.support.processes import wait_for
from tests.support.project import Project
from tests.support.wheels import Index, fingerprint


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


def test_a_side_has_its_own_submodules_and_cannot_write_to_the_users_files(project, suite, tmp_path):
    vendor = Project(tmp_path / "vendor")
    for seconds in (1, 2):
        library.commit(vendor, seconds, "table", "took {} s")
    project.commit()
    project.git("-c", "protocol.file.allow=always", "submodule", "add", vendor.folder, "vendor")
    for version in ("main^", "main"):
        project.git("-C", "vendor", "checkout", version)
        project.git("add", "vendor")
        project.commit()
    project.write("vendor/table", "my own edit")
    project.write("large", "x" * (17 << 20))
    for number in range(2100):
        project.write(f"many/{number}", "mine")
    (project.folder / "link").symlink_to(project.write("data", "mine"))
    run = "cat vendor/table; echo gone | tee vendor/table large many/7 link; git -C vendor checkout ."
    setup = "git -c protocol.file.allow=always submodule update --init"
    suite({"b": {"setup": setup, "run": run, "patterns": {"step_wall": "took {} s"}}})
    before = fingerprint(project.folder)
    project.benchlog("run", "--commits", "HEAD~2..")
    assert sorted(line["value"] for line in project.export() if line["metric"] == "step_wall") == [1, 2]
    assert fingerprint(project.folder) == before


def test_the_next_command_removes_what_a_killed_check_left_and_the_users_files_are_as_they_were(project, tmp_path):
    index, began = Index(project), tmp_path / "began"
    for version in ("1", "2"):
        index.publish(
            "dep", version, f"COST = 0\nif {version} == 1: import time; open({str(began)!r}, 'a'); time.sleep(99)"
        )
        index.commit({"requirements.txt": f"dep=={version}"})
    index.install("dep==2")
    index.record()
    project.write(".env", "PRIVATE=1")
    project.git("worktree", "add", "--detach", tmp_path / "users-own")
    before = fingerprint(index.venv, project.folder)
    with project.start(["benchlog", "check", "--confirm"]) as check:
        wait_for(began.exists)
        project.benchlog("show")
        assert len(list(tmp_path.glob("tmp/**/.env"))) == 2
        check.kill()
    project.benchlog("show")
    assert not list(tmp_path.glob("tmp/benchlog-*")) and len(project.git("worktree", "list").splitlines()) == 2
    assert fingerprint(index.venv, project.folder) == before
