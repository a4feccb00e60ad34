"""A new probe needs one module and one entry in the registry. This is the example of docs/architecture.md."""

import re

from tests.support.project import REPOSITORY

LIBRARY = """
waits = []
synchronize = lambda: waits.append(1)
__version__ = "13.0"
asarray = list
"""
PROGRAM = """
from benchlog.probes import registry
registry.PROBES = (("tensors", "asarray", "tensors_probe"),)
registry.attach()
import tensors
with WallTimeEvent("step"): pass
assert tensors.waits
"""


def test_one_entry_adds_a_probe(project):
    examples = re.findall(r"```py\n(.*?)```", (REPOSITORY / "docs/architecture.md").read_text(), re.S)
    (module,) = (code for code in examples if "def attach" in code)
    project.write("tensors_probe.py", module)
    project.write("tensors.py", LIBRARY)
    assert project.python(PROGRAM).stderr == ""
    (line,) = project.export()
    assert (line["device"], line["versions"]["tensors"]) == ("CUDA", "13.0")
