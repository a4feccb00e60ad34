"""Pushes to InfluxDB and pulls from it."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from benchlog.influx import pull as pulling
from benchlog.influx import push as pushing
from benchlog.influx import settings
from benchlog.influx.backfill import backfill
from benchlog.influx.deadline import Deadline
from benchlog.influx.pull import Pulled
from benchlog.influx.server import Server
from benchlog.judging import lineage
from benchlog.model.runs import MAIN_REFS
from benchlog.record.courier import DEFAULT_DEADLINE, deadline_seconds
from benchlog.store import history, outbox
from benchlog.store.database import Store
from benchlog.workspace import Workspace


@dataclass(frozen=True)
class Pushed:
    """Counts of runs, and a line for each thing that went wrong."""

    address: str
    delivered: int
    waiting: int
    rejected: int
    problems: list[str]
    fails: bool
    """A rejection fails one push and not every later one, which would teach people to ignore it."""


def is_configured() -> bool:
    return bool(os.environ.get("INFLUXDB_HOST", "").strip())


def command_deadline() -> Deadline:
    """A command goes on for as long as the server answers. A deadline of 0 puts off only the push at exit."""
    return Deadline(deadline_seconds(os.environ) or DEFAULT_DEADLINE, renews=True)


def connect() -> Server:
    return Server(settings.required(os.environ), command_deadline())


def push(workspace: Workspace, *, rejected: bool = False, everything: bool = False) -> Pushed:
    """Deliver what waits; also what the server `rejected` before, or `everything` again."""
    server = settings.required(os.environ)
    with workspace.writing() as store:
        if rejected or everything:
            outbox.queue_again(store, everything=everything)
        delivery = pushing.push(store, server, command_deadline())
        has_new_rejections = outbox.rejections(store, untold=True)[0] > 0
        refused, reason = outbox.rejections(store)
        outbox.mark_rejections_told(store)
    problems = [delivery.problem] if delivery.waiting and delivery.problem else []
    fails = has_new_rejections or bool(problems)
    if refused:
        problems.append(pushing.rejection_message(refused, reason))
    return Pushed(server.address, delivery.delivered, delivery.waiting, refused, problems, fails)


def pull(workspace: Workspace, server: Server, tags: Mapping[str, str], since: float) -> Pulled:
    with workspace.writing() as store:
        return pulling.pull(store, server, tags, since)


def pull_old_rows(
    workspace: Workspace, server: Server, tags: Mapping[str, str], since: float, progress: Callable[[str], None]
) -> tuple[Pulled, str]:
    """Make runs of the rows of tinygrad's own logger, and push their summaries. Also gives that push's problem."""
    with workspace.writing() as store:
        commit_time = partial(lineage.git_time, workspace.git)
        pulled = backfill(store, server, workspace.config, tags, since, commit_time, progress)
        return pulled, pushing.push(store, server.settings, command_deadline()).problem


def deliver(store: Store) -> str:
    """Push within the deadline of a program's exit, if there is a server. Gives the problem, if any."""
    if (server := settings.from_environment(os.environ)) is None:
        return ""
    outbox.note_server(store)
    seconds = deadline_seconds(os.environ)
    return pushing.push(store, server, Deadline(seconds)).problem if seconds else ""


def pull_baseline(store: Store, workspace: Workspace, base: str, commit: str) -> None:
    """The commit's runs from other jobs, and the end of each series of every ref that may be the base."""
    server, git, base_ref = connect(), workspace.git, workspace.checkout()["base_ref"]
    commit = lineage.git_commit(git, commit) or commit
    pulling.pull_commit(store, server, commit, since=lineage.git_time(git, commit) or 0)
    runs = list(history.runs_of(store, lineage.find_commit(workspace.sources(store), commit) or "")) if commit else []
    named = (base.removeprefix("origin/"), base_ref, workspace.config.base)
    refs = {*named, *MAIN_REFS, *(ref for run in runs for ref in (run.base_ref, run.ref))} - {""}
    tip = lineage.git_commit(git, base or f"origin/{base_ref or MAIN_REFS[0]}")
    fork = git("merge-base", "--end-of-options", commit, tip) if tip else ""
    until = lineage.latest_time_up_to(git, fork or commit) or (runs[0].commit_time if runs else None)
    pulling.pull_latest(store, server, refs, until, history.MOST_RUNS)
