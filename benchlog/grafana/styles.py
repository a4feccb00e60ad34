"""How fields look: units, colours and links. All are overrides, since a default unit would also format a hash."""

from benchlog.grafana import transforms
from benchlog.grafana.queries import Json

UNITS = {"s": "s", "B": "bytes", "%": "percent", "GFLOPS": "gflops"}
"""Grafana's unit for each of benchlog's. It scales `s` to ms and µs."""
NOTICEABLE = 0.05


def style(matcher: str, options: str, properties: Json) -> Json:
    listed = [{"id": key, "value": value} for key, value in properties.items()]
    return {"matcher": {"id": matcher, "options": options}, "properties": listed}


def named(name: str, **properties: object) -> Json:
    """Set properties of the field of that name. A property written `custom__width` is Grafana's `custom.width`."""
    return style("byName", name, {key.replace("__", "."): value for key, value in properties.items()})


def text() -> Json:
    """Show a field as text, so that an all-digit commit is not rounded as a number."""
    return style("byType", "string", {"unit": "string"})


def name_by_unit() -> Json:
    """Put the unit into the field's name, for `unit_by_name`. Grafana expands variables in names but not in units."""
    return transforms.rename({"value": "value ${unit:raw}"})


def unit_by_name() -> list[Json]:
    return [style("byRegexp", f"/^value {ours}$/", {"unit": theirs}) for ours, theirs in UNITS.items()]


def change(name: str) -> Json:
    return named(name, unit="percentunit", decimals=1)


def worse_or_better(name: str) -> Json:
    """Colour a change that is positive when worse. Blue and orange stay apart for colour-blind readers."""
    steps = [{"color": "blue", "value": None}, {"color": "text", "value": -NOTICEABLE}]
    steps.append({"color": "orange", "value": NOTICEABLE})
    return named(
        name,
        unit="percentunit",
        decimals=1,
        color={"mode": "thresholds"},
        thresholds={"mode": "absolute", "steps": steps},
        custom__cellOptions={"type": "color-text"},
    )


def orange_above_zero(name: str) -> Json:
    steps = [{"color": "text", "value": None}, {"color": "orange", "value": 1}]
    return named(
        name,
        color={"mode": "thresholds"},
        thresholds={"mode": "absolute", "steps": steps},
        custom__cellOptions={"type": "color-text"},
    )


def hidden_column(name: str) -> Json:
    return named(name, custom__hideFrom__viz=True)


def commit_link(repository: str = "${__data.fields.repository:raw}") -> Json:
    url = repository + "/commit/${__data.fields.commit}"
    return {"title": "Commit ${__data.fields.commit}", "url": url, "targetBlank": True}


def run_link() -> Json:
    url = "/d/benchlog-run?var-benchmark=${benchmark:percentencode}&var-id=${__data.fields.id:percentencode}"
    return {"title": "This run's samples", "url": url}
