"""The E step for phrases, on a lattice of two levels.

The upper lattice runs over the texts, a position a segment. Its edges are the phrases and the
units. A unit's weight is that of all its segmentations in the lower lattice, which is the usual
one over distinct words; and its count down there is how often the upper one expects to use it.
"""

import numpy as np

from hf_unigram.base.jit import Array
from hf_unigram.lattice.graph import NO_PIECE, Lattice
from hf_unigram.training.em import EStep, Expectation
from hf_unigram.training.segmented import Segmented

_LEAST_LOG_WEIGHT = -220.0  # the E step rescales by no more than this at one position


class TwoLevels:
    """Pieces are numbered as the candidates are: those of the lower lattice, and then phrases."""

    def __init__(
        self,
        text: Segmented,
        lower: Lattice,
        upper: Lattice,
        trust: Array,
        sliding: Array,
        threads: int,
    ) -> None:
        self._trust, self._sliding = trust, sliding
        units = text.units
        self._units, self._words, self._order = len(units), len(lower.parent), units.order
        # A path that cuts a pair between its segments is counted as those two, so it is barred
        # from the pair itself: all that starts there is one more piece, of almost no weight.
        first_lengths = units.symbols.lengths[units.first_segments] - 1  # without the END
        lower.longest[units.symbols.starts[units.segments :] + first_lengths] = self._words
        lower.parent = np.append(lower.parent, np.uint32(NO_PIECE))
        lower.length = np.append(lower.length, np.uint32(1))
        # Occurrences were summed from rounded counts, and EStep needs an upper bound.
        self._lower = EStep(lower, 2.0 * units.occurrences[units.order], threads)
        self._upper = EStep(upper, text.counts, threads)

    def expect(self, weights: Array) -> Expectation:
        of_words = np.append(weights[: self._words], np.exp(_LEAST_LOG_WEIGHT))
        of_units = np.exp(self._lower.log_likelihoods(of_words).clip(_LEAST_LOG_WEIGHT, 0))
        of_edges = np.append(np.empty(self._units), weights[self._words :])
        of_edges[self._order] = of_units
        upper = self._upper.expect(of_edges)
        # Without a phrase that can slide, each of its uses would take about one more like it.
        sliding = np.flatnonzero(self._sliding)
        least_loss = upper.counts[sliding] * -np.log(of_edges[sliding])
        upper.loss[sliding] = np.maximum(upper.loss[sliding], least_loss)
        upper.counts *= self._trust
        upper.loss *= self._trust
        lower = self._lower.expect(of_words, upper.counts[self._order])
        return Expectation(
            np.append(lower.counts[:-1], upper.counts[self._units :]),
            np.append(lower.loss[:-1], upper.loss[self._units :]),
            upper.log_likelihood,
        )

    def keep(self, pieces: Array) -> None:
        words, phrases = np.split(pieces, [np.searchsorted(pieces, self._words)])
        self._lower.keep(np.append(words, self._words))
        staying = np.append(np.arange(self._units), phrases - self._words + self._units)
        self._upper.keep(staying)
        self._trust, self._sliding = self._trust[staying], self._sliding[staying]
        self._words = len(words)
