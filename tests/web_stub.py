"""A web server on 127.0.0.1 that misbehaves on request."""

import re
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Web(ThreadingHTTPServer):
    """Serves `content` at every path. `script` changes the settings for one request each."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.settings = {"content": b"", "etag": '"1"', "ranges": True, "framing": "length"}
        self.script, self.requests = [], []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Clients may hang up."""


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.requests.append((self.path, self.headers))
        script = self.server.script
        self.answer(**self.server.settings | (script.pop(0) if script else {}))

    def answer(
        self, content, etag, ranges, framing, status=200, headers=(), cut=None, drip=0, stall=0
    ):
        headers = dict(headers) | ({"ETag": etag} if etag else {})
        if ranges and status == 200:
            start, size = int(re.search(r"\d+", self.headers["Range"])[0]), len(content)
            status, content = 206 if start < size else 416, content[start:]
            span = f"{start}-{size - 1}" if content else "*"
            headers["Content-Range"] = f"bytes {span}/{size}"
        if framing == "length":
            headers["Content-Length"] = len(content)
        elif framing == "chunks":
            headers["Transfer-Encoding"] = "chunked"
            content = b"%x\r\n%s\r\n0\r\n\r\n" % (len(content), content)
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        content = content[:cut]
        for piece in content.splitlines(keepends=True) if drip else [content]:
            self.wfile.write(piece)
            time.sleep(drip)
        time.sleep(stall)
        self.close_connection = True

    def log_message(self, *_):
        pass
