"""Text files: bytes to clean UTF-8, and that to lines, paragraphs or documents."""

import codecs
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import IO

import numpy as np

from hf_unigram.base.arrow import Batch
from hf_unigram.base.errors import MAX_TEXT_BYTES, UnigramError, check_text_size
from hf_unigram.base.memory import UNLIMITED, Budget
from hf_unigram.base.options import ReadOptions
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.utf8 import is_utf8, missing_bytes
from hf_unigram.corpus.readers.lines import count_lines, split_lines

BLOCK = 1 << 20
LONG_TEXT = 1 << 20  # counting takes a longer text in parts, to stay within its memory
_LONGEST_FIRST_LINE = 8 << 20  # with no LF so far into a file, there is taken to be none
_NOTHING_HELD = (b"", 0)  # a decoder's state between two characters
_PARAGRAPH_BREAK = re.compile(rb"\n(?:[ \t\r]*\n)+")
_LOOKALIKES = {
    "JSON Lines; pass --format jsonl": rb'\s*\{\s*"[^"\n]+"\s*:.*\}[ \t\r]*([\r\n]\s*\{|\s*\Z)',
    "JSON; pass --format json": rb'\s*\[\s*\{\s*"[^"\n]+"\s*:',
    "FASTA; pass --format fasta": rb"\s*>[^\n]+\n[A-Za-z*-]{30,}\r?\n",
    "markup; extract its text": rb"(?i)\s*<(!doctype html|html[ >]|\?xml )",
}


def read_chunks(stream: IO[bytes], options: ReadOptions, *, eager: bool = False) -> Iterator[bytes]:
    """The content as UTF-8 with no BOM, cut between any two characters. No chunk is empty.

    If `eager`, it does not wait for a pipe to fill a block.
    """
    decoder = codecs.getincrementaldecoder(options.encoding)(options.encoding_errors)
    is_plain = (options.encoding, options.encoding_errors) == ("utf-8", "strict")
    read = getattr(stream, "read1" if eager else "read")
    line, first = 1, True
    while True:
        raw = read(BLOCK)
        if is_plain and (missing := missing_bytes(raw)):
            raw += stream.read(missing)
        if is_plain and raw and not first and decoder.getstate() == _NOTHING_HELD and is_utf8(raw):
            line += count_lines(raw)
            yield raw
            continue
        try:
            text = decoder.decode(raw, final=not raw)
            chunk = (text.removeprefix("\ufeff") if first else text).encode()
        except UnicodeError as error:
            line += raw[: getattr(error, "start", 0)].count(b"\n")
            raise _not_encoded(line, options) from None
        if first and text.count("\0", 0, 4096) > max(2, min(len(text), 4096) // 8):
            raise _not_encoded(1, options)  # UTF-16 without a BOM can pass for UTF-8
        line, first = line + count_lines(chunk), first and not text
        if chunk:
            yield chunk
        if not raw:
            return


def _not_encoded(line: int, options: ReadOptions) -> UnigramError:
    return UnigramError(
        f"line {line} is not valid {options.encoding.upper()} text; name the file's encoding, as "
        "in --encoding cp1252 or --encoding utf-16, or pass --encoding-errors replace if a few "
        "bytes are damaged; if the file is compressed, name it so, as in .gz"
    )


def peek(chunks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    """The first chunk, and all of them."""
    head = next(chunks, b"")
    return head, itertools.chain([head], chunks)


def from_old_mac(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """In a file with no LF at all, CR ends the lines, and becomes LF. Elsewhere it is text."""
    head: list[bytes] = []
    size = 0
    for chunk in chunks:
        head.append(chunk)
        size += len(chunk)
        if b"\n" in chunk or size > _LONGEST_FIRST_LINE:
            break
    is_old_mac = any(b"\r" in chunk for chunk in head) and b"\n" not in head[-1]
    for chunk in itertools.chain(head, chunks):
        if is_old_mac and b"\n" in chunk:
            raise UnigramError("lines end in CR at first, and later in LF; make them all end in LF")
        yield chunk.replace(b"\r", b"\n") if is_old_mac else chunk


def refuse_lookalikes(chunks: Iterator[bytes]) -> Iterator[bytes]:
    for number, chunk in enumerate(chunks):
        for advice, pattern in _LOOKALIKES.items() if number == 0 else ():
            if re.match(pattern, chunk):
                raise UnigramError(
                    f"line 1 looks like {advice}, or --format text to use it as it is"
                )
        yield chunk


def whole_records(
    chunks: Iterable[bytes],
    complete: Callable[[bytes], int],
    budget: Budget,
    *,
    divisible: bool = False,
) -> Iterator[bytes]:
    """Blocks that end with a record. `complete` says how much of a block is whole records."""
    pending: list[bytes] = []
    size = rescan_at = 0
    chunks = iter(chunks)
    for chunk in itertools.chain(chunks, [b""]):
        pending.append(chunk)
        size += len(chunk)
        if chunk and size < rescan_at:
            continue
        block = b"".join(pending)
        pending.clear()
        # The cuts are measured from the record's own start, so its place in the file cannot matter.
        while divisible and len(block) > LONG_TEXT and not complete(block[: LONG_TEXT + 1]):
            end = _place_to_divide(block)
            yield block[:end]
            block = block[end:]
        end = complete(block)
        pending, size, block = [block[end:]], len(block) - end, block[:end]
        if block:
            yield block
        _check_record(size, chunks, UNLIMITED if divisible else budget)
        rescan_at = 0 if end else size + size // 4  # keeps a huge record linear
    if size:
        yield pending[0]


def whole_lines(
    chunks: Iterable[bytes], budget: Budget, *, divisible: bool = False
) -> Iterator[bytes]:
    return whole_records(chunks, lambda block: block.rfind(b"\n") + 1, budget, divisible=divisible)


def read_more(chunks: Iterator[bytes], held: int, budget: Budget) -> bytes:
    """More of an unfinished record. Growing it by a share of its size keeps a huge one linear."""
    _check_record(held, chunks, budget)
    return b"".join(itertools.islice(chunks, 1 + held // (4 * BLOCK)))


def _check_record(size: int, rest: Iterator[bytes], budget: Budget) -> None:
    check_text_size(size, "a text or record")
    if _parsing_cost(size) > budget.reading:
        # The budget to name is one that also holds any record in the rest of the file.
        while size < MAX_TEXT_BYTES and (chunk := next(rest, b"")):
            size += len(chunk)
        budget.check_reading(_parsing_cost(min(size, MAX_TEXT_BYTES)), "a long record")


def _parsing_cost(size: int) -> int:
    """Bytes of memory, as measured: the record's copies, and the blocks that are being counted."""
    return 12 * size + 36_000_000


def _place_to_divide(block: bytes) -> int:
    """Before a run of whitespace, so that no word changes; or else between two characters."""
    space = max(block.rfind(mark, 0, LONG_TEXT) for mark in (b" ", b"\t", b"\n"))
    end = len(block[: space + 1].rstrip(b" \t\r\n"))
    if end < LONG_TEXT // 2:
        end = LONG_TEXT
        while block[end] & 0xC0 == 0x80:
            end -= 1
    return end


def read_texts(chunks: Iterator[bytes], sample_by: str, *, divisible: bool) -> Iterator[Ragged]:
    """A document is its exact text. Lines and paragraphs end at LF or CRLF."""
    if sample_by == "document":
        blocks = whole_records(chunks, lambda _: 0, UNLIMITED, divisible=divisible)
        return map(Ragged.from_text, blocks)
    chunks = from_old_mac(chunks)
    if sample_by == "line":
        return map(split_lines, whole_lines(chunks, UNLIMITED, divisible=divisible))
    blocks = whole_records(chunks, _paragraphs_end, UNLIMITED, divisible=divisible)
    return map(_split_paragraphs, blocks)


def in_parts(long_text: Iterator[bytes]) -> Iterator[Batch]:
    """One text, cut where it would be as a file."""
    return map(Batch, read_texts(long_text, "document", divisible=True))


def in_blocks(batch: Batch) -> Iterator[Batch]:
    """The batch a block or two at a time, with each long text in parts."""
    lengths = batch.texts.lengths
    if lengths.sum() + len(lengths) <= 3 * BLOCK and lengths.max(initial=0) <= LONG_TEXT:
        yield batch
        return
    for row in np.flatnonzero(lengths > LONG_TEXT):
        data = batch.texts.data[batch.texts.starts[row] : batch.texts.ends[row]]
        yield from in_parts(data[at : at + BLOCK].tobytes() for at in range(0, len(data), BLOCK))
    short = np.flatnonzero(lengths <= LONG_TEXT)
    for rows in (short[run] for run in batch.texts[short].blocks(BLOCK)):
        yield Batch(batch.texts[rows], None if batch.nulls is None else batch.nulls[rows])


def _paragraphs_end(block: bytes) -> int:
    return max((match.end() for match in _PARAGRAPH_BREAK.finditer(block)), default=0)


def _split_paragraphs(block: bytes) -> Ragged:
    paragraphs = _PARAGRAPH_BREAK.split(b"\n\n" + block.replace(b"\r\n", b"\n") + b"\n\n")
    return Ragged.from_bytes([paragraph for paragraph in paragraphs if paragraph])
