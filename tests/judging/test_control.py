"""The other benchmarks of a job are a control for its runner's speed."""

from random import Random

from tests.support.commits import line

BENCHMARKS = [f"b{number}" for number in range(8)]


def checked(project, last_job, runner_noise=0.1, runs=2, status=0):
    """`last_job` has each benchmark's factor in the jobs that are judged."""
    random, lines = Random(1), []
    for number in range(40 + runs):
        speed = random.lognormvariate(0, runner_noise)
        for name, factor in zip(BENCHMARKS, last_job, strict=True):
            value = (speed if number < 40 else factor) * random.gauss(1, 0.005)
            lines.append(line(min(number, 40), value, benchmark=name, time=1.75e9 + 3600 * number))
    project.load(lines)
    return project.json("check", status=status)


def test_a_slowdown_within_the_runners_noise_is_caught_beside_the_others(project):
    results = checked(project, [1.12] + [1] * 7, status=1)["results"]
    assert [(result["benchmark"], result["verdict"]) for result in results if result["suspect"]] == [
        ("b0", "regressed")
    ]


def test_a_runner_that_is_as_slow_as_others_have_been_fails_nothing_and_is_told(project):
    check = checked(project, [1.13] * 8)
    assert "moved together" in " ".join(check["notes"])


def test_a_slowdown_of_everything_makes_everything_suspect(project):
    check = checked(project, [1.25] * 8, runs=1, status=None)
    assert all(result["suspect"] for result in check["results"]) and "moved together" in " ".join(check["notes"])


def test_a_slowdown_of_everything_on_steady_runners_is_not_explained_away(project):
    results = checked(project, [1.25] * 8, runner_noise=0.02, status=1)["results"]
    assert {result["verdict"] for result in results} == {"regressed"}


def test_a_benchmark_that_did_not_share_a_speed_up_has_not_regressed(project):
    results = checked(project, [1] + [0.5] * 7)["results"]
    assert [result["verdict"] for result in results if result["benchmark"] == "b0"] == ["unchanged"]
