"""Works out what to paste when a check does not pass: commands that measure again, and rules for benchlog.yaml."""

import json
import math
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from benchlog.judging.series_cases import Case
from benchlog.judging.sources import Sources
from benchlog.model.pytest_names import OF_IMPORT, is_test
from benchlog.model.runs import UNKNOWN
from benchlog.model.series import SeriesKey, slowdown
from benchlog.model.text import option, shell_word, short, yaml_text
from benchlog.model.verdicts import TOLERANCE, Check, NextSteps, Result
from benchlog.record.launch import SECRET_MARK, this_host
from benchlog.store.tables import launches
from benchlog.store.tables.launches import Launch

_MOST_COMMANDS = 10
"""Benchmarks that get a command. They are the worst ones."""
_ROOM = 1.25
"""A rule accepts this many times the measured regression, since the next measurement will differ."""


def of_check(root: Path, sources: Sources, check: Check, cases: Mapping[SeriesKey, Case]) -> NextSteps:
    """Return the steps after `check`, or after a gate in pytest."""
    commands: list[str] = []
    run_first: list[str] = []
    tests: dict[tuple[Path, str], list[str]] = {}
    imports: dict[tuple[Path, str], list[str]] = {}
    for result in _worst_of_benchmarks(check):
        case = cases.get(result.key)
        name = case.run.recorded_name if case else result.benchmark
        launch, base = _launch_of(sources, name, case), _base_of(sources, check, case)
        count = ["--count"] if case and case.is_count else []
        if is_test(name) and not launch.variant and (folder := _folder_of_test(root, launch, name)):
            words = [*_variables(root, launch), _program(root, launch), "-m pytest --benchlog-confirm"]
            words += ["--benchlog-count"] * len(count) + [f"--benchlog-base {base}"] * bool(base)
            is_import = name.startswith(OF_IMPORT)
            (imports if is_import else tests).setdefault((folder, " ".join(words)), []).append(name)
            continue
        if launch.command:
            timed = ["benchlog time", option("--name", launch.name), *count, "--"] if launch.name else []
            arguments = [_argument(word, root, Path(launch.folder)) for word in launch.command[1:]]
            words = [*_variables(root, launch), *timed, _program(root, launch), *arguments]
            commands.append(_in_folder(root, Path(launch.folder), " ".join(words)))
        elif launch.variant or sources.config.about(name).run:
            commands.append(" ".join(["benchlog run", option("--only", launch.variant or name), *count]))
        else:
            run_first.append(name)
        commands.append(" ".join(["benchlog check", *[f"--base {base}"] * bool(base), _names([result.benchmark])]))
    commands += [_in_folder(root, folder, f"{gate} {_names(names)}") for (folder, gate), names in tests.items()]
    for (folder, gate), names in imports.items():
        commands.append(_in_folder(root, folder, f"BENCHLOG_ONLY={shell_word(json.dumps(names))} {gate}"))
    has_base = {key for key, case in cases.items() if case.metric.proof and case.metric.proof.base}
    for key, case in cases.items():
        if case.metric.output and case.history and sources.git.commit(case.history[-1].commit):
            has_base.add(key)
    rules = _rules(check, has_base if sources.config_file else set())
    return replace(rules, commands=tuple(dict.fromkeys(commands)), run_first=tuple(run_first))


def of_against(sources: Sources, check: Check, variants: Sequence[str], is_counted: bool) -> NextSteps:
    """Return the steps after `run --against`, which ran these variants."""
    failing = {result.benchmark for result in _worst_of_benchmarks(check)}
    # A variant that records under other names, as pytest does, cannot be told from its results.
    only = [option("--only", name) for name in variants if name in failing or not failing <= set(variants)]
    command = " ".join(["benchlog run --against", short(check.base.commit or ""), *["--count"] * is_counted, *only])
    has_base = {result.key for result in check.results if sources.config_file}
    return replace(_rules(check, has_base), commands=(command,) if failing else ())


def _worst_of_benchmarks(check: Check) -> list[Result]:
    worst: dict[str, Result] = {}
    for result in check.results:
        if result.needs_action and not result.changed:
            worst.setdefault(result.benchmark, result)
    return list(worst.values())[:_MOST_COMMANDS]


def _launch_of(sources: Sources, name: str, case: Case | None) -> Launch:
    """Return how the benchmark was started on this computer, or an empty launch."""
    launch = launches.of_run(sources.store, case.run.id) if case else launches.latest(sources.store, name)
    return launch if launch and launch.host == this_host() else Launch("")


def _base_of(sources: Sources, check: Check, case: Case | None) -> str:
    """Return the commit that a series was judged against, or "" if git does not have it."""
    if case and case.metric.proof and case.metric.proof.base:
        return short(sources.git.commit(case.metric.proof.base))
    return short(sources.git.commit(check.base.commit)) if check.base.commit not in (None, check.commit) else ""


def _folder_of_test(root: Path, launch: Launch, name: str) -> Path | None:
    """Return the folder that a test's name starts from, if its file is there."""
    started_in = Path(launch.folder or root)
    if name.startswith(OF_IMPORT):
        return started_in
    named = [started_in / word.partition("::")[0] for word in launch.command[1:]]
    folders = [folder for place in (started_in, *named) for folder in (place, *place.parents)]
    file = name.partition("::")[0]
    return next((folder for folder in folders if folder.is_relative_to(root) and os.path.isfile(folder / file)), None)


def _variables(root: Path, launch: Launch) -> list[str]:
    return [f"{name}={_argument(value, root, Path(launch.folder))}" for name, value in launch.env.items() if value]


def _program(root: Path, launch: Launch) -> str:
    """Name the program as someone on another computer would: without its folder, if PATH leads there."""
    path = Path(launch.command[0] if launch.command else "python")
    if (found := shutil.which(path.name)) and Path(found).parent == path.parent:
        return shell_word(path.name)
    return _argument(launch.command[0], root, Path(launch.folder)) if launch.command else path.name


def _argument(word: str, root: Path, folder: Path) -> str:
    """Quote a word of a launch. A secret stays a variable, and a path into the repository becomes relative."""
    if os.path.isabs(word) and Path(word).is_relative_to(root) and os.pathsep not in word and SECRET_MARK not in word:
        word = os.path.join(".", os.path.relpath(word, folder))
    parts = word.split(SECRET_MARK)
    return "".join(f'"${part}"' if place % 2 else shell_word(part) for place, part in enumerate(parts) if part) or "''"


def _names(names: Sequence[str]) -> str:
    return " ".join(["--"] * any(name.startswith("-") for name in names) + list(map(shell_word, names)))


def _in_folder(root: Path, folder: Path, command: str) -> str:
    return command if folder == root else f"(cd {_argument(str(folder), root, root)} && {command})"


def _rules(check: Check, has_base: set[SeriesKey]) -> NextSteps:
    """Return the rules that let the check pass. `has_base` are the series that were run beside a commit."""
    regressed = [result for result in check.results if result.verdict == "regressed"]
    accept = [_accepting(result, result.key in has_base, check.commit) for result in regressed]
    reporting = {result.benchmark for result in check.results if result.verdict != "missing"}
    retire = [
        _rule(result, "mute: true", with_metric=result.benchmark in reporting)
        for result in check.results
        if result.verdict == "missing" and result.fails
    ]
    directions = [_rule(result, "better: lower") for result in check.results if result.changed]
    accept, retire, directions = (list(dict.fromkeys(filter(None, lines))) for lines in (accept, retire, directions))
    return NextSteps(accept=tuple(accept), retire=tuple(retire), directions=tuple(directions))


def _accepting(result: Result, has_base: bool, commit: str) -> str:
    """Return the rule that accepts a regression. There is none for a value that is not finite."""
    if result.value is None or (result.evidence == "output" and not commit):
        return ""
    if result.evidence == "output":
        return _rule(result, "accept_once: any" if has_base else f"accept: [{yaml_text(short(commit))}]")
    if has_base and result.evidence not in ("history", "limit"):
        size = slowdown(result.change, result.better)
        share = "any" if size is None else f"{math.ceil(100 * max(size * _ROOM, size + TOLERANCE))}%"
        return _rule(result, f"accept_once: {share}")
    room = max(abs(result.value) * TOLERANCE, abs(result.value - (result.baseline or result.value)) * (_ROOM - 1))
    bound = result.value - room if result.better == "higher" else result.value + room
    # A value holds only for the machine that gave it.
    places = {"device": result.device, "machine": result.machine}
    keys = [f"{key}: {yaml_text(name)}" for key, name in places.items() if name != UNKNOWN]
    setting = "limit" if result.evidence == "limit" else "accept_up_to"
    return _rule(result, ", ".join([*keys, f"{setting}: {bound:.4g}"]))


def _rule(result: Result, settings: str, with_metric: bool = True) -> str:
    metric = f"metric: {yaml_text(result.metric)}, " if with_metric and result.metric else ""
    return f"{{benchmark: {yaml_text(result.benchmark)}, {metric}{settings}}}"
