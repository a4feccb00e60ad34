"""Regressions put into the real digits example, one at a time, with one run on each side.

Which cause comes first depends on times. So those tests use the NULL device, whose kernels take 1 ms each, and a
simulated clock. On the real CPU, the tests assert only what does not depend on time.
"""

import sys

import pytest

from tests.support.project import REPOSITORY, Project

EXAMPLE = (REPOSITORY / "examples/digits.py").read_text()
SIMULATED_CLOCK = """
import os, random
import benchlog.record.events
from tinygrad import GlobalCounters

class Clock:
    "Advances by the kernels' time, and by a seeded 1 to 2 ms of Python for each reading."
    python_seconds = 1.0
    noise = random.Random(os.environ["GITHUB_SHA"])

    def read():
        Clock.python_seconds += Clock.noise.uniform(0.001, 0.002) * float(os.environ.get("PYTHON_SLOWDOWN", 1))
        return Clock.python_seconds + GlobalCounters.time_sum_s

benchlog.record.events.perf_counter = Clock.read
for method in (benchlog.WallTimeEvent.__enter__, benchlog.WallTimeEvent.__exit__):
    method.__defaults__ = (Clock.read,)
"""
FIRST_LAYER = "self.first(pixels).relu()"
# The tests need none of these, which take most of the example's time.
SHORTCUTS = [
    (", momentum=0.9", ""),
    ("from sklearn.datasets import load_digits", "from types import SimpleNamespace"),
    ("load_digits()", "SimpleNamespace(data=np.ones((999, 64)), target=np.ones(999))"),
    ("    guesses = (", "    return\n    guesses = ("),
]
REGRESSIONS = {
    "broken fusion": ([(FIRST_LAYER, "self.first(pixels).contiguous().relu().contiguous()")], {}, "more kernels"),
    "larger layer": (
        [("nn.Linear(256, 256), nn.Linear(256, 10)", "nn.Linear(256, 768), nn.Linear(768, 10)")],
        {},
        "larger",
    ),
    "no JIT": ([("TinyJit(train)", "train")], {}, "jit"),
    "Python delay": (
        [
            (
                "                loss = step(",
                "                Clock.python_seconds += 0.05\n                loss = step(",
            )
        ],
        {},
        "python",
    ),
    "knob": ([], {"NOOPT": "1"}, "knob"),
}


def record(project, commit, edits=(), *, is_simulated=True, **env):
    source = EXAMPLE
    for old, new in (*SHORTCUTS, *edits):
        assert old in source
        source = source.replace(old, new)
    if is_simulated:
        source = SIMULATED_CLOCK + source
        env |= {"DEV": "NULL", "NULL_ALLOW_COPYOUT": "1", "JIT": "2"}
    project.execute([sys.executable, project.write("digits.py", source)], STEPS="12", GITHUB_SHA=commit, **env)


@pytest.fixture(scope="module")
def digits(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("why"))
    record(project, "before")
    return project


@pytest.mark.xdist_group("why")
@pytest.mark.parametrize("name", REGRESSIONS)
def test_the_true_cause_is_named_first(digits, name):
    edits, env, kind = REGRESSIONS[name]
    record(digits, name, edits, **env)
    why = digits.json("compare", "before", name)["why"][0]
    assert (why["phase"], why["causes"][0]["kind"]) == ("step", kind), why["summary"]
    assert sum(cause["seconds"] or 0 for cause in why["causes"]) + why["unexplained"] == pytest.approx(why["seconds"])
    assert f"1. {why['causes'][0]['text']}" in digits.benchlog("compare", "before", name).stdout


@pytest.mark.xdist_group("why")
def test_for_two_unchanged_runs_no_cause_is_named(digits):
    """The second run's Python is half as slow again, as on a busy machine."""
    record(digits, "same", PYTHON_SLOWDOWN="1.5")
    explanations = digits.json("compare", "before", "same")["why"]
    assert [why["causes"] for why in explanations] == [[], []]
    assert all(why["seconds"] > 0 for why in explanations)


def test_on_the_real_cpu_a_change_to_the_kernels_is_among_the_causes(project):
    record(project, "before", is_simulated=False)
    edits, _, kind = REGRESSIONS["broken fusion"]
    record(project, "after", edits, is_simulated=False)
    (why,) = (why for why in project.json("compare", "before", "after")["why"] if why["phase"] == "step")
    assert kind in [cause["kind"] for cause in why["causes"]], why["summary"]


def test_a_throwaway_runner_explains_against_its_pulled_baseline_down_to_the_line(project, influx):
    code = """
        import os
        from tinygrad import Tensor
        x = Tensor.empty(64, 64).realize()
        def model():
            y = (x @ x).relu()
            y = y.contiguous().exp().contiguous() if os.environ["GITHUB_SHA"] == "slow" else y.exp()
            return y.realize()
        inspect(model, show=False)()
        for _ in range(3):
            with KernelTimeEvent(BenchEvent.STEP):
                model()
    """
    script = project.script(code)
    project.env |= influx.env | {"DEV": "NULL", "GITHUB_REF_NAME": "main"}
    for n in range(5):
        project.execute(script, GITHUB_SHA=f"c{n}", BENCHLOG_DIR="elsewhere")
    project.execute(script, GITHUB_SHA="slow")
    (result,) = (
        r for r in project.json("check", status=1, GITHUB_SHA="slow")["results"] if r["metric"] == "step_kernel"
    )
    (cause,) = result["why"]["causes"]
    assert (cause["kind"], cause["before"], cause["after"], cause["share"]) == ("more kernels", 1, 2, pytest.approx(1))
    assert (cause["kernels"][0]["how"], cause["kernels"][0]["line"]) == ("new", "script1.py:8")
    comment = project.benchlog("check", "--markdown", status=1, GITHUB_SHA="slow").stdout
    assert comment.count("more kernels in a step, 1 to 2") == 1 and "script1.py:8" in comment
