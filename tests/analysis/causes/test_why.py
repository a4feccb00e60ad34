from dataclasses import replace

import pytest

from benchlog.analysis.causes.kernel_changes import kernel_changes
from benchlog.analysis.causes.phase_causes import Sides, explain
from benchlog.model.kernels import Kernel, KernelTable
from benchlog.model.runs import Metric, Run, Spread


def kernel(id, seconds=1.0, **fields):
    known = {"name": id, "kind": "compute", "calls": 1, "flops": 100, "bytes": 8, "buffers": id, "formula": id}
    return Kernel(id, seconds=seconds, typical=seconds, **known | fields)


def run(*kernels, python=1.0, others=(), **fields):
    seconds = sum(each.seconds for each in kernels)
    metrics = (Metric("step_wall", seconds + python, n=10), Metric("step_kernel", seconds), *others)
    return [Run("id", "bench", 0, 0, metrics=metrics, kernel_tables=(KernelTable("step", 1, kernels),), **fields)]


def kinds(before, after, is_clear, event="step"):
    return [cause.kind for cause in explain(event, Sides(before, after), is_clear).causes]


def test_kernels_are_paired_though_their_names_shift():
    before = (kernel("tuned"), kernel("grown"), kernel("twice"), kernel("gone"), kernel("same"))
    after = (
        kernel("r_2", buffers="tuned", formula="tuned"),
        kernel("r_3", formula="grown", flops=400),
        kernel("twice", calls=2),
        kernel("new"),
        kernel("same"),
    )
    changes = kernel_changes(KernelTable("step", 1, before), KernelTable("step", 1, after))
    assert {(each.name_before, each.how) for each in changes} == {
        ("tuned", "recompiled"),
        ("grown", "larger"),
        ("twice", "called more"),
        ("gone", "gone"),
        ("", "new"),
        ("same", "same"),
    }


def test_a_kernel_beyond_a_pulled_tables_top_is_not_new():
    whole = KernelTable("step", 1, tuple(kernel(f"k{n}", 10 - n) for n in range(9)))
    assert {each.how for each in kernel_changes(whole.top(3), whole)} == {"same"}


def test_a_busy_machine_is_no_cause_unless_the_change_is_clear():
    before, after = run(kernel("a"), kernel("b")), run(kernel("a", 1.9), kernel("b", 1.8), python=2)
    assert kinds(before, after, None) == kinds(before, after, False) == []
    assert kinds(before, after, True) == ["slower", "python"]


def test_a_stalled_kernel_or_slow_steps_among_quick_ones_are_no_cause():
    quick = [kernel(name, 0.001) for name in "abc"]
    assert kinds(run(*quick, python=0), run(kernel("a", 0.005), *quick[1:], python=0), None) == []
    assert kinds(run(quick[0], python=0.001), run(kernel("a", 0.003), python=0.006), None) == []
    assert kinds(run(quick[0], python=0.001), run(quick[0], python=0.006), None) == ["python"]
    (slow,) = run(kernel("a"), python=9)
    wall = replace(slow.metrics[0], spread=Spread(2.1, 3, 11, 12))
    assert kinds(run(kernel("a")), [replace(slow, metrics=(wall, slow.metrics[1]))], None) == []


def test_one_kernel_that_is_far_slower_than_the_others_is_named_with_its_share():
    sides = Sides(run(*map(kernel, "abc")), run(kernel("a", 5), kernel("b"), kernel("c"), python=2))
    why = explain("step", sides, None)
    (cause,) = why.causes
    assert ([each.name for each in cause.kernels], cause.share, why.unexplained) == (["a"], pytest.approx(0.8), 1)


def test_knobs_come_first_and_versions_last_and_neither_alone_with_no_change():
    settings = {"knobs": {"BEAM": "2", "STEPS": "9"}, "versions": {"tinygrad": "0.14"}}
    assert kinds(run(kernel("a")), run(kernel("a"), python=9, **settings), None) == ["knob", "python", "version"]
    assert kinds(run(kernel("a")), run(kernel("a"), **settings), None) == []


def test_a_whole_run_is_explained_by_its_phases():
    def full(load, warmup):
        (found,) = run(kernel("a"), others=(Metric("load_weights_wall", load), Metric("full_wall", 20 + load + warmup)))
        return [replace(found, metrics=(replace(found.metrics[0], warmup_cost=warmup), *found.metrics[1:]))]

    causes = explain("full", Sides(full(1, 5), full(4, 15)), True).causes
    assert [(cause.name, cause.seconds) for cause in causes] == [("warm-up", 10), ("load", 3)]
