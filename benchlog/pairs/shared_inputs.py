"""Finds a change of the commit that reached both sides alike, so that their pairs cannot show what it costs.

Both sides get one command, one set of variables and packages, and one copy of the untracked files. A workflow, a
Makefile or a generator shapes those before a side starts. Such files are read as plain text, whatever their format.
"""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from benchlog.config import config_loader
from benchlog.config.settings import Config
from benchlog.errors import BenchlogError
from benchlog.sides.environment.dependency_changes import WORKING_TREE
from benchlog.sides.side import Side
from benchlog.sides.stage_runner import relocated

_RUNS_NOTHING = re.compile(r"\.(md|rst|html|ipynb|lock)$|(^|/)(\.\w*ignore|\.gitattributes|MANIFEST\.in|README[^/]*)$")
_HAS_MANY_JOBS = re.compile(r"\.(ya?ml|toml|ini|cfg|mk)$|([Mm]ake|[Jj]ust|Jenkins)file$|package\.json$")
_SETS_UP_EVERY_JOB = re.compile(r"(^|/)(\.env[^/]*|[^/]*\.env|(Docker|Container)file[^/]*)$")
_RECORDS = re.compile(r"BENCHMARK_LOG|--benchlog\b|benchlog (run|time)\b")
_ASSIGNED = re.compile(r"""(?:\bENV +(?=\w+ )|\b(?=\w+["'\]]* *[?+]?[:=]))([A-Za-z_]\w*)""")
_OF_CI = re.compile(r"(GITHUB|GH|ACTIONS|INFLUXDB|BENCHLOG|SLACK)_\w+|\w*(TOKEN|PASSWORD)|_")
_INSTALLS = re.compile(r"\b(install|sync|add)\b")
_PLATFORM = re.compile(r"(- )?(python-version|runs-on|container|image):|FROM ")
_LARGEST_FILE = 1 << 20  # A larger one is data.
_CURE = "record the base as it was set up, or put that into a script which each side runs"


def change_in(base: Side, head: Side, recorded_at: float) -> str:
    """Say what the commit has changed that both sides had to share, or return "".

    `recorded_at` is the start of the run that the pairs repeat.
    """
    search = _Search(base, head)
    return search.in_suite() or next(search.in_starting_files(), "") or next(search.in_generators(recorded_at), "")


class _Search:
    def __init__(self, base: Side, head: Side) -> None:
        self._base, self._task = base, head.task
        self._workspace, self._changes = base.context.workspace, base.context.environments.changes
        self._changed = sorted(name for name in base.checkout.differing if not _RUNS_NOTHING.search(name))
        suite_folder = relocated(str(self._workspace.config_path.parent), self._workspace.root, head.checkout.root)
        self._scripts = self._task.named_files(head.checkout.root, Path(suite_folder))
        self._config = os.path.relpath(self._workspace.config_path, self._workspace.root)
        self._opened = {*self._scripts, *_opened_by(base), *_opened_by(head)}

    def in_suite(self) -> str:
        """Look at benchlog.yaml, which both sides take from the working tree."""
        path, variant = self._base.checkout.root / self._config, self._task.variant
        if self._task.command or self._config not in self._changed or not path.exists():
            return ""
        with suppress(BenchlogError, KeyError):  # The base then has no such benchmark.
            at_base = config_loader.load(path.parent, {"BENCHLOG_CONFIG": str(path)})
            if _how_it_runs(at_base, variant.entry) != _how_it_runs(self._workspace.config, variant.entry):
                return f"{self._config} changes how {variant.entry} runs, and both sides ran the new way; {_CURE}"
        return ""

    def in_starting_files(self) -> Iterator[str]:
        """Look at the files that start the command or set its variables."""
        for name in self._changed:
            if name != self._config and (what := self._setting_in(name)):
                yield f"{name} changes {what}, which both sides had to share; {_CURE}"

    def _setting_in(self, name: str) -> str:
        old, new = self._statements(name)
        did_start, starts = (any(self._starts(name, statement) for statement in own) for own in (old, new))
        if starts and not did_start and not _SETS_UP_EVERY_JOB.search(name) and not self._was_started_elsewhere():
            return ""  # The commit adds the benchmark to CI.
        is_starter = name not in self._opened and (did_start or starts or bool(_SETS_UP_EVERY_JOB.search(name)))
        variables = {each for each in _assigned(old ^ new) if not _OF_CI.fullmatch(each)}
        given = {*os.environ, *self._task.env, *self._task.lost_variables}
        if (is_starter or not name.endswith(".py")) and variables & given:
            return min(variables & given)
        if not is_starter:
            return ""
        # A run of the suite does not say which variables it had, and no run says which it would have had.
        unknown = variables - _assigned(new) if self._task.command else variables
        if unknown := set(filter(str.isupper, unknown)):
            return min(unknown)
        arguments = _words(self._task.command[1:]) - _words(self._scripts)
        if any(self._names_command(each) or each.startswith("--") or _PLATFORM.match(each) for each in old - new):
            return "how the benchmark is started"
        if arguments & (_words(new - old) - _words(old - new)) - {"-m", "pytest"}:
            return "the command's arguments"
        dropped = _names(filter(_INSTALLS.search, old)) - _names(filter(_INSTALLS.search, new))
        return f"what is installed ({min(dropped)})" if dropped else ""

    def _was_started_elsewhere(self) -> bool:
        return any(any(map(self._names_command, self._statements(name)[0])) for name in self._changed)

    def _names_command(self, statement: str) -> bool:
        scripts = (PurePosixPath(name) for name in self._scripts)
        names = {word for path in scripts for word in (path.name, ".".join(path.with_suffix("").parts))}
        words = {word.rpartition("/")[2] for word in _words([statement]) if "." in word or f"-m {word}" in statement}
        return bool(names & words or _RECORDS.search(statement))

    def _starts(self, name: str, statement: str) -> bool:
        return self._names_command(statement) or ("benchlog" in statement and not name.endswith(".py"))

    def in_generators(self, recorded_at: float) -> Iterator[str]:
        """Look for an untracked file that the base read as the user has it, and that a changed file may have made."""
        root, git = self._workspace.root, self._workspace.git()
        untracked = _opened_by(self._base) - set(git.tracked_files(with_submodules=True)) if self._changed else set()
        shared = {
            PurePosixPath(name): (root / name).stat().st_mtime
            for name in untracked
            if _is_copy(self._base.checkout.root / name, root / name)
        }
        if not shared:
            return
        paths = {path.name: path for path in sorted(shared) if path.suffix}
        stems = {path.name.partition(".")[0].removesuffix("_pb2"): path for path in sorted(shared)}
        unread = [name for name in self._changed if name not in self._opened and name != self._config]
        schemas = (name for name in unread if not name.endswith(".py"))
        found = [(name, path) for name in schemas if (path := stems.get(PurePosixPath(name).stem))]
        for maker in git.files_with(paths) if paths else ():
            if _RUNS_NOTHING.search(maker) or PurePosixPath(maker).name.startswith("test_") or maker == self._config:
                continue
            old, new = self._statements(maker)
            jobs = [{each} for each in old | new] if _HAS_MANY_JOBS.search(maker) else [old | new]
            for part in jobs:
                words = _parts_of_paths(part)
                for path in (paths[word] for word in sorted(words & paths.keys())):
                    if maker in self._opened and shared[path] < recorded_at:
                        continue  # The program only reads it. Else it is a cache, which the commit's run has filled.
                    if not (old ^ new).isdisjoint(part):
                        found.append((maker, path))
                    found += [(name, path) for name in unread if name != maker and Path(name).name in words]
        for name, path in found:
            cure = "make it in the benchmark's setup, or remove it if the program makes it"
            yield f"{name} differs and may have made the untracked {path}, which both sides had to share; {cure}"

    def _statements(self, name: str) -> tuple[set[str], set[str]]:
        """Return a file's lines at the base and now, less comments. A continued line or a rule of make is one."""
        old, new = (self._changes.content(commit, name) or b"" for commit in (self._base.checkout.commit, WORKING_TREE))
        return _statements_of(old), _statements_of(new)


def _how_it_runs(config: Config, benchmark: str) -> tuple[object, ...]:
    about = config.benchmarks[benchmark]
    return about.run, about.setup, about.cpus, {**config.suite.env, **about.env}


def _opened_by(side: Side) -> set[str]:
    """Return the files that it opened in its checkout, or through a link into the working tree."""
    roots = (side.checkout.root, side.context.workspace.root)
    return {str(path.relative_to(root)) for path in side.audit.loaded for root in roots if path.is_relative_to(root)}


def _statements_of(content: bytes) -> set[str]:
    if len(content) > _LARGEST_FILE or b"\0" in content:
        return set()
    text = re.sub(r"(^|[ \t])#.*", "", content.decode(errors="replace"), flags=re.M)
    return {" ".join(statement.split()) for statement in re.split(r"(?<!\\)\n(?!\t)", text.replace("\r", ""))}


def _assigned(statements: Iterable[str]) -> set[str]:
    return set(_ASSIGNED.findall("\n".join(statements)))


def _words(statements: Iterable[str]) -> set[str]:
    return set(re.findall(r"[\w./+-]+", " ".join(statements)))


def _names(statements: Iterable[str]) -> set[str]:
    """Return the words that may be packages or extras, without their versions and the options."""
    return set(re.findall(r"(?<![\w.@/-])[A-Za-z][\w-]*", " ".join(statements)))


def _parts_of_paths(statements: Iterable[str]) -> set[str]:
    """Return each file's and folder's name in them, and each module that they import."""
    imports = " ".join(each for each in statements if each.startswith(("import ", "from ")))
    modules = {f"{word}.py" for word in re.findall(r"\w+", imports)}
    return modules | {part for word in _words(statements) for part in word.split("/")}


def _is_copy(path: Path, users: Path) -> bool:
    """Return whether a side has the user's file, and has not written it."""
    with suppress(OSError):
        return path.is_file() and path.stat().st_mtime == users.stat().st_mtime
    return False
