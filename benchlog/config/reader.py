"""Reads a YAML file into dataclasses, and names the line and the cure of whatever does not fit."""

import dataclasses
import difflib
import math
import types
import typing
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, NoReturn, TypeVar

import yaml

from benchlog.config.text import decode
from benchlog.errors import BenchlogError

T = TypeVar("T")
MAX_BYTES = 1 << 20
MAX_VALUES = 100_000
_MAX_DEPTH = 50
_TRUTHS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def read(path: Path, kind: type[T]) -> T:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BenchlogError(f"cannot read {path} ({error.strerror}); check the path and its permissions.") from None
    if len(content) > MAX_BYTES:
        raise BenchlogError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB; is it the right file?")
    text = decode(content).replace("\u00a0", " ")  # As pasted from a web page.
    try:
        _check_depth(text)
        node = yaml.compose(text, Loader=yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        cure = "indent with spaces" if "\\t" in str(error.problem) else "check its indentation and quotes"
        if "alias" in f"{error.context} {error.problem}":
            cure = "put quotes around a pattern that begins with *"
        raise BenchlogError(f"{path}, line {line}: {error.problem}; {cure}.") from None
    except yaml.YAMLError:
        raise BenchlogError(f"{path} holds control characters; save it as plain text.") from None
    value: T = kind() if node is None else _Reader(path).value(node, kind, "the file")
    return value


def _check_depth(text: str) -> None:
    depth = 0
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            problem = f"it nests deeper than {_MAX_DEPTH} levels"
            raise yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)  # type: ignore[arg-type]


class _Reader:
    """Takes each scalar by the type that its field wants, so a commit `1234e56` or a ref `no` stays text."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._visits = 0

    def value(self, node: yaml.Node, kind: Any, name: str) -> Any:
        self._visit(node)
        origin, arguments = typing.get_origin(kind), typing.get_args(kind)
        if origin in (types.UnionType, typing.Union):
            if dataclasses.is_dataclass(arguments[0]) and isinstance(node, yaml.ScalarNode):
                defaults: Any = arguments[0]
                return defaults() if self._scalar(node, bool, name) else None  # `true` is the defaults.
            return self.value(node, arguments[0], name)
        if origin is typing.Annotated:
            return self._checked(node, arguments[1], self.value(node, str, name), name)
        if dataclasses.is_dataclass(kind):
            return self._dataclass(node, kind, name)
        if origin is Mapping:
            return {key: self.value(each, arguments[1], key) for key, (_, each) in self._entries(node, name).items()}
        if origin is tuple:
            items = node.value if isinstance(node, yaml.SequenceNode) else [] if _is_null(node) else [node]
            return tuple(self.value(item, arguments[0], name) for item in items)
        if not isinstance(node, yaml.ScalarNode):
            self._refuse(node, f"{name} takes one value, not a list or keys; quote it if it starts with [ or {{")
        return self._scalar(node, kind, name)

    def _scalar(self, node: yaml.ScalarNode, kind: Any, name: str) -> Any:
        text = str(node.value)
        word = text.strip().lower()
        if kind is str:
            return text
        if kind is bool:
            return _TRUTHS[word] if word in _TRUTHS else self._refuse(node, f'{name} is "{text}"; write true or false')
        if typing.get_origin(kind) is Literal:
            choices = typing.get_args(kind)
            return word if word in choices else self._refuse(node, f'{name} is "{text}"; write {" or ".join(choices)}')
        try:
            if math.isfinite(number := kind(word)) and number >= 0:
                return number
        except (ValueError, OverflowError):
            pass
        return self._refuse(node, f'{name} is "{text}"; write a {"whole " * (kind is int)}number, 0 or more')

    def _checked(self, node: yaml.Node, parse: Any, value: object, name: str) -> Any:
        try:
            return parse(value)
        except ValueError as error:
            self._refuse(node, f'{name} is "{value}"; {error}')

    def _dataclass(self, node: yaml.Node, kind: Any, name: str) -> Any:
        kinds = typing.get_type_hints(kind, include_extras=True)
        values = {}
        is_short = hasattr(kind, "SHORT") and isinstance(node, yaml.ScalarNode)  # One value stands for its main key.
        for key, (key_node, each) in ({kind.SHORT: (node, node)} if is_short else self._entries(node, name)).items():
            if key in kinds:
                if not _is_null(each):
                    values[key] = self.value(each, kinds[key], key)
            elif not key.startswith("x-"):  # A place for anchors, as in Compose files.
                nearest = difflib.get_close_matches(key.lower(), kinds, n=1, cutoff=0)[0]
                self._refuse(key_node, f'unknown key "{key}"; did you mean "{nearest}"? Keys here: {", ".join(kinds)}')
        for field in dataclasses.fields(kind):
            if field.name not in values and field.default is field.default_factory is dataclasses.MISSING:
                self._refuse(node, f'{name} needs the key "{field.name}"')
        try:
            return kind(**values)
        except ValueError as error:
            self._refuse(node, str(error))

    def _entries(self, node: yaml.Node, name: str, depth: int = 0) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        if _is_null(node):
            return {}
        if not isinstance(node, yaml.MappingNode) or depth > _MAX_DEPTH:
            self._refuse(node, f'{name} takes lines of "key: value"')
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, each in node.value:
            self._visit(key)
            if key.tag == "tag:yaml.org,2002:merge":
                for source in each.value if isinstance(each, yaml.SequenceNode) else [each]:
                    merged = self._entries(source, name, depth + 1) | merged
            elif not isinstance(key, yaml.ScalarNode):
                self._refuse(key, "a key must be plain text; quote it")
            elif key.value in own:
                self._refuse(key, f'"{key.value}" is also on line {own[key.value][0].start_mark.line + 1}; keep one')
            else:
                own[key.value] = (key, each)
        return merged | own

    def _visit(self, node: yaml.Node) -> None:
        self._visits += 1
        if self._visits > MAX_VALUES:
            self._refuse(node, f"with its aliases expanded it has over {MAX_VALUES:,} values; use fewer aliases")

    def _refuse(self, node: yaml.Node, problem: str) -> NoReturn:
        raise BenchlogError(f"{self._path}, line {node.start_mark.line + 1}: {' '.join(problem.split())}.")


def _is_null(node: yaml.Node) -> bool:
    return node.tag == "tag:yaml.org,2002:null"
