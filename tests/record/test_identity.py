import json
import os
import sys

import pytest

from benchlog.record.machine import machine_name
from tests.support.project import one_line

SAMPLE = "log_event_instant('n', 1)"


def identity(project, **env):
    project.python(SAMPLE, **env)
    return project.export()[-1]


def test_git_gives_the_commit_its_time_the_ref_and_a_dirty_tree(project):
    project.write("model.py", "")
    project.commit()
    project.git("add", "model.py")
    commit = project.commit(date="2026-03-04T05:06:07Z")
    project.git("remote", "add", "origin", "https://bot:hunter2@example.invalid/team/repo.git")
    clean = identity(project)
    project.write("model.py", "changed")
    assert (clean["commit"], clean["commit_time"], clean["ref"]) == (commit, "2026-03-04T05:06:07Z", "main")
    assert (clean["dirty"], identity(project)["dirty"]) == (False, True)
    assert clean["repository"] == "https://example.invalid/team/repo"
    assert clean["versions"]["python"] == sys.version.split()[0]
    assert ".benchlog" not in project.git("status", "--porcelain")


def test_the_store_is_at_the_root_of_the_repository(project):
    project.commit()
    (project.folder / "deep").mkdir()
    project.python(f"import os; os.chdir('deep')\nfrom benchlog import *\n{SAMPLE}", prelude="")
    assert (project.store / "store.sqlite").exists()


def test_a_chosen_folder_with_files_of_its_own_is_not_hidden_from_git(project):
    project.write("results/notes.txt", "")
    project.python(SAMPLE, BENCHLOG_DIR="results")
    assert not (project.folder / "results/.gitignore").exists()


@pytest.mark.parametrize(
    "env",
    [
        {"GITHUB_SHA": "abc", "GITHUB_REF_NAME": "dev", "GITHUB_RUN_NUMBER": "42", "GITHUB_RUN_ATTEMPT": "2"},
        {"CI_COMMIT_SHA": "abc", "CI_COMMIT_REF_NAME": "dev", "CI_PIPELINE_IID": "42", "GITHUB_RUN_ATTEMPT": "2"},
        {"BUILDKITE_COMMIT": "abc", "BUILDKITE_BRANCH": "dev", "BUILDKITE_BUILD_NUMBER": "42"}
        | {"BUILDKITE_RETRY_COUNT": "1"},
    ],
)
def test_ci_variables_come_before_git(project, env):
    project.commit()
    found = identity(project, **env)
    assert [found[key] for key in ("commit", "ref", "run", "attempt")] == ["abc", "dev", "42", "2"]
    assert found["commit_time"] == found["time"]


def test_a_pull_request_records_its_head_and_the_base_that_was_merged_in(project):
    stale = project.commit("old base")
    project.git("switch", "-c", "feature")
    head = project.commit("feature")
    project.git("switch", "main")
    base = project.commit("new base")
    project.git("merge", "--no-ff", "feature")
    merge = project.git("rev-parse", "HEAD")
    project.write(".git/shallow", merge + "\n")
    event = {"pull_request": {"head": {"sha": head}, "base": {"sha": stale, "ref": "main"}}}
    path = project.write("event.json", json.dumps(event))
    found = identity(project, GITHUB_SHA=merge, GITHUB_REF_NAME="7/merge", GITHUB_EVENT_PATH=str(path))
    assert [found[key] for key in ("commit", "head", "base", "base_ref")] == [merge, head, base, "main"]


def test_only_listed_knobs_are_recorded_and_never_a_secret(project):
    env = {
        "BEAM": "2",
        "BS": "64",
        "LAYERS": "3",
        "OTHER": "1",
        "HF_TOKEN": "hf_x",
        "BENCHLOG_KNOBS": "LAYERS,HF_TOKEN",
    }
    assert "HF_TOKEN" in one_line(project.python(SAMPLE, **env).stderr)
    assert project.export()[0]["knobs"] == {"BEAM": "2", "BS": "64", "LAYERS": "3"}


def test_device_and_machine_can_be_overridden_and_aliased(project):
    found = identity(project, BENCHLOG_DEVICE="TPU", BENCHLOG_MACHINE="box")
    assert (found["device"], found["machine"]) == ("TPU", "box")
    project.write("benchlog.yaml", f"machines:\n  {machine_name()}: tinybox\n")
    assert identity(project)["machine"] == "tinybox"


def test_names_that_are_not_utf8_are_spelt_out(project):
    found = identity(project, BENCHMARK_LOG=os.fsdecode(b"caf\xe9"), GITHUB_REF_NAME=os.fsdecode(b"\xff"))
    assert (found["benchmark"], found["ref"]) == ("caf\\udce9", "\\udcff")


@pytest.mark.parametrize(
    ("cpuinfo", "cards", "name"),
    [
        ("model name : AMD Ryzen 9 7950X 16-Core Processor", [], "amd-ryzen-9-7950x-8c"),
        ("model name : Intel(R) Xeon(R) Platinum 8370C CPU @ 2.80GHz", [], "intel-xeon-platinum-8370c-8c"),
        ("cpu family : 6\nmodel : 79\nmodel name : Intel(R) Xeon(R) CPU @ 2.20GHz", [], "intel-xeon-f6m79-8c"),
        ("CPU implementer : 0x41\nCPU part : 0xd0c", [], "arm-0x41-0xd0c-8c"),
        (
            "model name : AMD EPYC 7532",
            [("0x030000", "0x10de", "0x2684")] * 2 + [("0x030000", "0x1a03", "0x2000"), ("0x040300", "0x10de", "0x1")],
            "amd-epyc-7532-8c-2xnvidia-2684",
        ),
    ],
)
def test_the_frozen_recipe_of_machine_names(tmp_path, monkeypatch, cpuinfo, cards, name):
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    (tmp_path / "proc").mkdir()
    (tmp_path / "proc/cpuinfo").write_text(cpuinfo)
    for slot, card in enumerate(cards):
        (device := tmp_path / f"sys/bus/pci/devices/{slot}").mkdir(parents=True)
        for file, text in zip(("class", "vendor", "device"), card, strict=True):
            (device / file).write_text(text + "\n")
    assert machine_name(str(tmp_path)) == name


def test_another_host_name_is_the_same_machine(project):
    rename = ["unshare", "-ru", "sh", "-c", 'hostname runner-8f3a && exec "$@"', "-"]
    project.execute(rename + project.script(SAMPLE))
    assert project.export()[0]["machine"] == identity(project)["machine"]


@pytest.mark.parametrize(("second", "is_stale"), [("SECONDS = 2 # a", True), ("SECONDS = 1 # b", False)])
def test_a_run_of_stale_byte_code_is_said_to_be(project, second, is_stale):
    code, source = "import library; log_event_instant('work', library.SECONDS)", project.write("library.py", "")
    for text, nanoseconds in (("SECONDS = 1 # a", 10**18), (second, 10**18 + 5 * 10**8)):
        source.write_text(text)
        os.utime(source, ns=(nanoseconds, nanoseconds))
        printed = project.python(code).stderr
        os.utime(next(project.folder.glob("__pycache__/library.*")), ns=(nanoseconds, nanoseconds + 1000))
    assert [line["value"] for line in project.export()] == [1, 1]
    assert ("stale byte code of library.py" in printed) == is_stale
