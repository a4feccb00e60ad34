"""Runs one of the delivering processes: `python FOLDER exit`, or `python FOLDER live TREE ROOT STORE`.

It is started by its folder's path and not with -m, since the program may have found benchlog by changing `sys.path`.
"""

import os
import sys


def main() -> None:
    folder = sys.path.pop(0)
    sys.path.append(os.path.normpath(os.path.join(folder, os.pardir, os.pardir, os.pardir)))
    if sys.argv[1] == "exit":
        from benchlog.api.delivery import at_exit

        at_exit.main()
    else:
        from benchlog.api.delivery import while_running

        while_running.main(*sys.argv[2:])


if __name__ == "__main__":
    main()
