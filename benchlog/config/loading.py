"""Finds and loads `benchlog.yaml`."""

import contextlib
import hashlib
import json
from collections.abc import Mapping
from pathlib import Path

from benchlog.config.settings import Config, Rule
from benchlog.errors import BenchlogError

FILE_NAME = "benchlog.yaml"
MAX_BYTES = 1 << 20
_WARMUP_KEYS = ("benchmark", "metric", "device", "machine", "warmup")


def load(root: Path, env: Mapping[str, str]) -> Config:
    """The file that BENCHLOG_CONFIG names, else the one in `root`, else the defaults."""
    file = _find(root, env)
    return _checked(*file) if file else Config()


def load_for_storing(root: Path, env: Mapping[str, str], cache: Path) -> Config:
    """Only what storing a run needs: the machines' aliases and the rules that fix a warm-up.

    Every recording program asks for this as it exits, so the answer is kept in `cache` until the file changes.
    """
    if (file := _find(root, env)) is None:
        return Config()
    digest = hashlib.sha256(file[1]).hexdigest()
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        cached = json.loads(cache.read_bytes())[digest]
        return Config(machines=cached["machines"], rules=tuple(Rule(**rule) for rule in cached["rules"]))
    config = _checked(*file)
    rules = [{key: getattr(rule, key) for key in _WARMUP_KEYS} for rule in config.rules if rule.warmup is not None]
    with contextlib.suppress(OSError):
        cache.write_text(json.dumps({digest: {"machines": dict(config.machines), "rules": rules}}))
    return config


def _find(root: Path, env: Mapping[str, str]) -> tuple[Path, bytes] | None:
    chosen = env.get("BENCHLOG_CONFIG")
    path = Path(chosen) if chosen else root / FILE_NAME
    if not chosen and not path.exists():
        return None
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BenchlogError(f"cannot read {path} ({error.strerror}); check the path and its permissions.") from None
    if len(content) > MAX_BYTES:
        raise BenchlogError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB; is it the right file?")
    return path, content


def _checked(path: Path, content: bytes) -> Config:
    from benchlog.config import reader  # With pydantic and PyYAML, which take longer to import than all the rest.

    return reader.read(path, content)
