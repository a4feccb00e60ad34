"""Names the variants of a benchmark, as in `gpt2[BEAM=2]`."""

import re
from collections.abc import Mapping

_SUFFIX_START = re.compile(r"\[\w+=")


def suffix(settings: Mapping[str, str]) -> str:
    """Return what follows a benchmark's name, such as "[BEAM=2,BS=8]". It is empty for no settings."""
    return f"[{','.join(f'{name}={value}' for name, value in settings.items())}]" if settings else ""


def with_parents(name: str) -> list[str]:
    """List a name and those that it is a variant of, nearest first: `a[X=1][Y=2]`, `a[X=1]`, `a`."""
    if not name.endswith("]"):
        return [name]
    starts = [match.start() for match in _SUFFIX_START.finditer(name)]
    return [name, *(name[:start] for start in reversed(starts))]
