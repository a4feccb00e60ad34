"""Turns YAML into lists, dicts and text, within limits of size, and remembers the line of each value."""

from pathlib import Path
from typing import Any, NoReturn

import yaml

from benchlog.config.text_files import text_of
from benchlog.config.value_readers import Null
from benchlog.errors import BenchlogError

MAX_VALUES = 100_000
MAX_DEPTH = 50
_TOO_DEEP = f"it nests deeper than {MAX_DEPTH} levels; check its indentation and aliases"
Location = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""
_ADDED_UP = ("rules", "renamed")
"""The keys that may be written again, so that the lines which a check prints can be pasted at the end of the file."""
_Entries = dict[str, tuple[yaml.Node, yaml.Node]]


class Document:
    def __init__(self, path: Path, content: bytes) -> None:
        self._path, self._visits = path, 0
        self._lines: dict[Location, int] = {}
        self._key_lines: dict[Location, int] = {}
        text = text_of(content).replace("\u00a0", " ")  # As pasted from a web page.
        root = self._compose(text)
        self.data = {} if root is None else self._data(root, ())

    def error_at(self, location: Location, problem: str, is_key: bool = False) -> BenchlogError:
        """Return an error with the line of the value, or of the nearest value around it that the file has."""
        while location and location not in self._lines:
            location = location[:-1]
        return self._error((self._key_lines if is_key else self._lines).get(location, 1), problem)

    def _compose(self, text: str) -> yaml.Node | None:
        try:
            root: yaml.Node | None = yaml.compose(text, Loader=yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            cure = "indent with spaces" if "\\t" in str(error.problem) else "check its indentation and quotes"
            if "alias" in f"{error.context} {error.problem}":
                cure = "put quotes around a pattern that begins with *"
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise self._error(line, f"{error.problem}; {cure}") from None
        except RecursionError:
            raise BenchlogError(f"{self._path}: {_TOO_DEEP}.") from None
        except yaml.YAMLError:
            raise BenchlogError(f"{self._path} holds control characters; save it as plain text.") from None
        return root

    def _data(self, node: yaml.Node, location: Location) -> Any:
        self._visit(node, len(location))
        self._lines[location] = _line(node)
        if isinstance(node, yaml.SequenceNode):
            return [self._data(item, (*location, position)) for position, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, depth=0)
            self._key_lines |= {(*location, name): _line(key) for name, (key, _) in entries.items()}
            return {name: self._data(value, (*location, name)) for name, (_, value) in entries.items()}
        return Null(node.value) if node.tag == "tag:yaml.org,2002:null" else node.value

    def _entries(self, node: yaml.Node, depth: int) -> _Entries:
        """Return a mapping's own keys, and those that `<<` merges into it."""
        if not isinstance(node, yaml.MappingNode):
            self._refuse(node, '<< takes lines of "key: value"')
        merged: _Entries = {}
        own: _Entries = {}
        for key, value in node.value:
            self._visit(key, depth)
            if key.tag == "tag:yaml.org,2002:merge":
                for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(source, depth + 1) | merged
            elif not isinstance(key, yaml.ScalarNode):
                self._refuse(key, "a key must be plain text; quote it")
            elif key.value in own and key.value in _ADDED_UP and _are_alike(first := own[key.value][1], value):
                own[key.value] = (key, type(first)(first.tag, [*first.value, *value.value], first.start_mark, None))
            elif key.value in own:
                self._refuse(key, f'"{key.value}" is also on line {_line(own[key.value][0])}; keep one')
            else:
                own[key.value] = (key, value)
        return merged | own

    def _visit(self, node: yaml.Node, depth: int) -> None:
        if depth > MAX_DEPTH:
            self._refuse(node, _TOO_DEEP)
        self._visits += 1
        if self._visits > MAX_VALUES:
            self._refuse(node, f"with its aliases expanded it has over {MAX_VALUES:,} values; use fewer aliases")

    def _refuse(self, where: yaml.Node, problem: str) -> NoReturn:
        raise self._error(_line(where), problem)

    def _error(self, line: int, problem: str) -> BenchlogError:
        return BenchlogError(f"{self._path}, line {line}: {' '.join(problem.split())}.")


def _are_alike(first: yaml.Node, second: yaml.Node) -> bool:
    return isinstance(first, yaml.CollectionNode) and type(first) is type(second)


def _line(node: yaml.Node) -> int:
    return node.start_mark.line + 1
