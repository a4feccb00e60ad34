"""Plays jobs of GitHub Actions through the action's own scripts. The cache follows its documentation."""

import json
import shutil
import sys

import yaml

from tests.support import library
from tests.support.project import REPOSITORY, Project

_STEPS = yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"]
(CACHED,) = (step["with"]["path"] for step in _STEPS if step.get("uses", "").startswith("actions/cache/save"))


class Team:
    def __init__(self, folder, secrets=None, history_branch=""):
        self.origin = Project(folder / "origin")
        self.caches = []
        """(ref, key, folder), the oldest first."""
        self.commits_with_secrets = []
        self._folder, self._secrets, self._history_branch, self._jobs = folder, secrets or {}, history_branch, 0

    def commit(self, branch, seconds, start=None):
        if branch != "main" or (self.origin.folder / ".git").exists():
            self.origin.git("checkout", *(["-b", branch, start] if start else [branch]))
        return library.commit(self.origin, seconds)

    def push(self, branch, **options):
        sha = self.origin.git("rev-parse", branch)
        return self._job(sha, {"EVENT_NAME": "push", "SHA": sha, "REF_NAME": branch}, {}, **options)

    def pull_request(self, number, branch, **options):
        base, head = (self.origin.git("rev-parse", name) for name in ("main", branch))
        self.origin.git("checkout", "-B", f"merge-{number}", base)
        self.origin.git("merge", "--no-ff", branch)
        sha = self.origin.git("rev-parse", "HEAD")
        sides = {"base": {"sha": base, "ref": "main"}, "head": {"sha": head, "ref": branch}}
        github = {"EVENT_NAME": "pull_request", "SHA": sha, "REF_NAME": f"{number}/merge", "BASE_REF": "main"}
        return self._job(sha, github, {"pull_request": {"number": number, **sides}}, **options)

    def merge_queue(self, number, branch, **options):
        """Play an entry of the queue, and merge it if it passes."""
        base, sha = (self.origin.git("rev-parse", name) for name in ("main", branch))
        github = {"EVENT_NAME": "merge_group", "SHA": sha, "REF_NAME": f"gh-readonly-queue/main/pr-{number}-{base}"}
        summary = self._job(sha, github, {"merge_group": {"base_sha": base, "base_ref": "refs/heads/main"}}, **options)
        if not options.get("status"):
            self.origin.git("branch", "-f", "main", sha)
        return summary

    def comment(self, number, branch, **options):
        github = {"EVENT_NAME": "issue_comment", "SHA": self.origin.git("rev-parse", "main"), "REF_NAME": "main"}
        event = {"issue": {"number": number, "pull_request": {}}}
        return self._job(self.origin.git("rev-parse", branch), github, event, **options)

    def _job(self, sha, github, event, *, status=0, cpu="epyc", confirm=False, secrets=True, **env):
        """A fresh runner with a clone of depth 1. Gives the job's summary."""
        self._jobs += 1
        job = Project(self._folder / f"job{self._jobs}")
        temp = job.folder.parent
        job.git("init")
        # As with actions/checkout v6, the remote answers only with settings that are included for this clone alone.
        job.git("remote", "add", "origin", "file:///locked")
        credentials = job.write("../credentials", f'[url "{self.origin.folder.as_uri()}"]\ninsteadOf = file:///locked')
        job.git("config", f"includeIf.gitdir:{job.folder}/.git.path", str(credentials))
        job.git("fetch", "--depth=1", self.origin.folder.as_uri(), sha)
        job.git("checkout", "--detach", sha)
        job.write("../benchlog/bin/benchlog", f'#!/bin/sh\nexec {sys.executable} -m benchlog "$@"').chmod(0o755)
        github |= {"ACTIONS": "true", "RUN_NUMBER": str(self._jobs), "OUTPUT": f"{temp}/output"}
        github |= {"WORKSPACE": str(temp)}  # The checkout has a path.
        github |= {"STEP_SUMMARY": f"{temp}/summary", "EVENT_PATH": str(job.write("../event", json.dumps(event)))}
        job.env |= {f"GITHUB_{name}": value for name, value in github.items()}
        job.env |= {"RUNNER_TEMP": str(temp), "RUNNER_ENVIRONMENT": "github-hosted", "BENCHLOG_MACHINE": cpu}
        job.env |= {"KEY": "bench, nightly", "BASE": "", "BUDGET": "10min", "HISTORY_BRANCH": self._history_branch}
        job.env |= (self._secrets if secrets else {}) | env
        self.commits_with_secrets += [sha] * secrets

        def step(script, *arguments, status=0):
            job.execute(["bash", REPOSITORY / ".github/action" / script, *arguments], status)
            return dict(line.split("=", 1) for line in (temp / "output").read_text().splitlines())

        job.execute(library.COMMAND)
        keys = step("prepare.sh")
        if self._history_branch:
            step("history.sh", "read")
        for prefix in () if self._history_branch else (keys["own"], keys["base"]):
            self._restore(prefix, github["REF_NAME"], temp / CACHED)
        if confirm:
            step("confirm.sh")
        if step("check.sh", status=status).get("save"):
            if self._history_branch:
                step("history.sh", "write")
            else:
                assert "," not in keys["own"]
                self.caches.append((github["REF_NAME"], f"{keys['own']}{self._jobs}", temp / CACHED))
        return (temp / "summary").read_text()

    def _restore(self, prefix, ref, folder):
        """The newest match among the job's own ref's caches, else among the default branch's."""
        for scope in (ref, "main"):
            if saved := [path for owner, key, path in self.caches if owner == scope and key.startswith(prefix)]:
                shutil.copytree(saved[-1], folder, dirs_exist_ok=True)
                return
