"""A Unigram tokenizer's likelihood of text, on a scale on which tokenizers compare.

Added tokens and SentencePiece's user-defined symbols are always matched, so their scores, which
are zero or more, are no log probabilities. Each is given its share of the text's tokens instead.
The other pieces' scores are scaled to sum to the rest.
"""

import math

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged
from hf_unigram.lattice.sampling import log_sums
from hf_unigram.runtime.bundle import Bundle
from hf_unigram.runtime.encoder import UNKNOWN_PENALTY


class Likelihood:
    def __init__(self, model: Bundle, learned: Array) -> None:
        self._encoder = model.encoder
        scores = self._encoder.scores.copy()
        scores[-1] = learned.min() - UNKNOWN_PENALTY
        self._scores = np.where(scores < 0, scores - np.logaddexp.reduce(learned), 0.0)
        vocabulary = self._encoder.vocabulary
        matched = {number for number, score in enumerate(vocabulary.scores) if score >= 0}
        matched |= {token["id"] for token in vocabulary.added}
        # The unknown token stands for characters that the lattice has priced already.
        self._always_matched = sorted(matched - {vocabulary.unk_id})

    @classmethod
    def of(cls, model: Bundle | None) -> "Likelihood | None":
        """None for a tokenizer that is not Unigram, or whose scores are no log probabilities."""
        learned = [] if model is None else [s for s in model.vocabulary.learned.values() if s < 0]
        return cls(model, np.array(learned)) if model is not None and learned else None

    def nats(self, texts: Ragged) -> float:
        """The cost of the texts over all segmentations, with always-matched tokens free."""
        words = self._encoder.words(texts)
        sums = log_sums(self._encoder.trie.match(words.distinct), self._scores)
        return -float(sums[words.distinct.offsets[:-1]][words.order].sum())

    def bits(self, nats: float, counts: Array) -> float:
        """The whole cost, from the sum of `nats` and the number of times that each id occurs."""
        matched = counts[self._always_matched]
        kinds = np.append(matched, counts.sum() - matched.sum())
        kinds = kinds[kinds > 0]
        return nats / math.log(2) - float(kinds @ np.log2(kinds / kinds.sum()))
