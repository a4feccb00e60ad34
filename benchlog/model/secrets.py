"""Says what a secret is, for all that benchlog keeps: commands, knobs, logs and notes."""

import functools
import re
from collections.abc import Mapping, Sequence
from itertools import pairwise

HIDDEN = "***"

_NAME = re.compile(
    r"token(?!i[sz])|secret|passw|passphrase|credential|webhook|apikey|(?:^|[\W_])(?:key|pass|pwd|auth|pat)(?:$|[\W_])",
    re.I,
)
_NOT_SECRET = ("PWD", "OLDPWD", "SSH_AUTH_SOCK")
_SHORTEST = 6
_LOGIN_IN_URL = r"(?<=://)[^/\s\0]+(?=@)"
_KNOWN_PREFIX = r"\b(?:bearer |basic |gh[pousr]_|github_pat_|glpat-|hf_|xox[a-z]-|sk-)[\w=+/-]{16,}"
_TELLTALE = re.compile(f"{_LOGIN_IN_URL}|{_KNOWN_PREFIX}", re.I)
_TELLTALE_STARTS = ("://", "bearer ", "basic ", "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "pat", "hf_", "xox", "sk-")
_NAMED_VALUE = re.compile(r"([\w.-]+)[\"']?\s*[=:]\s*[\"']?([^\s\"',;)]+)")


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
    return any(_TELLTALE.search(word) for word in words)


def hide(text: str, env: Mapping[str, str]) -> str:
    """Return the text with stars for the environment's secrets, for logins in URLs and for well-known tokens."""
    for spelling in _spellings(tuple(in_environment(env))):
        text = text.replace(spelling, HIDDEN)
    lower = text.lower()
    if any(start in lower for start in _TELLTALE_STARTS):  # The pattern alone is slow on a gigabyte of output.
        text = _TELLTALE.sub(HIDDEN, text)
    return text


@functools.lru_cache(maxsize=4)
def _spellings(values: tuple[str, ...]) -> list[str]:
    """List the ways in which programs print the values: line by line, quoted, or inside a URL. Longest first."""
    import json
    from urllib.parse import quote

    spellings = set()
    for line in (line.strip() for value in values for line in value.splitlines()):
        if len(line) >= _SHORTEST:
            in_url = quote(line, safe="", errors="surrogateescape")
            spellings |= {line, repr(line)[1:-1], json.dumps(line)[1:-1], in_url}
    return sorted(spellings, key=len, reverse=True)
