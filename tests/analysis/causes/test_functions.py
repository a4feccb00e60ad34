"""From two profiles to the function behind their difference."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchlog.analysis.causes.blame import Blame, Noise
from benchlog.analysis.causes.call_graphs import overlay
from benchlog.analysis.causes.function_causes import with_functions, with_modules
from benchlog.judging.profile_causes import is_enough
from benchlog.model.explanations import Diff, Explanation
from benchlog.model.profiles import Function, stacks
from benchlog.model.runs import PackageChange
from tests.support.profiles import STEADY, explained, function, profile, touching


def names(why):
    return [change.name for change in why.functions]


def test_added_calls_are_blamed_where_they_begin_and_not_where_the_time_is():
    before = profile(STEADY | {"block>load": (1, 0.001), "load>parse": (100, 0.001), "parse>scan": (1000, 0.01)})
    after = profile(STEADY | {"block>load": (1, 0.001), "load>parse": (300, 0.003), "parse>scan": (3000, 0.03)})
    why = explained(before, after)
    assert names(why) == ["parse", "load"] and why.unexplained == pytest.approx(0, abs=1e-9)
    assert (
        why.summary == f"step: `parse` (model.py:{function('parse').line}): 200 more calls, +22 ms, 100% of the change"
    )
    assert names(explained(before, after, touching("load"))) == ["load", "parse"]
    faster = explained(after, before).functions[0]
    assert (faster.name, faster.calls, faster.seconds) == ("parse", -200, pytest.approx(-0.022))


def test_what_making_the_calls_costs_their_caller_goes_with_the_calls():
    before = profile(STEADY | {"block>compare": (10_000, 0.002)})
    after = profile(STEADY | {"block>compare": (10_000, 0.006), "compare>key": (20_000, 0.003)})
    first = explained(before, after).functions[0]
    assert (first.name, first.calls, first.share) == ("key", 20_000, pytest.approx(1))


def test_a_slower_built_in_is_blamed_on_the_one_caller_for_which_it_is_slower():
    shared = STEADY | {"block>lex": (1, 0.001), "block>other": (1, 0.001), "other>re.match": (50, 0.004)}
    why = explained(profile(shared | {"lex>re.match": (50, 0.002)}), profile(shared | {"lex>re.match": (50, 0.006)}))
    assert names(why) == ["lex"] and why.functions[0].calls == 0 and "mostly in `re.match`" in why.summary


def test_a_cost_in_a_dependency_or_a_comprehension_is_blamed_on_the_projects_function():
    for inner in ("lib_dumps", "save.<locals>.<listcomp>"):
        edge = f"save > {inner}" if "<" in inner else f"save>{inner}"
        sides = (profile(STEADY | {"block>save": (1, 0.001), edge: (1, seconds)}) for seconds in (0.002, 0.02))
        assert names(explained(*sides))[0] == "save"


def test_a_touched_function_comes_first_only_if_the_change_is_under_it():
    calls = STEADY | {"block>outer": (1, 0.001), "block>innocent": (1, 0.001)}
    sides = [profile(calls | {"outer>inner": (1, seconds)}) for seconds in (0.002, 0.02)]
    assert names(explained(*sides, touching("innocent"))) == ["inner"]
    assert names(explained(*sides, touching("outer"))) == ["outer", "inner"]
    why = explained(*sides, touching("outer", "inner"))
    assert names(why) == ["inner"] and why.summary.endswith("; the diff touches it")


def test_a_slower_machine_or_a_change_that_the_profiles_lack_is_unexplained():
    calls = STEADY | {"block>work": (1, 0.05)}
    for after, whole in ((profile(calls, speed=1.5), None), (profile(calls), (0.06, 0.09))):
        why = explained(profile(calls), after, whole=whole)
        assert (why.summary, why.functions, why.unexplained) == ("step: unexplained", (), why.seconds)


def test_the_function_is_found_on_a_machine_of_another_speed_where_a_sleep_is_not_blamed():
    calls = STEADY | {"block>wait": (1, 0.0001), "wait>time.sleep": (1, 0.02), "block>work": (1, 0.004)}
    after = profile(calls | {"block>work": (1, 0.012), "wait>time.sleep": (1, 0.04)}, speed=0.5)
    assert names(explained(profile(calls), after, whole=(0.034, 0.042))) == ["work"]


def test_a_change_that_may_be_noise_needs_added_calls_or_a_far_slower_function():
    def with_work(count, seconds):
        sides = profile(STEADY | {"block>work": (10, 0.01)}), profile(STEADY | {"block>work": (count, seconds)})
        return names(explained(*sides, is_clear=None))

    assert (with_work(10, 0.013), with_work(13, 0.013)[:1], with_work(10, 0.02)) == ([], ["work"], ["work"])


@pytest.mark.parametrize(
    "moved",
    [{"line": 7, "last_line": 16}, {"file": "other.py"}, {"name": "renamed"}, {"file": "other.py", "digest": "edited"}],
)
def test_a_function_that_was_moved_or_renamed_is_the_same_function(moved):
    def describe(name):
        return replace(function(name), **moved) if name == "heavy" else function(name)

    calls = STEADY | {"block>heavy": (100, 0.5), "block>light": (1, 0.001)}
    assert names(explained(profile(calls), profile(calls | {"block>light": (1, 0.1)}, describe=describe))) == ["light"]


def test_namesakes_in_two_files_stay_apart_when_one_file_is_renamed():
    def files(first):
        return lambda name: (
            function("forward", first if name == "a" else "b.py", "x") if name in "ab" else function(name)
        )

    before = profile(STEADY | {"block>a": (1, 0.001), "block>b": (1, 0.1)}, describe=files("a.py"))
    after = profile(STEADY | {"block>b": (1, 0.1), "block>a": (1, 0.05)}, describe=files("z.py"))
    (change,) = explained(before, after, Diff(renamed={"a.py": "z.py"})).functions
    assert (change.file, change.seconds) == ("z.py", pytest.approx(0.049))


def test_two_slowdowns_are_two_causes_and_calls_that_a_short_profile_lacks_are_none():
    small = {f"block>small{n}": (1, 0.0004) for n in range(50)}
    before = profile(STEADY | small | {"block>first": (1, 0.01), "block>second": (1, 0.01)})
    after = profile(STEADY | small | {"block>first": (1, 0.03), "block>second": (1, 0.02)})
    why = explained(before.top(13), after)
    assert [(cause.name, round(cause.share, 2)) for cause in why.causes] == [("first", 0.67), ("second", 0.33)]


EDGES = st.sampled_from([f"{caller}>{callee}" for caller in ("block", "a", "b", "c") for callee in "abc"])
CALLS = st.dictionaries(EDGES, st.tuples(st.integers(1, 1000), st.floats(1e-6, 1)), min_size=1, max_size=5)


@given(CALLS, CALLS)
def test_any_two_graphs_even_recursive_ones_give_parts_that_add_up(old, new):
    before, after = (replace(profile(calls), unit="instructions") for calls in (old, new))
    blame = Blame(overlay(before, after, Diff(), 1), Noise(0, 0, False), 1)
    assert sum(blame.items.values()) == pytest.approx(after.total - before.total, abs=1e-6)
    assert all(0 < change.share <= 1 + 1e-9 for change in explained(profile(old), profile(new)).functions)
    unfolded = stacks(after, 0)
    for stack, cost in unfolded.items():
        assert sum(inner for other, inner in unfolded.items() if other[:-1] == stack) <= cost * (1 + 1e-9)


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        ({"load>parse": (112, 0.0224)}, True),
        ({"load>parse": (100, 0.0224)}, False),
        ({"load>parse": (101, 0.0202)}, False),
    ],
    ids=["more calls", "slower calls, which may be noise", "too few calls to be the cause"],
)
def test_one_profile_is_enough_for_a_small_change_only_if_the_calls_explain_it(changed, expected):
    calls = STEADY | {"block>load": (1, 0.001), "load>parse": (100, 0.02)}
    before = profile(calls)
    assert is_enough(before, profile(calls | changed), touching("load"), 0.0024 / before.total) is expected


@pytest.mark.parametrize("load", [0.5, 2.0])
def test_added_calls_are_named_although_a_busy_machine_moved_the_times_far_more(load):
    calls = STEADY | {"block>load": (1, 0.001), "block>other": (1, 0.05)}
    before = profile(calls | {"load>sum": (2000, 0.05)})
    after = profile(calls | {"load>sum": (2250, 0.05625 * load), "block>other": (1, 0.1)})
    whole = (before.total, before.total + 0.00625)
    start = Explanation("", "", "step", 0.00625, None, None, (), 0.00625, {})
    assert names(with_functions(start, whole, before, after, touching("load"), True))[0] == "load"


@pytest.mark.parametrize(
    ("edited", "updated", "expected"),
    [
        ("", "", ["fresh"]),
        ("own.py", "", ["own", "fresh"]),
        ("", "numpy", ["numpy.fft", "fresh"]),
        ("", "PyYAML", ["numpy.fft", "yaml", "fresh"]),
        ("speedups.c", "", ["numpy.fft", "yaml", "fresh"]),
        ("", "python", ["typing", "own", "numpy.fft", "yaml", "fresh"]),
    ],
)
def test_a_module_that_waited_for_a_core_is_named_only_if_it_may_have_changed(edited, updated, expected):
    def module(name):
        return Function(name, "own.py", 1, 99, is_project=True) if name == "own" else Function(name)

    slower = {"typing": 0.09, "own": 0.08, "numpy.fft": 0.07, "yaml": 0.06}
    before = profile(STEADY | {f"block>{name}": (1, 0.001) for name in slower}, describe=module)
    calls = {f"block>{name}": (1, seconds) for name, seconds in (slower | {"fresh": 0.05}).items()}
    packages = (PackageChange(updated, "1", "2"),) if updated else ()
    start = Explanation("", "", "import", 0.05, None, None, (), 0.05, {}, packages=packages)
    diff = Diff(added={edited: [1]} if edited else {})
    assert names(with_modules(start, before, profile(STEADY | calls, describe=module), diff)) == expected
