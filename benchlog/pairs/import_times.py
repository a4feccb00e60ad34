"""Makes a profile of the modules that a program imports, from the lines that `python -X importtime` prints."""

import re
from collections import defaultdict

from benchlog.model.profiles import MOST_CALLS, ROOT, Call, Function, Profile, costliest
from benchlog.model.pytest_names import OWN_LINES
from benchlog.sides.commit_checkout import Files

VARIABLES = {"PYTHONPROFILEIMPORTTIME": "1"}
_LINE = re.compile(r"^import time: +(\d{1,12}) \| +(\d{1,12}) \| ( *)([\w.]+)\r?$", re.M)
_WHOLE_FILE = 10**6


def read(printed: str, event: str, files: Files) -> Profile | None:
    """Return the profile, or None if there are no such lines. A module's line comes after those that it imported."""
    printed = printed.split(OWN_LINES)[printed.count(OWN_LINES) // 2]
    indexes: dict[str, int] = {}
    rows: dict[tuple[int, int], list[float]] = defaultdict(lambda: [0.0, 0.0])
    importers = [ROOT]
    for own, total, indent, module in reversed(_LINE.findall(printed)):
        del importers[len(indent) // 2 + 1 :]
        index = indexes.setdefault(module, len(indexes) + 1)
        row = rows[importers[-1], index]
        row[:] = row[0] + int(own) / 1e6, row[1] + int(total) / 1e6
        importers.append(index)
    if not rows:
        return None
    rows[ROOT, ROOT] = [0.0, sum(own for own, _ in rows.values())]
    modules = [Function(event), *(_module(name, files) for name in indexes)]
    functions, calls, cutoff = costliest(modules, (Call(*pair, 1, *costs) for pair, costs in rows.items()), MOST_CALLS)
    return Profile(event, "s", 1, functions, calls, "imports", cutoff=cutoff)


def _module(name: str, files: Files) -> Function:
    path = name.replace(".", "/").strip("/") or "_"
    for file in (files.ending_with(f"{path}/__init__.py"), files.ending_with(f"{path}.py")):
        # The standard library's json is not the project's package/json.py.
        imported_from = file.removesuffix("/__init__.py").removesuffix(".py").removesuffix(path)
        if file and not (files.root / imported_from / "__init__.py").exists():
            return Function(name, file, 1, _WHOLE_FILE, is_project=True)
    return Function(name)
