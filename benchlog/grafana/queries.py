"""The data source, and the InfluxQL that panels, variables and alerts send to it."""

from typing import Any

from benchlog.api.dashboard_source import SUMMARY

Json = dict[str, Any]

DATASOURCE = {"type": "influxdb", "uid": "benchlog"}
IS_OK = "\"status\" = 'ok'"
IN_SECONDS = "\"unit\" = 's'"
NOT_IN_SECONDS = "\"unit\" != 's'"
SERIES = ("benchmark", "metric", "device", "machine")


def datasource(url: str, database: str, authorization: str) -> Json:
    """Describe the data source. InfluxQL with an Authorization header alone serves InfluxDB 1, 2 and 3."""
    header = {"httpHeaderName1": "Authorization"} if authorization else {}
    return DATASOURCE | {
        "name": "benchlog",
        "access": "proxy",
        "url": url,
        "jsonData": {"version": "InfluxQL", "dbName": database, "httpMode": "GET", **header},
        "secureJsonData": {"httpHeaderValue1": authorization} if authorization else {},
    }


def chosen(*keys: str) -> list[str]:
    """Return the conditions that each key match the variable of that name. Only a regex escapes every name."""
    return [f'"{key}" =~ /^${{{key}:regex}}$/' for key in keys]


def columns(*names: str) -> str:
    return ", ".join(f'"{name}"' for name in names)


def select(what: str, *conditions: str, by: tuple[str, ...] = (), newest: object = None, source: str = "") -> str:
    """Write a query of the dashboard's time range, or of only the `newest` rows of each group in it.

    `source` is another measurement than the summaries, or a subquery in parentheses.
    """
    influxql = f"SELECT {what} FROM {source or columns(SUMMARY)} WHERE {' AND '.join(['$timeFilter', *conditions])}"
    if by:
        influxql += f" GROUP BY {columns(*by)}"
    if newest is not None:
        influxql += f" ORDER BY time DESC LIMIT {newest}"
    return influxql


def as_table(influxql: str, name: str) -> Json:
    return {"refId": name, "datasource": DATASOURCE, "rawQuery": True, "query": influxql, "resultFormat": "table"}
