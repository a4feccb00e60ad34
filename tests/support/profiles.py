"""Profiles that are written out by hand, and their explanation."""

from benchlog.analysis.causes.function_causes import with_functions
from benchlog.model.explanations import Diff, Explanation
from benchlog.model.profiles import Call, Function, Profile

STEADY = {f"block>steady{n}": (10, 0.001) for n in range(10)}
"""Calls that are the same on both sides, from which the machine's speed can be read."""


def function(name, file=None, digest=None):
    """A name with a dot is a built-in's, and one that begins with lib_ is a dependency's. Each has 10 lines."""
    if "." in name and "<" not in name:
        return Function(name)
    line = 10 * sum(name.encode())
    return Function(name, file or "model.py", line, line + 9, digest or name, not name.startswith("lib_"))


def profile(calls, speed=1.0, describe=function):
    """`calls` maps "caller>callee" to its count and its own seconds. Only recursion-free totals are exact."""
    edges = {tuple(key.split(">", 1) if "<" not in key else key.split(" > ")): value for key, value in calls.items()}
    names = list(dict.fromkeys(["block", *(name for edge in edges for name in edge)]))

    def total(edge, above=()):
        count, own = edges[edge]
        share = count / sum(n for (_, callee), (n, _) in edges.items() if callee == edge[1])
        inner = (other for other in edges if other[0] == edge[1] and other not in (*above, edge))
        return own + share * sum(total(other, (*above, edge)) for other in inner)

    whole = speed * sum(own for _, own in edges.values())
    rows = [Call(*map(names.index, edge), n, speed * own, speed * total(edge)) for edge, (n, own) in edges.items()]
    return Profile("step", "s", 5, tuple(map(describe, names)), (Call(0, 0, 1, 0.0, whole), *rows))


def touching(*names):
    return Diff(added={"model.py": [function(name).line for name in names]})


def explained(before, after, diff=None, whole=None, is_clear=True):
    whole = whole or (before.total, after.total)
    added = whole[1] - whole[0]
    bare = Explanation("bench", "CPU", "step", added, None, None, (), added, {})
    return with_functions(bare, whole, before, after, diff or Diff(), is_clear)
