"""Discounting what few texts hold.

One file's identifiers, or a line that is repeated word for word, will seldom come again however
often they occur. A string's *repeats* are n * (n - 1), summed over the texts that hold it n times.
Their root is about the standard error of its count, and that much is taken off.
"""

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.corpus.counts import LONG_TEXT
from hf_unigram.lattice.graph import NO_PIECE

# Floats cannot overflow. They hold whole numbers, so the order of the sums does not matter.
_SPREAD = np.dtype([("text", np.int64), ("uses", np.float64), ("repeats", np.float64)])


def discount(repeats: Array, evenness: float) -> Array:
    """What to take off each count. At least one occurrence stays.

    `evenness` is the chance that two random bytes lie in one text. It is 1 for a corpus of one
    text, where nothing is discounted, and soon ceases to matter as texts are added.
    """
    return ((1 - evenness**2) * np.sqrt(repeats)).astype(np.int64)


class Spread:
    """The runs of a lattice that can hold repeats: those of long texts, and of copied ones."""

    def __init__(self, sizes: Array, copies: Array, texts: Array) -> None:
        """The texts' sizes in bytes; and for each run, its text's copies and its text."""
        self._copies, self._texts = copies, texts
        self._runs = np.flatnonzero((sizes[texts] >= LONG_TEXT) | (self._copies > 1))
        weights = np.zeros(len(sizes))
        weights[texts] = self._copies
        weights = np.sort(weights * sizes)  # so that the texts' order cannot matter
        self._evenness = float((weights**2).sum() / weights.sum() ** 2)

    def trust(self, longest: Ragged, parent: Array, occurrences: Array) -> Array:
        """The share of each piece's occurrences that stays."""
        spread, runs = np.zeros(len(parent), _SPREAD), longest[self._runs]
        owners = (self._copies[self._runs], self._texts[self._runs])
        _add_repeats((runs.data, runs.starts, runs.ends), *owners, parent, spread)
        whole = np.maximum(occurrences, 1)
        share: Array = np.maximum(whole - discount(spread["repeats"], self._evenness), 1) / whole
        return share


@kernel
def _add_repeats(
    runs: tuple[Array, ...], copies: Array, texts: Array, parent: Array, spread: Array
) -> None:
    longest, starts, ends = runs
    for run in range(len(copies)):
        more, text = float(copies[run]), texts[run]
        for piece in longest[starts[run] : ends[run]]:
            while piece != NO_PIECE:
                entry = spread[piece]
                before = entry["uses"] * (entry["text"] == text)
                entry["text"], entry["uses"] = text, before + more
                entry["repeats"] += more * (2 * before + more - 1)
                piece = parent[piece]
