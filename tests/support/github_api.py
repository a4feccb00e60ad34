"""A stand-in for GitHub's issue comments, built from its REST documentation."""

import json

from tests.support.stand_in import StandIn

TOKEN = "ghs_secret"


class GitHubApi(StandIn):
    def __init__(self, project):
        super().__init__()
        self.comments = []
        event = project.write("event.json", json.dumps({"pull_request": {"number": 7}}))
        self.env = {"GITHUB_API_URL": self.url, "GITHUB_TOKEN": TOKEN, "GITHUB_REPOSITORY": "team/model"}
        self.env |= {"GITHUB_EVENT_PATH": str(event), "GITHUB_STEP_SUMMARY": str(project.folder / "summary.md")}

    def add(self, body, kind="Bot"):
        self.comments.append({"id": len(self.comments), "body": body, "user": {"login": kind.lower(), "type": kind}})
        return self.comments[-1]

    def route(self, method, path, query, headers, body):
        if headers["Authorization"] != f"Bearer {TOKEN}":
            return 401, {"message": "Bad credentials"}
        if body and len(body["body"]) > 65536:
            return 422, {"message": "Body is too long (maximum is 65536 characters)"}
        match method, path.removeprefix("/repos/team/model/issues/").split("/"):
            case "GET", ["7", "comments"]:
                size, page = min(int(query.get("per_page", [30])[0]), 100), int(query.get("page", [1])[0])
                return 200, self.comments[size * (page - 1) : size * page]
            case "POST", ["7", "comments"]:
                return 201, self.add(body["body"])
            case "PATCH", ["comments", id]:
                self.comments[int(id)]["body"] = body["body"]
                return 200, self.comments[int(id)]
        return (403, {"message": "Resource not accessible by integration"}) if path == "/user" else (404, {})
