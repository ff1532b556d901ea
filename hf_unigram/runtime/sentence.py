"""A short text through all four encoding kernels in one call, since calls cost microseconds."""

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.symbols import decode_words
from hf_unigram.lattice.trie import Trie
from hf_unigram.lattice.viterbi import viterbi
from hf_unigram.runtime.path_to_ids import NO_SPANS, PathToIds, spell_words
from hf_unigram.text.words import WordCutter, cut_words

MAX_SENTENCE = 4096  # bytes
# The rows and type of each of `_encode`'s scratch arrays, from `data` to `ids`.
_SCRATCH = (
    (1, np.uint8),
    (5, np.int64),
    (3, np.uint32),
    (1, np.float64),
    (1, np.uint64),
    (1, np.int32),
)


class SentenceEncoder:
    def __init__(self, cutter: WordCutter, trie: Trie, path_to_ids: PathToIds) -> None:
        spelling = (path_to_ids.ids, path_to_ids.fallback)
        self._tables = (*cutter_tables(cutter), *trie.arrays, trie.scores, *spelling)
        self._size = 2 * cutter.capacity(MAX_SENTENCE, 1)  # each byte may be a word, with an END
        self._idle: list[tuple[Array, ...]] = []

    def encode(self, text: bytes) -> list[int]:
        try:
            scratch = self._idle.pop()
        except IndexError:  # each thread needs its own
            scratch = (*(np.empty((rows, self._size), kind) for rows, kind in _SCRATCH), NO_SPANS)
        size = _encode(np.frombuffer(text, np.uint8), *self._tables, *scratch)
        ids: list[int] = scratch[5][0, :size].tolist()
        self._idle.append(scratch)
        return ids


def cutter_tables(cutter: WordCutter) -> tuple[Array, Array, int, Array, Array, Array]:
    """The arguments of `cut_sentence` between the text and the scratch."""
    return cutter.prefix, cutter.cuts, cutter.looks, *cutter.arrays


@kernel
def cut_sentence(
    text: Array,
    prefixes: Array,
    word_ends: Array,
    looks: int,
    spelling: Array,
    tokens: Array,
    by_first_byte: Array,
    data: Array,
    numbers: Array,
) -> int:
    """Writes the words into `data`, and their offsets into `numbers[0]`. Returns their number."""
    cuts, bounds, rows = numbers[0], numbers[1], numbers[2]
    bounds[0], bounds[1] = 0, len(text)
    texts, added = (text, bounds[:1], bounds[1:2]), (spelling, tokens, by_first_byte)
    return cut_words(texts, added, prefixes, (word_ends, looks), (data, cuts, rows))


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
    scores: Array,
    token: Array,
    fallback: Array,
    data: Array,
    numbers: Array,
    symbols: Array,
    best: Array,
    last: Array,
    ids: Array,
    no_spans: Array,
) -> int:
    """Numba is slow to tell a tuple's type, hence the arguments. The last seven are scratch."""
    cuts, codes, path = numbers[0], symbols[0], symbols[1]
    count = cut_sentence(
        text, prefixes, word_ends, looks, spelling, tokens, by_first_byte, data[0], numbers
    )
    offsets = numbers[3][: count + 1]
    decode_words(data[0], cuts[:count], cuts[1 : count + 1], codes, offsets)
    viterbi(codes, offsets, (letters, nodes, scores, piece), (symbols[2], best[0], last[0]), path)
    return spell_words(
        codes, offsets, path, (token, length, fallback), (ids[0], numbers[4], no_spans)
    )
