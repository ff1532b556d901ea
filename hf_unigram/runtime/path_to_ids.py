"""Paths to token ids, with byte fallback or the unknown token for characters that are no piece."""

from dataclasses import dataclass

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import utf8_byte, utf8_width

UNKNOWN = -1
NO_SPANS = np.empty((0, 2), np.int32)


@dataclass(slots=True)
class PathToIds:
    ids: Array  # int32 (pieces,): each piece's token id, or UNKNOWN
    length: Array  # uint32 (pieces,)
    fallback: Array  # int32 (257,): each byte's token id, or UNKNOWN; then the unknown token's

    def spell(self, words: Ragged, path: Array, spans: Array = NO_SPANS) -> Ragged:
        """Each word's ids. `spans`, int32 (4 * positions, 2), gets their places in the word."""
        ids = np.empty(4 * len(path), np.int32)
        offsets = np.empty(len(words.offsets), np.int64)
        tables = (self.ids, self.length, self.fallback)
        size = spell_words(words.data, words.offsets, path, tables, (ids, offsets, spans))
        return Ragged.from_offsets(ids[:size], offsets)


@helper
def _spell_unknown(codes: Array, fallback: Array, ids: Array) -> int:
    """Write a run of unknown characters as bytes or, if any byte has no piece, as one token."""
    size = 0
    for code in codes:
        width = utf8_width(code)
        for index in range(width):
            ids[size] = fallback[utf8_byte(code, width, index)]
            if ids[size] == UNKNOWN:
                ids[0] = fallback[256]
                return 1
            size += 1
    return size


@helper
def _set_spans(word: Array, start: int, end: int, spans: Array) -> None:
    """For the tokens of `word[start:end]`: either one, or one for each byte of each character."""
    spans[0, 0], spans[0, 1] = start, end
    index = 0
    for position in range(start, end if len(spans) > 1 else start):
        for _ in range(utf8_width(word[position])):
            spans[index, 0], spans[index, 1] = position, position + 1
            index += 1


@kernel
def spell_words(
    codes: Array, offsets: Array, path: Array, tables: tuple[Array, ...], out: tuple[Array, ...]
) -> int:
    token, length, fallback = tables
    ids, id_offsets, spans = out
    size = 0
    for word in range(len(offsets) - 1):
        id_offsets[word] = size
        start, stop = offsets[word], offsets[word + 1] - 1
        while start < stop:
            end, count = start + length[path[start]], 1
            ids[size] = token[path[start]]
            if ids[size] == UNKNOWN:
                while end < stop and token[path[end]] == UNKNOWN:
                    end += length[path[end]]
                if end - start == length[path[start]] and path[start] == fallback[256]:
                    ids[size] = fallback[256]  # the text spells the unknown token's own piece
                else:
                    count = _spell_unknown(codes[start:end], fallback, ids[size:])
            if len(spans):
                first = offsets[word]
                _set_spans(codes[first:], start - first, end - first, spans[size : size + count])
            start, size = end, size + count
    id_offsets[len(offsets) - 1] = size
    return size
