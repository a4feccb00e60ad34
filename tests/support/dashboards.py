"""Opens a dashboard the way that Grafana does: resolves variables, repeats panels and expands their queries.

`tests/stack` holds the expansion to that of Grafana's own library.
"""

import json
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FOLDER = Path(__file__).parents[2] / "dashboards"
Json = dict[str, Any]


@dataclass(frozen=True)
class Everything:
    """The choice All of a variable that has its own text for it."""

    text: str


Values = dict[str, str | list[str] | Everything]


def load(name: str) -> Json:
    loaded: Json = json.loads((FOLDER / f"{name}.json").read_text())
    return loaded


def expand(text: str, values: Values) -> str:
    def one(match: re.Match[str]) -> str:
        value = values[match[1]]
        if isinstance(value, Everything):
            return value.text
        items = [value] if isinstance(value, str) else value
        if match[2] == "regex":
            escaped = [re.sub(r"[\\^$*+?.()|\[\]{}/]", r"\\\g<0>", item) for item in items]
            return escaped[0] if len(escaped) == 1 else f"({'|'.join(escaped)})"
        if match[2] == "doublequote":
            return ",".join('"' + item.replace('"', '\\"') + '"' for item in items)
        assert match[2] == "raw", f"{match[0]} would be escaped by the data source's own guesswork"
        return ",".join(items)

    return re.sub(r"\$\{(\w+):?(\w*)\}", one, text)


def seconds_shown(dashboard: Json) -> int:
    count, unit = re.findall(r"now-(\d+)([dy])", dashboard["time"]["from"])[0]
    return int(count) * 86400 * (365 if unit == "y" else 1)


def with_time(influxql: str, seconds: int) -> str:
    now = int(time.time() * 1000)
    return influxql.replace("$timeFilter", f"time >= {now - seconds * 1000}ms and time <= {now}ms")


def resolve(dashboard: Json, choices_of: Callable[[str], list[str]], picked: Values) -> Values:
    """Each variable's value: what was `picked`, else the saved one if it is a choice, else All or the first."""
    values: Values = {"__to": str(int(time.time() * 1000))}
    for variable in dashboard["templating"]["list"]:
        name, saved = variable["name"], variable["current"]["value"]
        if variable["type"] == "custom":
            choices = variable["query"].split(",")
        else:
            found = dict.fromkeys(
                choices_of(with_time(expand(variable["query"]["query"], values), seconds_shown(dashboard)))
            )
            choices = [choice for choice in found if re.search(variable.get("regex", "//")[1:-1], choice)]
        if name in picked:
            values[name] = picked[name]
        elif not variable.get("multi"):
            values[name] = saved if saved in choices else next(iter(choices), "")
        elif valid := [each for each in saved if each in choices]:
            values[name] = valid
        else:
            values[name] = Everything(variable["allValue"]) if "allValue" in variable else choices
    return values


def shown_panels(dashboard: Json, values: Values) -> Iterator[tuple[str, Json, Values]]:
    """The title, the panel and its variables, once for each repeat."""
    for panel in dashboard["panels"]:
        repeats = values.get(panel.get("repeat", ""))
        scopes = [{panel["repeat"]: each} for each in repeats or [""]] if isinstance(repeats, list) else [{}]
        for scope in scopes:
            scoped: Values = {**values, **scope}
            yield expand(panel["title"].replace("}", ":raw}"), scoped), panel, scoped


def choices_in(series: list[Json]) -> list[str]:
    return [str(row[1]) for each in series for row in each.get("values", []) if row[1] is not None]
