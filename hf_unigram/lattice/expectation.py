"""Forward-backward over all segmentations: each piece's expected count and its loss if removed.

Probabilities are linear, so an edge costs no exp. Sums are in fixed point, so they do not depend
on the order of the words or on how threads share them out.
"""

import math

import numpy as np

from hf_unigram.base.intrinsics import prefetch
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.lattice.graph import MAX_SEGMENT, NO_PIECE, Lattice

PIECE = np.dtype([("weight", np.float64), ("parent", np.uint32), ("length", np.uint32)])
_EDGE = np.dtype(
    [("mass", np.float64), ("piece", np.uint32), ("start", np.uint16), ("end", np.uint16)]
)
EXPECTED, LOSS = range(2)
_RESCALE = 1e100
_CEILING = 1e250
_NEGLIGIBLE = 1e-9  # a posterior
_LEAST_REMAINDER = 1e-15  # one less a posterior is lost in rounding below this
MAX_EDGE_LOSS = -math.log(_LEAST_REMAINDER)
_BATCH = 1024  # edges
_AHEAD = 64  # positions whose pieces are on their way into the cache


def weigh(lattice: Lattice, weights: Array) -> Array:
    """What the kernel needs of each piece, in one cache line. Weights lie above 0, up to 1."""
    pieces = np.empty(len(weights), PIECE)
    pieces["weight"], pieces["parent"], pieces["length"] = weights, lattice.parent, lattice.length
    return pieces


def accumulate(lattice: Lattice, words: slice, counts: Array, pieces: Array, sums: Array) -> float:
    """Add some words to `sums`, int64 (pieces, 2), and return their log-likelihood.

    `counts`, float64 (words,), are already scaled to the fixed point.
    """
    window, scratch = _workspace(lattice)
    size = len(scratch[0]) + _BATCH
    held = (np.empty(size, np.uint32), *np.empty((3, size)))
    offsets = lattice.offsets[words.start : words.stop + 1]
    return _accumulate(lattice.longest, offsets, counts[words], pieces, window, scratch, held, sums)


def log_likelihoods(lattice: Lattice, words: slice, pieces: Array, out: Array) -> None:
    """Write into `out`, float64 (words,), the log of some words' summed path weights."""
    offsets = lattice.offsets[words.start : words.stop + 1]
    _log_likelihoods(lattice.longest, offsets, pieces, *_workspace(lattice), out[words])


def _workspace(lattice: Lattice) -> tuple[int, tuple[Array, ...]]:
    window, positions = int(lattice.length.max()), MAX_SEGMENT + 2
    edges = np.empty(positions * min(positions, window), _EDGE)
    return window, (edges, *np.empty((3, positions)))


@helper
def _backward(
    longest: Array, pieces: Array, window: int, scratch: tuple[Array, ...]
) -> tuple[Index, float]:
    """List a word's edges, last position first. Returns their number and the log-likelihood.

    An edge's mass is its weight times that of all paths from its end. `share[i]` turns the masses
    of the edges from position i into probabilities.
    """
    edges, onward, share, reached = scratch
    start, count, rescaled = Index(len(longest)), Index(0), 0.0
    onward[start] = 1.0
    while start:
        start -= ONE
        total, number = 0.0, longest[start]
        while number != NO_PIECE:
            piece, edge = pieces[number], edges[count]
            end = start + piece["length"]
            mass = piece["weight"] * onward[end]
            edge["mass"] = mass
            edge["piece"] = number
            edge["start"] = start
            edge["end"] = end
            total += mass
            count += ONE
            number = piece["parent"]
        onward[start] = total
        share[start] = 1.0 / total
        reached[start] = 0.0
        if total < 1.0 / _RESCALE:
            rescaled += math.log(_RESCALE)
            later = start
            while later <= start + Index(window) and later <= Index(len(longest)):
                scaled = onward[later] * _RESCALE
                onward[later] = scaled if scaled < _CEILING else _CEILING
                later += ONE
    return count, math.log(onward[0]) - rescaled


@kernel
def _log_likelihoods(
    longest: Array,
    offsets: Array,
    pieces: Array,
    window: int,
    scratch: tuple[Array, ...],
    out: Array,
) -> None:
    for word in range(len(out)):
        _, out[word] = _backward(
            longest[offsets[word] : offsets[word + 1] - 1], pieces, window, scratch
        )


@helper
def _log(value: float) -> float:
    """To about 1e-9. Unlike a call to the C library's, this runs in vector registers."""
    bits = np.float64(value).view(np.int64)
    exponent = (bits - 0x3FE6A09E667F3BCD) >> 52  # which leaves a mantissa from 1/√2 to √2
    mantissa = np.int64(bits - (exponent << 52)).view(np.float64)
    z = (mantissa - 1.0) / (mantissa + 1.0)
    series = 1.0 + z * z * (1 / 3 + z * z * (1 / 5 + z * z * (1 / 7 + z * z * (1 / 9))))
    return float(exponent * 0.6931471805599453 + 2.0 * z * series)


@helper
def _add_up(held: tuple[Array, ...], size: Index, sums: Array) -> None:
    """An edge's loss is the drop in log-likelihood without it, less the mass handed back."""
    pieces, counts, posteriors, losses = held
    for edge in range(size):
        remainder = 1.0 - posteriors[edge]
        remainder = remainder if remainder > _LEAST_REMAINDER else _LEAST_REMAINDER
        losses[edge] = -_log(remainder) - posteriors[edge]
    for edge in range(size):
        sums[pieces[edge], EXPECTED] += int(counts[edge] * posteriors[edge])
        sums[pieces[edge], LOSS] += int(counts[edge] * losses[edge])


@kernel
def _accumulate(
    longest: Array,
    offsets: Array,
    counts: Array,
    pieces: Array,
    window: int,
    scratch: tuple[Array, ...],
    held: tuple[Array, ...],
    sums: Array,
) -> float:
    """The forward pass pushes probability along the edges. Their sums wait for a full batch."""
    edges, _, share, reached = scratch
    held_pieces, held_counts, held_posteriors, _ = held
    likelihood, size = 0.0, Index(0)
    fetched = offsets[0]
    for word in range(len(counts)):
        if fetched < offsets[word + 1] + _AHEAD:
            for number in longest[fetched : offsets[word + 1] + 4 * _AHEAD]:
                prefetch(pieces, min(number, len(pieces)))
            fetched = offsets[word + 1] + 4 * _AHEAD
        left, word_likelihood = _backward(
            longest[offsets[word] : offsets[word + 1] - 1], pieces, window, scratch
        )
        count = counts[word]
        likelihood += count * word_likelihood
        reached[0] = 1.0
        while left:
            left -= ONE
            edge = edges[left]
            posterior = reached[edge["start"]] * (share[edge["start"]] * edge["mass"])
            reached[edge["end"]] += posterior
            held_pieces[size] = edge["piece"]
            held_counts[size] = count
            held_posteriors[size] = posterior
            size += Index(posterior > _NEGLIGIBLE)
        if size >= _BATCH or word == len(counts) - 1:
            _add_up(held, size, sums)
            size = Index(0)
    return likelihood
