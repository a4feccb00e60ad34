"""Pushes to InfluxDB and pulls from it."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from benchlog.influx import fetch, server_settings
from benchlog.influx import pull as pulling
from benchlog.influx import push as pushing
from benchlog.influx.client import Server
from benchlog.influx.pull import Pulled
from benchlog.influx.tinygrad_rows import backfill
from benchlog.judging import lineage
from benchlog.model.http import Deadline
from benchlog.model.runs import MAIN_REFS
from benchlog.record.journal.delivery import DEFAULT_DEADLINE, deadline_seconds
from benchlog.store import outbox, series_history
from benchlog.store.database import Store
from benchlog.store.tables import detail_places
from benchlog.workspace import Workspace

_PULLED_ANCESTORS = 1000
_MOST_OTHER_REFS = 3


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
    """Return the deadline for a command's requests.

    A command goes on for as long as the server answers. A deadline of 0 puts off only the push at exit.
    """
    return Deadline(deadline_seconds(os.environ) or DEFAULT_DEADLINE, renews=True)


def connect() -> Server:
    return Server(server_settings.required(os.environ), command_deadline())


def push(workspace: Workspace, *, rejected: bool = False, everything: bool = False) -> Pushed:
    """Deliver what waits; also what the server `rejected` before, or `everything` again."""
    server = server_settings.required(os.environ)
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


def pull(workspace: Workspace, server: Server, tags: Mapping[str, str], since: float, whole: bool = False) -> Pulled:
    """Add the runs that have these tags. A branch's are also those of its ancestors, under whatever ref.

    With `whole`, also fetch their samples, curves and other details.
    """
    git = workspace.git()
    with workspace.writing() as store:
        ancestors = list(git.ancestry(git.tips(tags.get("ref", ""))).parents)[:_PULLED_ANCESTORS]
        pulled = pulling.pull(store, server, tags, since, ancestors=ancestors)
        if whole:
            for id in detail_places.unfetched(store, pulled.ids):
                fetch.for_pages(store, server, id)
            for id in pulled.ids:
                fetch.whole_tracks(store, server, id)
        return pulled


def pull_old_rows(workspace: Workspace, server: Server, tags: Mapping[str, str], since: float) -> tuple[Pulled, str]:
    """Make runs of the rows of tinygrad's own logger, and push their summaries. Also gives that push's problem."""
    with workspace.writing() as store:
        pulled = backfill(store, server, workspace.config, tags, since, workspace.git().time)
        return pulled, pushing.push(store, server.settings, command_deadline()).problem


def deliver(store: Store) -> str:
    """Push within the deadline of a program's exit, if there is a server. Gives the problem, if any."""
    if (server := server_settings.from_environment(os.environ)) is None:
        return ""
    outbox.note_server(store)
    seconds = deadline_seconds(os.environ)
    return pushing.push(store, server, Deadline(seconds)).problem if seconds else ""


def pull_baseline(store: Store, workspace: Workspace, base: str, commit: str) -> None:
    """Add the commit's runs from other jobs, its ancestors' runs, and the end of each ref that may be its base."""
    server, git, base_ref = connect(), workspace.git(), workspace.checkout()["base_ref"]
    commit = git.commit(commit) or commit
    runs = []
    if commit:
        pulling.pull_commit(store, server, commit, since=git.time(commit) or 0)
        runs = list(series_history.runs_of(store, lineage.find_commit(workspace.sources(store), commit) or ""))
    named = (base.removeprefix("origin/"), base_ref, workspace.config.base, git.default_branch())
    refs = {*named, *MAIN_REFS, *(ref for run in runs for ref in (run.base_ref, run.ref))} - {""}
    tip = git.commit(base or f"origin/{base_ref or git.default_branch() or MAIN_REFS[0]}")
    fork = git.merge_base(commit, tip)
    until = git.latest_time_up_to(fork or commit) or (runs[0].commit_time if runs else None)
    pulling.pull_latest(store, server, refs, until, series_history.MOST_RUNS)

    ancestry = git.ancestry(list(filter(None, [git.commit(commit)])))
    if not (recent := list(ancestry.parents)[: series_history.MOST_RUNS]):
        return
    if fork:
        recent = list(dict.fromkeys([*recent, *git.commits_in(fork, most=series_history.MOST_RUNS)]))
    # The refs above were pulled only as far as the fork, and the commit's own branch may go on from there.
    whole_refs = refs - {run.ref for run in runs} if fork not in ("", commit) else refs
    pulling.pull_commits(store, server, recent, min(git.time(end) or 0 for end in (commit, recent[-1])), whole_refs)
    # A ref that several ancestors were recorded under, such as the branch's former name, has older ones too.
    stored = series_history.commits(store)
    counts = Counter(ref for each in recent if each in stored for ref in stored[each].refs if ref not in refs)
    if others := [ref for ref, count in counts.most_common(_MOST_OTHER_REFS) if ref and count > 1]:
        pulling.pull_latest(store, server, others, git.latest_time_up_to(commit), series_history.MOST_RUNS)
