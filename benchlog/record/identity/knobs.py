"""The settings that a run records: a fixed list, plus those named in BENCHLOG_KNOBS."""

import os
from collections.abc import Mapping

from benchlog.model import secrets
from benchlog.record.libraries import probe
from benchlog.record.problems import tell

_TUNING_KNOBS = "DEBUG BEAM JITBEAM JIT NOOPT IMAGE FLOAT16 DEFAULT_FLOAT PTX BS STEPS WINO TC PROFILE SCACHE CCACHE"
_MODEL_KNOBS = "GPUS MODEL LR NOLOCALS TC_OPT"
_BACKEND_KNOBS = "DEV HCQ2 AMD AMD_LLVM CL CPU CPU_LLVM CUDA CUDA_PTX DSP GPU LLVM METAL NULL NV NV_PTX QCOM WEBGPU"


def names(env: Mapping[str, str]) -> list[str]:
    chosen = f"{_TUNING_KNOBS} {_MODEL_KNOBS} {_BACKEND_KNOBS} BENCHLOG_PARTIAL".split()
    for name in env.get("BENCHLOG_KNOBS", "").replace(",", " ").split():
        if name in env and secrets.is_secret(name, env[name]):
            tell(f"{name} looks like a secret and is not recorded; take it out of BENCHLOG_KNOBS.", once=name)
        else:
            chosen.append(name)
    return chosen


def in_force(names: list[str], env: Mapping[str, str]) -> dict[str, str]:
    """Return the knobs that are set.

    The library's own value wins, since `Context` changes it and not the environment.
    """
    values = {name: env.get(name) for name in names} | probe.current.knobs(names)
    # The journal hides this process's secrets. A command that benchlog starts may have been given others.
    redact = str if env is os.environ else secrets.redactor(env).text
    return {name: redact(value) for name, value in values.items() if value}
