"""The n best segmentations of a whole text: Viterbi that keeps n paths at each position."""

import numpy as np

from hf_unigram.lattice.graph import NO_PIECE, Lattice
from hf_unigram.lattice.jit import Array, helper, kernel
from hf_unigram.lattice.sampling import uniform


class BestPaths:
    """The n best paths over the positions from `start` to `stop`, which are whole words."""

    def __init__(self, lattice: Lattice, scores: Array, n: int, start: int, stop: int) -> None:
        self._length = lattice.length
        self._steps = np.empty((stop - start + 1, n, 2), np.uint32)
        # Scores are needed only as far back as the longest piece reaches.
        window = np.empty((int(lattice.length.max()) + 1, n))
        arrays = (lattice.longest[start:stop], lattice.parent, lattice.length)
        found, base = _search(arrays, scores, window, np.zeros(len(window), np.int64), self._steps)
        self.scores: Array = base + window[(stop - start) % len(window), :found]

    def trace(self, rank: int, path: Array) -> None:
        """Write path number `rank` into `path`, shape (stop - start,)."""
        _trace(self._steps, self._length, rank, path)

    def draw(self, alpha: float, key: np.uint64) -> int:
        """A rank, with probability proportional to its path's to the power of alpha."""
        reached = np.cumsum(np.exp(alpha * (self.scores - self.scores[0])))
        return int(np.searchsorted(reached, _first_uniform(key) * reached[-1]))


@helper
def _merge(source: Array, score: float, piece: int, target: Array, held: int, steps: Array) -> int:
    """Merge the paths `source`, each made longer by `piece`, into the `held` ones of `target`.

    Both are sorted, best first, and the held ones win ties. Returns how many are now held.
    """
    old, new = held - 1, len(source) - 1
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
    window[0, 0], held[0], base = 0.0, 1, 0.0
    for start in range(len(longest)):
        here = start % len(window)
        source, piece = window[here, : held[here]], longest[start]
        if piece == NO_PIECE:
            # Each word starts from zero, so that sums round, and ties fall, just as in Viterbi.
            there = (start + 1) % len(window)
            base += source[0]
            held[there] = _merge(source, -source[0], piece, window[there], 0, steps[start + 1])
        while piece != NO_PIECE:
            end = start + length[piece]
            there = end % len(window)
            held[there] = _merge(
                source, scores[piece], piece, window[there], held[there], steps[end]
            )
            piece = parent[piece]
        held[here] = 0
    return held[len(longest) % len(window)], base


@kernel
def _trace(steps: Array, length: Array, rank: int, path: Array) -> None:
    end = len(path)
    while end > 0:
        piece, rank = steps[end, rank, 0], steps[end, rank, 1]
        end -= 1 if piece == NO_PIECE else length[piece]
        path[end] = piece


@kernel
def _first_uniform(key: np.uint64) -> float:
    return uniform(key, 0)
