"""Enough of the Hub, on 127.0.0.1, for the real client to push to and stream a dataset from."""

import base64
import hashlib
import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote

TOKEN = "hf_stubtoken"
SIGNATURE = "stubsignature"  # of the address that a large file is sent to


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
        self.refusals = {}  # part of a path: the status and the Hub's reason
        self.lfs_size = 10_000_000  # from which a file is sent through LFS
        self.large_files = {}  # by SHA-256
        self.dataset = {}  # the files of me/data

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def answer(self, path, body):
        *_, verb, branch = path.split("/")
        for part, (status, reason) in self.refusals.items():
            if part in path:
                return status, {"error": reason}
        if "/lfs/" in path:
            return self._large_file(path, body)
        if "/datasets/" in path:
            return self._dataset(path, body)
        if path == "/api/repos/create":
            asked, status = json.loads(body), 200 if self.private is None else 409
            if status == 200:
                self.private = bool(asked.get("private")) or asked.get("visibility") == "private"
            return status, {"url": f"{self.url}/me/{asked['name']}"}
        if "/resolve/" in path:
            revision, _, name = path.partition("/resolve/")[2].partition("/")
            files = self._files(revision)
            return (200, files[name]) if name in files else (404, {})
        if "/tree/" in path:
            revision, _, below = path.partition("/tree/")[2].partition("/")
            found = [
                file for file in _listing(self._files(revision)) if file["path"].startswith(below)
            ]
            return (200, found) if found or not below else (404, {})
        if verb == "branch":
            self.branches.setdefault(branch, dict(self.branches["main"]))
        elif verb == "preupload":
            return 200, {"files": list(map(self._upload_mode, json.loads(body)["files"]))}
        elif verb == "commit":
            return self._commit(branch, body)
        return 200, {"id": "me/tok", "private": self.private, "sha": "0" * 40}

    def _files(self, revision):
        return self.branches["main" if revision == "0" * 40 else revision]

    def _upload_mode(self, file):
        mode = "lfs" if file["size"] >= self.lfs_size else "regular"
        return {"path": file["path"], "uploadMode": mode, "shouldIgnore": False}

    def _large_file(self, path, body):
        if not path.endswith("/batch"):
            self.large_files[hashlib.sha256(body).hexdigest()] = body
            return 200, {}
        upload = {"upload": {"href": f"{self.url}/lfs/storage?signature={SIGNATURE}"}}
        return 200, {"objects": [{**o, "actions": upload} for o in json.loads(body)["objects"]]}

    def _dataset(self, path, body):
        if "/me/data/" not in f"{path}/":
            return 404, {}
        name = path.rpartition("/")[2]
        if "/resolve/" in path:
            return (200, self.dataset[name]) if name in self.dataset else (404, {})
        listed = _listing(self.dataset)
        if "/paths-info/" in path:
            asked = parse_qs(body.decode())["paths"]
            return 200, [entry for entry in listed if entry["path"] in asked]
        if "/tree/" in path:
            return (200, listed) if path.rstrip("/").split("/")[-2] == "tree" else (404, {})
        return 200, {"id": "me/data", "sha": "0" * 40}

    def _commit(self, branch, body):
        files = self.branches[branch]
        for item in map(json.loads, body.splitlines()):
            kind, value = item["key"], item["value"]
            if kind == "file":
                files[value["path"]] = base64.b64decode(value["content"])
            elif kind == "lfsFile":
                files[value["path"]] = self.large_files[value["oid"]]
            elif kind == "deletedFile":
                del files[value["path"]]
        return 200, {"commitUrl": f"{self.url}/me/tok/commit/{'0' * 40}", "commitOid": "0" * 40}


def _listing(files):
    return [
        {"type": "file", "path": name, "size": len(content), "oid": "0" * 40}
        for name, content in files.items()
    ]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        status, reply = 401, {"error": "Invalid credentials"}
        if self.headers.get("Authorization") == f"Bearer {TOKEN}" or SIGNATURE in self.path:
            status, reply = self.server.answer(unquote(self.path.partition("?")[0]), body)
        content = reply if isinstance(reply, bytes) else json.dumps(reply).encode()
        self.send_response(status)
        if status == 200:  # as with a mirror; the Hub itself also names the commit in a 404
            self.send_header("X-Repo-Commit", "0" * 40)
        self.send_header("ETag", hashlib.sha1(content).hexdigest())
        if status == 404:
            known = "/me/data/" in self.path or "/me/tok/" in self.path
            self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_GET = do_HEAD = do_PUT = do_POST

    def log_message(self, *_):
        pass
