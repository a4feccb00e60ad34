"""A real repository of any shape, written in one go, with runs of one series that are judged in this process."""

import subprocess
from contextlib import contextmanager

from benchlog.config.settings import Config
from benchlog.judging.sources import Sources
from benchlog.model.runs import Metric, Run
from benchlog.store.database import open_store
from benchlog.store.tables import run_writer
from benchlog.workspace import git_in
from tests.support.commits import START, noisy

NOISE = noisy(500, size=0.003)


class Graph:
    """Commits are numbered in the order in which they were made, an hour apart."""

    def __init__(self, folder):
        self.folder, self.parents, self.tips, self.measured, self.hashes = folder, [], {}, [], []

    def commit(self, branch, value=None, *, parents=None, ref=None):
        if parents is None:
            parents = [self.tips[branch]] if branch in self.tips else []
        self.tips[branch] = number = len(self.parents)
        self.parents.append(parents)
        if value is not None:
            self.measured.append((number, ref or branch, value * NOISE[number]))
        return number

    def commits(self, branch, values, **options):
        return [self.commit(branch, value, **options) for value in values]

    def branch(self, name, start):
        self.tips[name] = self.tips.get(start, start)

    def merge(self, branch, other, value=None):
        return self.commit(branch, value, parents=[self.tips[branch], self.tips[other]])

    def ancestors(self, number):
        found, stack = set(), list(self.parents[number])
        while stack:
            if (commit := stack.pop()) not in found:
                found.add(commit)
                stack += self.parents[commit]
        return found

    def write(self):
        stream = []
        for number, parents in enumerate(self.parents):
            stream += ["reset refs/made", "commit refs/made", f"mark :{number + 1}"]
            stream += [f"committer t <t@example.invalid> {int(START) + 3600 * number} +0000", "data 0"]
            stream += [f"{'merge' if place else 'from'} :{parent + 1}" for place, parent in enumerate(parents)]
        stream += [f"reset refs/heads/{name}\nfrom :{tip + 1}" for name, tip in self.tips.items()]
        self.folder.mkdir(parents=True, exist_ok=True)
        git(self.folder, "init", "-q", "-b", next(iter(self.tips)))
        git(self.folder, "fast-import", "--quiet", "--export-marks=.git/marks", input="\n".join(stream) + "\n")
        git(self.folder, "update-ref", "-d", "refs/made")
        marks = dict(line.split() for line in (self.folder / ".git/marks").read_text().splitlines())
        self.hashes = [marks[f":{number + 1}"] for number in range(len(self.parents))]
        return self

    def clone(self, *options):
        """Return a fresh clone, which lacks the commits that no branch has."""
        git(self.folder, "clone", "-q", "--no-single-branch", *options, self.folder.as_uri(), "../clone")
        return self.folder.parent / "clone"

    def runs(self, refs=None):
        for number, ref, value in self.measured:
            at, about = START + 3600 * number, {"commit": self.hashes[number], "ref": (refs or {}).get(ref, ref)}
            yield Run(f"{number}/{ref}", "gpt2", at + 60, at, metrics=(Metric("step_wall", value),), **about)

    def lines(self):
        """Return the runs as lines of an export."""
        fields = ("id", "benchmark", "time", "commit_time", "commit", "ref")
        return [
            {name: getattr(run, name) for name in fields} | {"metric": "step_wall", "value": run.metrics[0].value}
            for run in self.runs()
        ]

    @contextmanager
    def sources(self, folder=None, refs=None):
        with open_store(None) as store:
            run_writer.add_all(store, self.runs(refs))
            yield Sources(store, git_in(folder or self.folder), Config(), lambda: ("", ""))


def git(folder, *arguments, input=None):
    subprocess.run(["git", "-C", folder, *arguments], input=input, text=True, check=True, capture_output=True)
