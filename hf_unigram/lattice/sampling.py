"""Sums over all segmentations, and draws from them, in log space.

Unlike training, this meets any scores and any alpha, so linear weights would underflow. It
filters from a word's end and draws from its start, because edges are listed by their start.
"""

import math

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import Ragged, offsets_of
from hf_unigram.base.table import mix
from hf_unigram.lattice.graph import NO_PIECE, Lattice

_STRIDE = np.uint64(0xD1B54A32D192ED03)


def log_sums(lattice: Lattice, scores: Array) -> Array:
    """For each position, the log of the summed weight of all paths to its word's end."""
    onward = np.empty(len(lattice.longest))
    fill_log_sums(lattice.arrays, scores, onward)
    return onward


def posteriors(lattice: Lattice, scores: Array) -> tuple[Array, Array, Array]:
    """Every edge's start, piece and probability of being on the path, in order of start."""
    size = _count_edges(lattice.longest, lattice.parent)
    edges = (np.empty(size, np.int64), np.empty(size, np.int64), np.empty(size))
    reached = np.zeros(len(lattice.longest))
    reached[lattice.offsets[:-1]] = 1.0
    _posteriors(lattice.arrays, scores, log_sums(lattice, scores), reached, edges)
    return edges


class Draws:
    """Draws a path through each of `words`, which index `distinct`.

    Text i is `words[rows[i]:rows[i + 1]]`, and its draws depend on `keys[i]` alone.
    """

    def __init__(
        self,
        distinct: Ragged,
        lattice: Lattice,
        scores: Array,
        words: Array,
        rows: Array,
        keys: Array,
    ) -> None:
        self._lattice, self._words, self._rows, self._keys = lattice, words, rows, keys
        self._weighed = (scores, log_sums(lattice, scores), distinct.data, distinct.offsets)
        self.offsets = offsets_of(distinct.lengths[words])

    def draw(self, run: slice = slice(None)) -> tuple[Ragged, Array]:
        """These words, and the path through them."""
        first, stop, _ = run.indices(len(self._words))
        offsets = self.offsets[first : stop + 1] - self.offsets[first]
        codes, path = np.empty((2, offsets[-1]), np.uint32)
        texts = (self._words, self.offsets, self._rows, self._keys)
        _draw(self._lattice.arrays, self._weighed, texts, (first, stop), codes, path)
        return Ragged.from_offsets(codes, offsets), path


@helper
def uniform(key: np.uint64, number: int) -> float:
    """Random number `number` of the stream `key`, in [0, 1)."""
    bits = mix(mix(mix(key, _STRIDE * np.uint64(number + 1)), _STRIDE), key)
    return float(bits >> np.uint64(11)) * 2.0**-53


@kernel
def fill_log_sums(lattice: tuple[Array, ...], scores: Array, onward: Array) -> None:
    longest, parent, length = lattice
    for start in range(len(longest) - 1, -1, -1):
        piece = longest[start]
        if piece == NO_PIECE:
            onward[start] = 0.0
            continue
        peak, total = scores[piece] + onward[start + length[piece]], 1.0
        while parent[piece] != NO_PIECE:
            piece = parent[piece]
            score = scores[piece] + onward[start + length[piece]]
            ratio = math.exp(-abs(score - peak))
            total = total * ratio + 1.0 if score > peak else total + ratio
            peak = max(score, peak)
        onward[start] = peak + math.log(total)


@helper
def _chance(scores: Array, onward: Array, length: Array, start: int, piece: int) -> float:
    """The probability of going on with `piece`, for a path that has reached `start`."""
    return math.exp(scores[piece] + onward[start + length[piece]] - onward[start])


@kernel
def _count_edges(longest: Array, parent: Array) -> int:
    count = 0
    for piece in longest:
        while piece != NO_PIECE:
            piece, count = parent[piece], count + 1
    return count


@kernel
def _posteriors(
    lattice: tuple[Array, ...],
    scores: Array,
    onward: Array,
    reached: Array,
    edges: tuple[Array, Array, Array],
) -> None:
    longest, parent, length = lattice
    starts, pieces, chances = edges
    edge = 0
    for start in range(len(longest)):
        piece = longest[start]
        while piece != NO_PIECE:
            starts[edge], pieces[edge] = start, piece
            chances[edge] = reached[start] * _chance(scores, onward, length, start, piece)
            reached[start + length[piece]] += chances[edge]
            piece, edge = parent[piece], edge + 1


@helper
def draw_word(
    lattice: tuple[Array, ...],
    weights: tuple[Array, Array],
    start: int,
    stream: tuple[np.uint64, int],
    path: Array,
) -> None:
    """Fill `path`, from 0 on, for the word at `start`. `weights` are the scores and log sums.

    `stream` is a key and the word's position in its text, which number its random draws.
    """
    (longest, parent, length), (scores, onward), (key, place) = lattice, weights, stream
    here = start
    while longest[here] != NO_PIECE:
        piece, left = longest[here], uniform(key, place + here - start)
        while parent[piece] != NO_PIECE:
            left -= _chance(scores, onward, length, here, piece)
            if left < 0.0:
                break
            piece = parent[piece]
        path[here - start] = piece
        here += length[piece]


@kernel
def _draw(
    lattice: tuple[Array, ...],
    weighed: tuple[Array, ...],
    texts: tuple[Array, Array, Array, Array],
    run: tuple[int, int],
    codes: Array,
    path: Array,
) -> None:
    scores, onward, distinct_codes, distinct_offsets = weighed
    words, offsets, rows, keys = texts
    size = row = 0
    for index in range(run[0], run[1]):
        while rows[row + 1] <= index:
            row += 1
        start, stream = (
            distinct_offsets[words[index]],
            (keys[row], offsets[index] - offsets[rows[row]]),
        )
        draw_word(lattice, (scores, onward), start, stream, path[size:])
        for position in range(start, distinct_offsets[words[index] + 1]):
            codes[size] = distinct_codes[position]
            size += 1
