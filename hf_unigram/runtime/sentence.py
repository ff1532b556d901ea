"""A short text through all four encoding kernels in one call, since calls cost microseconds."""

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.symbols import decode_words
from hf_unigram.lattice.trie import Trie
from hf_unigram.lattice.viterbi import viterbi
from hf_unigram.runtime.path_to_ids import NO_SPANS, PathToIds, spell_words
from hf_unigram.text.words import WordCutter, cut_words

MAX_SENTENCE = 4096  # bytes


class SentenceEncoder:
    def __init__(self, cutter: WordCutter, trie: Trie, path_to_ids: PathToIds) -> None:
        self._tables = (
            cutter.prefix,
            cutter.cuts,
            cutter.looks,
            *cutter.arrays,
            *trie.arrays,
            path_to_ids.ids,
            path_to_ids.fallback,
        )
        self._size = 2 * cutter.capacity(MAX_SENTENCE, 1)  # each byte may be a word, with an END
        self._idle: list[tuple[Array, ...]] = []

    def encode(self, text: bytes) -> list[int]:
        try:
            scratch = self._idle.pop()
        except IndexError:  # each thread needs its own
            kinds = ((1, np.uint8), (5, np.int64), (3, np.uint32), (1, np.float64), (1, np.int32))
            scratch = (*(np.empty((rows, self._size), kind) for rows, kind in kinds), NO_SPANS)
        size = _encode(np.frombuffer(text, np.uint8), *self._tables, *scratch)
        ids: list[int] = scratch[4][0, :size].tolist()
        self._idle.append(scratch)
        return ids


@kernel
def _encode(
    text: Array,
    prefixes: Array,
    word_ends: Array,
    looks: int,
    spelling: Array,
    tokens: Array,
    by_first_byte: Array,
    letters: Array,
    nodes: Array,
    piece: Array,
    length: Array,
    token: Array,
    fallback: Array,
    data: Array,
    numbers: Array,
    symbols: Array,
    best: Array,
    ids: Array,
    no_spans: Array,
) -> int:
    """Numba is slow to tell a tuple's type, hence the many arguments. The last six are scratch."""
    bounds, rows, cuts = numbers[0], numbers[1], numbers[2]
    codes, last, path = symbols[0], symbols[1], symbols[2]
    bounds[0], bounds[1] = 0, len(text)
    added = (spelling, tokens, by_first_byte)
    count = cut_words(
        (text, bounds[:1], bounds[1:2]), added, prefixes, (word_ends, looks), (data[0], cuts, rows)
    )
    offsets = numbers[3][: count + 1]
    decode_words(data[0], cuts[:count], cuts[1 : count + 1], codes, offsets)
    viterbi(codes, offsets, (letters, nodes, piece, length), best[0], last, path)
    return spell_words(
        codes, offsets, path, (token, length, fallback), (ids[0], numbers[4], no_spans)
    )
