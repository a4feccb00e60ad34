import json

import pytest


@pytest.fixture
def suite(project):
    """Writes benchlog.yaml, as JSON, which is YAML too."""
    del project.env["BENCHMARK_LOG"]

    def write(benchmarks, **rest):
        entries = {name: {"run": each} if isinstance(each, str) else each for name, each in benchmarks.items()}
        project.write("benchlog.yaml", json.dumps({"benchmarks": entries} | rest))

    return write
