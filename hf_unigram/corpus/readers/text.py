"""Text files: bytes to clean UTF-8, and that to lines, paragraphs or documents."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np

from hf_unigram.base.errors import UnigramError, check_text_size
from hf_unigram.base.ragged import Ragged

BLOCK = 1 << 20
LONG_TEXT = 8 << 20  # counting takes a longer text in parts, to stay within its memory
_NOTHING_HELD = (b"", 0)  # a decoder's state between two characters
_PARAGRAPH_BREAK = re.compile(rb"\n(?:[ \t]*\n)+")
_LOOKALIKES = {
    "JSON Lines; pass --format jsonl": rb'\s*\{\s*"[^"\n]+"\s*:.*\}[ \t]*(\n\s*\{|\s*\Z)',
    "JSON; pass --format json": rb'\s*\[\s*\{\s*"[^"\n]+"\s*:',
    "markup; extract its text": rb"(?i)\s*<(!doctype html|html[ >]|\?xml )",
}


def count_lines(block: bytes) -> int:
    return int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))


def read_chunks(stream: IO[bytes], encoding: str, *, eager: bool = False) -> Iterator[bytes]:
    """The content as UTF-8 with no BOM and with LF line ends, cut between any two characters.

    If `eager`, it does not wait for a pipe to fill a block.
    """
    characters = codecs.getincrementaldecoder(encoding)()
    decoder = io.IncrementalNewlineDecoder(characters, translate=True)
    read = getattr(stream, "read1" if eager else "read")
    line, first = 1, True
    while True:
        raw = read(BLOCK)
        settled = encoding == "utf-8" and not first and decoder.getstate() == _NOTHING_HELD
        try:
            text = decoder.decode(raw, final=not raw)
        except UnicodeError as error:
            line += raw[: getattr(error, "start", 0)].count(b"\n")
            raise _not_encoded(line, encoding) from None
        if first and text.count("\0", 0, 4096) > max(2, min(len(text), 4096) // 8):
            raise _not_encoded(1, encoding)  # UTF-16 without a BOM can pass for UTF-8
        unchanged = settled and decoder.getstate() == _NOTHING_HELD and b"\r" not in raw
        chunk = raw if unchanged else (text.removeprefix("\ufeff") if first else text).encode()
        line, first = line + count_lines(chunk), False
        yield chunk
        if not raw:
            return


def _not_encoded(line: int, encoding: str) -> UnigramError:
    return UnigramError(
        f"line {line} is not valid {encoding.upper()} text; name the file's encoding, "
        "as in --encoding cp1252 or --encoding utf-16; if it is compressed, name it so, as in .gz"
    )


def refuse_lookalikes(chunks: Iterable[bytes]) -> Iterator[bytes]:
    for number, chunk in enumerate(chunks):
        for advice, pattern in _LOOKALIKES.items() if number == 0 else ():
            if re.match(pattern, chunk):
                raise UnigramError(
                    f"line 1 looks like {advice}, or --format text to use it as it is"
                )
        yield chunk


def whole_records(
    chunks: Iterable[bytes], complete: Callable[[bytes], int], *, divisible: bool = False
) -> Iterator[bytes]:
    """Blocks that end with a record. `complete` says how much of a block is whole records."""
    pending: list[bytes] = []
    size = rescan_at = 0
    for chunk in itertools.chain(chunks, [b""]):
        pending.append(chunk)
        size += len(chunk)
        if chunk and size < rescan_at:
            continue
        block = b"".join(pending)
        # The cuts are measured from the record's own start, so its place in the file cannot matter.
        while divisible and len(block) > LONG_TEXT and not complete(block[: LONG_TEXT + 1]):
            end = _place_to_divide(block)
            yield block[:end]
            block = block[end:]
        if end := complete(block):
            yield block[:end]
        pending, size = [block[end:]], len(block) - end
        check_text_size(size, "a text")
        rescan_at = 0 if end else size + size // 4  # keeps a huge record linear
    if size:
        yield pending[0]


def whole_lines(chunks: Iterable[bytes], *, divisible: bool = False) -> Iterator[bytes]:
    return whole_records(chunks, lambda block: block.rfind(b"\n") + 1, divisible=divisible)


def _place_to_divide(block: bytes) -> int:
    end = block.rfind(b" ", LONG_TEXT // 2, LONG_TEXT)
    if end < 0:
        end = LONG_TEXT
        while block[end] & 0xC0 == 0x80:
            end -= 1
    return end


def read_texts(chunks: Iterable[bytes], sample_by: str, *, divisible: bool) -> Iterator[Ragged]:
    if sample_by == "line":
        return map(split_lines, whole_lines(chunks, divisible=divisible))
    if sample_by == "paragraph":
        return map(_split_paragraphs, whole_records(chunks, _paragraphs_end, divisible=divisible))
    return map(Ragged.from_text, whole_records(chunks, lambda _: 0, divisible=divisible))


def split_lines(block: bytes) -> Ragged:
    data = np.frombuffer(block, np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    if not block.endswith(b"\n"):
        ends = np.append(ends, len(block))
    return Ragged(data, np.append(0, ends[:-1] + 1), ends)


def _paragraphs_end(block: bytes) -> int:
    return max((match.end() for match in _PARAGRAPH_BREAK.finditer(block)), default=0)


def _split_paragraphs(block: bytes) -> Ragged:
    paragraphs = _PARAGRAPH_BREAK.split(b"\n\n" + block + b"\n\n")
    return Ragged.from_bytes([paragraph for paragraph in paragraphs if paragraph])
