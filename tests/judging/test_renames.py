"""A history goes on under a new name, and two packages' tests never share one."""

import json
import sys

import pytest

from benchlog.model.benchmark_names import present_name
from tests.support.commits import line, lines, noisy

TEST = "def test_load(benchmark):\n    import benchlog\n    benchlog.log_event_instant('work', {}, unit='s')\n"


@pytest.mark.parametrize(
    ("name", "renamed", "present"),
    [
        ("a", {"a": "b", "b": "c"}, "c"),
        ("a", {"a": "b", "b": "a"}, "a"),
        ("old.py::t[x-1]", {"old.py::*": "new/t.py::*"}, "new/t.py::t[x-1]"),
        ("test_a", {"test_*": "test_old_*"}, "test_old_a"),
        ("test_old_a", {"test_*": "test_old_*"}, "test_old_a"),
        ("test_old_a", {"test_old_*": "test_*"}, "test_a"),
        ("a.b", {"a?b": "c"}, "a.b"),
    ],
)
def test_present_name(name, renamed, present):
    assert present_name(name, renamed) == present


def test_check_suggests_a_rename_and_pasting_it_carries_the_history_over(project):
    old, new = 'old "q" #1: é\u200b', "new: [x]"
    project.load([*lines(noisy(10), benchmark=old), line(10, 1.2, benchmark=new)])
    printed = project.benchlog("check", status=1).stdout
    assert printed[printed.index("renamed:\n") :].strip() in project.benchlog("check", "--markdown", status=1).stdout
    project.write("benchlog.yaml", printed[printed.index("renamed:\n") :])
    (result,) = project.json("check", status=1)["results"]
    assert (result["benchmark"], result["verdict"], result["history"]) == (new, "regressed", 10)
    assert project.json("compare", "c0009", "c0010")["results"][0]["outcome"] == "worse"
    project.load(lines(noisy(5, 1.2), first=11, benchmark=new))
    assert [(change["benchmark"], change["commit"]) for change in project.json("changes", "new*")] == [(new, "c0010")]


def test_a_rename_with_unequal_stars_is_refused(project):
    project.write("benchlog.yaml", 'renamed: {"a*": b}')
    assert "a * for each" in project.benchlog("check", status=2).stderr


def record(project, package):
    command = f"cd libs/{package} && {sys.executable} -m pytest -q -p no:cacheprovider --benchlog"
    project.execute(["sh", "-c", command], BENCHMARK_LOG=None)


def add_package(project, package, seconds, file="test_perf.py"):
    project.write(f"libs/{package}/pyproject.toml", "[tool.pytest.ini_options]\n")
    project.write(f"libs/{package}/tests/{file}", TEST.format(seconds))
    project.git("add", ".")


def test_a_test_keeps_its_name_until_another_package_has_it_and_its_history_after_that(project):
    earlier = [project.commit(str(number)) for number in range(6)]
    add_package(project, "a", 1.0)
    project.commit()
    record(project, "a")
    (run,) = project.export()
    assert run["benchmark"] == "tests/test_perf.py::test_load"
    project.load(run | {"id": commit, "commit": commit} for commit in earlier)
    add_package(project, "a", 2.0)
    add_package(project, "b", 10.0)
    project.commit()
    record(project, "a")
    record(project, "b")
    results = project.json("check", "--no-confirm", status=1)["results"]
    assert {result["benchmark"]: result["verdict"] for result in results} == {
        "libs/a/tests/test_perf.py::test_load": "regressed",
        "libs/b/tests/test_perf.py::test_load": "new",
    }


def test_pairs_run_the_new_version_of_a_renamed_test_at_the_base(project):
    project.commit()
    add_package(project, "a", 1.0, "test_old.py")
    project.commit()
    project.git("rm", "-q", "libs/a/tests/test_old.py")
    project.write("benchlog.yaml", json.dumps({"renamed": {"tests/test_old.py::*": "tests/test_new.py::*"}}))
    add_package(project, "a", 1.001, "test_new.py")
    project.commit()
    record(project, "a")
    (result,) = project.json("check", "--confirm")["results"]
    assert (result["verdict"], result["evidence"], result["baseline"]) == ("unchanged", "paired", 1.001)
