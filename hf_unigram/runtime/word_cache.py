"""Remembering each word's ids, so that a word is segmented once however often it occurs."""

from collections.abc import Callable

import numpy as np

from hf_unigram.base.ragged import GrowingRows, Ragged
from hf_unigram.base.table import WordTable
from hf_unigram.text.words import Split

# Past either limit, a thread's cache starts again. That keeps it to about 80 MB.
_MOST_WORDS, _MOST_BYTES = 600_000, 16 << 20


class WordCache:
    """Safe on any thread: each call takes a cache that no other is using."""

    def __init__(self, encode_words: Callable[[Ragged], Ragged]) -> None:
        self._encode_words = encode_words
        self._idle: list[tuple[WordTable, GrowingRows]] = []

    def encode(self, split: Split) -> Ragged:
        """Each text's ids, end to end."""
        try:
            table, known = self._idle.pop()
        except IndexError:
            table, known = WordTable(), GrowingRows(np.int32)
        if table.size > _MOST_WORDS or table.words.size > _MOST_BYTES:
            table.clear()
            known.clear()
        places = table.add(split.words)
        if table.size > len(known):
            known.extend(self._encode_words(table.words[len(known) :]))
        ids = known.rows.joined(places, split.rows, split.words.size // 2)
        if split.words.size <= _MOST_BYTES:  # or else it has grown too large to keep
            self._idle.append((table, known))
        return ids
