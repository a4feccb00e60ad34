"""What a benchmark is called now, by the key `renamed` of `benchlog.yaml`."""

import re
from collections.abc import Mapping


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
    return None


def _parts(name: str, pattern: str) -> tuple[str, ...] | None:
    """Return the text that each * stands for, or None if the name does not fit."""
    match = re.fullmatch("(.*)".join(map(re.escape, pattern.split("*"))), name, re.S)
    return match and match.groups()
