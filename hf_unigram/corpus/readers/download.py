"""A file on a web server, as a stream that survives a broken connection.

It uses urllib, which follows the proxy variables and, unlike the other clients, logs no URL.
"""

import base64
import http.client
import io
import re
import string
import time
import urllib.request
from typing import Any
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote_to_bytes, urlsplit

from hf_unigram.base.errors import UnigramError
from hf_unigram.base.version import __version__

SILENCE = 30.0  # seconds without a byte, after which a connection counts as broken
PAUSES = (0.0, 1.0, 4.0)  # seconds before each attempt; any progress starts them afresh
_PASSING_TROUBLE = {408, 429, 500, 502, 503, 504}
_ADVICE = {
    401: "check the credentials",
    403: "check your access, and that a signed URL has not expired",
    407: "check the credentials in your proxy variables",
}


class Download(io.RawIOBase):
    """It is seekable if the server serves ranges and names the file's version."""

    def __init__(self, url: str) -> None:
        self._response: Any = None
        self._url = quote(url, safe=string.punctuation)
        self._opener = urllib.request.build_opener(_Credentials())
        self._position = 0
        self._response = first = self._persist(self._request)
        self._version, self._size = _version(first), _size(first)
        self._ranges = first.status == 206
        self.gzipped = first.headers.get("Content-Encoding", "").lower() in ("gzip", "x-gzip")

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return bool(self._ranges and self._version and self._size)

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        position = offset + (0, self._position, self._size or 0)[whence]
        if position < 0:
            raise OSError("cannot seek before the start")
        if position != self._position:
            self._disconnect()
            self._position = position
        return position

    def readinto(self, buffer: Any) -> int:
        content = self._persist(lambda: self._receive(len(buffer)))
        buffer[: len(content)] = content
        self._position += len(content)
        return len(content)

    def close(self) -> None:
        self._disconnect()
        super().close()

    def _persist(self, step: Any) -> Any:
        """Repeat `step` while it fails in a way that may pass."""
        for pause in PAUSES:
            if pause:
                time.sleep(pause)
            try:
                return step()
            except HTTPError as error:
                error.close()
                if error.code in (404, 410):
                    raise FileNotFoundError from None
                trouble = _describe_status(error.code)
                if error.code not in _PASSING_TROUBLE:
                    break
            except (OSError, http.client.HTTPException) as error:
                trouble = _describe_failure(error)
            self._disconnect()
        raise UnigramError(trouble)

    def _request(self) -> Any:
        headers = {"Range": f"bytes={self._position}-", "User-Agent": f"hf_unigram/{__version__}"}
        request = urllib.request.Request(self._url, headers=headers)
        try:
            response = self._opener.open(request, timeout=SILENCE)
        except HTTPError as error:
            if error.code != 416:  # which says that there is nothing from this position on
                raise
            return error
        served = response.headers.get("Content-Range", "")
        if response.status == 206 and not served.startswith(f"bytes {self._position}-"):
            raise UnigramError("the server sent the wrong part of the file; download it first")
        return response

    def _receive(self, most: int) -> bytes:
        if self._size is not None and self._position >= self._size:
            return b""
        if self._response is None:
            self._resume()
        if self._response.status == 416:
            return b""
        if content := self._response.read1(most):
            return bytes(content)
        if self._size is None and (self._response.chunked or self._is_at_end()):
            self._size = self._position
            return b""
        raise ConnectionError

    def _resume(self) -> None:
        response = self._response = self._request()
        if _version(response) != self._version or self._size not in (None, _size(response)):
            raise UnigramError("it changed on the server while it was being read; try again")
        if self._position and not (response.status == 206 and self._version):
            raise UnigramError(
                f"the connection broke after {self._position:,} bytes, and the server cannot "
                "resume; try again, or download the file first"
            )

    def _is_at_end(self) -> bool:
        """A body of no stated length ends just as a cut one does, so the server is asked again."""
        with self._request() as again:
            if again.status != 200:
                return bool(again.status == 416)
            blocks = iter(lambda: again.read(1 << 20), b"")
            return (_size(again) or sum(map(len, blocks))) == self._position

    def _disconnect(self) -> None:
        if self._response is not None:
            self._response.close()
            self._response = None


class _Credentials(urllib.request.BaseHandler):
    """Moves a URL's user and password into a header, which no redirect takes to another server."""

    handler_order = 400  # before the handler that writes the Host header

    def __init__(self) -> None:
        self._headers: dict[tuple[str, str], str] = {}

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        parts = urlsplit(request.full_url)
        credentials, _, host = parts.netloc.rpartition("@")
        if credentials:
            pair = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
            self._headers[parts.scheme, host] = f"Basic {base64.b64encode(pair).decode()}"
            request.full_url = parts._replace(netloc=host).geturl()
        if header := self._headers.get((parts.scheme, host)):
            request.add_unredirected_header("Authorization", header)
        return request

    https_request = http_request


def _version(response: Any) -> str | None:
    version: str | None = response.headers.get("ETag") or response.headers.get("Last-Modified")
    return version


def _size(response: Any) -> int | None:
    """Of the whole file."""
    header = "Content-Length" if response.status == 200 else "Content-Range"
    stated = re.search(r"(?:^|/)(\d+)$", response.headers.get(header, "").strip())
    return int(stated[1]) if stated else None


def _describe_status(code: int) -> str:
    advice = "try again later" if code in _PASSING_TROUBLE else "check the address"
    status = f"{code} {http.client.responses.get(code, '')}".strip()
    return f"the server answered {status}; {_ADVICE.get(code, advice)}"


def _describe_failure(error: Exception) -> str:
    """In our words or the system's, since the client's own may quote a URL or a proxy's."""
    cause = error.reason if isinstance(error, URLError) else error
    if isinstance(cause, TimeoutError):
        return f"the server was silent for {SILENCE:g} seconds; try again later"
    if isinstance(cause, str | http.client.InvalidURL):
        return "the address, or that of the proxy, is not valid; check it"
    if refusal := re.match(r"Tunnel connection failed: (\d+)", str(cause)):
        return f"the proxy answered {refusal[1]}; check your proxy variables"
    reason = getattr(cause, "strerror", None) or "it was cut short"
    return f"the connection failed ({reason}); check the address and any proxy, and try again"
