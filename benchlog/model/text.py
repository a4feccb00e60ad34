"""Writes the small pieces of messages: figures, counts, lists, and names that are quoted to work when pasted."""

import shlex
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from benchlog.model import secrets
from benchlog.model.runs import UNKNOWN, Metric

_SCALES = {
    "s": ((1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")),
    "B": ((1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB"), (1, "B")),
}


def amount(value: float, unit: str) -> str:
    """Write a value with four significant digits, and seconds and bytes in the unit that suits their size."""
    if value and (scales := _SCALES.get(unit)):
        size, unit = next((scale for scale in scales if abs(value) >= scale[0] * 0.99995), scales[-1])
        value /= size
    digits = f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
    return f"{digits} {unit}".strip()


def signed(value: float, unit: str) -> str:
    return f"{'+' if value >= 0 else '-'}{amount(abs(value), unit)}"


def scatter(metric: Metric) -> str:
    """Write half the range of the middle half of the samples, as a share of the value."""
    if metric.spread is None or metric.n - metric.warmup < 2 or not metric.value:
        return ""
    return f"±{(metric.spread.p75 - metric.spread.p25) / 2 / abs(metric.value):.1%}"


def when(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%d %H:%M UTC")


def percent(change: float | None) -> str:
    if change is None:
        return ""
    return f"{change:+.1%}" if abs(change) < 100 else f"×{change + 1:.3g}"


def place(device: str, machine: str) -> str:
    """Write a run's device and machine. Imported runs often say neither."""
    return ", ".join(name for name in (device, machine) if name not in ("", UNKNOWN))


def shell_word(text: str) -> str:
    """Quote text for a shell. What cannot be printed is spelt out, as bash and zsh take it."""
    return shlex.quote(text) if text.isprintable() else f"$'{''.join(map(_for_shell, text))}'"


def option(flag: str, value: str) -> str:
    """Return a flag and its value for a shell."""
    word = shell_word(value)
    return f"{flag}={word}" if value.startswith("-") else f"{flag} {word}"


def yaml_text(text: str) -> str:
    return f'"{"".join(map(_for_yaml, text))}"'


def _for_shell(letter: str) -> str:
    if letter.isprintable() and letter not in "\\'!":
        return letter
    return "".join(f"\\x{byte:02x}" for byte in letter.encode(errors="backslashreplace"))


def _for_yaml(letter: str) -> str:
    if letter in '\\"':
        return f"\\{letter}"
    return letter if letter.isprintable() else f"\\U{ord(letter):08x}"


def counted(number: int, noun: str) -> str:
    """Write a count, as in "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('series') else 's'}"


def short(commit: str) -> str:
    """Return the first eight digits of a full hash. Any other name stays whole."""
    return commit[:8] if len(commit) in (40, 64) else commit


def storable(text: str) -> str:
    """Spell out lone surrogates, which stand for bytes that were not UTF-8, and which SQLite and InfluxDB refuse."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def printable(text: str) -> str:
    """Spell out the control characters in users' text, so that a name cannot move the cursor or start a line.

    Its secrets are hidden too, since the terminal, a comment and Slack all show their text through this.
    """
    text = secrets.of_process().text(text)
    if text.isprintable():
        return text
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def sentence(words: str) -> str:
    """Give words a capital letter and a full stop."""
    return f"{words[0].upper()}{words[1:]}."


def listed(names: list[str], most: int = 8) -> str:
    """Write a list, as in "a, b and 3 more"."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def matches(name: str, pattern: str) -> bool:
    """Say whether a name fits a pattern, in which * and ? are wildcards.

    A bracket is a part of a variant's name, such as gpt2[BEAM=2].
    """
    return fnmatchcase(name, pattern.replace("[", "[[]"))
