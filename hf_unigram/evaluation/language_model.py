"""Bits that small n-gram models over tokens need: a cheap proxy for language-model quality."""

import numpy as np

from hf_unigram.base.jit import Array

DISCOUNT = 0.8


class NgramModels:
    """Fitted on one sequence of token ids, to score others."""

    def __init__(self, ids: Array, vocab_size: int) -> None:
        self._size = vocab_size
        self._unigram = self._smoothed(ids)
        pairs, counts = np.unique(self._number_pairs(ids), return_counts=True)
        self._continuation = self._smoothed(pairs % vocab_size)
        self._totals = np.bincount(pairs // vocab_size, counts, vocab_size)
        self._followers = np.bincount(pairs // vocab_size, minlength=vocab_size)
        # The last pair is above any real one, so that every search lands on some pair.
        self._pairs, self._counts = np.append(pairs, vocab_size**2), np.append(counts, 0)

    def unigram_bits(self, ids: Array) -> float:
        """Under add-one-half estimates."""
        return -float((np.log2(self._unigram) * np.bincount(ids, minlength=self._size)).sum())

    def bigram_bits(self, ids: Array) -> float:
        """Under interpolated Kneser-Ney. The first token has no context."""
        asked, times = np.unique(self._number_pairs(ids), return_counts=True)
        places = np.searchsorted(self._pairs, asked)
        seen = np.where(self._pairs[places] == asked, self._counts[places] - DISCOUNT, 0)
        firsts, seconds = np.divmod(asked, self._size)
        totals, lower = self._totals[firsts], self._continuation[seconds]
        mixed = (seen + DISCOUNT * self._followers[firsts] * lower) / totals.clip(1)
        later = (np.log2(np.where(totals > 0, mixed, lower)) * times).sum()
        return float(-np.log2(self._continuation[ids[:1]]).sum() - later)

    def _smoothed(self, ids: Array) -> Array:
        return (np.bincount(ids, minlength=self._size) + 0.5) / (len(ids) + self._size / 2)

    def _number_pairs(self, ids: Array) -> Array:
        return ids[:-1].astype(np.int64) * self._size + ids[1:]
