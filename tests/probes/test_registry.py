"""A new probe needs one module and one entry in the registry. This is the example of docs/architecture.md."""

import re

from tests.support.project import REPOSITORY

CUPY = """
from types import SimpleNamespace
waits = []
cuda = SimpleNamespace(Device=lambda: SimpleNamespace(synchronize=lambda: waits.append(1)))
__version__ = "13.0"
asarray = list
"""
PROGRAM = """
from benchlog.probes import registry
registry.PROBES = (("cupy", "asarray", "cupy_probe"),)
registry.attach()
import cupy
with WallTimeEvent("step", sync=True): pass
assert cupy.waits
"""


def test_one_entry_adds_a_probe(project):
    examples = re.findall(r"```py\n(.*?)```", (REPOSITORY / "docs/architecture.md").read_text(), re.S)
    (module,) = (code for code in examples if "def attach" in code)
    project.write("cupy_probe.py", module)
    project.write("cupy.py", CUPY)
    assert project.python(PROGRAM).stderr == ""
    (line,) = project.export()
    assert (line["device"], line["versions"]["cupy"]) == ("CUDA", "13.0")
