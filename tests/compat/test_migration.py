"""Plays the job of docs/tinygrad.md on one runner, as GitHub would run its steps."""

import re

import yaml

from tests.support.project import REPOSITORY

WORKFLOW, RULES = re.findall(r"^```yaml\n(.*?)^```", (REPOSITORY / "docs/tinygrad.md").read_text(), re.S | re.M)
EXAMPLE = """
import os, time
from extra.bench_log import BenchEvent, WallTimeEvent
for _ in range(int(os.environ["STEPS"])):
    with WallTimeEvent(BenchEvent.STEP):
        time.sleep({seconds})
"""


def play(project, influx, seconds, **env):
    """Return the last step's outcome. benchlog is installed already, so that step is left out."""
    workflow = yaml.safe_load(WORKFLOW)
    project.write("examples/hlb_cifar10.py", EXAMPLE.format(seconds=seconds))
    project.git("add", ".")
    env = workflow["env"] | influx.env | {"GITHUB_SHA": project.commit(), "GITHUB_REF_NAME": "master"} | env
    env |= {"BENCHMARK_LOG": None, "BENCHLOG_DEVICE": "NV", "GITHUB_ENV": str(project.folder.parent / "variables")}
    project.git("clean", "-ffdx")
    for step in workflow["jobs"]["cifar"]["steps"][2:]:
        done = project.execute(
            ["bash", "-e", "-c", step["run"].replace(" check ", " check --budget 1ms ")], None, **env
        )
        env |= dict(line.split("=", 1) for line in (project.folder.parent / "variables").read_text().splitlines())
    return done


def test_the_job_loses_no_run_in_an_outage_and_fails_past_the_limit(project, influx):
    project.env["HOME"] = str(project.folder.parent)
    project.git("init", "-b", "master")
    project.write("extra/bench_log.py", "raise SystemExit('the original was imported')")
    project.write("benchlog.yaml", RULES)
    play(project, influx, 0.001, INFLUXDB_TOKEN="wrong")
    unjudged = play(project, influx, 0.002)  # It has too little history, and no time for pairs.
    assert unjudged.returncode == 2 and "1 of 1 series could not be judged" in unjudged.stderr
    slow = play(project, influx, 0.14)
    assert slow.returncode == 1 and "is past its limit of 0.13 s" in slow.stdout
    rows = influx.query('SELECT count(step_wall) FROM cifar_10steps GROUP BY "commit"')
    assert len(rows) == 3 and len(influx.query('SHOW TAG VALUES WITH KEY = "index"')) == rows[0]["count"]
