"""`check --confirm`: history nominates, and the base and the commit run in turns to decide."""

import json
import shutil
import sqlite3
import sys
from contextlib import closing

import pytest

from benchlog import History
from tests.support import library
from tests.support.few_pairs import NO_PROFILES
from tests.support.library import BENCH, COMMAND
from tests.support.project import one_line

pytestmark = pytest.mark.usefixtures("no_profiles")


def confirmed(project, *options, status=0, **env):
    (result,) = project.json("check", "--confirm", *options, status=status, **env)["results"]
    return result | {"note": "; ".join(result["notes"])}


def test_a_slowdown_is_proven_and_the_proof_goes_with_the_run(project, influx, tmp_path):
    del project.env[NO_PROFILES]
    base = library.with_history(project)
    library.commit(project, 1.2)
    project.execute(COMMAND)
    before = project.git("status", "--porcelain"), project.git("worktree", "list"), len(project.export())
    result = confirmed(project, status=1, **influx.env)
    assert (result["verdict"], result["evidence"], result["change"]) == ("regressed", "paired", pytest.approx(0.2))
    assert f"pairs against {base[:8]}" in result["note"]
    assert (project.git("status", "--porcelain"), project.git("worktree", "list"), len(project.export())) == before
    assert "--confirm" not in project.benchlog("check", "--confirm", status=1).stdout
    assert "times on one machine" in project.benchlog("check", "--markdown", status=1).stdout
    project.load(project.export(), BENCHLOG_DIR=str(tmp_path / "imported"))
    for elsewhere in (
        {"BENCHLOG_DIR": str(tmp_path / "imported")},
        {"BENCHLOG_DIR": str(tmp_path / "pulled")} | influx.env,
    ):
        assert project.json("check", status=1, **elsewhere)["results"][0]["evidence"] == "paired"


def test_a_spike_is_cleared_and_stays_out_of_later_baselines(project):
    library.with_history(project)
    library.commit(project, 1.0)
    project.execute(COMMAND, TERM_SPIKE="1.5")
    assert project.json("check", "--no-confirm", status=None)["results"][0]["suspect"]
    result = confirmed(project)
    assert (result["verdict"], result["evidence"], result["change"]) == ("unchanged", "paired", 0)
    library.commit(project, 1.0)
    project.execute(COMMAND)
    done = project.benchlog("check", "--confirm", "--json")
    assert json.loads(done.stdout)["results"][0]["history"] == 6 and not done.stderr


NOISY = """
import os
with open({launches!r}, "a") as launches:
    launches.write(".")
factors = {factors}
SECONDS = {{}} * factors[os.path.getsize({launches!r}) % len(factors)]
"""


@pytest.mark.parametrize(("seconds", "verdict", "pairs_without_noise"), [(1, "unchanged", 3), (1.06, "regressed", 8)])
def test_noise_as_large_as_the_tolerance_costs_pairs_and_changes_no_verdict(
    project, tmp_path, seconds, verdict, pairs_without_noise
):
    """Each side goes round its own factors, and the verdict is the same wherever they begin."""
    for side, level, factors in (("base", 1, (1, 1.02, 0.98)), ("head", seconds, (1.05, 0.95, 1.01, 0.99))):
        library.commit(project, level, text=NOISY.format(launches=str(tmp_path / "tmp" / side), factors=factors))
    project.execute(COMMAND)
    result = confirmed(project, status=int(verdict == "regressed"))
    assert (result["verdict"], result["evidence"]) == (verdict, "paired") and result["history"] > pairs_without_noise
    assert result["change"] == pytest.approx(seconds - 1, abs=0.015)


@pytest.mark.usefixtures("few_pairs")
def test_a_first_pull_request_gets_a_verdict_with_its_knobs_its_data_and_no_secret_stored(project):
    text = "import os, sys; assert sys.argv[1] == os.environ['API_TOKEN']\n"
    text += "SECONDS = {} * int(os.environ['BEAM']) * int(open('data/n').read())"
    library.commit(project, 1, text=text)
    project.git("checkout", "-b", "work")
    library.commit(project, 2, text=text)
    project.write("data/n", "5")
    project.execute([*COMMAND, "hunter2-hunter2"], BEAM="3", API_TOKEN="hunter2-hunter2")
    assert project.json("check", "--no-confirm")["results"][0]["verdict"] == "new"
    assert "needs the variable API_TOKEN" in confirmed(project, status=2)["note"]
    result = confirmed(project, status=1, API_TOKEN="hunter2-hunter2")
    assert (result["baseline"], result["value"]) == (15, 30)
    assert not any(b"hunter2" in path.read_bytes() for path in project.store.rglob("*") if path.is_file())
    assert sys.executable not in project.benchlog("export", "--samples").stdout  # Its command stays in the store.


def test_a_command_with_a_secret_in_it_is_not_kept(project):
    library.commit(project, 1)
    library.commit(project, 2)
    project.execute([*COMMAND, "--password=hunter2-hunter2"])
    assert "seems to hold a secret" in confirmed(project, status=2)["note"]
    assert not any(b"hunter2" in path.read_bytes() for path in project.store.rglob("*") if path.is_file())


def test_only_a_command_that_was_recorded_on_this_machine_is_run(project):
    library.commit(project, 1)
    library.commit(project, 2)
    project.execute(COMMAND)
    with closing(sqlite3.connect(project.store / "store.sqlite")) as store, store:
        store.execute("UPDATE launches SET data = json_set(data, '$.host', 'another')")
    assert "not recorded on this machine" in confirmed(project, status=2)["note"]
    lines = project.export()
    shutil.rmtree(project.store)
    project.load(line | {"proof": None} for line in lines)
    assert confirmed(project)["evidence"] == "history" and not (project.store / "confirm").exists()


@pytest.mark.parametrize("folder", ["src", "python/packages"])
@pytest.mark.usefixtures("few_pairs")
def test_the_base_runs_its_own_code_though_the_working_tree_is_installed_as_editable(project, tmp_path, folder):
    (tmp_path / "site").mkdir()
    (tmp_path / "site/editable.pth").write_text(str(project.folder / folder))
    (tmp_path / "site/sitecustomize.py").write_text(f"import site; site.addsitedir({str(tmp_path / 'site')!r})")
    library.commit(project, 1, f"{folder}/library/__init__.py")
    library.commit(project, 2, f"{folder}/library/__init__.py")
    project.execute(COMMAND, PYTHONPATH=str(tmp_path / "site"))
    assert confirmed(project, status=1)["change"] == pytest.approx(1)


def test_a_program_that_insists_on_the_working_tree_proves_nothing(project):
    library.commit(project, 1)
    project.write("bench.py", f"import sys; sys.path.insert(0, {str(project.folder)!r})\n{BENCH}")
    project.git("add", "bench.py")
    library.with_history(project)
    library.commit(project, 2)
    project.execute(COMMAND)
    result = confirmed(project, status=None)
    assert result["evidence"] == "history" and "it loaded library.py from the working tree" in result["note"]


@pytest.mark.usefixtures("few_pairs")
def test_an_extension_proves_nothing_until_a_setup_builds_it(project):
    build = "cc -shared -fPIC -o cost.so cost.c"
    library.commit(project, 0, text="import ctypes; SECONDS = ctypes.CDLL('./cost.so').cost()")
    for seconds in (1, 2):
        project.write("cost.c", f"int cost(void) {{ return {seconds}; }}\n")
        project.git("add", "cost.c")
        project.commit()
    project.execute(build.split())
    project.execute(COMMAND)
    result = confirmed(project, status=2)
    assert (result["verdict"], result["unproven"]) == ("new", True) and "not confirmed" in result["note"]
    shutil.rmtree(project.store)
    config = {"benchmarks": {"bench": {"setup": build, "run": f"{sys.executable} bench.py"}}}
    project.write("benchlog.yaml", json.dumps(config | {"rules": [{"metric": "command_*", "mute": True}]}))
    project.benchlog("run")
    worst = project.json("check", "--confirm", status=1)["results"][0]
    assert (worst["metric"], worst["evidence"], worst["change"]) == ("step_wall", "paired", pytest.approx(1))


@pytest.mark.parametrize(("name", "verdict"), [("SECONDS", "regressed"), ("ADDED", "new")])
@pytest.mark.usefixtures("few_pairs")
def test_an_added_benchmark_runs_against_the_bases_library_if_it_can(project, name, verdict):
    library.commit(project, 1)
    project.write("added.py", BENCH.replace("SECONDS", name))
    project.git("add", "added.py")
    library.commit(project, 2, text="SECONDS = ADDED = {}")
    project.execute([sys.executable, "added.py"])
    result = confirmed(project, status=int(verdict == "regressed"))
    assert (result["verdict"], result["unproven"]) == (verdict, False)
    assert ("against its own library" if verdict == "regressed" else "not confirmed") in result["note"]


def test_what_the_budget_does_not_reach_is_left_unproven_and_keeps_its_verdict(project):
    library.with_history(project)
    library.commit(
        project, 2, text="import os, time; time.sleep(0 if 'TERM_FIRST' in os.environ else 600); SECONDS = {}"
    )
    project.execute(COMMAND, TERM_FIRST="1")
    expected = project.json("check", "--no-confirm", status=None)["results"][0]["verdict"]
    check = project.json("check", "--confirm", "--budget", "2s", status=1 if expected == "regressed" else 2)
    assert check["results"][0]["verdict"] == expected and "--budget" in " ".join(check["results"][0]["notes"])
    assert "Left unproven: bench step_wall" in " ".join(check["notes"])
    assert "turned off" in one_line(project.benchlog("check", "--no-confirm", "--budget", "1s", status=2).stderr)
    with pytest.raises(History.Error, match="no length of time"):
        History(project.folder).check(budget="nonsense")


def test_a_check_that_judged_nothing_does_not_pass_and_says_so_first(project):
    text = "import os, time; time.sleep(0 if 'TERM_FIRST' in os.environ else 600); SECONDS = {}"
    library.commit(project, 0.01, text=text)
    library.commit(project, 0.02, text=text)
    project.execute(COMMAND, TERM_FIRST="1")
    done = project.benchlog("check", "--confirm", "--budget", "1s", status=2)
    assert done.stdout.startswith("1 unproven (1 of 1 series not judged)") and "the time ran out" in done.stdout
    assert (
        "(1 of 1 results not judged)"
        in project.benchlog("check", "--no-confirm", "--markdown", status=2).stdout.splitlines()[0]
    )


def test_strict_fails_on_one_unproven_series_and_a_regression_comes_first(project):
    library.commit(project, 1)
    library.commit(project, 1)
    project.execute(COMMAND)
    project.execute([*COMMAND, "--password=hunter2-hunter2"], BENCHMARK_LOG="other")
    results = project.json("check", "--no-strict")["results"]
    assert [(each["verdict"], each["unproven"]) for each in results] == [("new", True), ("unchanged", False)]
    assert "1 of 2 series could not be judged" in one_line(project.benchlog("check", "--strict", status=2).stderr)
    with pytest.raises(History.Error, match="could not be judged"):
        History(project.folder).check(strict=True)
    project.write("benchlog.yaml", "rules: [{benchmark: bench, limit: 0.5}]")
    project.benchlog("check", "--strict", status=1)


@pytest.mark.usefixtures("few_pairs")
def test_a_series_whose_history_could_hide_five_percent_is_measured(project):
    made = [library.commit(project, 1.0) for _ in range(8)]
    library.commit(project, 1.05)
    project.execute(COMMAND)
    (run,) = project.export()
    about = {key: run[key] for key in ("benchmark", "metric", "device", "machine", "ref", "commit_time")}
    project.load(about | {"commit": commit, "value": 1.02 + 0.03 * (at % 2)} for at, commit in enumerate(made))
    assert not project.json("check", "--no-confirm")["results"][0]["suspect"]
    assert confirmed(project, status=1)["change"] == pytest.approx(0.05)


@pytest.mark.parametrize("recorded_on", ["sibling", "work"])
@pytest.mark.usefixtures("few_pairs")
def test_the_base_is_the_default_branch_though_only_other_branches_have_runs(project, recorded_on):
    base = library.commit(project, 1)
    project.git("checkout", "-b", recorded_on)
    for _ in range(2):
        library.commit(project, 2)
        project.execute(COMMAND)
    project.git("checkout", "-B", "work", "main" if recorded_on == "sibling" else "work")
    library.commit(project, 2)
    project.execute(COMMAND)
    check = project.json("check", "--confirm", status=1)
    assert (check["base"], check["results"][0]["change"]) == ({"ref": "main", "commit": base}, 1)


def test_a_budget_that_ends_during_a_pair_keeps_the_pairs_before_it(project):
    """The sides of the second pair fail, as they do when the deadline ends them, and the time is up from then on."""
    launches = str(project.folder.parent / "launches")
    is_late = f"os.path.getsize({launches!r}) > 5"
    library.commit(project, 1)
    script = f"{BENCH}print(file=open({launches!r}, 'a'), flush=True)\nassert not {is_late}"
    library.commit(project, script, "bench.py", "{}")
    library.commit(project, 1)
    project.execute(COMMAND)
    check = f"""
        import os, sys, benchlog.cli, benchlog.sides.side as context
        context.SideContext.is_out_of_time = property(lambda _: {is_late})
        sys.exit(benchlog.cli.main(["check"]))
    """
    project.python(check, status=2, prelude="", BENCHMARK_LOG=None)
    assert len(project.export()[0]["proof"]["pairs"]) == 1
