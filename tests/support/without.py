"""Runs a command as on a system that lacks some abilities: `without.py namespaces,landlock COMMAND...`."""

import ctypes
import errno
import os
import struct
import sys

_IS_ARM = os.uname().machine == "aarch64"
CALLS = {"namespaces": 97 if _IS_ARM else 272, "landlock": 444, "seccomp": 277 if _IS_ARM else 317}

if __name__ == "__main__":
    steps = [(0x20, 0, 0, 0)]
    for name in filter(None, sys.argv[1].split(",")):
        steps += [(0x15, 0, 1, CALLS[name]), (0x06, 0, 0, 0x50000 | errno.ENOSYS)]
    steps.append((0x06, 0, 0, 0x7FFF0000))
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    prctl = ctypes.CDLL(None).prctl
    assert prctl(38, 1, 0, 0, 0) == prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code))) == 0
    os.execvp(sys.argv[2], sys.argv[2:])
