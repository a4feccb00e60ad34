"""Edits of every kind, each of which makes `work()` of a module slower, and edits that cannot.

In a file, `MOD` stands for the module's name, and `@@` for a number that the edit raises. A file has one text, or else
the base's and the commit's, of which either may be None.
"""

SPIN = "def spin(n):\n    return sum(range(1000 * n))\n"
CHILD = "import subprocess, sys\ndef work():\n    spin(int(subprocess.check_output({})))"
BASE = "class A:\n    def cost(self):\n        return {}\nclass B(A):\n    size = 0\n"
OVERRIDE = "    def cost(self):\n        return {}\n"
COST = "def work():\n    spin(B().cost())"
TWICE = "def often(f):\n    return lambda: [f() for _ in range({})]\n"


def module(text, **others):
    """`others` are the files beside it, with `_` for the dot."""
    versions = (text, text) if isinstance(text, str) else text
    named = {"MOD" + ".".join(f"_{name}".rsplit("_", 1)): each for name, each in others.items()}
    return {"MOD.py": tuple(SPIN + version for version in versions)} | named


SLOWER = {
    "function": module("def work():\n    spin(@@)"),
    "callee": module("import MOD_lib\ndef work():\n    spin(MOD_lib.cost())", lib_py="def cost(): return @@"),
    "method": module(BASE.format("@@") + COST),
    "new override": module((BASE.format(1) + COST, BASE.format(1) + OVERRIDE.format("@@") + COST)),
    "removed override": module((BASE.format(40) + OVERRIDE.format(1) + COST, BASE.format(40) + COST)),
    "new special method": module(
        tuple(
            f"class C:\n    size = 0\n{new}def work():\n    spin(1 if C.__hash__ else 40)"
            for new in ("", "    def __eq__(self, other): ...\n")
        )
    ),
    "property": module("class C:\n    @property\n    def n(self):\n        return @@\ndef work():\n    spin(C().n)"),
    "inner function": module("def make():\n    def work():\n        spin(@@)\n    return work\nwork = make()"),
    "generator": module("def costs():\n    yield @@\ndef work():\n    spin(next(costs()))"),
    "coroutine": module("import asyncio\nasync def cost():\n    return @@\ndef work():\n    spin(asyncio.run(cost()))"),
    "lambda": module("work = lambda: spin(@@)"),
    "import": module(
        tuple(f"from MOD_{name} import N\ndef work():\n    spin(N)" for name in "ab"), a_py="N = 1", b_py="N = 40"
    ),
    "new module": module(
        "try:\n    from MOD_new import N\nexcept ImportError:\n    N = 1\ndef work():\n    spin(N)",
        new_py=(None, "N=@@"),
    ),
    "constant": module("N = @@\ndef work():\n    spin(N)"),
    "class attribute": module("class C:\n    n = @@\ndef work():\n    spin(C.n)"),
    "default": module("def work(n=@@):\n    spin(n)"),
    "computed default": module("N = []\ndef other(n=N.append(@@)): ...\ndef work():\n    spin(N[0])"),
    "new decorator": module(tuple(f"{TWICE.format(40)}{line}def work():\n    spin(1)" for line in ("", "@often\n"))),
    "decorator's body": module(TWICE.format("@@") + "@often\ndef work():\n    spin(1)"),
    "bare thread": module(
        "import _thread, queue\ndef cost(out):\n    out.put(@@)\n"
        "def work():\n    _thread.start_new_thread(cost, (out := queue.Queue(),))\n    spin(out.get())"
    ),
    "forked child": module(
        "import os\ndef cost():\n    os._exit(@@)\ndef work():\n    os.fork() or cost()\n    spin(os.wait()[1] >> 8)"
    ),
    "child": module(CHILD.format("[sys.executable, 'MOD_child.py']"), child_py="def f():\n    print(@@)\nf()"),
    "isolated child": module(CHILD.format("[sys.executable, '-IS', 'MOD_child.py'], env={}"), child_py="print(@@)"),
    "shell script": module(CHILD.format("['sh', 'MOD_cost.sh']"), cost_sh="echo @@"),
    "flag for a shell": module(
        CHILD.format("'[ -f MOD_flag.txt ] && echo 40 || echo 1', shell=True"), flag_txt=(None, "")
    ),
    "data file": module("def work():\n    spin(int(open('MOD_n.txt').read()))", n_txt="@@"),
    "package data": module("def work():\n    spin(int(__loader__.get_data(__file__[:-3] + '_n.txt')))", n_txt="@@"),
    "flag file": module(
        "import os\ndef work():\n    spin(40 if os.path.exists('MOD_flag.txt') else 1)", flag_txt=(None, "")
    ),
    "flag for native code": module(
        "import ctypes\ndef work():\n    spin(1 if ctypes.CDLL(None).access(b'MOD_flag.txt', 0) else 40)",
        flag_txt=(None, ""),
    ),
    "size of a file": module("import os\ndef work():\n    spin(os.path.getsize('MOD_n.txt'))", n_txt=("x", "x" * 40)),
    "listed folder": module("import os\ndef work():\n    spin(len(os.listdir('MOD_rows')) ** 6)")
    | {"MOD_rows/1": "", "MOD_rows/2": (None, "")},
    "comment that is read": module("def work():\n    spin(int(open(__file__).read().split()[-1]))\n# @@"),
    "source that is read": module(
        "import inspect\ndef jit():\n    return @@\ndef work():\n    spin(int(inspect.getsource(jit).split()[-1]))"
    ),
}
"""Each makes only the tests that use its module differ."""

SLOWER_FOR_ALL = {
    "docstring that is read": module("def n():\n    '@@'\ndef work():\n    spin(int(n.__doc__))"),
    "function that is looked for": module(
        "import MOD_lib\ndef work():\n    spin(1 if hasattr(MOD_lib, 'fast') else 40)", lib_py=("def fast(): ...", "")
    ),
    "function on a random path": module(
        "import random\ndef rare():\n    spin(1000 * @@)\ndef helper():\n    rare()\nLUCK = random.random()\n"
        "def work():\n    helper() if LUCK < 0.05 else spin(1)"
    ),
    "function on every third run": module(
        "def rare():\n    spin(@@)\nwith open('MOD.count', 'a+') as file:\n    RUN = file.tell()\n    file.write('.')\n"
        "def work():\n    rare() if RUN % 3 == 2 else spin(1)"
    ),
    "native code": module(
        "import ctypes, subprocess\nsubprocess.run('cc -shared -o MOD.so MOD_lib.c', shell=True, check=True)\n"
        "native = ctypes.CDLL('./MOD.so')\ndef work():\n    spin(native.cost())",
        lib_c="int cost(void) { return @@; }",
    ),
}
"""With any of these, no test of the command is identical."""

WORK = "def work():\n    spin(1)\n"
HARMLESS = {
    "comment": module(f"# @@\n{WORK}"),
    "docstring": module("def work():\n    '@@'\n    spin(1)"),
    "layout": module((WORK, "\n\ndef work( ):\n  spin(\n    1,\n  )")),
    "another function": module(f"{WORK}def other(n=@@):\n    spin(@@)"),
    "another method": module(f"{WORK}class C:\n    def other(self):\n        spin(@@)"),
    "new function": module((WORK, f"def other():\n    spin(1)\n{WORK}")),
    "branch that is not taken": module("def other():\n    spin(@@)\ndef work(n=1):\n    spin(n) if n else other()"),
    "another module": module(WORK, other_py="N = @@"),
    "another data file": module(WORK, n_txt="@@", new_md=(None, "news")),
}


def files_of(edit, name, side, number=40):
    """The files of the base (side 0) or of the commit (side 1). One that is absent has None."""
    found = {}
    for file, versions in edit.items():
        text = versions if isinstance(versions, str) else versions[side]
        found[file.replace("MOD", name)] = text and text.replace("MOD", name).replace("@@", str(number**side))
    return found
