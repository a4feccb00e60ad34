"""The examples of docs/training.md, which download a model."""

import shutil
import sys

import yaml

from tests.support.project import REPOSITORY


def test_a_pretrained_model_is_fine_tuned_and_served(project):
    examples = project.folder / "examples"
    shutil.copytree(REPOSITORY / "examples", examples, ignore=shutil.ignore_patterns("finetuned"))
    project.execute([sys.executable, examples / "finetune.py", "--steps", "20"], OMP_NUM_THREADS="1")
    metrics = project.metrics()
    assert metrics["step_wall"]["n"] == 20 and metrics["step_wall"]["knobs"]["dataloader_num_workers"] == "2"
    assert {"tokens_per_second", "trainer_eval_wall", "trainer_checkpoint_wall"} < metrics.keys()

    serve = yaml.safe_load((examples / "benchlog.yaml").read_text())["benchmarks"]["serve"]
    del serve["setup"]  # It would train again.
    config = project.write("examples/benchlog.yaml", yaml.safe_dump({"benchmarks": {"serve": serve}}))
    project.benchlog("run", "--config", config, "--only", "serve")
    assert [line["n"] for line in project.export() if line["metric"] == "request_wall"] == [200]
    (log,) = project.store.glob("suites/*/serve/run-1.log")
    assert "praise: The film was wonderful." in log.read_text() and "complaint: The hotel" in log.read_text()
