"""Names all that an instruction count depends on besides the program. The recipe is frozen, as a machine's is."""

import contextlib
import os
import re
import zlib

# The C library and numpy choose their routines by these. A CPU's other flags change with its microcode and kernel.
_INSTRUCTION_SETS = re.compile(rb"\b(?:s?sse\d\w*|avx\w*|amx\w*|fma|f16c|bmi\d|popcnt|erms|fsrm|asimd\w*|sve\w*)\b")


def counter_name(tool: str, python: str) -> str:
    """Name a counter, as in "valgrind-3.19.0-py3.11.7-5e1f03aa".

    `python` is its `sys.version`, which names the build.

    The digest is of that build, the C library and the CPU's features.
    """
    facts = [python, os.uname().machine, *_cpu_features()]
    with contextlib.suppress(ValueError, OSError):  # Only glibc has this name.
        facts.append(os.confstr("CS_GNU_LIBC_VERSION") or "")
    return f"{tool}-py{python.partition(' ')[0]}-{zlib.crc32(' '.join(facts).encode()):08x}"


def _cpu_features() -> list[str]:
    try:
        with open("/proc/cpuinfo", "rb") as file:
            flags = next((line for line in file if line.startswith((b"flags", b"Features"))), b"")
    except OSError:
        return []
    return sorted({flag.decode() for flag in _INSTRUCTION_SETS.findall(flags)})
