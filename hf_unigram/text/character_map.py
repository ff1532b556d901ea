"""Replacing each character by itself, in a kernel. What it becomes is asked once, and kept."""

import threading
from collections.abc import Callable

import numpy as np

from hf_unigram.base.jit import ONE, Array, Index, kernel
from hf_unigram.base.ragged import PADDING, Ragged, concatenate, read_only
from hf_unigram.base.symbols import END, read_symbol, to_text
from hf_unigram.text.segments import count_characters

HARD = -1  # in place of a replacement: the character's fate depends on its neighbours
_UNSEEN = 0
Table = tuple[Array, Array, Array, Array]


class CharacterMap:
    """`replacement` gives a character's new text, or None if the character is hard."""

    def __init__(self, replacement: Callable[[str], str | None]) -> None:
        self._replacement = replacement
        self._numbers = np.full(END, _UNSEEN, np.int32)
        self._spellings = Ragged.from_bytes([b""])
        self._lock = threading.Lock()
        self.known = self._known()

    def table_for(self, texts: Ragged) -> tuple[Table, int]:
        """Each code point's number and each number's spelling; and the texts' new size."""
        codes, counts = count_characters(texts, np.ones(len(texts), np.int64))
        with self._lock:
            self._learn(codes[self._numbers[codes] == _UNSEEN])
            table, _ = self.known
        numbers, _, starts, ends = table
        return table, int(counts @ (ends - starts)[numbers[codes]])

    def apply(self, texts: Ragged) -> tuple[Ragged, Array]:
        """The new texts, and a mask of those that are unfinished, as they hold a hard character."""
        table, size = self.table_for(texts)
        data = np.empty(size + 4 * len(texts) + PADDING, np.uint8)  # added tokens are not in `size`
        offsets, hard = np.zeros(len(texts) + 1, np.int64), np.zeros(len(texts), np.bool_)
        _replace((read_only(texts.data), texts.starts, texts.ends), table, (data, offsets, hard))
        return Ragged.from_offsets(data[: offsets[-1] + PADDING], offsets), hard

    def _learn(self, codes: Array) -> None:
        if len(codes):
            found = list(map(self._replacement, to_text(codes)))
            numbers = len(self._spellings) + np.arange(len(codes))
            spelled = Ragged.from_strings([text or "" for text in found])
            self._spellings = concatenate([self._spellings, spelled])
            self._numbers[codes] = np.where([text is None for text in found], HARD, numbers)
            self.known = self._known()

    def _known(self) -> tuple[Table, int]:
        """The table so far, and its longest spelling. Later characters' numbers lie beyond it."""
        spellings = self._spellings
        table = (self._numbers, read_only(spellings.data), spellings.starts, spellings.ends)
        return table, int(spellings.lengths.max())


@kernel
def _replace(texts: tuple[Array, ...], table: Table, out: tuple[Array, ...]) -> None:
    source, starts, ends = texts
    numbers, spelling, spelling_starts, spelling_ends = table
    data, offsets, hard = out
    size = Index(0)
    for row in range(len(starts)):
        position = starts[row]
        while position < ends[row]:
            code, after = read_symbol(source, position)
            if code > END:  # an added token
                origin, first, last = source, Index(position), Index(after)
            elif numbers[Index(code)] == HARD:
                hard[row] = True
                break
            else:
                number = Index(numbers[Index(code)])
                origin, first, last = (
                    spelling,
                    Index(spelling_starts[number]),
                    Index(spelling_ends[number]),
                )
            while first < last:
                data[size] = origin[first]
                size, first = size + ONE, first + ONE
            position = after
        offsets[row + 1] = size
