"""Small pieces of the sentences that every part writes."""

from fnmatch import fnmatchcase

from benchlog.model import secrets


def counted(number: int, noun: str) -> str:
    """Write a count, as in "1 run" or "1,200 runs"."""
    return f"{number:,} {noun}{'' if number == 1 or noun.endswith('series') else 's'}"


def short(commit: str) -> str:
    """Return the first eight digits of a full hash. Any other name stays whole."""
    return commit[:8] if len(commit) in (40, 64) else commit


def printable(text: str) -> str:
    """Spell out the control characters in users' text, so that a name cannot move the cursor or start a line.

    Its secrets are hidden too, since the terminal, a comment and Slack all show their text through this.
    """
    text = secrets.of_process().text(text)
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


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
