"""Forward-backward over all segmentations: each piece's expected count and its loss if removed.

Probabilities are linear, so an edge costs no exp. Sums are in fixed point, so they do not depend
on the order of the words or on how threads share them out.

A place in a word is named by how many symbols are `left` after it. The backward pass from a place
depends on nothing before it, so a word that ends as the last one did takes over that part.
"""

import math
from typing import NamedTuple

import numpy as np

from hf_unigram.base.intrinsics import prefetch
from hf_unigram.base.jit import ONE, Array, Index, helper, kernel
from hf_unigram.lattice.graph import NO_PIECE, Lattice

PIECE = np.dtype([("weight", np.float64), ("parent", np.uint32), ("length", np.uint32)])
# An edge's mass is its weight times `onward` at its end.
_EDGE = np.dtype(
    [("mass", np.float64), ("piece", np.uint32), ("start", np.uint16), ("end", np.uint16)]
)
_PLACE = np.dtype(
    [
        ("onward", np.float64),  # the weight of all paths from here, perhaps rescaled since
        ("share", np.float64),  # turns the masses of the edges from here into probabilities
        ("reached", np.float64),  # the probability of a cut here
        ("edges", np.uint64),  # how many edges start here or later
    ]
)
EXPECTED, LOSS = range(2)
_RESCALE = 1e100
_CEILING = 1e250
_LEAST_REMAINDER = 1e-15  # one less a posterior is lost in rounding below this
MAX_EDGE_LOSS = -math.log(_LEAST_REMAINDER)
_BATCH = 1024  # edges
_AHEAD = 64  # positions whose pieces are on their way into the cache

Workspace = tuple[int, Array, Array]  # the longest piece's length, the edges and the places


def weigh(lattice: Lattice, weights: Array) -> Array:
    """What the kernel needs of each piece, in one cache line. Weights lie above 0, up to 1."""
    pieces = np.empty(len(weights), PIECE)
    pieces["weight"], pieces["parent"], pieces["length"] = weights, lattice.parent, lattice.length
    return pieces


class Words(NamedTuple):
    """Some words of a lattice."""

    longest: Array
    offsets: Array  # int64 (words + 1,)
    shared: Array  # uint16 (words,), from `shared_endings`
    window: int  # no piece is longer


def accumulate(words: Words, counts: Array, negligible: float, pieces: Array, sums: Array) -> float:
    """Add the words to `sums`, int64 (pieces, 2), and return their log-likelihood.

    `counts`, float64 (words,), are already scaled to the fixed point. So is `negligible`: an edge
    with no more expected uses in a word is left out of the sums, as most are.
    """
    workspace = _workspace(words)
    size = len(workspace[1]) + _BATCH
    held = (np.empty(size, np.uint32), *np.empty((3, size)))
    return _accumulate(words[:3], counts, negligible, pieces, workspace, held, sums)


def log_likelihoods(words: Words, pieces: Array, out: Array) -> None:
    """Write into `out`, float64 (words,), the log of each word's summed path weights."""
    _log_likelihoods(words[:3], pieces, _workspace(words), out)


def _workspace(words: Words) -> Workspace:
    window, size = words.window, int(np.diff(words.offsets).max(initial=1))
    return window, np.empty(size * min(size, window), _EDGE), np.zeros(size, _PLACE)


@helper
def _fetch_ahead(longest: Array, end: int, fetched: int, pieces: Array) -> int:
    """Keep the pieces of the positions after `end` on their way into the cache."""
    if fetched < end + _AHEAD:
        for number in longest[fetched : end + 4 * _AHEAD]:
            prefetch(pieces, min(number, len(pieces)))
        return end + 4 * _AHEAD
    return fetched


@helper
def _backward(word: Array, known: int, pieces: Array, workspace: Workspace) -> tuple[float, int]:
    """List the edges before the word's last `known` positions, whose own are listed already.

    Returns the log-likelihood, and how many positions the next word may take over.
    """
    window, edges, places = workspace
    places[0]["onward"] = 1.0
    left, count, rescaled = Index(known), places[known]["edges"], 0.0
    while left < Index(len(word)):
        left += ONE
        total, number = 0.0, word[Index(len(word)) - left]
        while number != NO_PIECE:
            piece, edge = pieces[number], edges[count]
            after = left - piece["length"]
            mass = piece["weight"] * places[after]["onward"]
            edge["mass"], edge["piece"], edge["start"], edge["end"] = mass, number, left, after
            total += mass
            count += ONE
            number = piece["parent"]
        place = places[left]
        place["onward"], place["share"], place["edges"] = total, 1.0 / total, count
        if total < 1.0 / _RESCALE:
            rescaled += math.log(_RESCALE)
            for later in range(max(int(np.int64(left)) - window, 0), np.int64(left) + 1):
                places[later]["onward"] = min(places[later]["onward"] * _RESCALE, _CEILING)
    return _log(places[left]["onward"]) - rescaled, 0 if rescaled else len(word)


@kernel
def _log_likelihoods(
    words: tuple[Array, ...], pieces: Array, workspace: Workspace, out: Array
) -> None:
    longest, offsets, shared = words
    known, fetched = 0, offsets[0]
    for word in range(len(out)):
        start, end, known = offsets[word], offsets[word + 1] - 1, min(known, shared[word])
        fetched = _fetch_ahead(longest, end, fetched, pieces)
        out[word], known = _backward(longest[start:end], known, pieces, workspace)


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


@helper
def _forward(
    left: Index,
    count: float,
    least: float,
    workspace: Workspace,
    held: tuple[Array, ...],
    size: Index,
) -> Index:
    """Push probability along a word's edges, and hold those above `least`, from `size` on."""
    _, edges, places = workspace
    pieces, counts, posteriors, _ = held
    for later in range(left):
        places[later]["reached"] = 0.0
    places[left]["reached"], index = 1.0, places[left]["edges"]
    while index:
        index -= ONE
        edge = edges[index]
        place = places[edge["start"]]
        posterior = place["reached"] * (place["share"] * edge["mass"])
        places[edge["end"]]["reached"] += posterior
        pieces[size], counts[size], posteriors[size] = edge["piece"], count, posterior
        size += Index(posterior > least)
    return size


@kernel
def _accumulate(
    words: tuple[Array, ...],
    counts: Array,
    negligible: float,
    pieces: Array,
    workspace: Workspace,
    held: tuple[Array, ...],
    sums: Array,
) -> float:
    """Edges are held until there is a batch of them, whose logarithms are taken together."""
    longest, offsets, shared = words
    likelihood, size, known, fetched = 0.0, Index(0), 0, offsets[0]
    for word in range(len(counts)):
        start, end, count = offsets[word], offsets[word + 1] - 1, counts[word]
        known = min(known, shared[word])  # with the last word that was not passed over
        if count > negligible:
            fetched = _fetch_ahead(longest, end, fetched, pieces)
            of_word, known = _backward(longest[start:end], known, pieces, workspace)
            likelihood += count * of_word
            size = _forward(Index(end - start), count, negligible / count, workspace, held, size)
        if size >= _BATCH or word == len(counts) - 1:
            _add_up(held, size, sums)
            size = Index(0)
    return likelihood
