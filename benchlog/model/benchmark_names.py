"""Names a benchmark's variants, as in `gpt2[BEAM=2]`, and follows the key `renamed` of `benchlog.yaml`."""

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


def present_name(name: str, renamed: Mapping[str, str]) -> str:
    """Follow a name through the renames, each at most once. A * in an old and a new name stands for the same text."""
    unused = dict(renamed)
    while step := _next_rename(name, unused):
        old, name = step
        del unused[old]
    return name


def _next_rename(name: str, renamed: Mapping[str, str]) -> tuple[str, str] | None:
    if name in renamed:
        return name, renamed[name]
    for old, new in renamed.items():
        # With "test_*": "test_old_*", the new names fit the old pattern too.
        is_renamed = _parts(name, new) is not None and _parts(new, old) is not None
        if "*" in old and not is_renamed and (parts := _parts(name, old)) is not None:
            return old, "".join(fixed + part for fixed, part in zip(new.split("*"), (*parts, ""), strict=True))
    for parent in with_parents(name)[1:]:  # A benchmark takes its variants along, unless its new name is one of them.
        if parent in renamed and parent not in with_parents(renamed[parent]):
            return parent, renamed[parent] + name.removeprefix(parent)
    return None


def _parts(name: str, pattern: str) -> tuple[str, ...] | None:
    """Return the text that each * stands for, or None if the name does not fit."""
    match = re.fullmatch("(.*)".join(map(re.escape, pattern.split("*"))), name, re.S)
    return match and match.groups()
