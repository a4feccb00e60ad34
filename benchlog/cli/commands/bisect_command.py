"""`benchlog bisect`: the first slow commit between two."""

from argparse import ArgumentParser, Namespace

from benchlog.api.commands.bisection import bisect
from benchlog.cli import options
from benchlog.cli.output import print_json, print_lines, say
from benchlog.model.plain import plain
from benchlog.report.text.bisection_text import in_words
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "benchlog bisect GOOD BAD [--only NAME] [--metric METRIC] [--budget TIME] [--json] [-- COMMAND]"
    parser.add_argument("good", type=options.name, metavar="GOOD", help="a commit that is fast")
    parser.add_argument("bad", type=options.name, metavar="BAD", help="a later one that is slow")
    parser.add_argument("--only", type=options.name, default="", metavar="NAME", help="the benchmark to measure")
    parser.add_argument(
        "--metric", type=options.name, default="", help="the one to follow (the clearest that is slower)"
    )
    options.add_budget(parser, "the longest that it takes (no limit)")
    options.add_json(parser)
    parser.set_defaults(words=[])


def run(arguments: Namespace) -> int:
    workspace = Workspace.find()
    try:
        answer = bisect(
            workspace,
            arguments.good,
            arguments.bad,
            arguments.only,
            arguments.metric,
            arguments.words,
            arguments.budget,
        )
    except KeyboardInterrupt:
        say("interrupted. The same command goes on from here.")
        return 130
    if arguments.json:
        print_json(plain(answer))
    else:
        subjects = {commit: workspace.git().subject(commit) for commit in answer.candidates[:20]}
        print_lines(
            in_words(answer, subjects, workspace.git().subject(answer.merge) if answer.merge else ""), as_markdown=False
        )
    return 0
