"""A stand-in for the parts of Grafana's HTTP API that benchlog calls, built from its documentation."""

from tests.support.stand_in import StandIn

TOKEN = "glsa_secret"


class GrafanaApi(StandIn):
    def __init__(self):
        super().__init__()
        self.folders, self.sources, self.dashboards = {}, {}, {}
        self.annotations = []
        self.env = {"GRAFANA_URL": f"{self.url}/grafana/", "GRAFANA_TOKEN": TOKEN + "\n"}

    def route(self, method, path, query, headers, body):
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Invalid API key"}
        match method, path.removeprefix("/grafana/api/").split("/"):
            case "GET", ["annotations"]:
                return 200, [each for each in self.annotations if set(query["tags"]) <= set(each["tags"])]
            case "POST", ["annotations"]:
                self.annotations.append(body)
                return 200, {"id": len(self.annotations)}
            case "GET", ["folders"]:
                return 200, list(self.folders.values())
            case "POST", [("folders" | "datasources") as kind]:
                known = self.folders if kind == "folders" else self.sources
                return (
                    (409, {"message": "exists"}) if body["uid"] in known else (200, known.setdefault(body["uid"], body))
                )
            case "GET", ["datasources", "uid", uid] if uid in self.sources:
                return 200, self.sources[uid]
            case "PUT", ["datasources", "uid", uid] if uid in self.sources:
                self.sources[uid] = body
                return 200, body
            case "GET", ["datasources", "uid", uid, "health"] if uid in self.sources:
                return 200, {"status": "OK"}
            case "GET", ["dashboards", "uid", uid] if uid in self.dashboards:
                return 200, self.dashboards[uid]
            case "GET", ["search"]:
                titles = {uid: {"folderTitle": folder["title"]} for uid, folder in self.folders.items()}
                saved = [(each["dashboard"], titles.get(each["folderUid"], {})) for each in self.dashboards.values()]
                return 200, [{"uid": own["uid"], "title": own["title"], **folder} for own, folder in saved]
            case "POST", ["dashboards", "db"] if body["folderUid"] in ("", *self.folders):
                if body["dashboard"].get("id"):
                    return 404, {"message": "Dashboard not found"}
                if body["dashboard"]["uid"] in self.dashboards and not body["overwrite"]:
                    return 412, {"status": "version-mismatch"}
                self.dashboards[body["dashboard"]["uid"]] = body
                return 200, {"status": "success"}
        return 404, {"message": "Not found"}
