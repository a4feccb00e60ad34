"""The Compare dashboard: two refs or commits, every benchmark, the worst change first."""

from benchlog.grafana import panels, pickers, styles, transforms
from benchlog.grafana.panels import panel
from benchlog.grafana.queries import IN_SECONDS, IS_OK, Json, as_table, chosen, select

_SERIES = ("benchmark", "metric", "device", "machine")
_SIDES = ("before", "after")
_CAVEATS = tuple(f"caveat {side}" for side in _SIDES)


def dashboard() -> Json:
    return panels.dashboard(
        "Compare",
        "The latest run of each series at two refs or commits.",
        [
            pickers.tag("ref", name="before", label="Before (ref, or type a commit)", default="main"),
            pickers.tag("ref", name="after", label="After"),
            pickers.tags("device"),
            pickers.knobs("device"),
        ],
        [
            _changes("Times", IN_SECONDS, [styles.named(side, unit="s") for side in _SIDES]),
            _changes("Other metrics", "\"unit\" != 's'", [], "unit"),
            _no_direction(),
            _one_sided(),
        ],
    )


def _side(side: str, *conditions: str) -> Json:
    name = f"${{{side}:regex}}"
    is_side = f'("ref" =~ /^{name}$/ OR "commit" =~ /^{name}/)'
    what = f'last("value") AS "{side}", "unit", "worse_sign", "caveat" AS "caveat {side}"'
    return as_table(select(what, is_side, *chosen("device", "knobs"), IS_OK, *conditions, by=_SERIES), side)


def _joined() -> list[Json]:
    return [*transforms.keep(*_SERIES, "unit", "worse_sign", *_SIDES, *_CAVEATS), transforms.merge()]


def _changes(title: str, condition: str, units: list[Json], *more: str) -> Json:
    return panel(
        "table",
        title,
        [_side(side, condition) for side in _SIDES],
        size=(24, 11),
        description=f"Orange is over {styles.NOTICEABLE:.0%} worse and blue as much better, by one run on each side.",
        steps=[
            *_joined(),
            transforms.where_present(*_SIDES),
            transforms.where_zero("worse_sign", invert=True),
            *transforms.relative_change("change", "after", "before"),
            transforms.calculate("worse by", "change", "*", "worse_sign"),
            transforms.sort_by("worse by", descending=True),
            *transforms.keep(*_SERIES, *_SIDES, *more, "change", "worse by", *_CAVEATS),
        ],
        overrides=[*units, styles.change("change"), styles.worse_or_better("worse by")],
    )


def _no_direction() -> Json:
    return panel(
        "table",
        "Not known which way is better",
        [_side(side) for side in _SIDES],
        size=(24, 6),
        description="To have these ranked, pass better= where they are logged.",
        steps=[
            *_joined(),
            transforms.where_present(*_SIDES),
            transforms.where_zero("worse_sign"),
            *transforms.relative_change("change", "after", "before"),
            *transforms.keep(*_SERIES, *_SIDES, "unit", "change"),
        ],
        overrides=[styles.change("change")],
    )


def _one_sided() -> Json:
    return panel(
        "table",
        "On one side only",
        [_side(side) for side in _SIDES],
        size=(24, 6),
        steps=[*_joined(), transforms.where_present(*_SIDES, invert=True), *transforms.keep(*_SERIES, *_SIDES, "unit")],
    )
