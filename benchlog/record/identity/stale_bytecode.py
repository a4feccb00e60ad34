"""Warns when Python has run cached byte code of a file that has changed since.

Python knows a source file by its size and the second in which it was written. A script that checks out commit after
commit can change a file within that second, and the run is then of the earlier commit's code.
"""

import marshal
import os
import sys

from benchlog.record.problems import tell

_HEADER_BYTES = 16


def warn(root: str) -> None:
    """Look at the loaded modules under `root`, and tell of the first whose byte code was stale."""
    for module in list(sys.modules.values()):
        attributes = vars(module) if type(module) is type(sys) else {}
        source, cached = attributes.get("__file__"), attributes.get("__cached__")
        if not (isinstance(source, str) and isinstance(cached, str) and source.startswith(root)):
            continue
        if "site-packages" not in source and _is_stale(source, cached):
            tell(
                f"Python ran stale byte code of {os.path.relpath(source, root)}, so this run is of its earlier "
                f"version. The run is kept; delete {os.path.dirname(cached)} and run again."
            )
            return


def _is_stale(source: str, cached: str) -> bool:
    try:
        facts = os.stat(source)
        if not 0 < facts.st_mtime - os.stat(cached).st_mtime < 1:
            return False
        with open(cached, "rb") as compiled, open(source, "rb") as text:
            header, code = compiled.read(_HEADER_BYTES), marshal.load(compiled)
            stamp = b"".join(number.to_bytes(4, "little") for number in (int(facts.st_mtime), facts.st_size))
            return header.endswith(stamp) and code != compile(text.read(), source, "exec", dont_inherit=True)
    except (OSError, ValueError, EOFError, SyntaxError, OverflowError):
        return False
