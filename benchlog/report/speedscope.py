"""Writes runs' profiles in speedscope's file format (https://www.speedscope.app/file-format-schema.json)."""

from collections.abc import Iterable
from typing import Any

from benchlog.errors import BenchlogError
from benchlog.model.profiles import Function, Profile, stacks
from benchlog.model.runs import Run
from benchlog.model.text import short

MOST_PROFILES = 200
_SMALLEST_SHARE = 1e-4


def document(runs: Iterable[Run]) -> dict[str, Any]:
    """Return the runs' profiles as speedscope's JSON. It opens at the newest profile."""
    frames: dict[Function, int] = {}
    profiles = []
    for run in runs:
        for profile in sorted(run.profiles, key=lambda profile: not profile.base):
            profiles.append(_profile(run, profile, frames))
            if len(profiles) > MOST_PROFILES:
                raise BenchlogError(
                    f"these runs have over {MOST_PROFILES} profiles; narrow them with --commit or --id."
                )
    if not profiles:
        raise BenchlogError("none of these runs has a profile; record one with BENCHLOG_PROFILE=1.")
    return {
        "$schema": "https://www.speedscope.app/file-format-schema.json",
        "exporter": "benchlog",
        "activeProfileIndex": len(profiles) - 1,
        "shared": {"frames": list(map(_frame, frames))},
        "profiles": profiles,
    }


def _profile(run: Run, profile: Profile, frames: dict[Function, int]) -> dict[str, Any]:
    totals = stacks(profile, _SMALLEST_SHARE)
    own = dict(totals)
    for stack, cost in totals.items():
        if stack[:-1]:
            own[stack[:-1]] -= cost
    weights = [max(cost, 0.0) for cost in own.values()]
    commit = f"the base {short(profile.base)}" if profile.base else short(run.commit)
    kind = "" if profile.language == "python" else profile.language
    return {
        "type": "sampled",
        "name": ", ".join(filter(None, [f"{run.benchmark} {profile.event}", kind, commit, f"run {run.id[:8]}"])),
        "unit": {"s": "seconds", "B": "bytes"}.get(profile.unit, "none"),
        "startValue": 0,
        "endValue": sum(weights),
        "samples": [[frames.setdefault(profile.functions[index], len(frames)) for index in stack] for stack in own],
        "weights": weights,
    }


def _frame(function: Function) -> dict[str, Any]:
    return {key: value for key in ("name", "file", "line") if (value := getattr(function, key))}
