"""Forward-backward over all segmentations: each piece's expected count and its loss if removed.

Probabilities are linear, so an edge costs no exp. Sums are in fixed point, so they do not depend
on the order of the words or on how threads share them out.
"""

import math

import numpy as np

from hf_unigram.lattice.graph import NO_PIECE, Lattice
from hf_unigram.lattice.jit import Array, helper, kernel
from hf_unigram.lattice.segments import MAX_SEGMENT

EXPECTED, LOSS = range(2)
_RESCALE = 1e100
_CEILING = 1e250
_LEAST_REMAINDER = 1e-15  # 1 - g is lost in rounding below this
MAX_EDGE_LOSS = -math.log(_LEAST_REMAINDER)


def accumulate(lattice: Lattice, words: slice, counts: Array, weights: Array, sums: Array) -> float:
    """Add some words to `sums`, int64 (pieces, 2), and return their log-likelihood.

    `counts`, float64 (words,), are already scaled to the fixed point. `weights`, float64
    (pieces,), are above 0 and sum to at most 1.
    """
    positions = MAX_SEGMENT + 2
    edges = positions * min(positions, int(lattice.length.max()))
    return _accumulate(
        lattice.arrays,
        lattice.offsets[words.start : words.stop + 1],
        counts[words],
        weights,
        (np.empty((edges, 2), np.uint32), np.empty(edges), *np.empty((3, positions))),
        sums,
    )


@helper
def _backward(
    longest: Array, parent: Array, length: Array, weights: Array, scratch: tuple[Array, ...]
) -> tuple[int, float]:
    """List a word's edges, last position first. Returns their number and the log-likelihood.

    An edge's mass is its weight times that of all paths from its end. `share[i]` turns the masses
    of the edges from position i into probabilities.
    """
    edges, mass, onward, share, reached = scratch
    size = len(longest)
    onward[size] = 1.0
    count = rescales = 0
    for start in range(size - 1, -1, -1):
        total = 0.0
        piece = longest[start]
        while piece != NO_PIECE:
            edges[count, 0], edges[count, 1] = start, piece
            mass[count] = weights[piece] * onward[start + length[piece]]
            total += mass[count]
            count += 1
            piece = parent[piece]
        onward[start], share[start], reached[start] = total, 1.0 / total, 0.0
        if total < 1.0 / _RESCALE:
            rescales += 1
            for later in range(start, min(start + len(mass) // len(onward), size) + 1):
                onward[later] = min(onward[later] * _RESCALE, _CEILING)
    return count, math.log(onward[0]) - rescales * math.log(_RESCALE)


@helper
def _edge_loss(posterior: float) -> float:
    """The drop in log-likelihood without this edge, less the mass handed back to other pieces."""
    if posterior < 0.1:
        return posterior * posterior * (1 / 2 + posterior * (1 / 3 + posterior / 4))
    return -math.log(max(1.0 - posterior, _LEAST_REMAINDER)) - posterior


@kernel
def _accumulate(
    lattice: tuple[Array, ...],
    offsets: Array,
    counts: Array,
    weights: Array,
    scratch: tuple[Array, ...],
    sums: Array,
) -> float:
    longest, parent, length = lattice
    edges, mass, _, share, reached = scratch
    likelihood = 0.0
    for word in range(len(counts)):
        positions = longest[offsets[word] : offsets[word + 1] - 1]
        size, word_likelihood = _backward(positions, parent, length, weights, scratch)
        likelihood += counts[word] * word_likelihood
        reached[0] = 1.0
        for edge in range(size - 1, -1, -1):
            start, piece = edges[edge, 0], edges[edge, 1]
            posterior = reached[start] * (share[start] * mass[edge])
            reached[start + length[piece]] += posterior
            sums[piece, EXPECTED] += int(counts[word] * posterior)
            sums[piece, LOSS] += int(counts[word] * _edge_loss(posterior))
    return likelihood
