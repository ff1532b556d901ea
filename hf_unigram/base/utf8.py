"""Checking UTF-8 at the speed of memory. Python's decoder takes as long as encoding the text."""

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.ragged import Ragged, read_only


def is_utf8(content: bytes | Array) -> bool:
    data = read_only(np.frombuffer(content, np.uint8))
    start = np.frombuffer(bytes(3) + data[:3].tobytes(), np.uint8)
    return not (_has_fault(start) or _has_fault(data) or missing_bytes(data[-3:].tobytes()))


def are_utf8(texts: Ragged) -> bool:
    """Whether rows that should lie end to end do so, and are each whole characters."""
    offsets = texts.offsets
    if offsets[0] < 0 or offsets[-1] > len(texts.data) or (texts.starts > texts.ends).any():
        return False
    firsts = texts.data[offsets[: np.searchsorted(offsets, offsets[-1])]]
    return not (firsts & 0xC0 == 0x80).any() and is_utf8(texts.data[offsets[0] : offsets[-1]])


def missing_bytes(content: bytes) -> int:
    """How many more it would take to finish the last character."""
    for held, byte in enumerate(reversed(content[-3:]), 1):
        if byte & 0xC0 != 0x80:
            return max(0, 1 + (byte >= 0xC0) + (byte >= 0xE0) + (byte >= 0xF0) - held)
    return 0


@kernel
def _has_fault(data: Array) -> bool:
    """From the fourth byte on. The loop has no branch, so it runs in vector registers."""
    fault = False
    for position in range(len(data) - 3):
        before, byte = data[position + 2], data[position + 3]
        due = (before >= 0xC0) | (data[position + 1] >= 0xE0) | (data[position] >= 0xF0)
        misplaced = due != ((byte >= 0x80) & (byte < 0xC0))
        too_long = (byte == 0xC0) | (byte == 0xC1)
        too_long |= (before == 0xE0) & (byte < 0xA0) | (before == 0xF0) & (byte < 0x90)
        surrogate = (before == 0xED) & (byte >= 0xA0)
        too_high = (byte >= 0xF5) | (before == 0xF4) & (byte >= 0x90)
        fault |= misplaced | too_long | surrogate | too_high
    return fault
