"""`asv.conf.json` as typed values, and the environments that its matrix stands for."""

import math
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path
from typing import Any

from benchlog.config.config_loader import read_limited
from benchlog.config.suite_settings import MOST_VARIANTS
from benchlog.config.text_files import text_of
from benchlog.errors import BenchlogError

FILE_NAMES = ("asv.conf.json", "asv.conf.jsonc")
_SECTIONS = ("req", "env", "env_nobuild")
_OF_PLATFORM = ("environment_type", "sys_platform")

Choice = dict[tuple[str, str], str | None]
"""A value by its section of the matrix and its name. The section is "" for the Python and the platform."""


@dataclass(frozen=True)
class AsvConfig:
    """The keys that bear on running the suite, with asv's defaults."""

    project: str = "project"
    repo: str = "."
    repo_subdir: str | None = None
    benchmark_dir: str = "benchmarks"
    results_dir: str = "results"
    environment_type: str | None = None
    pythons: Sequence[str] = ()
    matrix: Mapping[str, Any] = field(default_factory=dict)
    exclude: Sequence[Mapping[str, Any]] = ()
    include: Sequence[Mapping[str, Any]] = ()
    build_command: list[str] | str | None = None
    install_command: list[str] | str | None = None
    install_timeout: float = 600.0
    default_benchmark_timeout: float = 60.0
    launch_method: str | None = None
    conda_environment_file: str | None = None
    plugins: Sequence[str] = ()

    @property
    def uses_conda(self) -> bool:
        return self.environment_type in ("conda", "mamba", "rattler")

    def choices(self, pythons: Sequence[str], with_included: bool) -> Iterator["MatrixEntry"]:
        """Yield the matrix's environments for these Pythons, less the excluded ones, and then the included ones."""
        platform: Choice = {
            ("", "environment_type"): self.environment_type or "virtualenv",
            ("", "sys_platform"): sys.platform,
        }
        axes = {key: _as_list(values) for key, values in _flat(self.matrix).items()}
        if math.prod(map(len, axes.values())) * len(pythons) > MOST_VARIANTS:
            raise BenchlogError(
                f"the matrix of asv.conf.json is over the limit of {MOST_VARIANTS:,}; give it fewer values."
            )
        for python, *values in product(pythons, *axes.values()):
            choice = {("", "python"): python, **dict(zip(axes, values, strict=True))}
            if not any(_fits(choice | platform, _flat(rule)) for rule in self.exclude):
                yield MatrixEntry.of(choice)
        for included in map(_flat, self.include if with_included else ()):
            if _fits(platform, {key: value for key, value in included.items() if key in platform}):
                yield MatrixEntry.of(included)


@dataclass(frozen=True)
class MatrixEntry:
    python: str
    requirements: Mapping[str, str]
    """The version of each, which is "" for any."""
    variables: Mapping[str, str]
    build_variables: Mapping[str, str]
    """Those of the variables that the build gets too."""

    @classmethod
    def of(cls, choice: Choice) -> "MatrixEntry":
        def section(*names: str) -> dict[str, str]:
            return {name: str(value) for (own, name), value in choice.items() if own in names and value is not None}

        return cls(section("").get("python", ""), section("req"), section("env", "env_nobuild"), section("env"))


def load(path: Path) -> AsvConfig:
    import json5  # These two take long to import, and only a project with this file needs them.
    import pydantic

    try:
        written = json5.loads(text_of(read_limited(path)))
        config = pydantic.TypeAdapter(AsvConfig).validate_python(written)
        list(config.choices(["3"], with_included=True))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        key = next(iter(first["loc"]), "its content")
        raise BenchlogError(f"{path}: {key} is wrong ({first['msg']}); mend it.") from None
    except (ValueError, RecursionError, re.error) as error:
        raise BenchlogError(f"{path} cannot be read ({str(error).removeprefix('<string>:')}); mend it.") from None
    return config


def _flat(table: Mapping[str, Any]) -> dict[tuple[str, str], Any]:
    """Return the entries of a matrix or a rule by section and name. In the older form, they are all requirements."""
    flat: dict[tuple[str, str], Any] = {}
    for key, value in table.items():
        if key in _SECTIONS:
            if not isinstance(value, dict):
                raise ValueError(f'"{key}" in its matrix is not an object')
            flat |= {(key, name): own for name, own in value.items()}
        else:
            flat["" if key in ("python", *_OF_PLATFORM) else "req", key] = value
    return flat


def _as_list(values: Any) -> list[Any]:
    return (values or [""]) if isinstance(values, list) else [values]


def _fits(choice: Choice, rule: Choice) -> bool:
    """Say whether each of the rule's regular expressions matches. Its null matches only what is absent."""
    for key, wanted in rule.items():
        value = choice.get(key)
        if (value is None) != (wanted is None) or (wanted is not None and not re.fullmatch(str(wanted), str(value))):
            return False
    return True
