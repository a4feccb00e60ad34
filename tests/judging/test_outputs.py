"""Faster and wrong is not faster: an output is compared with the base's, by history or by running both sides."""

from tests.report.test_advice import paste
from tests.support import library
from tests.support.project import Project

MODEL = """
import torch
def forward():
    torch.manual_seed(0)
    x, layers = torch.randn(64, 256), [torch.nn.Linear(256, 256) for _ in range(4)]
    for layer in {layers}:
        x = x + torch.relu({product} + layer.bias)
    return x
"""
WHOLE, IN_PARTS = "x @ layer.weight.T", "sum(x[:, k::4] @ layer.weight[:, k::4].T for k in range(4))"


def record(project, code):
    library.commit(project, "", "bench.py", f"from benchlog import *\n{code}")
    project.execute(library.COMMAND)


def verdicts(project, *options, status):
    return {result["metric"]: result for result in project.json("check", *options, status=status)["results"]}


def test_a_skipped_layer_of_pytorch_fails_and_the_order_of_a_sum_does_not(project):
    def record_model(layers, product):
        logged = "log_output('logits', forward()); log_output('halves', forward().bfloat16())"
        record(project, MODEL.format(layers=layers, product=product) + logged)

    record_model("layers", WHOLE)
    record_model("layers", IN_PARTS)
    assert {result["passed_by"] for result in verdicts(project, status=0).values()} == {"history"}
    assert len({line["output"]["digest"] for line in project.export() if line["metric"] == "logits"}) == 2
    record_model("layers[:-1]", IN_PARTS)
    for result in verdicts(project, "--no-confirm", status=1).values():
        assert (result["verdict"], result["evidence"]) == ("regressed", "output")
        assert 0.15 < result["reasons"][0]["facts"]["distance"] < 0.6


def test_with_no_history_both_sides_are_run_and_a_rule_accepts_one_change(project):
    code = "import random\nlog_output('score', {}); log_output('text', 'same'); log_output('noise', random.random())"
    library.commit(project, "", "bench.py", f"from benchlog import *\n{code.format(0.5)}")
    record(project, code.format(0.75))
    results = verdicts(project, status=1)
    assert [(results[name]["verdict"], results[name]["runs"]) for name in ("score", "text", "noise")] == [
        ("regressed", 3),
        ("unchanged", 1),
        ("unchanged", 2),
    ]
    comment = project.benchlog("check", "--markdown", status=1).stdout
    assert "it went from 0.5 to 0.75, by 50%, where 0.01% is allowed" in comment
    assert "differs between runs of one commit" in comment and "<details><summary>1 unchanged" in comment
    paste(project, comment)
    project.git("add", "benchlog.yaml")
    record(project, code.format(0.75))
    project.benchlog("check", "--base", "HEAD~2")
    record(project, code.format(0.6))
    assert verdicts(project, status=1)["score"]["evidence"] == "output"


def test_an_output_that_differs_between_two_recorded_runs_fails_nothing(project):
    record(project, "log_output('text', 'a')")
    record(project, "import os; log_output('text', os.urandom(8))")
    project.execute(library.COMMAND)
    assert "differs between runs of one commit" in project.benchlog("check").stdout


def test_ab_compares_outputs_too(project):
    script = project.script("import sys; log_output('answer', sys.argv[1])")
    project.write("benchlog.yaml", "rules: [{metric: command_*, mute: true}]")
    (result,) = project.json("ab", *(" ".join([*script, word]) for word in ("a", "bb")), status=1)["results"]
    assert "its length went from 1 to 2" in result["notes"][0]


def test_an_output_comes_through_an_export_and_through_influxdb(project, tmp_path, influx):
    record(project, "log_output('x', [1.0, 2.0, 3.0, 4.0])")
    project.benchlog("push", **influx.env)
    importer, runner = (Project(tmp_path / name) for name in ("importer", "runner"))
    for other in (importer, runner):
        other.git("clone", str(project.folder), ".")
    importer.load(project.export())
    assert importer.export() == project.export()
    runner.env |= influx.env
    for other in (importer, runner):
        record(other, "log_output('x', [1.0, 2.0, 4.0, 3.0])")
        assert verdicts(other, "--no-confirm", status=1)["x"]["evidence"] == "output"
        other.git("reset", "--hard", "HEAD~1")
        record(other, "log_output('x', [1.0, 2.0, 3.0, 4.00001])")
        assert verdicts(other, status=0)["x"]["passed_by"] == "history"
