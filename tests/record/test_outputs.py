"""What `log_output` keeps of a value, and which values it then takes for the same."""

import json
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchlog.model import outputs
from benchlog.model.outputs import Output
from benchlog.model.plain import plain
from benchlog.model.validation import typed
from benchlog.record.outputs import Calls, summarize
from tests.support.project import one_line

X = np.random.default_rng(0).normal(size=(600, 500)).astype("float32")


def kept(*values, rtol=None, atol=0.0):
    calls = Calls()
    for value in values:
        calls.add(summarize(value, rtol, atol))
    return typed(Output, json.loads(json.dumps(calls.snapshot()["output"], allow_nan=False)))


def edited(place, value):
    copy = X.copy()
    copy[place] = value
    return copy


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("a b", "a b", True),
        ("a b", "b a", False),
        ("ab", b"ab", False),
        (["a", "b"], ["ab", ""], False),
        (1.0, 1.00009, True),
        (1.0, 1.0002, False),
        (1.0, 0.9998, False),
        (0.0, -0.0, True),
        (0.0, 1e-30, False),
        (1e-200, 2e-200, False),
        (1e200, 2e200, False),
        (50_000, 50_001, False),
        (2**70, 2**70 + 1, False),
        (np.array([2**60]), np.array([2**60 + 1]), False),
        ([1, 2, 3], np.array([1, 2, 3], "int8"), True),
        ([1.0, 2.0], [2.0, 1.0], False),
        ([], [], True),
        (1j, -1j, False),
        (math.nan, math.nan, True),
        (math.inf, -math.inf, False),
        ([math.nan, 0.0], [0.0, math.nan], False),
        (X, X * 1.00009, True),
        (X, X * 0.9998, False),
        (X, X.astype("float64"), True),
        (X, np.asfortranarray(X), True),
        (X, -X, False),
        (X, X[::-1], False),
        (X, X.reshape(500, 600), False),
        (X, edited((599, 3), X[599, 3] + 1), False),
        (X, edited((599, 3), np.nan), False),
        (X.astype("float16"), (X * 1.002).astype("float16"), True),
    ],
    ids=lambda value: repr(value)[:12],
)
def test_which_values_are_the_same(old, new, is_same):
    assert outputs.is_same(kept(old), kept(new)) == is_same


def test_the_distance_of_two_summaries_is_that_of_their_arrays():
    for seed in range(20):
        noise = 0.01 * np.random.default_rng(seed + 1).normal(size=(100, 500))
        assert outputs.distance(kept(X[:100]), kept(X[:100] + noise)) == pytest.approx(0.01, rel=0.45)
    assert outputs.is_same(kept(X * 0), kept(X * 0 + 1e-7, atol=1e-6))


def test_every_call_counts_in_its_order_but_for_repeats():
    steps = [float(step) for step in range(100)]
    assert outputs.is_same(kept(*steps), kept(*(step * 1.00001 for step in steps)))
    assert not outputs.is_same(kept(*steps), kept(*steps[:50], 51.0, 50.0, *steps[52:]))
    assert not outputs.is_same(kept("a", "b", "c"), kept("a", "c", "b"))
    assert not outputs.is_same(kept(1.0, "a", 2.0), kept(1.0, "b", 2.0))
    assert outputs.is_same(kept(X, X, X), kept(X))


@given(st.lists(st.floats(), max_size=80))
@settings(max_examples=60)
def test_a_list_and_its_array_have_one_summary(values):
    of_list, of_array = kept(values, rtol=0), kept(np.array(values), rtol=0)
    assert outputs.is_same(of_list, of_array)
    assert of_list.sketch == pytest.approx(of_array.sketch, abs=1e-9 * of_list.norm)


def test_only_a_summary_is_kept_and_a_bad_value_breaks_nothing(project):
    done = project.python("""
        import multiprocessing
        log_output("answer", "a private sentence " * 10_000)
        log_output("ids", list(range(100_000)))
        log_event_instant("loss", 0.5)
        log_output("loss", 0.5)
        for _ in range(2): log_output("odd", {"a": 1})
        child = multiprocessing.get_context("fork").Process(target=log_output, args=("ids", [7]))
        child.start(), child.join()
    """)
    assert "the output odd is left out (it has a dict)" in one_line(done.stderr)
    metrics = project.metrics()
    assert metrics.keys() == {"answer", "ids", "loss", "loss.output"} and metrics["ids"]["output"]["size"] == 100_001
    assert all(len(json.dumps(line.get("output"))) < 1500 for line in metrics.values())
    assert not any(b"private" in path.read_bytes() for path in project.store.rglob("*") if path.is_file())


@pytest.mark.parametrize("broken", [{"sketch": [1]}, {"digest": "x"}, {"norm": "inf"}, {"size": -1}, {"kind": "x"}])
def test_a_damaged_summary_is_refused(broken):
    with pytest.raises(ValueError, match="as benchlog export does"):
        typed(Output, plain(kept(1.0)) | broken)
