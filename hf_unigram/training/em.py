"""The E step over the whole text, on threads."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Protocol

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.base.ragged import Ragged
from hf_unigram.base.threads import thread_each, thread_map
from hf_unigram.lattice.endings import shared_endings
from hf_unigram.lattice.expectation import (
    EXPECTED,
    LOSS,
    MAX_EDGE_LOSS,
    Words,
    accumulate,
    log_likelihoods,
    weigh,
)
from hf_unigram.lattice.graph import Lattice, looked_up, renumber

_SMALLEST_TASK, _LARGEST_TASK = 1 << 16, 1 << 20  # positions
_NEGLIGIBLE = 0.01  # expected uses of one edge of a word


@dataclass
class Expectation:
    counts: Array  # float64 (pieces,): expected uses
    loss: Array  # float64 (pieces,): log-likelihood lost if the piece alone were removed
    log_likelihood: float


class Expectations(Protocol):
    """What the training loop needs of a lattice, of one level or two."""

    def expect(self, weights: Array) -> Expectation: ...

    def keep(self, pieces: Array) -> None: ...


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
        # Equal symbols have equal pieces, and those stay equal as they are renumbered.
        self._shared = shared_endings(Ragged.from_offsets(lattice.longest, lattice.offsets))
        self._window = int(lattice.length.max(initial=1))

    def _words(self, words: slice) -> Words:
        offsets = self.lattice.offsets[words.start : words.stop + 1]
        return Words(self.lattice.longest, offsets, self._shared[words], self._window)

    def log_likelihoods(self, weights: Array) -> Array:
        """Each word's, over all its segmentations."""
        pieces, out = weigh(self.lattice, weights), np.empty(len(self._counts))
        thread_each(
            lambda words: log_likelihoods(self._words(words), pieces, out[words]),
            self._tasks,
            self._threads,
        )
        return out

    def expect(self, weights: Array, counts: Array | None = None) -> Expectation:
        """`counts` stand in for the words' own, and must not be larger."""
        pieces = weigh(self.lattice, weights)
        scaled = self._counts if counts is None else counts * self._scale
        negligible = _NEGLIGIBLE * self._scale
        tables = [np.zeros((len(weights), 2), np.int64) for _ in range(self._threads)]

        def run(words: slice) -> float:
            sums = tables.pop()
            try:
                return accumulate(self._words(words), scaled[words], negligible, pieces, sums)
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
            looked_up(longest, new)

        thread_each(remap, self._tasks, self._threads)
        lattice.parent = looked_up(lattice.parent[pieces], new)
        lattice.length = lattice.length[pieces]
