"""Compressed files, of one stream or of many. Every byte must belong to a whole stream."""

import bz2
import gzip
import io
import lzma
import sys
from collections.abc import Callable
from typing import IO, Any

_INPUT_BLOCK = 128 << 10
_LONGEST_ZSTD_WINDOW = 31  # as a power of two, which `zstd --long=31` writes


def _zstd_decompressor() -> Any:
    if sys.version_info >= (3, 14):
        from compression import zstd
    else:
        from backports import zstd

    limit: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _LONGEST_ZSTD_WINDOW}
    return zstd.ZstdDecompressor(options=limit)


class _Streams(io.RawIOBase):
    """`bz2.open` and `lzma.open` take a damaged later stream for the file's end. This does not."""

    def __init__(self, source: IO[bytes], start: Callable[[], Any], padding: bytes = b"") -> None:
        self._source, self._start, self._padding = source, start, padding
        self._decompressor = start()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while (block := self._next_input()) is not None:
            if content := self._decompressor.decompress(block, len(buffer)):
                buffer[: len(content)] = content
                return len(content)
        return 0

    def _next_input(self) -> bytes | None:
        """None once the last stream has ended."""
        if self._decompressor.eof:
            block: bytes = self._decompressor.unused_data
            while not (block := block.lstrip(self._padding)):
                if not (block := self._source.read(_INPUT_BLOCK)):
                    return None
            self._decompressor = self._start()
            return block
        if not self._decompressor.needs_input:
            return b""
        if block := self._source.read(_INPUT_BLOCK):
            return block
        raise EOFError("it ends in the middle of a compressed stream")


def _open_zstd(source: IO[bytes]) -> IO[bytes]:
    return io.BufferedReader(_Streams(source, _zstd_decompressor))


DECOMPRESSORS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".tgz": gzip.open,
    ".bz2": lambda source: io.BufferedReader(_Streams(source, bz2.BZ2Decompressor)),
    ".xz": lambda source: io.BufferedReader(_Streams(source, lzma.LZMADecompressor, b"\0")),
    ".zst": _open_zstd,
    ".zstd": _open_zstd,
}
