"""The slowdowns that `naming` tries. Each was listed, with its right answers, before benchlog was run on it."""

from dataclasses import dataclass

BENCH = """
from benchlog import BenchEvent, WallTimeEvent
{setup}
for _ in range(12):
    with WallTimeEvent(BenchEvent.STEP):
        {step}
"""
LIBRARIES = {
    "tomli": "tomli==2.0.2",
    "yaml": "pyyaml==6.0.2",
    "jinja2": "jinja2==3.1.6",
    "idna": "idna==3.10",
    "h11": "h11==0.16.0",
    "sqlparse": "sqlparse==0.5.3",
    "dateutil": "python-dateutil==2.9.0.post0",
    "six": "six==1.17.0",
    "tabulate": "tabulate==0.9.0",
    "markdown": "markdown==3.7",
}
"""By the name of the package's folder."""


@dataclass(frozen=True)
class Workload:
    setup: str
    step: str


@dataclass(frozen=True)
class RealCommit:
    """A commit of pypa/packaging. One that made the workload faster is undone, so its parent is the slow side."""

    kind: str
    commit: str
    workload: Workload
    answers: tuple[str, ...]
    is_undone: bool = True


@dataclass(frozen=True)
class Planted:
    """An edit of one file of a released library."""

    kind: str
    file: str
    old: str
    new: str
    workload: Workload
    answers: tuple[str, ...]


_VERSIONS = """
from packaging.version import Version
from packaging.specifiers import Specifier, SpecifierSet
from packaging.utils import canonicalize_version
texts = [f"{n * 7 % 13}.{n * 31 % 17}.{n % 11}" for n in range(1500)]
versions = [Version(text) for text in texts]
"""
_SORT = Workload(_VERSIONS, "sorted(versions)")
_PARSE = Workload(_VERSIONS, "[Version(text) for text in texts]")
_CANONICAL = Workload(_VERSIONS, "[canonicalize_version(text) for text in texts]")
_TOML = Workload(
    """
import tomli
text = "".join(f"[t{n}]\\nid = {n * 7919}\\nratio = {n}.25\\nat = 2020-01-02T03:04:05+01:00\\n" for n in range(200))
""",
    "tomli.loads(text)",
)
_YAML = Workload(
    """
import yaml
text = "".join(f"- name: item{n}\\n  size: {n}\\n  tags: [red, green]\\n" for n in range(40))
""",
    "yaml.load(text, yaml.SafeLoader)",
)
_HTTP = Workload(
    """
import h11
headers = [("Host", "localhost")] + [(f"X-Field-{n}", "some text of an ordinary length") for n in range(12)]
""",
    "[h11.Request(method='GET', target='/', headers=headers) for _ in range(200)]",
)

REAL = (
    RealCommit("an attribute became a property", "39b0432b", _SORT, ("Version._key",), is_undone=False),
    RealCommit(
        "a cached value is computed again",
        "429d0c95",
        Workload(_VERSIONS + "wanted = Specifier('>=3.4')", "[wanted.contains(version) for version in versions]"),
        ("Specifier._compare_greater_than_equal", "Version.__init__"),
    ),
    RealCommit("an object is built twice", "5037c932", _CANONICAL, ("canonicalize_version", "Version.__init__")),
    RealCommit(
        "patterns are compiled on each use",
        "00e4d003",
        Workload(
            "from packaging.requirements import Requirement",
            "[Requirement(f'name{n}[extra]>=1.{n}') for n in range(200)]",
        ),
        ("Tokenizer.__init__",),
    ),
    RealCommit("a fast path is gone", "ee13ba2c", _PARSE, ("Version.__init__",)),
    RealCommit("a hash is no longer kept", "1676a10c", Workload(_VERSIONS, "set(versions)"), ("Version.__hash__",)),
    RealCommit(
        "a constant is built on each call",
        "cf100d20",
        Workload(
            "from packaging.markers import Marker\nmarker = Marker('os_name == \"posix\"')",
            "[marker.evaluate() for _ in range(500)]",
        ),
        ("default_environment",),
    ),
)

PLANTED = (
    Planted(
        "a slower regex, with no function changed",
        "tomli/_re.py",
        'RE_NUMBER = re.compile(\n    r"""\n',
        'RE_NUMBER = re.compile(\n    r"""(?=(?:[\\s\\S]){0,400}?\\x00|)\n',
        _TOML,
        ("parse_value",),
    ),
    Planted("a cache's decorator is gone", "tomli/_re.py", "@lru_cache(maxsize=None)\n", "", _TOML, ("cached_tz",)),
    Planted(
        "a quadratic copy",
        "tomli/_parser.py",
        "while src[pos] in chars:",
        "while (src + ' ')[:-1][pos] in chars:",
        _TOML,
        ("skip_chars",),
    ),
    Planted(
        "a deep copy, whose cost is in the standard library",
        "yaml/resolver.py",
        "self.yaml_implicit_resolvers.get(None, [])",
        "__import__('copy').deepcopy(self.yaml_implicit_resolvers.get('1', []))[:0]",
        _YAML,
        ("BaseResolver.resolve",),
    ),
    Planted(
        "a log call in a hot function",
        "yaml/reader.py",
        "    def peek(self, index=0):\n",
        "    def peek(self, index=0):\n        __import__('logging').getLogger('yaml').debug('peek %d', index)\n",
        _YAML,
        ("Reader.peek",),
    ),
    Planted(
        "a lookup by a copy of a whole dict",
        "jinja2/runtime.py",
        "if key in self.parent:",
        "if key in dict(self.parent):",
        Workload(
            "import jinja2\ntemplate = jinja2.Template('{{ v1 }} {{ v2 }} {{ v3 }}')\n"
            "values = {f'v{n}': n for n in range(500)}",
            "[template.render(values) for _ in range(300)]",
        ),
        ("Context.resolve_or_missing",),
    ),
    Planted(
        "a cache that always misses",
        "jinja2/lexer.py",
        "lexer = _lexer_cache.get(key)",
        "lexer = _lexer_cache.get(key[1:])",
        Workload(
            "import jinja2\nenvironment = jinja2.Environment()",
            "[environment.parse('Hello {{ name }}!') for _ in range(100)]",
        ),
        ("get_lexer", "Lexer.__init__"),
    ),
    Planted(
        "a linear search in place of a binary one",
        "idna/intranges.py",
        "bisect.bisect_left(ranges, tuple_)",
        "next((at for at, edge in enumerate(ranges) if edge >= tuple_), len(ranges))",
        Workload("import idna", "[idna.encode('пример.испытание') for _ in range(60)]"),
        ("intranges_contain",),
    ),
    Planted(
        "a check is made three times",
        "h11/_headers.py",
        '            validate(_field_value_re, value, "Illegal header value {!r}", value)\n',
        '            validate(_field_value_re, value, "Illegal header value {!r}", value)\n' * 3,
        _HTTP,
        ("normalize_and_validate", "validate"),
    ),
    Planted(
        "a sleep",
        "sqlparse/lexer.py",
        "        with cls._lock:\n",
        "        __import__('time').sleep(0.0004)\n        with cls._lock:\n",
        Workload("import sqlparse", "[sqlparse.parse('select a, b from t where c = 1 order by a') for _ in range(10)]"),
        ("Lexer.get_default_instance",),
    ),
    Planted(
        "a system call in a loop",
        "dateutil/parser/_parser.py",
        "    def month(self, name):\n",
        "    def month(self, name):\n        open(__file__, 'rb').close()\n",
        Workload("from dateutil import parser", "[parser.parse('Thu Sep 25 10:36:28 UTC 2003') for _ in range(100)]"),
        ("parserinfo.month",),
    ),
    Planted(
        "a larger argument for a function that did not change",
        "tabulate/__init__.py",
        "    if not _isconvertible(float, string):",
        "    if not _isconvertible(float, str(string).center(4000)):",
        Workload(
            "from tabulate import tabulate\nrows = [[n + 0.5, n * 1.25, n / 8] for n in range(200)]", "tabulate(rows)"
        ),
        ("_isnumber",),
    ),
    Planted(
        "a sorted list is sorted again",
        "markdown/util.py",
        "        if not self._is_sorted:\n",
        "        if self._priority:\n",
        Workload(
            "import markdown\nconverter = markdown.Markdown()\n"
            "text = 'Some *text* with a [link](to) and `code`.\\n\\n' * 40",
            "converter.convert(text)",
        ),
        ("Registry._sort",),
    ),
)
