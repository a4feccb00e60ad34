"""`benchlog run`, on real commands."""

import json
import os
import signal
import subprocess
import sys
import tarfile

import pytest

from tests.support.processes import left_in, wait_for
from tests.support.project import one_line

STEP = {"step_wall": "step in {}"}


def states(report):
    return {each["benchmark"]: each["state"] for each in report["benchmarks"]}


def values(project, *selection):
    return {line["metric"]: line for line in project.export(*selection) if "metric" in line}


def test_a_crash_a_hang_an_orphan_and_a_gigabyte_are_each_reported_and_leave_nothing_behind(project, suite):
    project.write("crash.py", "import benchlog\nbenchlog.log_event_instant('loss', 3)\nraise ValueError('no good')")
    project.write(
        "hang.py",
        "import benchlog, time\nbenchlog.log_event_instant('loss', 4)\nprint('step in 5 ms')\ntime.sleep(600)",
    )
    flood = "{ yes 'a line of nothing much, and a step in no time at all' || true; } | head -c 1000000000"
    suite(
        {
            "crash": "python crash.py | tee log",
            "segfault": "kill -SEGV $$",
            "hang": {"run": "trap '' TERM; setsid sleep 601 & python hang.py", "timeout": "10s", "patterns": STEP},
            "orphan": "(setsid sh -c 'trap \"\" TERM; sleep 602 & wait' &)",
            "flood": {"run": f"{flood}; head -c 50000000 /dev/zero; echo 'step in 2 s'", "patterns": STEP},
            "off": {"run": "false", "active": False},
            "unfit": {"precheck": "echo no GPU; false", "run": "touch ran"},
        }
    )
    timed = project.json("time", "--", "sh", "-c", "benchlog run --json > report", status=1)
    report = json.loads((project.folder / "report").read_text())
    assert left_in(project) == [] and 0 < max(line["value"] for line in timed if line["unit"] == "B") < 200e6
    notes = {each["benchmark"]: each["stages"][0]["note"] for each in report["benchmarks"] if each["stages"]}
    assert list(states(report).values()) == ["failed", "failed", "timed out", "ok", "ok", "inactive", "failed"]
    assert notes["crash"] == "exit status 1: ValueError: no good" and "Segmentation" in notes["segfault"]
    assert "left behind" in notes["orphan"] and "no GPU" in notes["unfit"] and not (project.folder / "ran").exists()
    crash, hang = values(project, "crash"), values(project, "hang")
    assert (crash["loss"]["status"], hang["loss"]["status"], hang["step_wall"]["value"]) == (
        "failed",
        "interrupted",
        0.005,
    )
    assert values(project, "flood")["step_wall"]["samples"] == [2]
    (log,) = project.store.glob("suites/*/flood/run-1.log")
    assert (
        log.stat().st_size < 5.3e6 and log.read_bytes().endswith(b"step in 2 s\n") and b"left out" in log.read_bytes()
    )


def test_a_command_is_not_given_the_versions_of_what_drew_the_chart_before_it(project, suite):
    suite({"first": "true", "second": "true"})
    project.execute(["benchlog", "run"])
    assert list(project.store.glob("suites/*/first/output/*.png"))
    assert {name for line in project.export() for name in line["versions"]} == {"python", "benchlog"}


def test_calls_patterns_and_a_result_file_make_one_run_for_each_variant_and_repeat(project, suite):
    code = """
        import json, os, benchlog
        benchlog.log_event_instant("cpus", len(os.sched_getaffinity(0)))
        print(f"\\x1b[32mtotal   1,25{os.environ['BEAM']}.5 ms, 39.8 tok/s\\x1b[0m")
        found = {"load": ["2 ms", "2 ms"], "hits": {"value": 9, "better": "higher"}}
        json.dump(found, open(os.environ["BENCHLOG_RESULT"], "w"))
        benchlog.BENCHMARK_LOG.value = "extra"
        benchlog.log_event_instant("seed", int(os.environ["SEED"]))
    """
    project.write("bench.py", code)
    patterns = {"total": "total {} ms", "tokens": {"regex": r"([\d.]+) tok"}, "late": {"text": "late {}", "unit": "us"}}
    entry = {
        "run": "python bench.py",
        "analysis": "echo late 3",
        "patterns": patterns,
        "env": {"SEED": 7},
        "repeats": 2,
    }
    entry |= {
        "matrix": {"BEAM": [0, 2]},
        "baseline": {"BEAM": 2},
        "metric": "total",
        "cpus": min(os.sched_getaffinity(0)),
    }
    suite({"gpt2": entry})
    report = project.json("run")
    assert [len(each["runs"]) for each in report["benchmarks"]] == [4, 4]
    found = values(project, "gpt2[BEAM=2]")
    assert len({line["id"] for line in project.export("gpt2[BEAM=2]")}) == 2
    assert {
        name: (each["value"], each["unit"], each["better"]) for name, each in found.items() if "command" not in name
    } == {
        "cpus": (1, "", "lower"),
        "total": (1.2525, "s", "lower"),
        "tokens": (39.8, "tok/s", "higher"),
        "late": (3e-6, "s", "lower"),
        "load": (0.002, "s", "lower"),
        "hits": (9, "", "higher"),
    }
    assert found["total"]["knobs"] == {"BEAM": "2"} and values(project, "extra[BEAM=0]")["seed"]["value"] == 7
    assert [each["factor"] for each in report["speed_ups"]] == [pytest.approx(1252.5 / 1250.5), 1]


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({"run": "true", "patterns": STEP}, "matches the pattern of step_wall"),
        ({"run": "true", "result": "old.json"}, "did not write old.json"),
        ({"run": """echo '{"a": "fast"}' > $BENCHLOG_RESULT"""}, '"a" is not a finite number'),
        ({"run": "false\ntrue"}, "exit status 1"),
        ({"run": "true", "cpus": 8000}, "cannot be pinned"),
    ],
)
def test_results_that_were_promised_and_did_not_come_are_a_failure(project, suite, entry, cause):
    project.write("old.json", '{"a": 1}')
    suite({"a": entry})
    assert cause in project.benchlog("run", status=1).stdout
    assert {line["status"] for line in project.export()} == (set() if "cpus" in entry else {"failed"})


def test_setup_is_kept_until_an_input_changes(project, suite):
    project.write("make.sh", "echo once >> setups")
    project.write("data/a", "1")
    entry = {
        "setup": "sh make.sh",
        "setup_inputs": ["data"],
        "run": "true",
        "matrix": {"N": [1, 2]},
        "visualization": "true",
    }

    def setups_after_a_run(**changes):
        suite({"a": entry | changes}, rules=[{"mute": True}])
        project.benchlog("run")
        return len((project.folder / "setups").read_text().split())

    assert [setups_after_a_run(), setups_after_a_run()] == [1, 1]
    project.write("data/a", "2")
    assert setups_after_a_run() == 2
    project.write("make.sh", "echo again >> setups")
    assert [setups_after_a_run(), setups_after_a_run(rerun_setup=True), setups_after_a_run(setup="sh make.sh $N")] == [
        3,
        4,
        6,
    ]
    assert setups_after_a_run() == 7 == setups_after_a_run()
    project.execute(["sh", "-c", "mv .benchlog again && cp -a again .benchlog"])
    assert setups_after_a_run() == 8


def test_order_only_and_dry_run(project, suite):
    entries = {
        name: {"run": "touch ran", "priority": priority}
        for name, priority in zip("abcdef", (0, 5, -1, 0, 0, 0), strict=True)
    }
    suite(entries | {"m": {"run": "touch ran", "matrix": {"N": [1, 2]}, "active": False}, "label*": {"group": "G"}})

    def listed(*options):
        return project.json("run", "--dry-run", *options)

    assert list(states(listed())) == ["b", "a", "d", "e", "f", "m[N=1]", "m[N=2]", "c"]
    assert states(listed("--only", "c", "m[N=2]")) == {"m[N=2]": "not run", "c": "not run"}
    assert "touch ran" in project.benchlog("run", "--dry-run").stdout
    assert "--dry-run" in one_line(project.benchlog("run", "--only", "z", status=2).stderr)
    suite(entries, suite={"order": "shuffled"})
    drawn = listed()
    assert listed("--seed", drawn["seed"]) == drawn and states(listed("--seed", 1)).keys() == entries.keys()
    assert list(states(listed("--seed", 1))) != list(states(listed("--seed", 2)))
    assert not (project.folder / "ran").exists() and not project.store.exists()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_suite_leaves_nothing_keeps_its_samples_and_resumes(project, suite, number):
    waits = "echo step in 7 ms; [ -e waited ] || { setsid sleep 603 & sleep 0.5; touch waited; wait; }"
    suite({"a": "echo a >> done", "b": {"run": waits, "patterns": STEP}, "c": "echo c >> done"})
    with project.start(["benchlog", "run"]) as runner:
        wait_for((project.folder / "waited").exists)
        assert "another suite" in one_line(project.benchlog("run", status=2).stderr)
        runner.send_signal(number)
        assert runner.wait(30) in (130, -9)
    wait_for(lambda: not left_in(project))
    assert states(project.json("report", status=1)) == {"a": "ok", "b": "interrupted", "c": "not run"}
    assert (values(project, "b")["step_wall"]["value"], values(project, "b")["step_wall"]["status"]) == (
        0.007,
        "interrupted",
    )
    assert set(states(project.json("run", "--resume")).values()) == {"ok"}
    assert (project.folder / "done").read_text() == "a\nc\n"


def test_the_steps_after_depend_on_each_other_and_an_archive_imports_again(project, suite, influx):
    after = {
        "publish": {
            "run": 'test -e built -a -e public/index.html; echo "Link: https://a.example" > $BENCHLOG_REPORT',
            "needs": ["build", "site"],
        },
        "build": "grep -q command_wall $BENCHLOG_RUNS; touch built",
        "broken": "false",
        "never": {"run": "true", "needs": "broken"},
    }
    entry = {"run": "echo $INFLUXDB_TOKEN $MY_TOKEN", "summary": "wc -l < $BENCHLOG_RUNS", "visualization": "exit 3"}
    entry["env"] = {"DB_PASS": "made-up-in-the-config", "MODEL": "https://me:made-up@example.com/w.bin"}
    suite({"a": entry}, suite={"site": "public", "archive": "archives", "keep": 2, "after": after})
    project.env |= influx.env | {"MY_TOKEN": "a-made-up-secret"}
    project.benchlog("run", status=1)
    report = project.json("run", status=1)
    assert [(each["name"], each["state"]) for each in report["steps"]] == [
        *((name, "ok") for name in ("push", "site", "archive", "build", "publish")),
        ("broken", "failed"),
        ("never", "skipped"),
    ]
    assert report["benchmarks"][0]["summary"] == "4" and len(influx.values("a", "command_wall")) == 2
    printed = project.benchlog("run", status=1).stdout
    assert "Link: https://a.example" in printed and "Could not be charted\n  a: visualization failed" in printed
    assert len(list(project.store.glob("suites/2*"))) == 2
    _, newest = sorted(project.folder.glob("archives/*"))
    with tarfile.open(newest) as archive:
        files = {each.name.partition("/")[2]: archive.extractfile(each).read() for each in archive if each.isfile()}
    assert {"benchlog.yaml", "suite.json", "a/run-1.log"} <= files.keys() and b"made-up" not in b"".join(files.values())
    project.benchlog("import", newest, BENCHLOG_DIR="elsewhere")
    assert project.export(BENCHLOG_DIR="elsewhere") == project.export()[-4:]


def test_a_run_on_a_busy_machine_is_marked_and_the_verdict_says_so(project, suite):
    cpu = min(os.sched_getaffinity(0))
    gpus = project.write("bin/nvidia-smi", "#!/bin/sh\necho '0, 97, 1410, 20480, [N/A], 88, 0x0000000000000020'")
    card = {"GPU use (%)": "12", "sclk clock speed:": "(1500Mhz)", "Average Graphics Package Power (W)": "N/A"}
    cards = project.write("bin/rocm-smi", f"#!/bin/sh\necho 'WARNING: idle\n{json.dumps({'card0': card})}'")
    for tool in (gpus, cards):
        tool.chmod(0o755)
    # The run lasts until the machine has been read four times, however long a busy one takes over that.
    gpus.write_text(f"{gpus.read_text()}\necho >> {project.folder}/readings")
    waits = "sleep 1; until [ $(wc -l < readings) -ge 4 ]; do sleep 0.3; done"
    suite({"a": {"run": waits, "cpus": cpu}}, suite={"telemetry": "300ms"})
    spin = f"import os; os.sched_setaffinity(0, [{cpu}]); print(flush=True)\nwhile True: pass"
    with subprocess.Popen([sys.executable, "-c", spin], stdout=subprocess.PIPE) as hog:
        try:
            hog.stdout.readline()
            project.benchlog("run", PATH=f"{gpus.parent}:{project.env['PATH']}")
        finally:
            hog.kill()
    assert "the machine was busy and throttled" in project.benchlog("check").stdout
    curves = {
        (each["title"].partition(": ")[2], each["series"]): each["values"] for each in project.export()[0]["curves"]
    }
    assert len(curves["memory (GiB)", "RAM"]) >= 3 and max(curves["use (%)", "CPU"]) > 80
    assert {key: found[0] for key, found in curves.items() if key[1][-1] == "0"} == {
        ("use (%)", "NVIDIA 0"): 97,
        ("clock (MHz)", "NVIDIA 0"): 1410,
        ("memory (GiB)", "NVIDIA 0"): 20,
        ("temperature (°C)", "NVIDIA 0"): 88,
        ("use (%)", "AMD 0"): 12,
        ("clock (MHz)", "AMD 0"): 1500,
    }


def test_against_runs_each_sides_own_code_and_cleans_up(project, suite):
    project.write("src/cost.py", "print('step in 100 ms')")
    own = {"run": "python -S -c 'import cost'", "patterns": STEP}
    timers = [{"metric": "command_*", "mute": True}]
    suite(
        {
            "a": own,
            "same": {"run": "echo step in 1 s", "patterns": STEP},
            "added": "grep -q 110 src/*",
            "broken": "grep -q 100 src/*",
        },
        rules=timers,
    )
    project.commit()
    project.git("add", ".")
    base = project.commit()
    project.git("checkout", "-b", "work")
    project.write("src/cost.py", "print('step in 110 ms')")
    found = project.json("run", "--against", "main", "--rounds", 12, status=1, PYTHONDONTWRITEBYTECODE="1")
    verdicts = {
        each["benchmark"]: (each["verdict"], each["change"])
        for each in found["results"]
        if "command" not in each["metric"]
    }
    assert verdicts == {
        "a": ("regressed", pytest.approx(0.1)),
        "broken": ("missing", None),
        "added": ("new", None),
        "same": ("unchanged", None),  # It is identical, and so is not measured.
    }
    sides = {
        (line["ref"], line["commit"], line["dirty"], line["value"])
        for line in project.export("a")
        if line["metric"] == "step_wall"
    }
    assert sides == {("main", base, False, 0.1), ("work", base, True, 0.11)}
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert "fetch it" in one_line(project.benchlog("run", "--against", "nowhere", status=2).stderr)


def test_a_command_that_is_killed_fails_its_benchmark_and_its_run_is_interrupted(project, suite):
    project.write("killed.py", "import benchlog, os\nbenchlog.log_event_instant('loss', 3)\nos.kill(os.getpid(), 9)")
    suite({"killed": "python killed.py | cat", "crashed": "kill -SEGV $$"})
    assert set(states(project.json("run", status=1)).values()) == {"failed"}
    assert {(line["benchmark"], line["status"]) for line in project.export()} == {
        ("killed", "interrupted"),
        ("crashed", "failed"),
    }


def test_against_obeys_mute_and_passes_no_benchmark_that_the_base_has_and_cannot_run(project, suite):
    project.write("flaky.sh", "true")
    project.write("mended.sh", "exit 3")
    rules = [{"benchmark": "flaky", "mute": True}]
    suite({"flaky": "sh flaky.sh", "mended": "sh $(echo mended).sh"}, rules=rules)
    project.commit()
    project.git("add", ".")
    project.commit()
    project.write("flaky.sh", "exit 3")
    project.write("mended.sh", "true")
    suite({"flaky": "sh flaky.sh", "mended": "sh $(echo mended).sh", "added": "sh $(echo mended).sh"}, rules=rules)
    project.benchlog("run", "--against", "HEAD", "--only", "flaky", "added", "--strict")
    results = project.json("run", "--against", "HEAD", status=2)["results"]
    assert [(each["benchmark"], each["verdict"], each["unproven"]) for each in results] == [
        ("mended", "new", True),
        ("added", "new", False),
        ("flaky", "unchanged", False),
    ]
