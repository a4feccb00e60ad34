"""Describes how a run was started, so that `check --confirm` can start it again. No secret goes into that."""

import os
import re
import sys
import zlib
from collections.abc import Mapping, Sequence
from itertools import pairwise

from benchlog.record import knobs

SECRET_MARK = "\0"
"""Stands on both sides of a variable's name, in place of its secret value. No argument can hold this character."""

_SECRET_NAME = re.compile(
    r"token|secret|passw|passphrase|credential|webhook|apikey|(?:^|[\W_])(?:key|pass|pwd|auth|pat)(?:$|[\W_])", re.I
)
_SECRET_TEXT = re.compile(
    r"://[^/\s\0]+@|\b(?:bearer |basic |gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|sk-)[\w=+/-]{16}", re.I
)
_NAMED_VALUE = re.compile(r"([\w.-]+)[\"']?\s*[=:]\s*[\"']?([^\s\"',;)]+)")
_SHORTEST_SECRET = 6
_NOT_SECRET = ("PWD", "OLDPWD", "SSH_AUTH_SOCK")
_SETTINGS = (
    "BENCHMARK_LOG BENCHLOG_DEVICE BENCHLOG_MACHINE BENCHLOG_KNOBS BENCHLOG_DROP_IN BENCHLOG_MEMORY TINYBOARD "
    "TINYBOARD_NAME PYTHONPATH"
)


def this_host() -> str:
    """Tells this computer from another of the same model, to which a CI cache may bring the store."""
    try:
        with open("/etc/machine-id", "rb") as file:
            machine_id = file.read()
    except OSError:
        machine_id = b""
    return f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}{zlib.crc32(machine_id):08x}"


def is_secret(variable: str) -> bool:
    return variable not in _NOT_SECRET and bool(_SECRET_NAME.search(variable))


def of_this_process(folder: str, env: Mapping[str, str]) -> dict[str, object]:
    """`folder` and `env` are as they were when recording was turned on."""
    program = sys.argv[0] if getattr(sys, "argv", None) else ""
    if program in ("", "-") or "ipykernel" in sys.modules or sys.flags.interactive or not sys.executable:
        return {"host": this_host(), "problem": "it was typed or piped into Python, and has no command"}
    shell_folder = env.get("PWD", folder)
    if not os.path.exists(os.path.join(folder, program)) and os.path.exists(os.path.join(shell_folder, program)):
        folder = os.path.realpath(shell_folder)  # The script changed its folder before it imported benchlog.
    return of_command([sys.executable, *sys.orig_argv[1:]], folder, env)


def of_command(command: Sequence[str], folder: str, env: Mapping[str, str]) -> dict[str, object]:
    """The values of knobs and of benchlog's own settings are kept. Of any other variable, only the name is."""
    secrets = {value: name for name, value in env.items() if is_secret(name) and len(value) >= _SHORTEST_SECRET}
    kept = {name: env[name] for name in [*_SETTINGS.split(), *knobs.names(env)] if name in env and not is_secret(name)}
    words = [_without(secrets, word) for word in command]
    if _holds_a_secret(words) or _holds_a_secret([_without(secrets, value) for value in kept.values()]):
        cure = "pass that in a variable with TOKEN in its name"
        return {"host": this_host(), "problem": f"its command seems to hold a secret, and was not kept; {cure}"}
    return {
        "host": this_host(),
        "command": words,
        "folder": folder,
        "env": {name: _without(secrets, value) for name, value in kept.items()},
        "unset": [name for name in knobs.names(env) if name not in env],
        "other_variables": sorted(name for name in env if name not in kept and not is_secret(name)),
    }


def of_variant(name: str) -> dict[str, object]:
    """A benchmark of the suite is started again from `benchlog.yaml`."""
    return {"host": this_host(), "variant": name}


def with_secrets(text: str, env: Mapping[str, str]) -> str:
    """Puts back what `of_command` took out. Raises KeyError for a variable that is not set now."""
    return "".join(env[part] if place % 2 else part for place, part in enumerate(text.split(SECRET_MARK)))


def _without(secrets: Mapping[str, str], text: str) -> str:
    if not secrets:
        return text
    longest_first = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
    return re.sub(longest_first, lambda value: f"{SECRET_MARK}{secrets[value[0]]}{SECRET_MARK}", text)


def _holds_a_secret(words: Sequence[str]) -> bool:
    """Such as --token abc, password=abc or a URL with a login. A small number, as in --max-tokens 9, is none."""
    named = [(match[1], match[2]) for word in words for match in _NAMED_VALUE.finditer(word)]
    for text in (words, *(word.split() for word in words)):
        named += [(name, value) for name, value in pairwise(text) if re.fullmatch(r"--?[\w-]+", name)]
    for name, value in named:
        is_harmless = value.startswith((SECRET_MARK, "-", "$")) or (value.isdecimal() and len(value) < _SHORTEST_SECRET)
        if _SECRET_NAME.search(name) and "tokeniz" not in name.lower() and not is_harmless:
            return True
    return any(_SECRET_TEXT.search(word) for word in words)
