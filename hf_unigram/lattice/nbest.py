"""The n best segmentations of a whole text: Viterbi that keeps n paths at each position."""

import math

import numpy as np

from hf_unigram.base.jit import Array, helper, kernel
from hf_unigram.base.ragged import Ragged
from hf_unigram.lattice.graph import NO_PIECE, Lattice
from hf_unigram.lattice.sampling import uniform

_PATHS_A_CALL = 1 << 24  # positions times n: a fraction of a second, which Ctrl-C must wait


class BestPaths:
    """The n best paths over a whole lattice."""

    def __init__(self, lattice: Lattice, scores: Array, n: int) -> None:
        self._length = lattice.length
        window, held, self._steps = _workspace(lattice, n, len(lattice.longest))
        found, base = _search(lattice.arrays, scores, window, held, self._steps)
        self.scores: Array = base + window[len(lattice.longest) % len(window), :found]

    def trace(self, rank: int, path: Array) -> None:
        """Write path number `rank` into `path`, shape (positions,)."""
        _trace(self._steps, self._length, rank, path)


def draw_from_best(
    lattice: Lattice, scores: Array, n: int, choice: tuple[float, float], bounds: Array, keys: Array
) -> Array:
    """A path that takes one of each text's n best, by their probabilities to the power of alpha.

    `choice` is alpha, and how far below the best a path may score and still take part.
    Text i is the positions from `bounds[i]` to `bounds[i + 1]`, and draws by `keys[i]`.
    """
    texts = Ragged.from_offsets(np.empty(len(lattice.longest), np.uint32), bounds)
    work = _workspace(lattice, n, int(texts.lengths.max(initial=0)))
    for rows in texts.blocks(_PATHS_A_CALL // n):
        block = (texts.starts[rows], texts.ends[rows], keys[rows])
        _draw_each(
            lattice.arrays, scores, (float(choice[0]), float(choice[1])), block, work, texts.data
        )
    return texts.data


def _workspace(lattice: Lattice, n: int, positions: int) -> tuple[Array, Array, Array]:
    # Scores are needed only as far back as the longest piece reaches. A power of two wraps by mask.
    reach = 1 << int(lattice.length.max()).bit_length()
    steps = np.empty((positions + 1, n, 2), np.uint32)
    return np.empty((reach, n)), np.zeros(reach, np.int64), steps


@helper
def _merge(source: Array, score: float, piece: int, target: Array, held: int, steps: Array) -> int:
    """Merge the paths `source`, each made longer by `piece`, into the `held` ones of `target`.

    Both are sorted, best first, and the held ones win ties. Returns how many are now held.
    """
    old, new = held - 1, len(source) - 1
    while held == len(target) and new >= 0 and source[new] + score <= target[old]:
        new -= 1  # it could only fall off the end
    while new >= 0:
        place = old + new + 1
        if old >= 0 and target[old] < source[new] + score:
            if place < len(target):
                target[place] = target[old]
                steps[place, 0], steps[place, 1] = steps[old, 0], steps[old, 1]
            old -= 1
        else:
            if place < len(target):
                target[place] = source[new] + score
                steps[place, 0], steps[place, 1] = piece, new
            new -= 1
    return min(held + len(source), len(target))


@kernel
def _search(
    lattice: tuple[Array, ...], scores: Array, window: Array, held: Array, steps: Array
) -> tuple[int, float]:
    """`steps[i, k]` is the last piece of the k-th best path to i, and that path's rank before."""
    longest, parent, length = lattice
    window[0, 0], held[0], base, wrap = 0.0, 1, 0.0, len(window) - 1
    for start in range(len(longest)):
        here = start & wrap
        source, piece = window[here, : held[here]], longest[start]
        if piece == NO_PIECE:
            # Each word starts from zero, so that sums round, and ties fall, just as in Viterbi.
            there = (start + 1) & wrap
            base += source[0]
            held[there] = _merge(source, -source[0], piece, window[there], 0, steps[start + 1])
        while piece != NO_PIECE:
            end = start + length[piece]
            there = end & wrap
            held[there] = _merge(
                source, scores[piece], piece, window[there], held[there], steps[end]
            )
            piece = parent[piece]
        held[here] = 0
    return held[len(longest) & wrap], base


@kernel
def _trace(steps: Array, length: Array, rank: int, path: Array) -> None:
    end = len(path)
    while end > 0:
        piece, rank = steps[end, rank, 0], steps[end, rank, 1]
        end -= 1 if piece == NO_PIECE else length[piece]
        path[end] = piece


@helper
def _draw_rank(scores: Array, alpha: float, chance: float) -> int:
    total = 0.0
    for score in scores:
        total += math.exp(alpha * (score - scores[0]))
    left = chance * total
    for rank in range(len(scores) - 1):
        left -= math.exp(alpha * (scores[rank] - scores[0]))
        if left < 0.0:
            return rank
    return len(scores) - 1


@kernel
def _draw_each(
    lattice: tuple[Array, ...],
    scores: Array,
    choice: tuple[float, float],
    texts: tuple[Array, Array, Array],
    work: tuple[Array, Array, Array],
    path: Array,
) -> None:
    longest, parent, length = lattice
    starts, ends, keys = texts
    window, held, steps = work
    alpha, widest_gap = choice
    for text in range(len(keys)):
        start, end = starts[text], ends[text]
        found, _ = _search((longest[start:end], parent, length), scores, window, held, steps)
        last = (end - start) % len(window)
        held[last] = 0
        while window[last, found - 1] < window[last, 0] - widest_gap:
            found -= 1
        rank = _draw_rank(window[last, :found], alpha, uniform(keys[text], 0))
        _trace(steps, length, rank, path[start:end])
