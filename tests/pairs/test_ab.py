"""`ab`, and the speed-ups of a suite, on commands whose figures are exact."""

import pytest

from tests.support import library

ONLY_STEPS = "rules: [{metric: 'command_*', mute: true}]"
STEP = "python bench.py"


def by_metric(printed):
    return {result["metric"]: result for result in printed["results"]}


@pytest.fixture
def stepping(project):
    """A folder with no git, whose benchmark takes $SECONDS_OF_STEP."""
    project.write("benchlog.yaml", ONLY_STEPS)
    project.write("bench.py", library.BENCH)
    project.write("library.py", "import os\nSECONDS = float(os.environ['SECONDS_OF_STEP'])")
    return lambda seconds: f"SECONDS_OF_STEP={seconds} {STEP}"


def test_a_slower_command_fails_with_its_interval_and_stores_no_run(project, stepping):
    printed = project.json("ab", stepping(1), f"BENCHLOG_DEVICE=GPU {stepping(1.2)}", status=1)
    (result,) = printed["results"]
    assert (result["verdict"], result["evidence"], result["baseline"]) == ("regressed", "paired", 1)
    assert [result["change"], *result["bounds"]] == pytest.approx([0.2] * 3) and result["device"] == "CPU and GPU"
    assert not project.export() and not (project.folder / ".git").exists()


def test_the_same_command_is_unchanged_in_few_pairs(project, stepping):
    printed = project.benchlog("ab", stepping(1), stepping(1)).stdout
    assert printed.startswith("1 unchanged: B against A") and "3 pairs against A" in printed


def test_a_faster_command_is_explained_by_its_function(project):
    project.write("benchlog.yaml", ONLY_STEPS)
    project.write(
        "bench.py",
        """
        import sys
        from benchlog import WallTimeEvent
        def check():
            sum(range(10_000))
        for _ in range(30):
            with WallTimeEvent("step"):
                for _ in range(int(sys.argv[1])):
                    check()
        """,
    )
    (result,) = project.json("ab", f"{STEP} 10", f"{STEP} 1")["results"]
    assert result["verdict"] == "improved" and result["why"]["functions"][0]["calls"] < 0


def test_commands_that_share_a_file_never_run_together(project, stepping):
    project.write("library.py", "SECONDS = float(open('seconds').read())")
    (result,) = project.json("ab", f"echo 1 > seconds; {STEP}", f"echo 1.01 > seconds; {STEP}")["results"]
    assert (result["method"], result["change"]) == ("whole processes", pytest.approx(0.01))


def test_a_command_runs_in_the_working_directory_with_no_folder_added_to_its_path(project):
    project.write("src/mine.py", "")
    done = project.benchlog("ab", "test -e src/mine.py", "python -c 'import mine'", status=2)
    assert "run failed at B" in done.stderr and "No module named 'mine'" in done.stderr


def test_a_budget_that_settles_nothing_passes_nothing(project):
    done = project.benchlog("ab", "sleep 0.3", "sleep 0.3", "--budget", "1s", status=2)
    assert "the time ran out" in done.stdout + done.stderr


def matrix(**settings):
    printed = {"run": "echo step in $N ms", "patterns": {"step_wall": "step in {} ms"}, "visualization": "true"}
    return {"zip": printed | {"matrix": {"N": [2, 1]}, "baseline": {"N": 2}} | settings}


def test_one_odd_run_of_a_variant_makes_no_speed_up(project, suite):
    suite(matrix(run="if test -e seen; then echo step in 100 ms; else touch seen; echo step in 131 ms; fi"))
    for command in ("run", "report"):
        printed = project.benchlog(command).stdout
        assert "not proven to differ from zip[N=2], by step_wall (1.00× as fast; 1.00× to 1.00×, 3 pairs)" in printed


def test_a_speed_up_has_its_interval_and_its_pairs_enter_no_history(project, suite):
    suite(matrix())
    paired = next(each["paired"] for each in project.json("run")["speed_ups"] if each["variant"] == "zip[N=1]")
    assert [paired[key] for key in ("low", "factor", "high")] == pytest.approx([2] * 3) and paired["is_proven"]
    assert len({line["id"] for line in project.export()}) == 2


@pytest.mark.parametrize(
    ("settings", "options", "reason"),
    [
        ({"setup": "echo $N > built", "run": "echo step in $(cat built) ms"}, [], "different set-ups"),
        ({"run": "sleep 0.2; echo step in $N ms"}, ["--budget", "1s"], "give a --budget"),
    ],
)
def test_a_speed_up_that_cannot_be_paired_is_not_claimed(project, suite, settings, options, reason):
    suite(matrix(**settings))
    printed = project.benchlog("run", *options).stdout
    assert "not proven to differ from zip[N=2], by step_wall (runs made apart gave 2.00× as fast)" in printed
    assert reason in printed
