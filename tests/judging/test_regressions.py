"""Changes of level by commit: their grouping, their states, and what they offer to copy."""

import pytest

from benchlog import History
from tests.support import library
from tests.support.commits import line, lines, noisy


def steps(*levels, size=0.005, **fields):
    """Each level is a count of commits and a value."""
    values = [value for count, value in levels for _ in range(count)]
    return lines([value * noise for value, noise in zip(values, noisy(len(values), size=size), strict=True)], **fields)


def entries(project):
    return [(entry.commit, entry.state, entry.fixed_by) for entry in History(project.folder).changes_by_commit()]


@pytest.mark.parametrize(
    ("levels", "expected"),
    [
        ([1, 1.5], [("c0010", "open", [])]),
        ([1, 1.5, 1], [("c0010", "fixed", ["c0020"]), ("c0020", "improved", [])]),
        ([1, 1.5, 1.3], [("c0010", "open", []), ("c0020", "improved", [])]),
        ([1, 1.2, 1.6, 1.2], [("c0010", "open", []), ("c0020", "fixed", ["c0030"]), ("c0030", "improved", [])]),
    ],
)
@pytest.mark.parametrize("better", ["lower", "higher"])
def test_a_regression_is_open_until_its_series_comes_back(project, levels, expected, better):
    project.load(steps(*((10, level if better == "lower" else 1 / level) for level in levels), better=better))
    assert entries(project) == expected


def test_one_entry_has_every_series_of_its_commit_and_a_machine_that_skipped_it(project):
    skipping = [each for each in steps((10, 1), (10, 1.5), machine="b") if each["commit"] != "c0010"]
    project.load([*steps((10, 1), (10, 1.2), machine="a"), *skipping, *steps((10, 1), (10, 0.5), benchmark="sort")])
    (entry,) = project.json("changes", "--by-commit")
    assert (entry["commit"], entry["previous_commit"], entry["state"]) == ("c0010", "c0009", "open")
    assert [(each["benchmark"], each["machine"], each["state"], each["commits"]) for each in entry["changes"]] == [
        ("gpt2", "b", "open", [10, 9]),
        ("gpt2", "a", "open", [10, 10]),
        ("sort", "unknown", "improved", [10, 10]),
    ]
    assert entry["bisect"] == ["benchlog bisect c0009 c0011 --only gpt2 --metric step_wall"]
    printed = project.benchlog("changes", "--by-commit").stdout
    assert entry["bisect"][0] in printed and "10 commits before, 9 after" in printed
    project.write("benchlog.yaml", entry["accept"])
    assert entries(project) == [("c0010", "accepted", [])]


def test_a_rule_can_accept_any_commit_of_a_range_or_a_level(project):
    commits = [project.commit(str(n)) for n in range(21)]
    measured = commits[:10] + commits[11:]
    project.load(each | {"commit": commit} for each, commit in zip(steps((10, 1), (10, 2)), measured, strict=True))
    assert f"{commits[9][:8]}..{commits[11][:8]}" in project.benchlog("changes", "--by-commit").stdout
    for rule, state in (
        (f"accept: '{commits[10][:8]}'", "accepted"),
        (f"accept: '{commits[9][:8]}'", "open"),
        ("accept_up_to: 3", "accepted"),
    ):
        project.write("benchlog.yaml", f"rules:\n  - {rule}")
        assert entries(project) == [(commits[11], state, [])]
        (spanning,) = History(project.folder).compare(commits[2], commits[18]).results
        assert spanning.label == ("worse" if state == "open" else "accepted")


@pytest.mark.parametrize(("slow", "is_settled"), [(1, []), (2, [False]), (3, [False]), (4, [True])])
def test_a_regression_is_listed_from_its_second_commit_on(project, slow, is_settled):
    project.load(steps((20, 1), (slow, 1.3)))
    listed = History(project.folder).changes_by_commit()
    assert [(entry.commit, entry.changes[0].is_settled) for entry in listed] == [("c0020", each) for each in is_settled]


def test_a_change_has_its_cause_and_a_proof_as_its_evidence(project):
    history = [each | {"knobs": {"BEAM": str(int(n >= 10))}} for n, each in enumerate(steps((10, 1), (10, 1.5)))]
    history[10]["proof"] = {"base": "c0009", "p_value": 0.01, "pairs": [[value, 1.5 * value] for value in noisy(12)]}
    project.load(history)
    ((change,),) = (entry.changes for entry in History(project.folder).changes_by_commit())
    assert (change.evidence, change.cause) == ("paired", "step: BEAM changed from 0 to 1")


def test_a_side_of_a_comparison_can_be_a_run_number_or_a_hash_in_capitals(project):
    hashes = ["abcdef".ljust(40, "0"), "1234".ljust(40, "f"), "fedcba".ljust(40, "0")]
    project.load(
        line(n, n + 1, commit=commit, run=run)
        for n, (commit, run) in enumerate(zip(hashes, ("7", "8", "1234"), strict=True))
    )
    history = History(project.folder)
    for before, after in (("7", "#1234"), ("ABCDEF", "FEDC"), ("run 7", hashes[2].upper())):
        assert history.compare(before, after).results[0].ratio == 3
    with pytest.raises(History.Error, match="write #1234"):
        history.compare("7", "1234")


@pytest.mark.parametrize("better", ["lower", "higher"])
@pytest.mark.parametrize(
    ("levels", "accepted", "sides", "label"),
    [
        ([1, 1.5, 1.5], [10], (2, 25), "accepted"),
        ([1, 1.5, 1.5], [10], (9, 11), "accepted"),
        ([1, 1.5, 1.5], [10], (25, 2), "better"),
        ([1, 1.5, 2], [10], (2, 25), "worse"),
        ([1, 1.5, 2], [10], (12, 25), "worse"),
        ([1, 1.5, 2], [20], (2, 20), "worse"),
        ([1, 1.5, 2], [10, 20], (2, 25), "accepted"),
        ([1, 1, 1.5], [10], (2, 25), "worse"),
        ([1, 1.2, 1.8, 1.5], [20], (2, 35), "accepted"),
    ],
)
def test_a_comparison_that_spans_an_accepted_commit_is_worse_only_by_the_others(
    project, levels, accepted, sides, label, better
):
    project.load(steps(*((10, level if better == "lower" else 1 / level) for level in levels), better=better))
    project.write("benchlog.yaml", f"rules: [{{accept: {[f'c{n:04}' for n in accepted]}}}]")
    (result,) = History(project.folder).compare(*(f"c{n:04}" for n in sides)).results
    assert result.label == label
    assert label != "accepted" or not (result.more_runs or result.reason("second run"))
    assert bool(result.reason("partly accepted")) == (label == "worse" and sides[0] < accepted[0])


def test_a_comparison_gives_no_step_to_an_accepted_commit_that_has_no_run_beside_another_change(project):
    commits = [library.commit(project, 1) for _ in range(9)]
    measured = commits[:7] + commits[8:]
    project.load(each | {"commit": commit} for each, commit in zip(steps((7, 1), (1, 2)), measured, strict=True))
    for accepted, label in ((commits[7], "worse"), (commits[8], "accepted")):
        project.write("benchlog.yaml", f"rules: [{{accept: '{accepted[:8]}'}}]")
        (result,) = History(project.folder).compare(commits[6], commits[8]).results
        assert (result.label, bool(result.reason("not told from accepted"))) == (label, label == "worse")
