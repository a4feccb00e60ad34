"""What `forked.py` loads once, so that no command has to: also the modules that commands load only when needed."""

import gc
from importlib import import_module
from importlib.util import find_spec
from pkgutil import walk_packages

from benchlog import api, cli, config, importers, suite
from benchlog.config import validation
from tests.support.forked import COMMANDS

names = [f"benchlog.cli.{cli.COMMANDS[command][0]}" for command in COMMANDS]
for package in (api, config, importers, suite):
    names += [module.name for module in walk_packages(package.__path__, f"{package.__name__}.")]
names = [name for name in names if not name.endswith("__main__")]
if find_spec("matplotlib"):  # The environments of the other Pythons lack it.
    names += ["matplotlib.figure", "matplotlib.backends.backend_agg"]
for name in [*names, "requests", "pynvml", "tabulate"]:
    import_module(name)
validation.adapter()
gc.freeze()  # Or each child's first collection would copy all of this memory.
