"""Every question that benchlog asks git, but for the few that a measured program asks in `record/`."""

import os
import re
import subprocess
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from benchlog.errors import BenchlogError
from benchlog.model.explanations import Diff
from benchlog.model.runs import MAIN_REFS

MOST_ANCESTORS = 20_000
"""How far back git is asked. That takes about a fifth of a second."""
_KEPT_ANCESTRIES = 16  # Each can take megabytes, and a site asks for those of hundreds of commits.
_LONGEST_QUESTION, _LONGEST_FETCH = 60, 300
_BRANCHES = ("refs/heads/", "refs/remotes/origin/")
_SOURCES = [f"*.{end}" for end in ("py", "pyx", "pxi", "c", "h", "cc", "cpp", "cxx", "hpp", "rs")]
_PATCH = ("--no-color", "--no-ext-diff", "--no-textconv", "--find-renames", "--unified=0", "--no-prefix")
_CHANGING = ("--no-merges", "--full-history", "--no-show-signature", "--format=%H", "-z", "--end-of-options")
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)")


@dataclass(frozen=True)
class Ancestry:
    """Some commits and their ancestors."""

    parents: Mapping[str, Sequence[str]]
    """Of each commit, newest first. Where the list is cut, a commit's parents are not among the keys."""
    cut_at: Mapping[str, float]
    """The commits whose parents git did not list, with their times. It is empty if the history is whole."""


class Git:
    """One repository. Where git is missing or knows no answer, the answer is empty.

    It remembers its answers about commits and refs, so make a new one after they may have changed.
    """

    def __init__(self, root: Path | None, env: Mapping[str, str] | None = None, default_branch: str = "") -> None:
        """Prepare to ask about a repository.

        With no `root` there is no repository. `default_branch` is the one that the CI service names.
        """
        self._root, self._env, self._default_branch = root, {**(env or {}), "GIT_TERMINAL_PROMPT": "0"}, default_branch
        self._answers: dict[tuple[str, ...], str] = {}
        self._ancestries: dict[tuple[str, ...], Ancestry] = {}

    # Commits

    def commit(self, name: str) -> str:
        """Return the full hash that a name stands for."""
        return self._ask("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}") if name else ""

    def time(self, commit: str) -> float | None:
        seconds = self._show(commit, "%ct")
        return float(seconds) if seconds.isdecimal() else None

    def subject(self, commit: str) -> str:
        return self._show(commit, "%s")

    def latest_time_up_to(self, commit: str) -> float | None:
        """Return the latest time of a commit and its recent ancestors. That is its own, unless it is backdated."""
        if not commit:
            return None
        lines = self._ask("rev-list", "--timestamp", "--max-count=300", "--end-of-options", commit, "--")
        return max((float(line.split()[0]) for line in lines.splitlines()), default=None)

    def parents(self, commit: str) -> list[str]:
        """List a commit's parents. The raw object names them even in a shallow clone, where `git log` hides them."""
        header = self._ask("cat-file", "commit", "--end-of-options", commit).partition("\n\n")[0]
        return re.findall(r"^parent (\w+)$", header, re.M)

    def present(self, hashes: Iterable[str]) -> set[str]:
        """Return those of the full hashes whose commits are here. A partial clone fetches nothing for this."""
        if not (listed := "\n".join(hashes)):
            return set()
        question = ("rev-list", "--no-walk=unsorted", "--ignore-missing", "--missing=allow-any", "--stdin")
        return set(self._run(question, f"{listed}\n".encode()).stdout.decode().split())

    # History

    def ancestry(self, tips: Sequence[str]) -> Ancestry:
        """Return the tips with their ancestors, as far back as MOST_ANCESTORS."""
        if not tips:
            return Ancestry({}, {})
        if (found := self._ancestries.get(key := tuple(tips))) is None:
            options = ("--parents", "--timestamp", f"--max-count={MOST_ANCESTORS}", "--end-of-options")
            listing = self._run(("rev-list", *options, *tips, "--")).stdout.decode()
            rows = [line.split() for line in listing.splitlines()]
            parents = {row[1]: row[2:] or (self.parents(row[1]) if self.is_shallow() else []) for row in rows}
            cut_at = {row[1]: float(row[0]) for row in rows if any(p not in parents for p in parents[row[1]])}
            found = Ancestry(parents, cut_at)
            self._ancestries = dict([*self._ancestries.items(), (key, found)][-_KEPT_ANCESTRIES:])
        return found

    def merge_base(self, commit: str, *others: str) -> str:
        """Return the newest ancestor that the commit shares with any of the others."""
        return self._ask("merge-base", "--end-of-options", commit, *others) if commit and any(others) else ""

    def count_between(self, earlier: str, later: str) -> int:
        """Count the commits that the later one has and the earlier lacks, itself included."""
        if not earlier or not later:
            return 0
        return int(self._ask("rev-list", "--count", "--end-of-options", f"{earlier}..{later}", "--") or 0)

    def commits_in(self, commits: str, *, first_parents: bool = False, most: int = MOST_ANCESTORS) -> list[str]:
        """List the commits of a range such as v1.0..main, newest first."""
        options = (f"--max-count={most}", *(["--first-parent"] if first_parents else []))
        return self._ask("rev-list", *options, "--end-of-options", commits, "--").split()

    def commits_changing(self, last: str, earlier: Sequence[str], ignored_file: str) -> list[str]:
        """List the commits up to `last` that the earlier ones lack, but for merges and edits of that file alone."""
        paths = [".", f":(exclude,literal){ignored_file}"] if ignored_file else ["."]
        return self._names("log", *_CHANGING, last, *(f"^{commit}" for commit in earlier), "--", *paths)

    def is_shallow(self) -> bool:
        return self._ask("rev-parse", "--is-shallow-repository") == "true"

    # Refs

    def tips(self, branch: str) -> list[str]:
        """List the commits of the local branch and of the remote's, either of which may be ahead."""
        commits = (self.commit(name) for name in (branch, f"origin/{branch}") if branch)
        return list(dict.fromkeys(filter(None, commits)))

    def default_branch(self) -> str:
        """Return the remote's default branch, or else whichever of the usual ones this clone has."""
        remote = self._ask("symbolic-ref", "--quiet", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
        return next((name for name in (self._default_branch, remote, *MAIN_REFS) if self.tips(name)), "")

    def renamed_to(self, branch: str) -> str:
        """Return the present name of a branch that was renamed in this clone."""
        options = ("--walk-reflogs", "--branches", "--no-show-signature", "--format=%gD %gs")
        for line in self._ask("log", *options, "--grep-reflog=^Branch: renamed ", "--").splitlines():
            if f" renamed refs/heads/{branch} to " in line:
                return _without_prefix(line.partition("@{")[0])
        return ""

    def stored_name(self, name: str) -> str:
        """Return the ref that runs of a branch or a tag are stored under: main for origin/main."""
        return _without_prefix(self._full_name(name)) or name

    def branch_name(self, name: str) -> str:
        """Return the stored name of the branch that `name` is. It is empty for a tag or a commit."""
        return self.stored_name(name) if self._full_name(name).startswith(_BRANCHES) else ""

    def detached_head(self) -> str:
        """Return the checked-out commit if it is on no branch, as in most CI jobs."""
        return self.commit("HEAD") if self._full_name("HEAD") == "HEAD" else ""

    def fork_from_default(self, commit: str) -> str:
        """Return where the commit's branch left the default branch. It is empty if the commit is on that branch."""
        fork = self.merge_base(commit, *self.tips(self.default_branch()))
        return "" if fork == commit else fork

    def tags(self) -> dict[str, str]:
        """Return the commit of each tag, by its name."""
        layout = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
        return {row[0]: row[-1] for row in map(str.split, self._ask("for-each-ref", layout, "refs/tags").splitlines())}

    def state_of_refs(self) -> str:
        """Return text that changes whenever a ref moves."""
        return self._ask("show-ref", "--head")

    # Files. Names are relative to the repository's root.

    def changed_lines(self, *commits: str) -> Diff:
        """Return the change in source files between two commits, or between one and the working tree."""
        question = ("-c", "core.quotePath=false", "diff", *_PATCH, "--end-of-options", *commits, "--", *_SOURCES)
        return parse_patch(self._ask(*question))

    def differing_files(self, commit: str) -> list[str]:
        """List the tracked files that are not the same in the working tree as at the commit."""
        return self._names("diff", "--name-only", "--no-renames", "--ignore-submodules=dirty", "-z", commit, "--")

    def files_changed_in(self, commits: str) -> list[str]:
        return self._names("log", "--name-only", "--no-renames", "--format=", "-z", commits, "--")

    def tracked_files(self, *, with_submodules: bool = False) -> list[str]:
        return self._names("ls-files", "-z", *(["--recurse-submodules"] if with_submodules else []))

    def lfs_files(self) -> list[str]:
        return self._names("ls-files", "-z", "--", ":(attr:filter=lfs)")

    def files_with(self, texts: Iterable[str]) -> list[str]:
        """List the tracked text files that hold any of these texts."""
        done = self._run(("grep", "-lzIF", "-f", "-"), b"\n".join(map(os.fsencode, texts)))
        if done.returncode > 1:
            raise BenchlogError("git grep failed; check the repository.")
        return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]

    def index_entries(self) -> list[str]:
        """List each tracked file as its mode, its object and its stage, and then a tab and its name."""
        return self._names("ls-files", "--stage", "-z")

    def untracked(self, under: str = ".") -> list[str]:
        """List the untracked files, ignored or not. A folder with no tracked file stands for all that it holds."""
        return self._names("ls-files", "--others", "--directory", "-z", "--", under)

    def unignored_files(self) -> list[str]:
        """List the untracked files that git does not ignore."""
        return self._names("ls-files", "--others", "--exclude-standard", "-z")

    def file_at(self, commit: str, name: str) -> bytes | None:
        done = self._run(("cat-file", "blob", f"{commit}:{name}"))
        return None if done.returncode else done.stdout

    def forget_worktrees(self, removed: Path) -> None:
        """Have git forget its worktrees under a folder that is gone, and none of the user's own."""
        for line in os.fsdecode(self._run(("worktree", "list", "--porcelain")).stdout).splitlines():
            if line.startswith(f"worktree {removed}/"):
                self._run(("worktree", "remove", "--force", "--force", line.removeprefix("worktree ")))

    # The remote

    def remote_branches(self, names: Sequence[str]) -> list[str] | None:
        """List those of the branches that the remote has, or return None if it does not answer."""
        done = self._run(("ls-remote", "--heads", "origin", *names), seconds=_LONGEST_FETCH)
        listed = os.fsdecode(done.stdout)
        return None if done.returncode else [name for name in names if f"\trefs/heads/{name}\n" in listed]

    def fetch(self, depth: int, commit: str, branches: Sequence[str]) -> None:
        """Fetch that many commits behind a commit and the branches. A fetch that is refused changes nothing."""
        tips = [f"+refs/heads/{branch}:refs/remotes/origin/{branch}" for branch in branches]
        self._run(
            ("fetch", "--quiet", "--no-tags", f"--depth={depth}", "origin", commit, *tips), seconds=_LONGEST_FETCH
        )
        self._answers, self._ancestries = {}, {}

    def _show(self, commit: str, layout: str) -> str:
        options = ("--no-patch", "--no-show-signature", f"--format={layout}", "--end-of-options")
        return self._ask("show", *options, commit) if commit else ""

    def _full_name(self, name: str) -> str:
        return self._ask("rev-parse", "--symbolic-full-name", "--verify", "--quiet", "--end-of-options", name)

    def _ask(self, *arguments: str) -> str:
        if arguments not in self._answers:
            done = self._run(arguments)
            self._answers[arguments] = "" if done.returncode else done.stdout.decode(errors="replace").strip()
        return self._answers[arguments]

    def _names(self, *arguments: str) -> list[str]:
        """Return the file names that git lists. An empty list would be a wrong answer, so a failure is an error."""
        if (done := self._run(arguments)).returncode:
            cause = " ".join(done.stderr.decode(errors="replace").split()[-40:])
            raise BenchlogError(f"git {arguments[0]} failed ({cause}); check the repository.")
        return [os.fsdecode(name) for name in done.stdout.split(b"\0") if name]

    def _run(
        self, arguments: Sequence[str], given: bytes = b"", seconds: float = _LONGEST_QUESTION
    ) -> subprocess.CompletedProcess[bytes]:
        command = ["git", "-C", str(self._root), *arguments]
        try:
            if self._root is not None:
                return subprocess.run(command, input=given, capture_output=True, timeout=seconds, env=self._env)
        except subprocess.TimeoutExpired:
            if seconds == _LONGEST_QUESTION:
                raise BenchlogError(f'git {arguments[0]} did not answer in {seconds} s; run "git gc".') from None
        except (OSError, ValueError):
            pass  # git is not installed, or the name holds a NUL.
        return subprocess.CompletedProcess(command, 1, b"", b"it could not be run")


def _without_prefix(ref: str) -> str:
    return ref.removeprefix("refs/heads/").removeprefix("refs/remotes/origin/").removeprefix("refs/tags/")


def parse_patch(patch: str) -> Diff:
    """Read which lines a patch changes. Blank lines and comments are left out, since they change no function."""
    lines: dict[str, dict[str, list[int]]] = {"-": defaultdict(list), "+": defaultdict(list)}
    renamed = {}
    files = {"-": "", "+": ""}
    numbers: dict[str, int] = {}  # Of the next line on each side. It is empty in a file's header.
    for line in patch.split("\n"):
        sign = line[:1]
        if line.startswith("diff "):
            numbers = {}
        elif hunk := _HUNK.match(line):
            numbers = {"-": int(hunk[1]), "+": int(hunk[2])}
        elif sign in numbers:
            if (text := line[1:].strip()) and not text.startswith(("#", "//")):
                lines[sign][files[sign]].append(numbers[sign])
            numbers[sign] += 1
        elif line.startswith(("--- ", "+++ ")):
            files[sign] = line[4:].removesuffix("\t")
        elif line.startswith("rename from "):
            files["-"] = line.removeprefix("rename from ")
        elif line.startswith("rename to "):
            renamed[files["-"]] = line.removeprefix("rename to ")
    return Diff(dict(lines["-"]), dict(lines["+"]), renamed)
