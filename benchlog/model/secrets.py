"""Says what a secret is, and hides it in all that benchlog keeps or shows: runs, commands, logs and messages."""

import functools
import json
import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeVar

T = TypeVar("T")
HIDDEN = "***"

_CLEAR_NAME = r"token(?!i[sz])|secret|passw|passphrase|credential|webhook|api_?key"
_NAME = re.compile(rf"{_CLEAR_NAME}|(?:^|[\W_])(?:key|pass|pwd|auth|pat)(?:$|[\W_])", re.I)
_NOT_SECRET = ("PWD", "OLDPWD", "SSH_AUTH_SOCK", "CACHE_KEY", "BUILDKITE_STEP_KEY", "BUILDKITE_GROUP_KEY")
_SHORTEST = 6
_LOGIN_IN_URL = r"(?<=://)[^/\s\0]+(?=@)"
_KNOWN_PREFIX = r"\b(?:bearer |basic |gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|sk-)[\w=+/-]{16,}"
_TELLTALE = re.compile(f"{_LOGIN_IN_URL}|{_KNOWN_PREFIX}", re.I)
_TELLTALE_STARTS = ("://", "bearer ", "basic ", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "pat", "hf_", "xox", "sk-")
_NAMED_VALUE = re.compile(r"([\w.-]+)[\"']?\s*[=:]\s*[\"']?([^\s\"',;)]+)")

_IS = r"""(?:\\?["'])?(?:=|: ?)(?:\\?["'])?"""
_VALUE = r"""[^\s\0"'\\&,;\])$*][^\s\0"'\\&,;\])]"""
_RANDOM = r"(?=[\w+/.~-]*\d)(?=[\w+/.~-]*[a-z])[\w+/.~-]{12,}=*"
_NAME_ENDS = tuple(rf"""{word}[=:"'\\]""" for word in ("token", "secret", "key"))
_FORMS = (
    (("://",), r"""(://)[^/\s\0"]+(?=@)"""),
    (("://",), r"(://hooks\.slack\.com/services/)[\w/-]+"),
    (
        (r"\?\w", r"&\w"),
        rf"(?i)([?&][\w-]{{0,30}}(?:token|secret|password|credential|signature|api[_-]?key)=){_VALUE}*",
    ),
    ((r"\?\w", r"&\w"), rf"(?i)([?&](?:key|sig|auth|jwt)=)(?=[^&\s]{{16}}){_VALUE}*"),
    (("passw", "passphrase"), rf"(?i)(pass(?:word|wd|phrase){_IS}|-pass(?:word|wd|phrase) +(?!-)){_VALUE}{{5,}}"),
    (_NAME_ENDS, rf"(?i)((?:token|secret|(?:api|access|secret)[_-]?key){_IS}){_RANDOM}"),
    (
        ("token ", "secret ", "key (?<=[-_ist]key )"),
        rf"(?i)(--[\w-]{{0,30}}(?:token|secret|(?:api|access|secret)[_-]?key) +(?!-)){_RANDOM}",
    ),
    (("bearer ",), rf"(?i)(bearer ){_RANDOM}"),
    (("gh[pousr]_", "hf_"), r"()(?:gh[pousr]|hf)_[A-Za-z0-9]{30,}"),
    (("pat[_-]", "xox"), r"()(?:github_pat_|glpat-|xox[a-z]-(?=\d))[\w-]{20,}"),
    (("sk-",), r"()sk-(?:(?:proj|ant|svcacct)-[\w-]{32,}|[A-Za-z0-9]{32,})"),
)
"""The forms of secrets in a run: hints that make a search worth its time, and a pattern whose first group is kept.

They are narrower than those for logs, since `hf_Bert_large_inference` and `sort[key=name]` are names of benchmarks.
"""
_COMMIT_FIELDS = ("commit", "head", "base")


def shares_source(env: Mapping[str, str]) -> bool:
    """Return whether source code may go to InfluxDB and into a site."""
    return env.get("BENCHLOG_PUSH_SOURCE", "").strip() == "1"


def is_secret(name: str, value: str) -> bool:
    """Return whether a variable or an option holds a secret. A small number, as in MAX_TOKENS=512, is none."""
    is_small_number = value.isdecimal() and len(value) < _SHORTEST
    return name not in _NOT_SECRET and not is_small_number and bool(_NAME.search(name))


def in_environment(env: Mapping[str, str]) -> dict[str, str]:
    """Return the name of each secret variable by its value. Very short values would match any text."""
    return {value: name for name, value in env.items() if is_secret(name, value) and len(value) >= _SHORTEST}


def seem_to_hold_one(words: Sequence[str], placeholder: str) -> bool:
    """Return whether a command has, say, --token abc, password=abc or a URL with a login.

    A value that begins with `placeholder` has been taken out already.
    """
    named = [(match[1], match[2]) for word in words for match in _NAMED_VALUE.finditer(word)]
    for text in (words, *(word.split() for word in words)):
        named += [(name, value) for name, value in pairwise(text) if re.fullmatch(r"--?[\w-]+", name)]
    if any(is_secret(name, value) and not value.startswith((placeholder, "-", "$")) for name, value in named):
        return True
    return any(_TELLTALE.search(word) or _without_forms(word) != word for word in words)


def hide(text: str, env: Mapping[str, str]) -> str:
    """Return the text with stars for the environment's secrets, for logins in URLs and for well-known tokens."""
    for spelling in _spellings(tuple(in_environment(env))):
        text = text.replace(spelling, HIDDEN)
    lower = text.lower()
    if any(start in lower for start in _TELLTALE_STARTS):  # The pattern alone is slow on a gigabyte of output.
        text = _TELLTALE.sub(HIDDEN, text)
    return _without_forms(text)


class Redactor:
    """Hides secrets in a run's text.

    Stars in a name would split or merge histories, so it leaves a variable's value that could be an ordinary word, such
    as that of POSTGRES_PASSWORD=postgres.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        values = (value for value, name in in_environment(env).items() if _is_no_word(name, value.strip()))
        self._spellings = _spellings(tuple(values))
        self._short_text = functools.lru_cache(maxsize=4096)(self._text)

    def text(self, text: str) -> str:
        return self._short_text(text) if len(text) < 500 else self._text(text)

    def _text(self, text: str) -> str:
        for spelling in self._spellings:
            text = text.replace(spelling, HIDDEN)
        return _without_forms(text)

    def value(self, value: T) -> T:
        """Redact all text in nested dataclasses, dicts, lists and tuples."""
        redacted: T = self._value(value)
        return redacted

    def _value(self, value: Any, name: object = "") -> Any:
        if isinstance(value, str):
            is_commit = name in _COMMIT_FIELDS and re.fullmatch("[0-9a-f]{40}", value)
            return value if is_commit or name == "id" else self.text(value)
        if isinstance(value, dict):
            return {self._value(key): self._value(item, key) for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(item if type(item) is float else self._value(item) for item in value)
        if value is None or isinstance(value, int | float):
            return value
        import dataclasses  # A measured program redacts none, and this would add 8 ms to its first block.

        if dataclasses.is_dataclass(value) and not isinstance(value, type):
            old = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
            new = {key: self._value(item, key) for key, item in old.items() if not isinstance(item, int | float)}
            changes = {key: item for key, item in new.items() if item is not old[key] and item != old[key]}
            return dataclasses.replace(value, **changes) if changes else value
        return value

    def as_json(self, value: object, encode: Callable[[object], str] = json.dumps) -> str:
        """Encode a value without its secrets. Most have none, which their text shows faster than a walk does."""
        text = encode(value)
        return text if self._text(text) == text else encode(self._value(json.loads(text)))


def redactor(env: Mapping[str, str]) -> Redactor:
    """Return the redactor for an environment that may have changed, as a measured program's does."""
    return _redactor(tuple(env.items()))


@functools.lru_cache(maxsize=4)
def _redactor(variables: tuple[tuple[str, str], ...]) -> Redactor:
    return Redactor(dict(variables))


@functools.cache
def of_process() -> Redactor:
    """Return the redactor for this process's environment, which is read once."""
    return Redactor(os.environ)


def _is_no_word(name: str, value: str) -> bool:
    if re.search(_CLEAR_NAME, name, re.I):
        return len(value) >= 16 or (len(value) >= 8 and not value.isalpha() and not value.isdecimal())
    return len(value) >= 24 or (len(value) >= 12 and any(map(str.isdigit, value)))


def _without_forms(text: str) -> str:
    lower = text.lower()
    for hints, pattern in _FORMS:
        if any(re.search(hint, lower) for hint in hints):
            text = re.sub(pattern, rf"\1{HIDDEN}", text)
    return text


@functools.lru_cache(maxsize=4)
def _spellings(values: tuple[str, ...]) -> list[str]:
    """List the ways in which programs print the values: line by line, quoted, or inside a URL. Longest first."""
    if not values:
        return []
    from urllib.parse import quote

    spellings = set()
    for line in (line.strip() for value in values for line in value.splitlines()):
        if len(line) >= _SHORTEST:
            in_url = quote(line, safe="", errors="surrogateescape")
            spellings |= {line, repr(line)[1:-1], json.dumps(line)[1:-1], in_url}
    return sorted(spellings, key=len, reverse=True)
