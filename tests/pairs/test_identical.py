"""A benchmark that touches nothing that a commit has changed passes with no pairs, and no other does."""

import json
import sys

import pytest

from tests.pytest_plugin.test_proving import QUIET
from tests.support.edits import HARMLESS, SLOWER, SLOWER_FOR_ALL, files_of, module
from tests.support.library import BENCH, COMMAND, commit, with_history

pytestmark = pytest.mark.usefixtures("no_profiles")
# The pairs of what differs are not in question here, and the fewest will do.
RULES = json.dumps({"rules": [{"tolerance": "100000%"}]})
TEST = "def test_{0}(benchmark):\n    import {0}\n    benchmark.pedantic({0}.work)\n"
SCRIPT = f"{BENCH}\nimport lib\nlib.work()\nopen(os.environ['LAUNCHES'], 'a').write('.')\n"


def commit_both(project, edits, shared):
    """Commit the base of each module's edit on main, and the edits on a branch."""
    project.git("init", "-b", "main")
    for side in (0, 1):
        for name, edit in {**edits, "": shared}.items():
            for file, text in files_of(edit, name, side).items():
                if text is not None:
                    project.write(file, text)
                elif side:
                    project.git("rm", file)
        project.git("add", ".")
        project.commit()
        project.git("checkout", "-B", "work")


def evidence_of_tests(project, edits, **shared):
    tests = {"test_all.py": "".join(map(TEST.format, edits)), "benchlog.yaml": RULES}
    commit_both(project, edits, tests | shared)
    project.env |= QUIET
    project.execute([sys.executable, "-m", "pytest", "--benchlog"], BENCHMARK_LOG=None)
    results = project.json("check", status=None, BENCHMARK_LOG=None)["results"]
    return {r["benchmark"].partition("::test_")[2]: r["evidence"] for r in results if r["metric"] == "wall_time"}


def check_script(project, edit, **options):
    project.env["LAUNCHES"] = str(project.folder.parent / "launches")
    commit_both(project, {"lib": edit}, {"bench.py": SCRIPT, "library.py": "SECONDS = 1"})
    project.execute(COMMAND)
    (result,) = project.json("check", **options)["results"]
    return result, (project.folder.parent / "launches").stat().st_size - 1


def test_each_test_is_measured_only_if_it_touches_an_edit(project):
    kinds = {f"m{number}": kind for number, kind in enumerate([*SLOWER, *HARMLESS])}
    evidence = evidence_of_tests(project, {name: (SLOWER | HARMLESS)[kind] for name, kind in kinds.items()})
    assert evidence.keys() == kinds.keys()
    assert {kinds[name] for name in kinds if evidence[name] == "identical"} == set(HARMLESS)


@pytest.mark.parametrize("kind", SLOWER_FOR_ALL)
def test_what_another_run_could_meet_is_measured(project, kind):
    assert check_script(project, SLOWER_FOR_ALL[kind], status=None)[0]["evidence"] != "identical"


def test_an_identical_commit_runs_once_on_each_side_and_keeps_its_verdict(project):
    result, launches = check_script(project, HARMLESS["another function"] | HARMLESS["another data file"])
    assert (result["verdict"], result["evidence"], result["passed_by"]) == ("unchanged", "identical", "identical")
    assert launches == 2 and project.git("status", "--porcelain", "--untracked-files=no") == ""
    lines = project.export()
    project.load(lines, BENCHLOG_DIR="elsewhere")
    assert project.json("check", "--no-confirm", BENCHLOG_DIR="elsewhere")["results"] == [result]


def test_tests_that_share_an_edited_fixture_are_all_measured(project):
    fixture = "import pytest\n@pytest.fixture(scope='session')\ndef size():\n    return @@\n"
    users = "".join(f"def test_{name}(benchmark, size):\n    benchmark.pedantic(abs, (size,))\n" for name in "abc")
    evidence = evidence_of_tests(
        project, {"other": HARMLESS["comment"]}, **{"conftest.py": fixture, "test_s.py": users}
    )
    assert [name for name in evidence if evidence[name] == "identical"] == ["other"] and len(evidence) == 4


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"pyproject.toml": "[tool.ruff]\nline-length = @@", "tox.ini": "[tox]\nminversion = @@"}, "identical"),
        ({"pyproject.toml": "[tool.pytest.ini_options]\nfaulthandler_timeout = 100@@"}, "paired"),
        ({"tox.ini": "[pytest]\nfaulthandler_timeout = 100@@"}, "paired"),
    ],
)
def test_of_a_file_of_many_tools_only_the_section_of_pytest_counts(project, files, expected):
    assert evidence_of_tests(project, {"one": HARMLESS["comment"]}, **files) == {"one": expected}


def test_a_program_that_cannot_run_with_marks_is_measured(project):
    compiler = "def kernel():\n    return @@\nassert not kernel.__code__.co_names\ndef work(): ..."
    result, _ = check_script(project, module(compiler))
    assert (result["verdict"], result["evidence"]) == ("unchanged", "paired")


def test_a_suspect_is_measured_though_nothing_differs(project):
    with_history(project)
    project.git("checkout", "-b", "work")
    commit(project, 1, "notes.txt")
    project.execute(COMMAND, TERM_SPIKE="1.5")
    (result,) = project.json("check")["results"]
    assert (result["verdict"], result["evidence"]) == ("unchanged", "paired")


def test_a_suite_against_another_commit_measures_only_what_the_edit_touches(project):
    script = f"{BENCH}\nimport lib, sys\nlib.work() if sys.argv[1] == 'a' else lib.other()"
    benchmarks = {name: {"run": f"python bench.py {name}"} for name in "ab"}
    config = json.dumps({"benchmarks": benchmarks, "rules": [{"metric": "command_*", "mute": True}]})
    shared = {"bench.py": script, "library.py": "SECONDS = 1", "benchlog.yaml": config}
    commit_both(project, {"lib": HARMLESS["another function"]}, shared)
    results = project.json("run", "--against", "main", BENCHMARK_LOG=None)["results"]
    steps = {r["benchmark"]: (r["evidence"], r["value"]) for r in results if r["metric"] == "step_wall"}
    assert steps == {"a": ("identical", 1), "b": ("paired", 1)}
