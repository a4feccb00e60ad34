"""Uncommitted work has a score of its own, and moves no other."""

from random import Random

import pytest

from benchlog.api.store_view import browse
from benchlog.workspace import Workspace
from tests.support.commits import line, lines

EDITED = {"dirty": True, "edits": "e"}


def scores(project):
    with browse(Workspace.at(project.folder)) as browser:
        (own,) = browser.scores("main")[0].values()
    return [(score.dirty, round(score.score, 1), score.change and round(score.change, 3)) for score in own]


def test_a_speed_up_that_was_undone_leaves_no_trace_though_a_benchmark_joined_with_it(project):
    project.load([line(0, 2, benchmark="a"), line(1, 1, benchmark="a")])
    project.load([line(2, 0.5, benchmark="a", **EDITED), line(2, 1, benchmark="b", **EDITED)])
    project.load([line(3, 1, benchmark="a"), line(3, 1, benchmark="b")])
    assert scores(project) == [(False, 100, None), (False, 200, 1), (True, 400, 1), (False, 200, 0)]


def test_a_history_of_nothing_but_uncommitted_work_has_a_score(project):
    project.load(lines([4, 2, 1], **EDITED))
    assert scores(project) == [(True, 100, None), (True, 200, 1), (True, 400, 1)]


@pytest.mark.parametrize("change", [{}, {"unit": "B"}, {"better": "higher"}, {"metric": "step_wall"}])
def test_no_edit_moves_the_score_of_any_commit(project, change):
    random = Random(str(change))

    def runs(commits, **fields):
        chosen = [(n, name) for n in commits for name in "abcd" if random.random() < 0.7]
        return [line(n, random.uniform(1, 3), benchmark=name, **{"metric": "load_wall"} | fields) for n, name in chosen]

    project.load(runs(range(1, 20, 2)))
    before = scores(project)
    project.load(runs(range(22), **EDITED | change))
    assert [score for score in scores(project) if not score[0]] == before
