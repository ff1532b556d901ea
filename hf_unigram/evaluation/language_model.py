"""Bits that small n-gram models over tokens need: a cheap proxy for language-model quality."""

import numpy as np

from hf_unigram.lattice.jit import Array

DISCOUNT = 0.8


def unigram_bits(fitted: Array, held_out: Array, vocab_size: int) -> float:
    """The cost of the token ids `held_out`, under add-one-half estimates from `fitted`."""
    return float(-np.log2(_smoothed(fitted, vocab_size)[held_out]).sum())


def bigram_bits(fitted: Array, held_out: Array, vocab_size: int) -> float:
    """The same under interpolated Kneser-Ney. The first token has no context."""
    pairs, counts = np.unique(_pairs(fitted, vocab_size), return_counts=True)
    contexts = pairs // vocab_size
    continuation = _smoothed(pairs % vocab_size, vocab_size)
    totals = np.bincount(contexts, counts, vocab_size)[held_out[:-1]]
    followers = np.bincount(contexts, minlength=vocab_size)[held_out[:-1]]

    asked = _pairs(held_out, vocab_size)
    places = np.searchsorted(pairs, asked)
    seen = np.where(
        np.append(pairs, -1)[places] == asked, np.append(counts, 0)[places] - DISCOUNT, 0
    )
    lower = continuation[held_out[1:]]
    chances = np.where(totals > 0, (seen + DISCOUNT * followers * lower) / totals.clip(1), lower)
    return float(-np.log2(chances).sum() - np.log2(continuation[held_out[:1]]).sum())


def _smoothed(ids: Array, vocab_size: int) -> Array:
    return np.divide(np.bincount(ids, minlength=vocab_size) + 0.5, len(ids) + vocab_size / 2)


def _pairs(ids: Array, vocab_size: int) -> Array:
    return np.add(ids[:-1].astype(np.int64) * vocab_size, ids[1:])
