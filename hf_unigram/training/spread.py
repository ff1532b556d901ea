"""Discounting what few texts hold.

One file's identifiers, or a line that is repeated word for word, will seldom come again however
often they occur. So a count is reduced by what a typical one of its texts gave to it, as if that
text had been left out. That is the sum of the squares of the texts' counts, over their sum.
"""

import numpy as np

from hf_unigram.base.jit import Array, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.lattice.graph import NO_PIECE

_MOST_COPIES = 1 << 10  # of a text, so that sums of squares stay integers, whatever their order
_SPREAD = np.dtype(
    [("text", np.int64), ("uses", np.int64), ("total", np.int64), ("squares", np.int64)]
)


def discount(repeats: Array, evenness: float) -> Array:
    return ((1 - evenness) * np.sqrt(repeats)).astype(np.int64)


def trust(total: Array, squares: Array, evenness: float) -> Array:
    """The share of each count that stays.

    `evenness` is squares / total^2 for the texts' own sizes. It is 1 for a corpus of one text,
    where nothing is discounted, and soon ceases to matter as texts are added.
    """
    total = np.maximum(total, 1.0)
    concentration = (squares / total**2 - evenness**2).clip(0, 1)
    share: Array = np.minimum(1, 1 - concentration + 1 / total)
    return share


def lattice_trust(runs: Ragged, parent: Array, counts: Array, texts: Array) -> Array:
    """`trust` for each piece of a lattice, whose `longest` are `runs`. Run i is from `texts[i]`."""
    spread, weights = (
        np.zeros(len(parent), _SPREAD),
        np.rint(counts.clip(max=_MOST_COPIES)).astype(np.int64),
    )
    _count_by_text(runs.data, parent, runs.offsets, weights, texts, spread)
    sizes = np.sort(np.bincount(texts, weights * runs.lengths))
    evenness = float((sizes**2).sum() / sizes.sum() ** 2)
    return trust(spread["total"], spread["squares"], evenness)


@kernel
def _count_by_text(
    longest: Array, parent: Array, offsets: Array, weights: Array, texts: Array, spread: Array
) -> None:
    for word in range(len(weights)):
        weight, text = weights[word], texts[word]
        for piece in longest[offsets[word] : offsets[word + 1]]:
            while piece != NO_PIECE:
                entry = spread[piece]
                before = entry["uses"] * (entry["text"] == text)
                entry["text"], entry["uses"] = text, before + weight
                entry["total"] += weight
                entry["squares"] += weight * (2 * before + weight)
                piece = parent[piece]
