"""Each side runs with the packages that its commit declares. uv is real, and its index is a folder."""

import json
import os
import sys

import pytest

from benchlog.store import cache
from tests.support import library
from tests.support.few_pairs import NO_PROFILES
from tests.support.wheels import Index, fingerprint

pytestmark = pytest.mark.usefixtures("few_pairs")
PYLOCK = '[[packages]]\nname = "{}"\nversion = "{}"\n'


@pytest.fixture
def index(project):
    index = Index(project)
    for version, cost in (("1.0", 0), ("1.1", 0), ("2.0", 2)):
        index.publish("dep", version, f"COST = {cost}")
    return index


def bump(index, version, name="requirements.txt", text="dep=={}"):
    index.commit({name: text.format("1.0")})
    index.commit({name: text.format(version)})
    index.install(f"dep=={version}")
    index.record()


def confirmed(project, status, **env):
    (result,) = project.json("check", "--confirm", status=status, **env)["results"]
    return result | {"note": "; ".join(result["notes"])}


def test_a_slower_update_is_proven_and_named_and_nothing_of_the_users_changes(project, index):
    del project.env[NO_PROFILES]
    bump(index, "2.0")
    before = fingerprint(index.venv, project.folder)
    result = confirmed(project, 1)
    assert (result["evidence"], result["change"]) == ("paired", pytest.approx(2))
    assert result["why"]["packages"] == [{"name": "dep", "before": "1.0", "after": "2.0"}]
    assert "1. dep changed from 1.0 to 2.0" in project.benchlog("check", status=1).stdout
    assert fingerprint(index.venv, project.folder) == before


def test_a_harmless_update_passes_from_the_cache_until_prune_empties_it(project, index):
    bump(index, "1.1", "pyproject.toml", '[project]\nname = "x"\n[dependency-groups]\nbench = ["dep=={}"]')
    assert confirmed(project, 0)["verdict"] == "unchanged"
    (index.folder / "dep-1.0-py3-none-any.whl").unlink()
    index.record()
    assert confirmed(project, 0)["verdict"] == "unchanged"
    assert project.json("prune", "--cache")["cache_bytes"] > 0
    index.record()
    result = confirmed(project, 2, UV_NO_CACHE="1")
    assert result["unproven"] and "could not install dep==1.0" in result["note"]


def test_a_pin_in_an_included_file_is_applied(project, index):
    index.commit({"requirements.txt": "-r pins/all.in", "pins/all.in": "-c base.txt\n-r ../requirements.txt"})
    bump(index, "2.0", "pins/base.txt")
    assert confirmed(project, 1)["why"]["packages"] == [{"name": "dep", "before": "1.0", "after": "2.0"}]


def test_the_one_slower_update_among_twenty_is_found(project, index):
    names = [f"p{number:02}" for number in range(20)]
    for name in names:
        index.publish(name, "1.0")
        index.publish(name, "2.0", f"COST = {int(name == 'p13')}")
    for version in ("1.0", "2.0"):
        index.commit({"pylock.toml": "".join(PYLOCK.format(name, version) for name in names)}, uses=" ".join(names))
    index.install(*names)
    index.record()
    why = confirmed(project, 1)["why"]
    assert (why["packages"][0]["name"], len(why["packages"])) == ("p13", 20)
    assert why["summary"].startswith("step: p13 changed from 1.0 to 2.0")


def test_an_update_is_not_blamed_for_the_commits_own_code_and_a_stale_environment_hides_nothing(project, index):
    index.commit({"requirements.txt": "dep==1.0"})
    index.install("dep==1.0")
    index.commit({"requirements.txt": "dep==1.1", "library.py": "import dep\nSECONDS = 3 + dep.COST"})
    index.record()
    why = confirmed(project, 1)["why"]
    assert why["packages"] == [{"name": "dep", "before": "1.0", "after": "1.1"}]
    assert project.export()[0]["proof"]["culprit"] == ""


def test_what_an_older_package_requires_comes_with_it_and_the_rest_stays(project, index):
    for version, cost in (("1", 0), ("2", 5)):
        index.publish("inner", version, f"COST = {cost}")
    for version, cost in (("1", 1), ("2", 100)):
        index.publish("free", version, f"COST = {cost}")
        index.publish(
            "outer", version, "import free, inner\nCOST = free.COST + inner.COST", [f"inner=={version}", "free"]
        )
    index.commit({"requirements.txt": "outer<2\nfree"}, uses="outer")
    index.commit({"requirements.txt": "outer>=2\nfree"})
    index.install("outer", "free==1")
    index.record()
    result = confirmed(project, 1)
    assert (result["baseline"], result["value"]) == (2, 7)


def test_bisect_finds_a_commit_that_changed_only_a_lock_file_and_steps_round_one_that_cannot_install(project, index):
    made = [index.commit({"pylock.toml": PYLOCK.format("dep", each)}) for each in ("1.0", "9.9", "1.1", "2.0", "2.0")]
    index.install("dep==2.0")
    answer = project.json("bisect", made[0], made[-1], "--metric", "step_wall", "--", index.python, "bench.py")
    assert (answer["commit"], answer["why"]["packages"]) == (
        made[3],
        [{"name": "dep", "before": "1.1", "after": "2.0"}],
    )
    project.write("benchlog.yaml", "benchmarks: {b: {run: python bench.py}}")
    filled = {each["commit"]: each for each in project.json("run", "--commits", f"{made[0]}..", status=1)["entries"]}
    assert os.path.exists(filled[made[1]]["note"].rpartition("see ")[2])
    assert {line["commit"]: line["value"] for line in project.export() if line["metric"] == "step_wall"} == {
        made[2]: 1,
        made[3]: 3,
        made[4]: 3,
    }


def test_an_update_that_no_file_declares_is_not_cleared(project, index):
    index.install("dep==1.0")
    made = [index.commit({"notes": str(number)}) for number in range(6)]
    index.record()
    (run,) = project.export()
    project.load(run | {"commit": commit, "id": commit} for commit in made[:-1])
    index.commit({"notes": "an update"})
    index.install("dep==2.0")
    index.record()
    result = confirmed(project, 1)
    assert (result["verdict"], result["unproven"], result["evidence"]) == ("regressed", True, "history")
    assert "both sides had to share dep (1.0 in the base's run, 2.0 in this one)" in result["note"]
    assert project.json("compare", "HEAD^", "HEAD")["results"][0]["outcome"] == "worse"


def test_a_night_with_no_commit_says_which_versions_moved(project, index):
    index.install("dep==1.0")
    index.commit({"bench.py": "import benchlog, dep\nbenchlog.log_event_instant('work', 1 + dep.COST, unit='s')"})
    index.record(GITHUB_RUN_NUMBER="1")
    (run,) = project.export()
    project.load(run | {"id": str(night), "run": str(night), "time": 1.7e9 + night} for night in range(2, 8))
    index.install("dep==2.0")
    index.record(GITHUB_RUN_NUMBER="9")
    (result,) = project.json("check", status=1)["results"]
    assert result["why"]["packages"] == [{"name": "dep", "before": "1.0", "after": "2.0"}]


@pytest.mark.parametrize(("during_the_run", "later"), [(4, 4), (9, 1)])
def test_pairs_that_are_far_from_what_they_repeat_clear_nothing(project, tmp_path, during_the_run, later):
    (cost := tmp_path / "cost").write_text("1")
    library.with_history(project, text=f"SECONDS = {{}} * int(open({str(cost)!r}).read())")
    project.commit()
    cost.write_text(str(during_the_run))
    project.execute(library.COMMAND)
    cost.write_text(str(later))
    result = confirmed(project, 1)
    assert result["unproven"] and "so it may do other work" in result["note"]


def test_a_file_that_cannot_be_installed_from_blocks_a_pass(project, index):
    bump(index, "1.1", "environment.yml", "dependencies: [dep={}]")
    assert "environment.yml differs" in confirmed(project, 2)["note"]


def test_with_no_uv_it_says_so_and_proves_nothing(project, index):
    bump(index, "2.0")
    done = project.execute([index.python, "-m", "benchlog", "check", "--confirm"], 2, PATH=os.defpath)
    assert "uv is not installed" in done.stdout


def test_an_index_that_is_down_proves_nothing_and_its_login_is_kept_nowhere(project, index):
    bump(index, "2.0")
    settings = {"PIP_NO_INDEX": None, "PIP_FIND_LINKS": None, "UV_HTTP_RETRIES": "0"}
    result = confirmed(project, 2, PIP_INDEX_URL="http://me:madeup-login@127.0.0.1:9/simple", **settings)
    assert "could not install dep==1.0" in result["note"] and "127.0.0.1:9" in result["note"]
    assert not any(b"madeup-login" in path.read_bytes() for path in project.store.rglob("*") if path.is_file())


def test_a_setup_may_pip_install(project, index, suite):
    setup = "python -m pip install --quiet dep==$(cat version)"
    suite({"b": {"setup": setup, "run": "python bench.py"}}, rules=[{"metric": "command_*", "mute": True}])
    index.commit({"version": "1.0"})
    index.commit({"version": "2.0"})
    index.install("dep==1.1")
    before = fingerprint(index.venv)
    project.benchlog("run", "--commits", "HEAD~2..")
    assert sorted(line["value"] for line in project.export() if line["metric"] == "step_wall") == [1, 3]
    assert fingerprint(index.venv) == before


@pytest.mark.parametrize(
    "run", ["python -I bench.py", "sh start.sh", "python -E -S bench.py", "../bare/bin/python bench.py"]
)
def test_the_recorder_and_the_commits_own_code_reach_a_python_that_ignores_its_environment(project, index, suite, run):
    """The library is installed as editable, so without help each commit would run the working tree's."""
    project.execute([sys.executable, "-m", "venv", "--without-pip", "../bare"])
    (index.site / "editable.pth").write_text(str(project.folder / "src"))
    suite({"b": {"run": run, "patterns": {"printed": "took {} s"}}})
    project.write("start.sh", "python -I bench.py")
    for seconds in (1, 2):
        library.commit(project, seconds, "src/library.py")
    if "-S" in run:  # It sees no installed package, so it names the working tree itself.
        project.write("bench.py", f"import sys; sys.path.append({str(project.folder / 'src')!r}); import library")
    project.write("bench.py", (project.folder / "bench.py").read_text() + "\nprint('took', library.SECONDS, 's')")
    project.git("add", "bench.py")
    project.git("commit", "--amend", "-m", "prints")
    project.git("checkout", "-b", "older")
    library.commit(project, 3, "src/library.py")
    (entry,) = project.json("run", "--commits", "main^..main", status=int("-S" in run))["entries"]
    if "-S" in run:
        assert "it loaded src/library.py from the working tree" in entry["note"]
    else:
        assert {line["metric"]: line["value"] for line in project.export()}["step_wall"] == 2


def test_uv_run_makes_its_own_environment_and_leaves_the_users_alone(project, index, suite):
    text = '[project]\nname = "x"\nversion = "1"\nrequires-python = ">=3.11"\ndependencies = ["dep=={}"]'
    suite({"b": f"uv run --no-index --find-links {index.folder} --python {sys.executable} bench.py"})
    for version in ("1.0", "2.0"):
        index.commit({"pyproject.toml": text.format(version)})
    before = fingerprint(index.venv)
    project.benchlog("run", "--commits", "HEAD~2..", UV_PROJECT_ENVIRONMENT=str(index.venv))
    assert sorted(line["value"] for line in project.export() if line["metric"] == "step_wall") == [1, 3]
    assert fingerprint(index.venv) == before


def test_a_run_records_the_packages_that_it_loaded_and_the_systems_libraries(project, index):
    index.publish("unused", "1.0")
    index.install("dep==1.1", "unused")
    project.execute([index.python, "-c", "import benchlog, dep, yaml; benchlog.log_event_instant('a', 1)"])
    versions = project.export()[0]["versions"]
    assert versions["dep"] == "1.1" and {"pyyaml", "libc.so"} < set(versions) and "unused" not in versions


def test_the_cache_drops_what_was_used_longest_ago(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MOST_BYTES", 25)
    for age, key in enumerate("abc"):
        entry = cache.Cache(tmp_path).add(
            lambda folder, key=key: (folder / "file").write_text(json.dumps(8 * key)) and key
        )
        os.utime(entry, (age, age))
    assert [bool(cache.Cache(tmp_path).find(key)) for key in "abc"] == [False, True, True]


@pytest.mark.parametrize("start", ["runner --not tox", "../venv/bin/runner", "python ../venv/bin/runner"])
def test_a_program_of_the_users_environment_runs_on_the_sides_python(project, index, suite, start):
    (runner := index.venv / "bin/runner").write_text(f"#!{index.python}\nimport dep; print('took', 1 + dep.COST, 's')")
    runner.chmod(0o755)
    suite({"b": {"run": start, "patterns": {"step_wall": "took {} s"}}})
    for version in ("1.0", "2.0"):
        index.commit({"requirements.txt": f"dep=={version}"})
    index.install("dep==2.0")
    project.benchlog("run", "--commits", "HEAD~2..HEAD^")
    assert project.metrics()["step_wall"]["value"] == 1
