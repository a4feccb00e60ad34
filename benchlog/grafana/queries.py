"""The data source, and the InfluxQL that panels, variables and alerts send to it."""

from typing import Any

from benchlog.api.dashboard_source import SUMMARY

Json = dict[str, Any]

DATASOURCE = {"type": "influxdb", "uid": "benchlog"}
IS_OK = "\"status\" = 'ok'"
IN_SECONDS = "\"unit\" = 's'"


def datasource(url: str, database: str, authorization: str) -> Json:
    """Describe the data source.

    InfluxQL with an Authorization header is the one form that serves InfluxDB 1, 2 and 3.
    """
    header = {"httpHeaderName1": "Authorization"} if authorization else {}
    return DATASOURCE | {
        "name": "benchlog",
        "access": "proxy",
        "url": url,
        "jsonData": {"version": "InfluxQL", "dbName": database, "httpMode": "GET", **header},
        "secureJsonData": {"httpHeaderValue1": authorization} if authorization else {},
    }


def chosen(*keys: str) -> list[str]:
    """Return the conditions that each key match the variable of that name.

    Only Grafana's regex format escapes every name.
    """
    return [f'"{key}" =~ /^${{{key}:regex}}$/' for key in keys]


def columns(*names: str) -> str:
    return ", ".join(f'"{name}"' for name in names)


def select(what: str, *conditions: str, by: tuple[str, ...] = (), newest: object = None, source: str = "") -> str:
    """Write a query of the summaries in the dashboard's time range, or of only the `newest` of each group."""
    influxql = f"SELECT {what} FROM {source or columns(SUMMARY)} WHERE {' AND '.join(['$timeFilter', *conditions])}"
    if by:
        influxql += f" GROUP BY {columns(*by)}"
    if newest is not None:
        influxql += f" ORDER BY time DESC LIMIT {newest}"
    return influxql


def select_from(inner: str, what: str, *conditions: str, by: tuple[str, ...] = ()) -> str:
    """Write a query of the rows that another query returns."""
    return select(what, *conditions, by=by, source=f"({inner})")


def as_table(influxql: str, name: str = "A") -> Json:
    return {"refId": name, "datasource": DATASOURCE, "rawQuery": True, "query": influxql, "resultFormat": "table"}


def as_lines(influxql: str, legend: str, name: str = "A") -> Json:
    return as_table(influxql, name) | {"resultFormat": "time_series", "alias": legend}
