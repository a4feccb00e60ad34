"""`benchlog.yaml` as typed values."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

FILE_NAME = "benchlog.yaml"


@dataclass(frozen=True)
class Config:
    """What a team shares. Every key is optional, and so is the file."""

    machines: Mapping[str, str] = field(default_factory=dict)
    """The name to store for each detected machine name."""


def load(root: Path, env: Mapping[str, str]) -> Config:
    chosen = env.get("BENCHLOG_CONFIG")
    path = Path(chosen) if chosen else root / FILE_NAME
    if not chosen and not path.exists():
        return Config()
    from benchlog import yaml_reader  # PyYAML is a third of a command's start-up.

    return yaml_reader.read(path, Config)
