"""Enough of the Hub, on 127.0.0.1, for the real client to push to and stream a dataset from."""

import base64
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

TOKEN = "hf_stubtoken"


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.environment = os.environ | {
            "HF_ENDPOINT": self.url,
            "HF_TOKEN": TOKEN,
            "HF_HUB_DISABLE_XET": "1",
            "HF_HUB_DISABLE_TELEMETRY": "1",
            "HF_UPDATE_DOWNLOAD_COUNTS": "0",
        }
        self.private = None  # until the one repository exists
        self.branches = {"main": {}}
        self.failing_commits = False
        self.dataset = {}  # the files of me/data

    def __enter__(self):
        threading.Thread(target=self.serve_forever, daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, body):
        *_, verb, branch = path.split("/")
        if "/datasets/" in path:
            return self._dataset(path, body)
        if path == "/api/repos/create":
            asked, status = json.loads(body), 200 if self.private is None else 409
            if status == 200:
                self.private = bool(asked.get("private")) or asked.get("visibility") == "private"
            return status, {"url": f"{self.url}/me/{asked['name']}"}
        if "/resolve/" in path:
            return (
                (200, self.branches[verb][branch]) if branch in self.branches[verb] else (404, {})
            )
        if verb == "branch":
            self.branches.setdefault(branch, dict(self.branches["main"]))
        elif verb == "preupload":
            regular = {"uploadMode": "regular", "shouldIgnore": False}
            return 200, {
                "files": [{"path": f["path"], **regular} for f in json.loads(body)["files"]]
            }
        elif verb == "commit":
            return (503, {}) if self.failing_commits else self._commit(branch, body)
        return 200, {"id": "me/tok", "private": self.private}

    def _dataset(self, path, body):
        if "/me/data/" not in f"{path}/":
            return 404, {}
        name = path.rpartition("/")[2]
        if "/resolve/" in path:
            return (200, self.dataset[name]) if name in self.dataset else (404, {})
        listed = [
            {"type": "file", "path": file, "size": len(content), "oid": "0" * 40}
            for file, content in self.dataset.items()
        ]
        if "/paths-info/" in path:
            asked = parse_qs(body.decode())["paths"]
            return 200, [entry for entry in listed if entry["path"] in asked]
        if "/tree/" in path:
            return (200, listed) if path.rstrip("/").split("/")[-2] == "tree" else (404, {})
        return 200, {"id": "me/data", "sha": "0" * 40}

    def _commit(self, branch, body):
        for item in map(json.loads, body.splitlines()):
            if item["key"] == "file":
                self.branches[branch][item["value"]["path"]] = base64.b64decode(
                    item["value"]["content"]
                )
        return 200, {"commitUrl": f"{self.url}/me/tok/commit/{'0' * 40}", "commitOid": "0" * 40}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = 401, {"error": "Invalid credentials"}
        if self.headers.get("Authorization") == f"Bearer {TOKEN}":
            status, reply = self.server.answer(unquote(self.path.partition("?")[0]), body)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        if status == 404:
            known = "/me/data/" in self.path or "/me/tok/" in self.path
            self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_POST

    def log_message(self, *_):
        pass
