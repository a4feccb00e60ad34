"""`benchlog check`: did this commit get slower?"""

import os
from argparse import ArgumentParser, Namespace

from benchlog.api import remote
from benchlog.cli import github_job, options
from benchlog.cli.output import print_json
from benchlog.errors import BenchlogError
from benchlog.judging import checking as judging
from benchlog.judging import lineage
from benchlog.judging.rules import Check
from benchlog.record.identity import identify
from benchlog.report import markdown, verdicts
from benchlog.store import history
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    options.add_series(parser, "device", "machine")
    parser.add_argument("--commit", type=options.name, default="", help="the commit to judge (the checked-out one)")
    parser.add_argument("--base", type=options.name, default="", metavar="REF", help="whose history to judge it by")
    parser.add_argument("--no-pull", action="store_true", help="use the local store even if INFLUXDB_HOST is set")
    parser.add_argument("--require-baseline", action="store_true", help="exit with 2 if no series has enough history")
    add_comment(parser)
    options.add_formats(parser)


def add_comment(parser: ArgumentParser) -> None:
    parser.add_argument("--comment", action="store_true", help="keep a comment on the pull request up to date")
    parser.add_argument("--comment-key", default="", metavar="KEY", help="tells apart the comments of several jobs")


def run(arguments: Namespace) -> int:
    try:
        check = _check(arguments)
    except BenchlogError as error:
        _publish(arguments, *[markdown.of_error(str(error))] * 2)
        raise
    show(check, arguments)
    if any(result.fails for result in check.results):
        return 1
    if arguments.require_baseline and not check.has_baseline:
        raise BenchlogError(verdicts.advice(check)[-1])
    return 0


def show(check: Check, arguments: Namespace) -> None:
    if arguments.json:
        print_json(verdicts.as_json(check))
    else:
        print(markdown.of_check(check).rstrip() if arguments.markdown else verdicts.for_terminal(check))
    _publish(arguments, markdown.of_check(check, markdown.SUMMARY_LIMIT), markdown.of_check(check))


def _publish(arguments: Namespace, summary: str, comment: str) -> None:
    github_job.add_to_summary(summary)
    if arguments.comment:
        github_job.comment(comment, arguments.comment_key)


def _check(arguments: Namespace) -> Check:
    workspace = Workspace.find()
    pulls = bool(os.environ.get("INFLUXDB_HOST", "").strip()) and not arguments.no_pull
    checkout = identify(str(workspace.root))
    with workspace.writing() if pulls else workspace.reading() as store:
        if pulls:
            try:
                remote.pull_baseline(store, workspace, arguments.base, arguments.commit or checkout["commit"])
            except BenchlogError as error:
                raise BenchlogError(f"no verdict, since the baseline could not be pulled: {error}") from None
        if arguments.commit:
            commit = lineage.find_commit(store, workspace.git, arguments.commit)
            if commit is None:
                raise BenchlogError(f'no run is of the commit "{arguments.commit}"; "benchlog show" lists the runs.')
        else:
            newest = history.newest(store)
            commit = checkout["commit"] or (newest.commit if newest else "")
        selection = options.selection(Namespace(**vars(arguments) | {"commit": ""}))
        return judging.check(store, workspace.git, workspace.config, commit, selection, arguments.base)
