"""Words as symbols: Unicode code points, and a few codes of our own above them.

`END` follows every word. Added token number k is the one symbol `FIRST_ADDED + k`, spelled in
bytes like a four-byte character. No valid text holds such a code, so every kernel can treat an
added token as an ordinary word.
"""

import numpy as np

from hf_unigram.base.jit import Array, Index, helper, kernel
from hf_unigram.base.ragged import Ragged, read_only

END = 0x110000
FIRST_ADDED = END + 1


def to_symbols(words: Ragged) -> Ragged:
    """Rows of uint32 codes, end to end, each with its END."""
    codes = np.empty(words.size + len(words), np.uint32)
    offsets = np.empty(len(words) + 1, np.int64)
    size = decode_words(read_only(words.data), words.starts, words.ends, codes, offsets)
    return Ragged.from_offsets(codes[:size], offsets)


def count_symbols(words: Ragged) -> Array:
    counts = np.zeros(len(words), np.int64)
    _count_symbols(read_only(words.data), words.starts, words.ends, counts)
    return counts


def to_text(codes: Array) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le")


def spell_added(number: int) -> bytes:
    return bytes(utf8_byte(FIRST_ADDED + number, 4, index) for index in range(4))


@helper
def read_symbol(data: Array, position: int) -> tuple[int, int]:
    """The symbol whose UTF-8 starts at `position`, and the position after it."""
    lead = data[Index(position)]
    if lead < 0x80:
        return lead & 0x7F, position + 1
    code = lead << 6 & 0x7C0 | data[Index(position + 1)] & 0x3F
    if lead < 0xE0:
        return code, position + 2
    code = code << 6 & 0xFFC0 | data[Index(position + 2)] & 0x3F
    if lead < 0xF0:
        return code, position + 3
    return code << 6 & 0x1FFFC0 | data[Index(position + 3)] & 0x3F, position + 4


@helper
def utf8_width(code: int) -> int:
    return 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)


@helper
def utf8_byte(code: int, width: int, index: int) -> int:
    """Byte number `index` of a symbol that takes `width` bytes."""
    bits = int(np.int64(code)) >> 6 * (width - 1 - index)
    if index > 0:
        return 0x80 | bits & 0x3F
    return bits if width == 1 else 0xFF00 >> width & 0xFF | bits


@kernel
def decode_words(data: Array, starts: Array, ends: Array, codes: Array, offsets: Array) -> int:
    size = 0
    for word in range(len(starts)):
        offsets[word] = size
        position = starts[word]
        while position < ends[word]:
            codes[Index(size)], position = read_symbol(data, position)
            size += 1
        codes[size] = END
        size += 1
    offsets[len(starts)] = size
    return size


@kernel
def _count_symbols(data: Array, starts: Array, ends: Array, counts: Array) -> None:
    for word in range(len(starts)):
        for byte in data[starts[word] : ends[word]]:
            counts[word] += byte & 0xC0 != 0x80
