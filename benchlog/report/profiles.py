"""Shows a profile in the terminal."""

from collections import Counter, defaultdict

from benchlog.model.figures import amount
from benchlog.model.profiles import Profile
from benchlog.model.text import counted, printable, short
from benchlog.report.table import table

_MOST_FUNCTIONS = 10


def function_table(profile: Profile) -> str:
    """The functions whose own code costs most."""
    own: dict[int, float] = defaultdict(float)
    calls: Counter[int] = Counter()
    for call in profile.calls:
        own[call.callee] += call.own
        calls[call.callee] += call.count
    rows = [
        [
            profile.functions[index].name,
            f"{calls[index]:,}" if profile.language == "python" else "",
            "" if profile.unit == "share" else amount(own[index], profile.unit),
            f"{own[index] / (profile.total or 1):.1%}",
            profile.functions[index].place,
        ]
        for index in sorted(own, key=lambda index: -own[index])[:_MOST_FUNCTIONS]
    ]
    heading = f"  {title(profile)}, from {counted(profile.steps, 'profiled block')}"
    return f"{printable(heading)}\n{table(('function', '>calls', '>own cost', '>share', 'where'), rows, '    ')}"


def title(profile: Profile) -> str:
    kind = "functions" if profile.language == "python" else "compiled functions"
    side = f" at the base {short(profile.base)}" if profile.base else ""
    return f"{kind} of {profile.event}{side}"
