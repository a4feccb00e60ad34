"""A baseline is the commit's ancestors, whatever refs they were recorded under."""

from random import Random

import pytest

from benchlog.judging import commit_check, lasting_changes
from benchlog.store.run_reader import Selection
from tests.judging.test_one_verdict import board
from tests.support.board import serving
from tests.support.graph import Graph, git


@pytest.fixture
def graph(project):
    return Graph(project.folder)


def examined(sources, graph, number):
    """Return the commit's result, and the numbers of the commits in its baseline."""
    examination = commit_check.examine(sources, graph.hashes[number], Selection())
    (case,) = examination.cases.values()
    return examination.check.results[0], {graph.hashes.index(point.commit) for point in case.history}


def found_changes(sources, graph, ref):
    return [
        (graph.hashes.index(change.commit), change.is_worse)
        for change in lasting_changes.of_ref(sources, ref, Selection())
    ]


@pytest.mark.parametrize("is_fresh_clone", [False, True])
def test_commits_that_a_force_push_dropped_are_in_no_history(graph, is_fresh_clone):
    good = graph.commits("main", [1] * 8)
    graph.commits("main", [2] * 6)
    graph.branch("main", good[-1])
    slow = graph.commit("main", 2)
    graph.write()
    with graph.sources(graph.clone() if is_fresh_clone else None) as sources:
        result, baseline = examined(sources, graph, slow)
        assert (result.verdict, baseline) == ("regressed", set(good))
        assert found_changes(sources, graph, "main") == []


def test_a_history_from_before_it_was_rewritten_still_counts_and_so_do_commits_not_fetched_yet(graph):
    old = graph.commits("main", [1] * 8)
    del graph.tips["main"]
    rewritten = graph.commit("main", 2)
    unfetched = graph.commits("ahead", [2] * 5, ref="main")
    del graph.tips["ahead"]
    with graph.write().sources(graph.clone()) as sources:
        assert examined(sources, graph, rewritten)[1] == set(old)
        (change,) = lasting_changes.of_ref(sources, "main", Selection())
        assert change.commits == (len(old), 1 + len(unfetched))


def test_a_fresh_release_branch_and_a_short_one_are_judged_from_where_they_left(graph):
    on_main = graph.commits("main", [1] * 8)
    graph.branch("release", "main")
    graph.commits("main", [0.5] * 6)
    slow = graph.commits("release", [2] * 4)
    with graph.write().sources() as sources:
        for number in slow:
            result, baseline = examined(sources, graph, number)
            assert (result.verdict, baseline) == ("regressed", set(on_main))
        assert found_changes(sources, graph, "release") == [(slow[0], True)]


def test_a_long_lived_branch_is_judged_by_its_own_commits_and_so_is_a_branch_of_it(graph):
    graph.commits("main", [1] * 8)
    graph.branch("develop", "main")
    own = graph.commits("develop", [0.5] * 8)
    graph.branch("feature", "develop")
    slower = graph.commit("develop", 1)
    on_feature = graph.commits("feature", [1] * 3)
    with graph.write().sources() as sources:
        assert examined(sources, graph, own[-1])[0].verdict == "unchanged"
        for number in (slower, on_feature[-1]):
            result, baseline = examined(sources, graph, number)
            assert (result.verdict, max(baseline)) == ("regressed", own[-1])
        whole = commit_check.check(sources, graph.hashes[slower], Selection(), base="main")
        assert (whole.results[0].verdict, whole.notes) == ("unchanged", [])
        assert "develop has enough history" in commit_check.check(sources, graph.hashes[slower], Selection()).notes[0]


def test_a_merged_branch_that_lacked_a_speed_up_neither_undoes_it_nor_hides_a_regression(graph):
    graph.commits("main", [1] * 8)
    graph.branch("feature", "main")
    faster = graph.commits("main", [0.5] * 6)
    graph.commits("feature", [1] * 4)
    graph.merge("main", "feature", 0.5)
    slow = graph.commit("main", 1)
    with graph.write().sources() as sources:
        assert examined(sources, graph, slow)[0].verdict == "regressed"
        assert found_changes(sources, graph, "main") == [(faster[0], False)]


def test_the_board_and_changes_show_main_when_only_a_merge_queue_has_run(project, graph):
    for number, value in enumerate([1] * 8 + [2] * 5):
        graph.commit("main", value, ref=f"gh-readonly-queue/main/pr-{number}")
    project.load(graph.write().lines())
    assert [change["commit"] for change in project.json("changes")] == [graph.hashes[8]]
    with serving(project) as server:
        assert board(server, "board")["refs"] == ["main"]
        (line,) = board(server, "card", "main", "gpt2")["chart"]["lines"]
    assert len(line["points"]) == 13


def test_a_baseline_that_ends_long_before_the_base_says_so(project, graph):
    last = graph.commits("main", [1] * 8)[-1]
    graph.commits("main", [None] * 23)
    graph.branch("docs", "main")
    slow = graph.commit("docs", 2)
    project.load(graph.write().lines())
    check = project.json("check", "--commit", graph.hashes[slow], status=1)
    facts = {"series": 1, "last": graph.hashes[last], "commits": 23}
    assert check["reasons"] == [{"kind": "stale baseline", "facts": facts}]
    assert check["results"][0]["notes"] == [
        f"the cause may be among the 23 commits after {graph.hashes[last][:8]} that were not measured",
        "this rests on one run, which cannot be repeated here",
    ]


def test_a_throwaway_runner_pulls_ancestors_of_any_ref(project, graph, influx):
    graph.commits("trunk", [1] * 4, ref="old-name")
    for number in range(4):
        graph.commit("trunk", 1, ref=f"queue-{number}")
    graph.branch("other", "trunk")
    graph.commit("other", 9)
    slow = graph.commit("trunk", 2)
    project.env |= influx.env
    project.load(graph.write().lines(), BENCHLOG_DIR="../pusher")
    project.benchlog("push", BENCHLOG_DIR="../pusher")
    (result,) = project.json("check", "--commit", graph.hashes[slow], status=1)["results"]
    assert result["history"] == 8
    assert project.json("pull", "--ref", "trunk", BENCHLOG_DIR="../desk")["added"] == 9


def random_history(graph, random):
    """Commit, branch, merge, squash, rebase and force-push at random. Most commits have a run."""

    def value():
        return random.choice([1, 1, 1, 1, 1, 2, None])

    graph.commits("main", [1] * 7)
    for step in range(random.randrange(15, 40)):
        branch = random.choice(list(graph.tips))
        action = random.choice(["commit"] * 6 + ["branch", "branch", "merge", "squash", "rebase", "force-push"])
        if action == "commit":
            graph.commit(branch, value())
        elif action == "branch":
            graph.branch(f"branch{step}", branch)
        elif action == "force-push":
            graph.branch(branch, random.choice([graph.tips[branch], *sorted(graph.ancestors(graph.tips[branch]))[-4:]]))
            graph.commit(branch, value())
        elif branch != "main" and action == "rebase":
            graph.branch(branch, "main")
            graph.commits(branch, [value(), value()])
        elif branch != "main" and graph.tips[branch] != graph.tips["main"]:
            if action == "merge":
                graph.merge("main", branch, value())
            else:
                graph.commit("main", value())
            if random.random() < 0.5:
                del graph.tips[branch]
    return graph.write()


@pytest.mark.parametrize("seed", range(24))
def test_in_any_history_a_baseline_has_only_ancestors_and_no_name_matters(graph, seed):
    random = Random(seed)
    random_history(graph, random)
    depth = [None, 0, random.randrange(3, 12)][seed % 3]
    folder = graph.folder if depth is None else graph.clone(*[f"--depth={depth}"] * bool(depth))
    with graph.sources(folder) as sources:
        present = sources.git.present(graph.hashes)
        judged = [number for number, _, _ in graph.measured if graph.hashes[number] in present][-8:]
        before = {number: examined(sources, graph, number) for number in judged}
        for number, (_, baseline) in before.items():
            # Past the end of a shallow clone, nothing but a ref and a date says whether a commit is an ancestor.
            cuts = sources.git.ancestry([graph.hashes[number]]).cut_at
            horizon = max(map(graph.hashes.index, cuts), default=-1)
            assert {commit for commit in baseline if commit > horizon} <= graph.ancestors(number)
        assert any(len(baseline) >= 5 for _, baseline in before.values())

    names = {ref: f"renamed-{ref}" for ref in [*graph.tips, *(ref for _, ref, _ in graph.measured)]}
    for branch in graph.tips:
        git(graph.folder, "branch", "-m", branch, names[branch])
    if depth is not None:
        folder.rename(folder.with_name("earlier"))
        graph.clone(*[f"--depth={depth}"] * bool(depth))
    for refs in ({}, names):  # The runs are from before the renaming, or from after it.
        with graph.sources(folder, refs) as sources:
            after = {number: examined(sources, graph, number)[0].verdict for number in judged}
        assert after == {number: result.verdict for number, (result, _) in before.items()}
