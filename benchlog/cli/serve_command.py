"""`benchlog serve`: the board, on this machine."""

from argparse import ArgumentParser, Namespace

from benchlog.api.browsing import Watcher
from benchlog.board import server
from benchlog.cli import options
from benchlog.cli.output import say
from benchlog.workspace import Workspace


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (127.0.0.1)")
    parser.add_argument("--port", type=options.whole_number, default=6226, help="0 picks a free one (6226)")
    parser.add_argument(
        "--allow-host", action="append", default=[], metavar="NAME", help="another name that the board goes by"
    )


def run(arguments: Namespace) -> int:
    workspace, host = Workspace.find(), arguments.host or "0.0.0.0"
    watcher = Watcher(workspace)
    app = server.application(watcher, server.own_hosts(host, arguments.allow_host))
    listening = server.listen(app, host, arguments.port)
    if not server.is_loopback(host):
        say(f"warning: {host} is beyond loopback. The board has no login, so anyone who can reach it can read it.")
    address = f"[{host}]" if ":" in host else host
    print(f"The board of {workspace.folder} is at http://{address}:{listening.port}/ (Ctrl-C stops it)", flush=True)
    server.judge_ahead(watcher)
    listening.serve_forever()
    return 0
