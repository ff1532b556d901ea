"""A draw for one short text in two kernel calls, since each NumPy call costs as much as a word."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.symbols import decode_words
from hf_unigram.lattice.sampling import draw_word, fill_log_sums
from hf_unigram.lattice.trie import Trie, match_pieces
from hf_unigram.runtime.path_to_ids import NO_SPANS, PathToIds, spell_words
from hf_unigram.runtime.sentence import cut_sentence, cutter_tables
from hf_unigram.text.character_map import HARD
from hf_unigram.text.pipeline import Pipeline
from hf_unigram.text.splitters import BackendSplitter, MetaspaceSplitter
from hf_unigram.text.words import WordCutter

_BACKEND_IS_QUICKER = 256  # bytes, at cutting a text that our splitter takes many calls for
_ROOM = 1 << 17  # bytes of words. Scratch that stays untouched costs no memory.


class SentenceSampler:
    def __init__(
        self,
        pipeline: Pipeline,
        trie: Trie,
        path_to_ids: PathToIds,
        scaled_scores: Callable[[float], Array],
    ) -> None:
        self._splitter = splitter = pipeline.splitter
        self._cutter = cutter_tables(splitter) if isinstance(splitter, WordCutter) else None
        self._backend = BackendSplitter(pipeline.normalizers, pipeline.cuts, pipeline.added)
        self._scaled_scores = lru_cache(maxsize=4)(scaled_scores)
        self._tables = (*trie.arrays, trie.parent, path_to_ids.ids, path_to_ids.fallback, NO_SPANS)
        self._idle: list[tuple[Array, ...]] = []

    def sample(self, text: bytes, alpha: float, key: int) -> list[int]:
        """`text` has at most MAX_SENTENCE bytes, and `key` is that of `Draws`, as an int64."""
        try:
            scratch = self._idle.pop()
        except IndexError:  # each thread needs its own
            scratch = _scratch(_ROOM)
        count = self._cut(np.frombuffer(text, np.uint8), scratch[0], scratch[1])
        if count < 0:
            by_backend = count == HARD and len(text) <= _BACKEND_IS_QUICKER
            splitter = self._backend if by_backend else self._splitter
            data, cuts = splitter.split(Ragged.from_text(text)).words.pack()
            scratch, count = scratch if len(data) < _ROOM else _scratch(len(data)), len(cuts) - 1
            scratch[0][: len(data)], scratch[1][0, : len(cuts)] = data, cuts
        size = _sample(count, self._scaled_scores(alpha), key, *self._tables, *scratch)
        ids: list[int] = scratch[-1][:size].tolist()
        self._idle.append(scratch)
        return ids

    def _cut(self, text: Array, data: Array, numbers: Array) -> int:
        """As `cut_sentence`, or a negative number where only a splitter's `split` serves."""
        if self._cutter:
            return cut_sentence(text, *self._cutter, data, numbers)
        if isinstance(self._splitter, MetaspaceSplitter):
            return self._splitter.split_one(text, data, numbers[0])
        return HARD


def _scratch(room: int) -> tuple[Array, ...]:
    size = 2 * room + 1  # each byte may be a word, with an END
    return (
        np.empty(room, np.uint8),
        np.empty((3, size), np.int64),
        np.empty((3, size), np.uint32),
        np.empty(size),
        np.empty(size, np.int32),
    )


@kernel
def _sample(
    count: int,
    scores: Array,
    key: int,
    letters: Array,
    nodes: Array,
    piece: Array,
    length: Array,
    parent: Array,
    token: Array,
    fallback: Array,
    no_spans: Array,
    data: Array,
    numbers: Array,
    symbols: Array,
    onward: Array,
    ids: Array,
) -> int:
    """Numba is slow to tell a tuple's type, hence the many arguments. The last five are scratch."""
    cuts, offsets, path = numbers[0], numbers[1][: count + 1], symbols[2]
    size = decode_words(data, cuts[:count], cuts[1 : count + 1], symbols[0], offsets)
    codes, longest = symbols[0][:size], symbols[1][:size]
    match_pieces(codes, letters, nodes, piece, longest)
    lattice = (longest, parent, length)
    fill_log_sums(lattice, scores, onward)
    for start in offsets[:-1]:
        draw_word(lattice, (scores, onward), start, (np.uint64(key), start), path[start:])
    return spell_words(codes, offsets, path, (token, length, fallback), (ids, numbers[2], no_spans))
