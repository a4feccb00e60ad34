from benchlog.model.kernels import Inspection, Kernel, KernelTable, with_lines


def inspection(name, ids):
    kernels = tuple(Kernel(id, id, "compute", 1, 1, 1, 1, line=f"{name}.py:{at}") for at, id in enumerate(ids, 1))
    return Inspection(name, f"{name}.py", 1, (), kernels, {})


def lines(ids, *inspections):
    table = KernelTable("step", 1, tuple(Kernel(id, id, "compute", 1, 1, 1, 1) for id in ids))
    return [kernel.line for kernel in with_lines(table, inspections).kernels]


def test_a_kernel_gets_its_lines_from_the_function_that_its_event_ran():
    train, evaluate = inspection("train", "abc"), inspection("evaluate", "xyad")
    for both in ((train, evaluate), (evaluate, train)):
        assert lines("abcd", *both) == ["train.py:1", "train.py:2", "train.py:3", ""]
        assert lines("xyad", *both) == ["evaluate.py:1", "evaluate.py:2", "evaluate.py:3", "evaluate.py:4"]


def test_two_functions_that_cannot_be_told_apart_are_both_named():
    assert lines("a", inspection("f", "a"), inspection("g", "a")) == ["f.py:1 or g.py:1"]
