"""A person is never shown a large change as "unchanged"."""

import re

import pytest

from tests.support.commits import line, lines, noisy


@pytest.mark.parametrize(
    ("history", "runs", "rule", "label", "note"),
    [
        (noisy(20), [1.78], "{accept: c0020}", "accepted", "benchlog.yaml accepts"),
        (noisy(20), [1.4], "{min_change: 50%}", "accepted", "min_change of 50%"),
        (noisy(20), [1.78], "{mute: true}", "muted", "would be regressed"),
        (noisy(20, size=0.3), [0.51], "", "inconclusive", "on its machine"),
        (noisy(20, size=0.2), [1.78], "", "inconclusive", "would settle it"),
        (noisy(20), [1.0, 2.5], "", "inconclusive", "would settle it"),
        ([0.010] * 20, [0.011], "", "inconclusive", "more work in each run"),
    ],
)
def test_it_is_accepted_or_inconclusive_with_what_would_settle_it(project, history, runs, rule, label, note):
    project.load(lines(history) + [line(20, value) for value in runs])
    project.write("benchlog.yaml", f"rules: [{rule}]")
    (result,) = project.json("check")["results"]
    assert (result["verdict"], result[label]) == ("unchanged", True) and note in " ".join(result["notes"])
    for arguments in (["check"], ["check", "--markdown"], ["compare", "c0019", "c0020"]):
        printed = project.benchlog(*arguments).stdout
        assert label in printed and not re.search(r"\b(unchanged|same)\b", printed), printed
