"""Reaches InfluxDB for a command."""

import os

from benchlog.cli.output import say
from benchlog.influx import pull, settings
from benchlog.influx.deadline import Deadline
from benchlog.influx.push import push
from benchlog.influx.server import Server
from benchlog.judging import lineage
from benchlog.model.runs import MAIN_REFS
from benchlog.record.courier import DEFAULT_DEADLINE, deadline_seconds
from benchlog.record.identity import identify
from benchlog.store import history, outbox
from benchlog.store.database import Store
from benchlog.workspace import Workspace


def command_deadline() -> Deadline:
    """A command goes on for as long as the server answers. A deadline of 0 puts off only the push at exit."""
    return Deadline(deadline_seconds(os.environ) or DEFAULT_DEADLINE, renews=True)


def connect() -> Server:
    return Server(settings.required(os.environ), command_deadline())


def deliver(store: Store) -> None:
    """If there is a server, within the deadline of a program's exit. A problem is one line, and the runs wait."""
    if (server := settings.from_environment(os.environ)) is None:
        return
    outbox.note_server(store)
    if (seconds := deadline_seconds(os.environ)) and (problem := push(store, server, Deadline(seconds)).problem):
        say(problem)


def pull_baseline(store: Store, workspace: Workspace, base: str, commit: str) -> None:
    """The commit's runs from other jobs, and the end of each series of every ref that may be the base."""
    server, git, base_ref = connect(), workspace.git, identify(str(workspace.root))["base_ref"]
    commit = lineage.git_commit(git, commit) or commit
    committed = lineage.git_time(git, commit)
    pull.pull_commit(store, server, commit, since=committed or 0)
    runs = list(history.runs_of(store, lineage.find_commit(store, git, commit) or "")) if commit else []
    named = (base.removeprefix("origin/"), base_ref, workspace.config.base)
    refs = {*named, *MAIN_REFS, *(ref for run in runs for ref in (run.base_ref, run.ref))} - {""}
    tip = lineage.git_commit(git, base or f"origin/{base_ref or MAIN_REFS[0]}")
    fork = git("merge-base", "--end-of-options", commit, tip) if tip else ""
    until = lineage.git_time(git, fork) or (runs[0].commit_time if runs else None)
    pull.pull_latest(store, server, refs, until, history.MOST_RUNS)
