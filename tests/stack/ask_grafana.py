"""Asks the running stack's Grafana for every panel, variable and alert (see the stack workflow)."""

import base64
import json
import os
import sys
import urllib.error
import urllib.request

from tests.support import dashboards

PICKED = {
    "status": {},
    "overview": {},
    "benchmark": {"benchmark": "digits"},
    "run": {"benchmark": "digits"},
    "compare": {"before": "main", "after": "noopt"},
    "curves": {"benchmark": "digits"},
}


def ask(path, body=None):
    login = base64.b64encode(f"admin:{os.environ['GRAFANA_ADMIN_PASSWORD']}".encode()).decode()
    request = urllib.request.Request(
        f"http://127.0.0.1:{os.environ['GRAFANA_PORT']}/api/{path}",
        body and json.dumps(body).encode(),
        {"Authorization": f"Basic {login}", "Content-Type": "application/json"},
    )
    try:
        with urllib.request.urlopen(request, timeout=60) as response:
            return json.load(response)
    except urllib.error.HTTPError as error:
        sys.exit(f"{path} {body}: {error.code} {error.read().decode()}")


def last_columns(targets, since):
    """The values of the last field of each frame that the targets give."""
    results = ask("ds/query", {"from": since, "to": "now", "queries": targets})["results"].values()
    assert not any(result.get("error") for result in results), results
    found = [frame["data"]["values"] for result in results for frame in result.get("frames", [])]
    return [value for columns in found if columns for value in columns[-1]]


def choices(influxql):
    target = {"refId": "A", "datasource": {"uid": "benchlog"}, "rawQuery": True, "query": influxql}
    return [str(value) for value in last_columns([target], "now-5y") if value is not None]


def main():
    assert ask("datasources/uid/benchlog/health")["status"] == "OK"
    empty = []
    for name, picked in PICKED.items():
        dashboard = ask(f"dashboards/uid/benchlog-{name}")["dashboard"]
        assert len(dashboard["panels"]) == len(dashboards.load(name)["panels"])
        for title, panel, values in dashboards.shown_panels(dashboard, dashboards.resolve(dashboard, choices, picked)):
            targets = [each | {"query": dashboards.expand(each["query"], values)} for each in panel["targets"]]
            count = len(last_columns(targets, dashboard["time"]["from"]))
            print(f"{name} / {title}: {count} values")
            is_for_faults = name == "status" or title in ("Device not awaited", "Not known which way is better")
            empty += [title] * (not count and not is_for_faults)
    assert not empty, f"no data in {empty}"

    rules = ask("v1/provisioning/alert-rules")
    assert {rule["uid"] for rule in rules} == {"benchlog-proven", "benchlog-worse", "benchlog-silent"}
    for rule in rules:
        results = ask("v1/eval", {"condition": rule["condition"], "data": rule["data"]})["results"]
        assert results[rule["condition"]]["frames"] and not any(each.get("error") for each in results.values()), results


if __name__ == "__main__":
    main()
