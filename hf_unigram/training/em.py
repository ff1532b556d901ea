"""The E step over the whole text, on threads."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.threads import thread_each, thread_map
from hf_unigram.lattice.expectation import EXPECTED, LOSS, MAX_EDGE_LOSS, accumulate, weigh
from hf_unigram.lattice.graph import Lattice, renumber

_SMALLEST_TASK, _LARGEST_TASK = 1 << 16, 1 << 20  # positions


@dataclass
class Expectation:
    counts: Array  # float64 (pieces,): expected uses
    loss: Array  # float64 (pieces,): log-likelihood lost if the piece alone were removed
    log_likelihood: float


class EStep:
    """Holds a lattice, and changes it in place as pieces go."""

    def __init__(self, lattice: Lattice, counts: Array, threads: int) -> None:
        self.lattice = Lattice(lattice.offsets, lattice.longest, lattice.parent, lattice.length)
        positions = int(lattice.offsets[-1])
        step = min(max(positions // (4 * threads) + 1, _SMALLEST_TASK), _LARGEST_TASK)
        cuts = np.searchsorted(lattice.offsets, np.arange(0, positions, step))
        self._tasks = [slice(*run) for run in pairwise([*cuts.tolist(), len(counts)])]
        self._threads = min(threads, len(self._tasks))
        # No sum can pass MAX_EDGE_LOSS for each character. The bound is in integers so that the
        # order of the words cannot move it.
        characters = int(np.ceil(counts).astype(np.int64) @ np.diff(lattice.offsets))
        self._scale = 2.0**62 / (characters * MAX_EDGE_LOSS)
        self._counts = counts * self._scale

    def expect(self, weights: Array) -> Expectation:
        pieces = weigh(self.lattice, weights)
        tables = [np.zeros((len(weights), 2), np.int64) for _ in range(self._threads)]

        def run(words: slice) -> float:
            sums = tables.pop()
            try:
                return accumulate(self.lattice, words, self._counts, pieces, sums)
            finally:
                tables.append(sums)

        likelihood = sum(thread_map(run, self._tasks, self._threads))
        sums = sum(tables[1:], tables[0]) / self._scale
        return Expectation(sums[:, EXPECTED], sums[:, LOSS], likelihood / self._scale)

    def keep(self, pieces: Array) -> None:
        """Drop all but `pieces`, which are then numbered from 0."""
        lattice, new = self.lattice, renumber(self.lattice.parent, pieces)

        def remap(words: slice) -> None:
            longest = lattice.longest[lattice.offsets[words.start] : lattice.offsets[words.stop]]
            longest[:] = new.take(longest, mode="clip")

        thread_each(remap, self._tasks, self._threads)
        lattice.parent, lattice.length = (
            new.take(lattice.parent[pieces], mode="clip"),
            lattice.length[pieces],
        )
