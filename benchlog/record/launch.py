"""Describes how a run was started: its knobs, and the command by which `check` starts it again. Neither has secrets."""

import os
import re
import sys
import time
import zlib
from collections.abc import Collection, Mapping, Sequence

from benchlog.model import secrets
from benchlog.record import clock, probe
from benchlog.record.machine import system_file
from benchlog.record.problems import tell

_TUNING_KNOBS = "DEBUG BEAM JITBEAM JIT NOOPT IMAGE FLOAT16 DEFAULT_FLOAT PTX BS STEPS WINO TC PROFILE SCACHE CCACHE"
_MODEL_KNOBS = "GPUS MODEL LR NOLOCALS TC_OPT"
_BACKEND_KNOBS = "DEV HCQ2 AMD AMD_LLVM CL CPU CPU_LLVM CUDA CUDA_PTX DSP GPU LLVM METAL NULL NV NV_PTX QCOM WEBGPU"


def knob_names(env: Mapping[str, str]) -> list[str]:
    """List the settings that a run records: a fixed list, and those that BENCHLOG_KNOBS names."""
    chosen = f"{_TUNING_KNOBS} {_MODEL_KNOBS} {_BACKEND_KNOBS} BENCHLOG_PARTIAL".split()
    for name in env.get("BENCHLOG_KNOBS", "").replace(",", " ").split():
        if name in env and secrets.is_secret(name, env[name]):
            tell(f"{name} looks like a secret and is not recorded; take it out of BENCHLOG_KNOBS.", once=name)
        else:
            chosen.append(name)
    return chosen


def knobs_in_force(names: list[str], env: Mapping[str, str]) -> dict[str, str]:
    """Return the knobs that are set.

    The library's own value wins, since `Context` changes it and not the environment.
    """
    given = set(env)  # Asking `os.environ` for each name that it lacks would take several times as long.
    values = {name: env[name] for name in names if name in given} | probe.current.knobs(names)
    # The journal hides this process's secrets. A command that benchlog starts may have been given others.
    redact = str if env is os.environ else secrets.redactor(env).text
    return {name: redact(value) for name, value in values.items() if value}


SECRET_MARK = "\0"
"""Stands on both sides of a variable's name, in place of its secret value. No argument can hold this character."""

_SETTINGS = (
    "BENCHMARK_LOG BENCHLOG_DEVICE BENCHLOG_MACHINE BENCHLOG_KNOBS BENCHLOG_DROP_IN BENCHLOG_MEMORY TINYBOARD "
    "TINYBOARD_NAME PYTHONPATH"
)


def this_host() -> str:
    """Return a name that tells this computer from one of the same model, to which a CI cache may bring the store."""
    machine_id = system_file("/etc/machine-id")
    return f"{zlib.crc32(os.fsencode(os.uname().nodename)):08x}{zlib.crc32(machine_id):08x}"


def of_this_process(folder: str, env: Mapping[str, str]) -> dict[str, object]:
    """Describe how this process was started. `folder` and `env` are as they were when recording was turned on."""
    program = sys.argv[0] if getattr(sys, "argv", None) else ""
    if program in ("", "-") or "ipykernel" in sys.modules or sys.flags.interactive or not sys.executable:
        return {"host": this_host(), "problem": "it was typed or piped into Python, and has no command"}
    shell_folder = env.get("PWD", folder)
    if not os.path.exists(os.path.join(folder, program)) and os.path.exists(os.path.join(shell_folder, program)):
        folder = os.path.realpath(shell_folder)  # The script changed its folder before it imported benchlog.
    return of_command([sys.executable, *sys.orig_argv[1:]], folder, env, _set_by_the_program(env))


def _set_by_the_program(env: Mapping[str, str]) -> set[str]:
    """Return the variables that this process did not start with, where the system tells. It will set them again."""
    given = {entry.partition("=")[0] for entry in os.fsdecode(system_file("/proc/self/environ")).split("\0")}
    if "PATH" not in given:
        return set()  # There is no such list, or the program has overwritten it by setting its title.
    return env.keys() - given - set(_SETTINGS.split())


def of_command(
    command: Sequence[str], folder: str, env: Mapping[str, str], left_out: Collection[str] = ()
) -> dict[str, object]:
    """Describe a command, so that it can be run again.

    The values of knobs and of benchlog's own settings are kept. Of any other variable, only the name is.
    """
    hidden = secrets.in_environment(env)
    plain = {name: value for name, value in env.items() if name not in left_out and not secrets.is_secret(name, value)}
    kept = {name: _without(hidden, plain[name]) for name in [*_SETTINGS.split(), *knob_names(env)] if name in plain}
    words = [_without(hidden, word) for word in command]
    if any(secrets.seem_to_hold_one(texts, SECRET_MARK) for texts in (words, list(kept.values()))):
        cure = "pass that in a variable with TOKEN in its name"
        return {"host": this_host(), "problem": f"its command seems to hold a secret, and was not kept; {cure}"}
    return {
        "host": this_host(),
        "command": words,
        "folder": folder,
        "env": kept,
        "unset": [name for name in knob_names(env) if name not in env or name in left_out],
        "other_variables": sorted(plain.keys() - kept.keys()),
        "started": _start_of_process(),
    }


def _start_of_process() -> float:
    """Return the date at which this process began, rounded up past the kernel's tick. It is 0 if that is not known."""
    if not (status := system_file("/proc/self/stat")):
        return 0
    ticks = int(status.rpartition(b")")[2].split()[19]) + 1
    return clock.now() - time.clock_gettime(time.CLOCK_BOOTTIME) + ticks / os.sysconf("SC_CLK_TCK")


def of_variant(name: str) -> dict[str, object]:
    """Describe a launch by its name. A benchmark of the suite is started again from `benchlog.yaml`."""
    return {"host": this_host(), "variant": name}


def with_secrets(text: str, env: Mapping[str, str]) -> str:
    """Put back what `of_command` took out. Raises KeyError for a variable that is not set now."""
    parts = text.split(SECRET_MARK)
    parts[1::2] = [env[name] for name in parts[1::2]]
    return "".join(parts)


def _without(hidden: Mapping[str, str], text: str) -> str:
    if not hidden:
        return text
    longest_first = "|".join(map(re.escape, sorted(hidden, key=len, reverse=True)))
    return re.sub(longest_first, lambda value: f"{SECRET_MARK}{hidden[value[0]]}{SECRET_MARK}", text)
