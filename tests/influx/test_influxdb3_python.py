"""benchlog's lines beside those of InfluxData's own client."""

import re

import pytest
from influxdb_client_3 import Point

from benchlog.influx import layout
from benchlog.model.runs import Run
from tests.support.project import REPOSITORY

TAGS = ("device", "commit", "ref", "run", "attempt", "id")


def test_the_docs_recipe_writes_a_point_with_the_tags_of_the_runs_samples(project, influx, faulty):
    (recipe,) = re.findall(r"^```py\n(.*?)^```", (REPOSITORY / "docs/influxdb.md").read_text(), re.S | re.M)
    project.env |= {"GITHUB_SHA": "1234", "GITHUB_REF_NAME": "main", "GITHUB_RUN_ATTEMPT": "1"}
    for number in ("41", "42"):
        project.python("log_event_instant('rate', 1)", BENCHMARK_LOG="gpt2", GITHUB_RUN_NUMBER=number)
    project.python(recipe, prelude="", BENCHMARK_LOG=None, INFLUXDB_TOKEN="token")
    (theirs,), (_, ours) = influx.query("SELECT * FROM power"), influx.query("SELECT * FROM gpt2")
    assert (theirs["watts"], theirs["run"]) == (212.5, "42")
    assert [theirs[tag] for tag in TAGS] == [ours[tag] for tag in TAGS]


@pytest.mark.parametrize("name", ["gpt2", "a b", "a,b", "llm[BS=1]", 'say "hi"', "modèle 世界"])
def test_a_sample_line_holds_what_a_point_would_write(influx, name):
    run = Run("id1", name, 1e9, 1e9, device="CPU", commit="1234", ref=name, run=name, attempt="1")
    values, times = [0.212, 3.0, 1e-9, -1.5e300], range(10**18, 10**18 + 4)
    ours = layout.sample_lines(run, name, 0, times, values)
    theirs = []
    for position, (time, value) in enumerate(zip(times, values, strict=True)):
        fields = {name: value, "x": name, "position": position}
        tags = {tag: getattr(run, tag) for tag in TAGS}
        point = Point.from_dict({"measurement": name, "tags": tags, "fields": fields, "time": time})
        theirs.append(point.to_line_protocol())

    # The text is the same up to the fields, which the client sorts and writes without a final ".0".
    assert [re.split(r"(?<!\\) ", line)[0] for line in ours] == [re.split(r"(?<!\\) ", line)[0] for line in theirs]
    other = influx.fresh()
    influx.write("\n".join(ours))
    other.write("\n".join(theirs))
    assert len(influx.query("SELECT * FROM /.*/")) == len(values)
    for query in ("SELECT * FROM /.*/ GROUP BY *", "SHOW FIELD KEYS"):
        assert influx.query(query) == other.query(query)
