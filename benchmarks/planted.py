"""The regressions that `causes` tries. Each was listed, with its right answer, before benchlog was run on it."""

from dataclasses import dataclass, replace

from benchmarks.slowdowns import PLANTED, Planted, Workload

COMPILED = ("markupsafe==3.0.2", "simplejson==3.20.1", "msgpack==1.1.0")
"""These are built from their source archives."""
BUILDS = {
    "markupsafe": "$COMPILE markupsafe/_speedups.c -o markupsafe/_speedups.so",
    "simplejson": "$COMPILE simplejson/_speedups.c -o simplejson/_speedups.so",
    "msgpack": "$CYTHON msgpack/_cmsgpack.pyx && $COMPILE -I. msgpack/_cmsgpack.c -o msgpack/_cmsgpack.so",
}

_IN_THREAD = "from concurrent.futures import ThreadPoolExecutor\npool = ThreadPoolExecutor(1)"
_IN_FORK = "import multiprocessing\npool = multiprocessing.get_context('fork').Pool(1)"
_IN_NEW_THREAD = "(thread := __import__('threading').Thread(target=work)).start(); thread.join()"


def _elsewhere(case: Planted, where: str, setup: str, step: str) -> Planted:
    code = f"{case.workload.setup}\ndef work():\n    {case.workload.step}\n{setup}"
    return replace(case, kind=f"{case.kind}, in {where}", workload=Workload(code, step))


CONCURRENT = (
    _elsewhere(PLANTED[2], "a pool's thread", _IN_THREAD, "pool.submit(work).result()"),
    _elsewhere(PLANTED[5], "a new thread", "", _IN_NEW_THREAD),
    _elsewhere(
        PLANTED[7], "a thread that began earlier", _IN_THREAD + "\npool.submit(int)", "pool.submit(work).result()"
    ),
    _elsewhere(PLANTED[3], "a child process", _IN_FORK, "pool.apply(work)"),
    _elsewhere(PLANTED[12], "a child process", _IN_FORK, "pool.apply(work)"),
)

_ROWS = "rows = [{'name': f'item {n} ' * 8, 'size': n * 7919, 'tags': ['red', 'green']} for n in range(8000)]"
_LOADS = Workload(f"import simplejson\n{_ROWS}\ntext = simplejson.dumps(rows)", "simplejson.loads(text)")
_SPIN = "{{ volatile long spin; for (spin = 0; spin < {}; spin++); }}"
_SIZING = (
    "    output_size = 2;\n    for (i = 0; i < input_chars; i++) {\n"
    "        output_size += ascii_char_size(PyUnicode_READ"
)
NATIVE = (
    Planted(
        "C: a text is scanned again",
        "markupsafe/_speedups.c",
        "\tinp = PyUnicode_1BYTE_DATA(in);\n\toutp = PyUnicode_1BYTE_DATA(out);\n",
        "\tfor (int again = 0; again < 3; again++) {\n"
        "\t\tvolatile Py_ssize_t size = 0;\n\t\tinp = PyUnicode_1BYTE_DATA(in);\n"
        "\t\twhile (inp < inp_end) size += *inp++;\n\t}\n"
        "\tinp = PyUnicode_1BYTE_DATA(in);\n\toutp = PyUnicode_1BYTE_DATA(out);\n",
        Workload(
            "import markupsafe\ntext = 'a <b>bold</b> word ' * 100", "[markupsafe.escape(text) for _ in range(3000)]"
        ),
        ("escape_unicode_kind1",),
    ),
    Planted(
        "C: added work in an encoder",
        "simplejson/_speedups.c",
        _SIZING,
        f"    {_SPIN.format('8 * input_chars')}\n{_SIZING}",
        Workload(f"import simplejson\n{_ROWS}", "simplejson.dumps(rows)"),
        ("ascii_escape_unicode",),
    ),
    Planted(
        "C: allocations in a parser, whose cost is in the interpreter",
        "simplejson/_speedups.c",
        "    /* read a sign if it's there, make sure it's not the end of the string */\n    if (PyUnicode_READ",
        "    for (int again = 0; again < 30; again++) Py_XDECREF(PyUnicode_Substring(pystr, 1, 900));\n"
        "    if (PyUnicode_READ",
        _LOADS,
        ("_match_number_unicode",),
    ),
    Planted(
        "C: added work in a scanner",
        "simplejson/_speedups.c",
        "    void *buf = PyUnicode_DATA(pystr);\n    PyObject *chunks = NULL;\n",
        f"    void *buf = PyUnicode_DATA(pystr);\n    {_SPIN.format(100)}\n    PyObject *chunks = NULL;\n",
        _LOADS,
        ("scanstring_unicode",),
    ),
    Planted(
        "Cython: each value's type is printed",
        "msgpack/_packer.pyx",
        "        cdef bint strict = self.strict_types\n\n        if o is None:",
        "        cdef bint strict = self.strict_types\n        repr(type(o))\n        if o is None:",
        Workload(f"import msgpack\n{_ROWS}", "[msgpack.packb(rows) for _ in range(3)]"),
        ("_pack_inner",),
    ),
)


@dataclass(frozen=True)
class Insertion:
    """A line that is put at the start of a function, or at the end of a module."""

    file: str
    function: str
    line: str
    workload: Workload
    answer: str = ""
    """The module, for import time. For memory it is the line itself."""


def _keeping(case: int, function: str, kept: str) -> Insertion:
    line = f"globals().setdefault('_SEEN', []).append({kept})"
    return Insertion(PLANTED[case].file, function, line, PLANTED[case].workload)


MEMORY = (
    _keeping(2, "skip_chars", "src[pos : pos + 400]"),
    Insertion("tomli/_parser.py", "loads", "lines = [list(__s) for _ in range(300)]", PLANTED[2].workload),
    _keeping(3, "resolve", "dict.fromkeys(range(200))"),
    _keeping(4, "peek", "[index] * 20"),
    _keeping(5, "resolve_or_missing", "dict(self.parent)"),
    _keeping(7, "intranges_contain", "list(ranges)"),
    _keeping(8, "normalize_and_validate", "__import__('copy').deepcopy([[n] for n in range(100)])"),
    Insertion("sqlparse/lexer.py", "get_default_instance", "len(b'x' * 30_000_000)", PLANTED[9].workload),
    _keeping(10, "month", "name.encode() * 3000"),
    _keeping(11, "_isnumber", "__import__('json').loads('[' + '1.5, ' * 100 + '2]')"),
)


def _at_import(file: str, line: str, answer: str = "") -> Insertion:
    module = file.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    return Insertion(file, "", line, Workload(f"import {module}", "pass"), answer or module)


IMPORTS = (
    _at_import("tomli/_re.py", "_TABLE = {n: str(n) for n in range(300_000)}"),
    _at_import("tomli/_parser.py", "import asyncio", "asyncio"),
    _at_import("yaml/resolver.py", "_ALL = [re.compile(f'(a|b){n}[c-z]+') for n in range(1500)]"),
    _at_import("jinja2/lexer.py", "import markdown", "markdown"),
    _at_import("idna/core.py", "from . import uts46data, idnadata; import unittest", "unittest"),
    _at_import("h11/_headers.py", "__import__('time').sleep(0.05)"),
    _at_import(
        "sqlparse/lexer.py", "_KINDS = [__import__('collections').namedtuple('K', 'a b c') for _ in range(900)]"
    ),
    _at_import("dateutil/parser/_parser.py", "import jinja2", "jinja2"),
    _at_import(
        "tabulate/__init__.py", "_WIDTHS = [__import__('unicodedata').category(chr(n)) for n in range(500_000)]"
    ),
    _at_import("markdown/util.py", "import yaml, http.server", "http.server"),
)
