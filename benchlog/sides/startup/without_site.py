"""Runs what `python -S` was asked to run, after the `sitecustomize.py` beside it, which -S would leave out."""

import os
import runpy
import sys

if __name__ == "__main__":
    here = os.path.dirname(__file__)
    startup = {"__name__": "without_site", "__file__": os.path.join(here, "sitecustomize.py")}
    with open(startup["__file__"], "rb") as source:
        exec(compile(source.read(), source.name, "exec"), startup)  # Its audit hook needs these globals to last.
    del sys.argv[0]
    first = sys.argv.pop(0) if sys.argv[0] in ("-m", "-c") else ""
    if sys.path[0] == here:  # Else Python was told to put no folder there.
        sys.path[0] = os.getcwd() if first else os.path.dirname(os.path.realpath(sys.argv[0]))
    if first == "-m":
        runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
    elif first == "-c":
        code, sys.argv[0] = sys.argv[0], "-c"
        exec(code, {"__name__": "__main__"})
    else:
        runpy.run_path(sys.argv[0], run_name="__main__")
