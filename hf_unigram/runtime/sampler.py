"""Subword regularisation: drawing segmentations with probability proportional to P^alpha."""

import hashlib
import math
import os
from dataclasses import dataclass

import numpy as np

from hf_unigram.base.errors import MAX_NBEST, UnigramError
from hf_unigram.base.jit import Array
from hf_unigram.base.options import check_number
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.table import hash_words
from hf_unigram.lattice.nbest import draw_from_best
from hf_unigram.lattice.sampling import Draws
from hf_unigram.runtime.distribution import check_nbest_size
from hf_unigram.runtime.encoder import Encoder, are_very_long, by_blocks
from hf_unigram.runtime.sentence import MAX_SENTENCE

_FIRST_ROW = np.zeros(1, np.int64)
_GREEDY_ALPHA = 1e6  # already Viterbi; beyond it, rounding would swamp the sums


@dataclass(frozen=True)
class Sampler:
    alpha: float
    nbest_size: int | None = None  # None or -1: from all segmentations
    seed: int | None = None

    def __post_init__(self) -> None:
        check_number("alpha", self.alpha, 0, math.inf, whole=False)
        if self.nbest_size is not None:
            check_number("nbest_size", self.nbest_size, -1, MAX_NBEST)
        if self.seed is not None:
            check_number("seed", self.seed, 0, math.inf)

    @classmethod
    def if_asked(
        cls, alpha: float | None, nbest_size: int | None, seed: int | None
    ) -> "Sampler | None":
        if alpha is None and (nbest_size, seed) != (None, None):
            raise UnigramError("nbest_size and seed apply to sampling; give alpha too")
        return None if alpha is None else cls(alpha, nbest_size, seed)

    def sample_one(self, encoder: Encoder, text: bytes) -> list[int]:
        """The draw that `sample` makes for row 0."""
        if len(text) > MAX_SENTENCE or not (self._takes_any_path and encoder.sentence_sampler):
            return encoder.as_list(self.sample(encoder, Ragged.from_text(text), _FIRST_ROW, 1).data)
        if self.seed is None:
            key = int.from_bytes(os.urandom(8), signed=True)
        else:
            key = int(self._keys(Ragged.from_text(text), _FIRST_ROW).view(np.int64)[0])
        return encoder.sentence_sampler.sample(text, min(self.alpha, _GREEDY_ALPHA), key)

    def sample(self, encoder: Encoder, texts: Ragged, numbers: Array, threads: int) -> Ragged:
        def sample_block(rows: slice) -> Ragged:
            words, path, word_rows = self.draw(encoder, texts[rows], numbers[rows])
            ids = encoder.spell(words, path)
            return Ragged.from_offsets(ids.data, ids.offsets[word_rows])

        if not (self._takes_any_path and are_very_long(texts)):
            return by_blocks(sample_block, texts, threads)
        draws, word_rows = self._draws(encoder, texts, numbers)
        sizes = Ragged.from_offsets(texts.data, draws.offsets)  # only its lengths are read
        ids = by_blocks(lambda run: encoder.spell(*draws.draw(run)), sizes, threads)
        return Ragged.from_offsets(ids.data, ids.offsets[word_rows])

    def draw(self, encoder: Encoder, texts: Ragged, numbers: Array) -> tuple[Ragged, Array, Array]:
        """The texts' words, a path through them, and each text's first word.

        A text's draw depends on the seed, the text and its row number, and on nothing else.
        """
        if self._takes_any_path:
            draws, word_rows = self._draws(encoder, texts, numbers)
            return *draws.draw(), word_rows

        keys, alpha = self._keys(texts, numbers), min(self.alpha, _GREEDY_ALPHA)
        split = encoder.splitter.split(texts)
        symbols = encoder.symbols(split.words)
        n, bounds = self.nbest_size or 1, symbols.offsets[split.rows]
        check_nbest_size(n, int(np.diff(bounds).max(initial=0)))
        path = draw_from_best(
            encoder.trie.match(symbols),
            encoder.scores,
            n,
            (alpha, encoder.widest_gap),
            bounds,
            keys,
        )
        return symbols, path, split.rows

    def _draws(self, encoder: Encoder, texts: Ragged, numbers: Array) -> tuple[Draws, Array]:
        words, keys = encoder.words(texts), self._keys(texts, numbers)
        scores = encoder.scaled_scores(min(self.alpha, _GREEDY_ALPHA))
        lattice = encoder.trie.match(words.distinct)
        return Draws(words.distinct, lattice, scores, words.order, words.rows, keys), words.rows

    @property
    def _takes_any_path(self) -> bool:
        return self.nbest_size is None or self.nbest_size < 0

    def _keys(self, texts: Ragged, numbers: Array) -> Array:
        """Each text's stream of random numbers."""
        entropy = os.urandom(16) if self.seed is None else str(self.seed).encode()
        seed = int.from_bytes(hashlib.sha256(entropy).digest()[:8])
        return hash_words(texts, seed) + numbers.astype(np.uint64)
