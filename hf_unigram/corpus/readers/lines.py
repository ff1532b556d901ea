"""Finding the lines in a block of bytes."""

import numpy as np

from hf_unigram.base.intrinsics import SCAN, bytes_within, first_bits, lowest_bit
from hf_unigram.base.jit import ONE, Array, Index, kernel
from hf_unigram.base.ragged import Ragged

_LINE_FEED = ((10, 10),)


def count_lines(block: bytes) -> int:
    return len(_line_feeds(block))


def split_lines(block: bytes) -> Ragged:
    """Without their LF or CRLF."""
    data, ends = np.frombuffer(block, np.uint8), _line_feeds(block).copy()
    starts = np.append(0, ends + 1)
    if b"\r" in block:
        ends -= (ends > 0) & (data[ends - 1] == ord("\r"))
    if not block.endswith(b"\n"):
        ends = np.append(ends, len(block))
    return Ragged(data, starts[: len(ends)], ends)


def _line_feeds(block: bytes) -> Array:
    places = np.empty(len(block), np.int64)
    return places[: _find_line_feeds(np.frombuffer(block, np.uint8), places)]


@kernel
def _find_line_feeds(data: Array, places: Array) -> Index:
    count = Index(0)
    for start in range(0, len(data), SCAN):
        found = bytes_within(data, start, _LINE_FEED) & first_bits(len(data) - start)
        while found:
            places[count] = start + lowest_bit(found)
            count, found = count + ONE, found & found - ONE
    return count
