"""Shows a profile in the terminal."""

from collections import Counter, defaultdict

from benchlog.model.figures import amount
from benchlog.model.measurements.profiles import Profile
from benchlog.model.text import counted, printable, short
from benchlog.report.text.table import table

_MOST_FUNCTIONS = 10
_TITLES = {
    "python": "functions",
    "native": "compiled functions",
    "sampled": "sampled stacks",
    "tail": "functions in the slowest steps",
    "imports": "imports",
    "memory": "allocations",
    "service": "the service's stacks",
}


def function_table(profile: Profile) -> str:
    """Return the functions whose own code costs most."""
    own: dict[int, float] = defaultdict(float)
    calls: Counter[int] = Counter()
    for call in profile.calls:
        own[call.callee] += call.own
        calls[call.callee] += call.count
    rows = [
        [
            profile.functions[index].name,
            f"{calls[index]:,}" if profile.language in ("python", "tail") else "",
            "" if profile.unit == "share" else amount(own[index], profile.unit),
            f"{own[index] / (profile.total or 1):.1%}",
            profile.functions[index].place,
        ]
        for index in sorted(own, key=lambda index: -own[index])[:_MOST_FUNCTIONS]
    ]
    taken = counted(profile.steps, "sample" if profile.language in ("sampled", "service") else "profiled block")
    heading = f"  {title(profile)}, from {taken}"
    return f"{printable(heading)}\n{table(('function', '>calls', '>own cost', '>share', 'where'), rows, '    ')}"


def title(profile: Profile) -> str:
    side = f" at the base {short(profile.base)}" if profile.base else ""
    return f"{_TITLES[profile.language]} of {profile.event}{side}"
