"""Finds and loads `benchlog.yaml`."""

import contextlib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from benchlog.config.settings import Config, Rule
from benchlog.errors import BenchlogError

FILE_NAME = "benchlog.yaml"
MAX_BYTES = 1 << 20
_WARMUP_KEYS = ("benchmark", "metric", "device", "machine", "warmup")
_COUNT = re.compile(r"[0-9]{1,9}")


def load(root: Path, env: Mapping[str, str]) -> Config:
    """Return the file that BENCHLOG_CONFIG names, else the one in `root`, else the defaults."""
    file = _find(root, env)
    return parse(*file) if file else Config()


def load_for_storing(root: Path, env: Mapping[str, str]) -> Config:
    """Load only what storing a run needs: the machines' aliases, and the rules on warm-up and statistics.

    A plain file is read without pydantic, whose import would add a tenth of a second to a program's exit.
    """
    if (file := _find(root, env)) is None:
        return Config()
    from benchlog.config.yaml_document import Document

    written = Document(*file).data
    plain_keys = vars(Rule()).keys() - {"statistics", "target"}
    with contextlib.suppress(AttributeError, TypeError):
        machines, rules = written.get("machines", {}), written.get("rules", [])
        warmups = [{key: rule[key] for key in _WARMUP_KEYS if key in rule} for rule in rules if "warmup" in rule]
        texts = [*machines.values(), *(value for rule in warmups for value in rule.values())]
        are_keys_known = written.keys() <= vars(Config()).keys() and all(rule.keys() <= plain_keys for rule in rules)
        are_texts = all(type(text) is str for text in texts)
        if are_keys_known and are_texts and all(_COUNT.fullmatch(rule["warmup"]) for rule in warmups):
            return Config(machines, rules=tuple(replace(Rule(**rule), warmup=int(rule["warmup"])) for rule in warmups))
    return parse(*file)


def parse(path: Path, content: bytes) -> Config:
    from benchlog.config import validation  # With pydantic, which takes longer to import than all the rest.

    return validation.read(path, content)


def _find(root: Path, env: Mapping[str, str]) -> tuple[Path, bytes] | None:
    chosen = env.get("BENCHLOG_CONFIG")
    path = Path(chosen) if chosen else root / FILE_NAME
    if not chosen and not path.exists():
        return None
    return path, read_limited(path)


def read_limited(path: Path) -> bytes:
    """Return the content of a file of settings."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BenchlogError(f"cannot read {path} ({error.strerror}); check the path and its permissions.") from None
    if len(content) > MAX_BYTES:
        raise BenchlogError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB; is it the right file?")
    return content
