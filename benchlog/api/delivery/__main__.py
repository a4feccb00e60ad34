"""Runs one of the processes that store and deliver journals.

They are `python FOLDER exit`, `python FOLDER live TREE ROOT STORE` and `python FOLDER backlog ROOT STORE`.

It is started by its folder's path and not with -m, since the program may have found benchlog by changing `sys.path`.
"""

import os
import sys
from contextlib import suppress


def main() -> None:
    folder = sys.path.pop(0)
    sys.path.append(os.path.normpath(os.path.join(folder, os.pardir, os.pardir, os.pardir)))
    if sys.argv[1] == "exit":
        from benchlog.api.delivery import at_exit

        at_exit.main()
    elif sys.argv[1] == "backlog":
        _store_backlog(*sys.argv[2:])
    else:
        from benchlog.api.delivery import while_running

        while_running.main(*sys.argv[2:])


def _store_backlog(root: str, folder: str) -> None:
    """Take in every journal that waits, for the board. After Ctrl-C, the next command goes on from the last piece."""
    from benchlog.errors import BenchlogError
    from benchlog.record.problems import tell
    from benchlog.workspace import Workspace

    try:
        with suppress(KeyboardInterrupt), Workspace.at_root(root, folder).writing():
            pass
    except BenchlogError as error:
        tell(f"{error} The journals are kept.")


if __name__ == "__main__":
    main()
