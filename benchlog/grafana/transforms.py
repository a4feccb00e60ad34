"""Steps that Grafana applies to a query's result. They find a field by its display name."""

from benchlog.grafana.queries import Json


def _step(id: str, **options: object) -> Json:
    return {"id": id, "options": options}


def sort_by(field: str, *, descending: bool = False) -> Json:
    """Sort the rows by a field. The sort is stable, so of several sorts the last gives the primary order."""
    return _step("sortBy", sort=[{"field": field, "desc": descending}])


def frame_for_each(*fields: str) -> Json:
    """Split a frame by the fields' values. Grafana takes only the first frame, so several must be merged before."""
    return _step("partitionByValues", fields=list(fields), keepFields=False, naming={"asLabels": True})


def keep(*fields: str) -> list[Json]:
    """Keep only these fields, in this order."""
    order = {name: index for index, name in enumerate(fields)}
    return [_step("filterFieldsByName", include={"names": list(fields)}), _step("organize", indexByName=order)]


def rename(names: dict[str, str]) -> Json:
    return _step("organize", renameByName=names)


def distinct(*fields: str) -> Json:
    return _step("groupBy", fields={name: {"operation": "groupby", "aggregations": []} for name in fields})


def latest_of_each(group: tuple[str, ...], fields: tuple[str, ...]) -> list[Json]:
    """Leave one row for each group, with the newest value that it has of each field."""
    grouping = distinct(*group)
    for name in fields:
        grouping["options"]["fields"][name] = {"operation": "aggregate", "aggregations": ["firstNotNull"]}
    return [sort_by("Time", descending=True), grouping, rename({f"{name} (firstNotNull)": name for name in fields})]


def where_present(*fields: str, invert: bool = False) -> Json:
    """Keep the rows that have all of the fields. With `invert`, keep the other rows."""
    filters = [{"fieldName": name, "config": {"id": "isNotNull", "options": {}}} for name in fields]
    return _step("filterByValue", type="exclude" if invert else "include", match="all", filters=filters)


def where_zero(field: str, *, invert: bool = False) -> Json:
    """Keep the rows in which the field is 0. With `invert`, keep the other rows."""
    filters = [{"fieldName": field, "config": {"id": "equal", "options": {"value": 0}}}]
    return _step("filterByValue", type="exclude" if invert else "include", match="all", filters=filters)


def shorten(field: str) -> Json:
    return _step("formatString", stringField=field, outputFormat="Substring", substringStart=0, substringEnd=10)


def by_name(field: str) -> Json:
    return {"id": "byName", "options": field}


def calculate(name: str, left: str, operator: str, right: str | float) -> Json:
    operand = {"matcher": by_name(right)} if isinstance(right, str) else {"fixed": str(right)}
    return _field(name, "binary", binary={"left": {"matcher": by_name(left)}, "operator": operator, "right": operand})


def relative_change(name: str, new: str, old: str) -> list[Json]:
    return [calculate(f"{name}: ratio", new, "/", old), calculate(name, f"{name}: ratio", "-", 1)]


def previous_and_first(field: str) -> list[Json]:
    """Return the steps that add `previous` and `first`.

    Grafana cannot look up another row, but both follow from running sums.
    """
    last_two = {"windowSize": 2, "windowSizeMode": "fixed", "windowAlignment": "trailing"}
    return [
        _field("mean of two", "windowFunctions", window={"field": field, "reducer": "mean"} | last_two),
        calculate("half a step", field, "-", "mean of two"),
        calculate("previous", "mean of two", "-", "half a step"),
        calculate("step", field, "-", "previous"),
        _field("all steps", "cumulativeFunctions", cumulative={"field": "step", "reducer": "sum"}),
        calculate("first", field, "-", "all steps"),
    ]


def number_or_row(name: str, field: str) -> list[Json]:
    """Return the field where it has a value, and else the row's number from 1."""
    return [_field("index", "index"), calculate("row", "index", "+", 1), _first_present(name, field, "row")]


def _first_present(name: str, *fields: str) -> Json:
    """Add a field with the value of the leftmost of these columns that has one."""
    return _field(name, "reduceRow", reduce={"reducer": "firstNotNull", "include": list(fields)})


def _field(name: str, mode: str, **options: object) -> Json:
    # With `timeSeries`, Grafana would first join every frame into one.
    return _step("calculateField", alias=name, mode=mode, timeSeries=False, replaceFields=False, **options)


MERGE = _step("merge")
VARIANT = (
    _first_present("variant", "settings", "knobs"),
    _step("convertFieldType", conversions=[{"targetField": "variant", "destinationType": "string"}]),
)
"""Add the field "variant": a run's settings, or all its knobs if its row is older than that field.

This comes before a merge, which makes numbers of all settings if its first frame has none.
"""
