"""Slack's incoming webhooks, chat.postMessage and file uploads, with the limits that its documentation gives."""

import json
from urllib.parse import parse_qsl

from tests.support.stand_in import StandIn

TOKEN, HOOK, CHANNEL = "xoxb-made-up-token", "/services/T0/B0/made-up-secret", "C0BENCH"


class SlackApi(StandIn):
    def __init__(self):
        super().__init__()
        self.messages, self.uploads, self.shared = [], {}, []
        self.bot = {"BENCHLOG_SLACK_TOKEN": f"{TOKEN}\n", "BENCHLOG_SLACK_API": f"{self.url}/api/"}
        self.webhook = {"BENCHLOG_SLACK_WEBHOOK": self.url + HOOK}

    def parse(self, headers, content):
        if content.startswith(b"\x89PNG"):
            return content
        return json.loads(content) if "json" in headers["Content-Type"] else dict(parse_qsl(content.decode()))

    def said(self):
        """The text of the messages since the last call."""
        messages, self.messages = self.messages, []
        return "\n".join(block["text"]["text"] for message in messages for block in message["blocks"])

    def route(self, method, path, query, headers, body):
        if path.startswith("/services/"):
            return (404, "no_service") if path != HOOK else (200, "ok") if self._post(body) else (400, "invalid_blocks")
        if path.startswith("/upload/"):
            upload = self.uploads[path.rpartition("/")[2]]
            upload["content"] = body
            return (200, f"OK - {len(body)}") if len(body) == upload["length"] else (500, "wrong length")
        found = "invalid_auth"
        if headers["Authorization"] == f"Bearer {TOKEN}":
            found = self._call(path.removeprefix("/api/"), {name: each for name, (each,) in query.items()} | body)
        return 200, {"ok": False, "error": found} if isinstance(found, str) else {"ok": True, **found}

    def _call(self, name, body):
        if name == "chat.postMessage":
            if body["channel"] not in (CHANNEL, "#bench"):
                return "channel_not_found"
            return {"channel": CHANNEL, "ts": f"1.{len(self.messages)}"} if self._post(body) else "invalid_blocks"
        if name == "files.getUploadURLExternal":
            self.uploads[id := f"F{len(self.uploads)}"] = {"filename": body["filename"], "length": int(body["length"])}
            return {"file_id": id, "upload_url": f"{self.url}/upload/v1/{id}"}
        if name == "files.completeUploadExternal":
            if body.get("channel_id") != CHANNEL:  # It takes no name.
                return "channel_not_found"
            files = json.loads(body["files"])
            self.shared += [each | self.uploads[each["id"]] | {"thread": body.get("thread_ts")} for each in files]
            return {"files": files}
        return "method_deprecated" if name == "files.upload" else "unknown_method"

    def _post(self, message):
        most = {"header": 150, "section": 3000}
        fits = all(0 < len(block["text"]["text"]) <= most[block["type"]] for block in message["blocks"])
        if is_valid := fits and len(message["blocks"]) <= 50 and 0 < len(message["text"]) <= 4000:
            self.messages.append(message)
        return is_valid
