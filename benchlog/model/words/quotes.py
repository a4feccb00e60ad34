"""Quotes users' names in the commands and rules that benchlog prints, so that they work when pasted."""

import shlex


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
