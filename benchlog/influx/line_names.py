"""Spells users' text so that InfluxDB 1, 2 and 3 all read it back alike, and reverses that spelling.

Most text travels as it is. What line protocol cannot carry, or what the versions unescape differently, becomes %XX.
"""

import re

SUMMARY = "benchlog_summary"
"""The measurement of summaries. Every measurement whose name begins so is benchlog's own."""
KERNELS = f"{SUMMARY}_kernels"
TELEMETRY = f"{SUMMARY}_machine"
CURVES = f"{SUMMARY}_curves"
DOCUMENTS = f"{SUMMARY}_documents"
UPDATES = f"{SUMMARY}_updates"
VERDICTS = f"{SUMMARY}_verdicts"

_RESERVED_FIELDS = {"time", "device", "commit", "ref", "run", "attempt", "id", "index", "x", "position"}
_CODE = "(?:[01][0-9A-F]|2[35]|5[CF]|6[1-9A-F]|7[0-9AF])"
_ENCODED = re.compile(f"%({_CODE})")
_UNSAFE_IN_STRING = re.compile(rf"[\x00-\x1f\x7f]|%(?={_CODE})")
_UNSAFE_IN_NAME = re.compile(rf"""{_UNSAFE_IN_STRING.pattern}|\\(?![^\\, ="])""")


def stored_tag(text: str) -> str:
    """Return a tag's value as InfluxDB holds it."""
    return _UNSAFE_IN_NAME.sub(lambda match: _encoded(match[0]), text)


def stored_measurement(benchmark: str) -> str:
    return _stored_key(benchmark, is_reserved=benchmark == "time" or benchmark.startswith((SUMMARY, "#")))


def stored_field(metric: str) -> str:
    return _stored_key(metric, is_reserved=metric in _RESERVED_FIELDS)


def original(stored: str) -> str:
    """Return the user's text, from any name, tag or string that InfluxDB holds."""
    return _ENCODED.sub(lambda match: chr(int(match[1], 16)), stored)


def measurement(benchmark: str) -> str:
    return _escaped(stored_measurement(benchmark), ", ")


def field(metric: str) -> str:
    return _escaped(stored_field(metric), ", =")


def tags(values: dict[str, str]) -> str:
    """Write tags in line protocol, each with its leading comma. InfluxDB refuses empty ones, so those are left out."""
    return "".join(f",{key}={_escaped(stored_tag(text), ', =')}" for key, text in sorted(values.items()) if text)


def string(text: str) -> str:
    """Return a string field's value in line protocol."""
    stored = _UNSAFE_IN_STRING.sub(lambda match: _encoded(match[0]), text)
    return '"' + _escaped(stored, '\\"') + '"'


def query_string(stored: str) -> str:
    """Return a string in InfluxQL."""
    return "'" + _escaped(stored, "\\'") + "'"


def query_name(stored: str) -> str:
    """Return an identifier in InfluxQL."""
    return '"' + _escaped(stored, '\\"') + '"'


def equals(tag: str, *texts: str) -> str:
    """Return the condition in InfluxQL that a tag has one of these texts of the user's."""
    return "(" + " OR ".join(f'"{tag}" = {query_string(stored_tag(text))}' for text in texts) + ")"


def differs(tag: str, text: str) -> str:
    return f'"{tag}" != {query_string(stored_tag(text))}'


def _stored_key(text: str, is_reserved: bool) -> str:
    if is_reserved or text.startswith("_"):  # InfluxDB 2 keeps the leading underscore for itself.
        return _encoded(text[0]) + stored_tag(text[1:])
    return stored_tag(text)


def _encoded(letter: str) -> str:
    return f"%{ord(letter):02X}"


def _escaped(text: str, letters: str) -> str:
    for letter in letters:
        text = text.replace(letter, f"\\{letter}")
    return text
