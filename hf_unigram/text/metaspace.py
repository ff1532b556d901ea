"""Normalising character by character and cutting at spaces, as SentencePiece-like pipelines do."""

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import PADDING, Ragged, read_only
from hf_unigram.base.symbols import read_symbol
from hf_unigram.text.character_map import HARD, CharacterMap
from hf_unigram.text.words import Split

UNLEARNED = -2  # in place of a number of words: the table does not have some character yet
_MARKER = tuple("▁".encode())


def cut_metaspace(texts: Ragged, characters: CharacterMap, squeeze: bool) -> tuple[Split, Array]:
    """Words that each start with U+2581, and a mask of the texts that were too hard and got none.

    Unless the pipeline is known to `squeeze` spaces, a text with one at either end or two in a row
    is hard.
    """
    table, size = characters.table_for(texts)
    capacity = len(_MARKER) * (size + len(texts)) + PADDING
    data, offsets = np.empty(capacity, np.uint8), np.empty(capacity, np.int64)
    rows, hard = np.zeros(len(texts) + 1, np.int64), np.empty(len(texts), np.bool_)
    source = (read_only(texts.data), texts.starts, texts.ends)
    _cut(source, table, squeeze, (data, offsets, rows, hard))
    offsets = offsets[: rows[-1] + 1]
    return Split(Ragged.from_offsets(data[: offsets[-1] + PADDING], offsets), rows), hard


def cut_one(text: Array, characters: CharacterMap, squeeze: bool, data: Array, cuts: Array) -> int:
    """Fills `data` and its offsets, `cuts`. Returns the number of words, HARD or UNLEARNED.

    For speed it learns no character. A text that may not fit counts as hard.
    """
    table, longest = characters.known
    if len(_MARKER) * (longest * len(text) + 1) >= len(data):
        return HARD
    return _cut_one(text, *table, squeeze, data, cuts)


@helper
def _cut_text(
    text: Array, table: tuple[Array, ...], squeeze: bool, data: Array, ends: Array
) -> int:
    """Append a text's words from `ends[0]` on. Returns their number, HARD or UNLEARNED."""
    numbers, spelling, spelling_starts, spelling_ends = table
    position, size, count, after_space = 0, ends[0], 0, True
    while position < len(text):
        code, position = read_symbol(text, position)
        number = numbers[code]
        if not 0 < number < len(spelling_starts):
            return HARD if number == HARD else UNLEARNED
        for byte in spelling[spelling_starts[number] : spelling_ends[number]]:
            if byte == 32 and after_space and not squeeze:
                return HARD
            if byte != 32:
                if after_space:
                    data[size], data[size + 1], data[size + 2] = _MARKER
                    size, count = size + 3, count + 1
                data[size] = byte
                size = ends[count] = size + 1
            after_space = byte == 32
    return HARD if after_space and not squeeze else count


@kernel
def _cut(
    texts: tuple[Array, ...], table: tuple[Array, ...], squeeze: bool, out: tuple[Array, ...]
) -> None:
    source, starts, ends = texts
    data, offsets, rows, hard = out
    offsets[0] = 0
    for row in range(len(starts)):
        count = _cut_text(
            source[starts[row] : ends[row]], table, squeeze, data, offsets[rows[row] :]
        )
        hard[row] = count == HARD
        rows[row + 1] = rows[row] + max(count, 0)


@kernel
def _cut_one(
    text: Array,
    numbers: Array,
    spelling: Array,
    starts: Array,
    ends: Array,
    squeeze: bool,
    data: Array,
    cuts: Array,
) -> int:
    cuts[0] = 0
    return _cut_text(text, (numbers, spelling, starts, ends), squeeze, data, cuts)
